//! Work survives the death of the process that began it.

use std::collections::BTreeSet;

use ferric_simulator::Faults;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::{Ferric, enrol, eventually, is_settled, mysql_database},
    site::{NODE, Site},
};

const QUICK_LEASE: &str = "[conductor]\nheartbeat_interval = 0.2\nheartbeat_timeout = 0.6";

/// Kills Ferric before and after the effect of everything that it asks of the BMC and the agent, and
/// of everything that the agent tells it.
async fn killed_at_every_step_boundary(settings: &str) {
    let mut site = Site::manageable(settings).await;
    let mut points = site.server().pause_everywhere();
    let mut seen = BTreeSet::new();
    for (verb, goal) in [
        ("inspect", "manageable"),
        ("provide", "available"),
        ("active", "active"),
        ("deleted", "available"),
    ] {
        site.ferric.request(NODE, verb).await;
        let node = loop {
            let settling = eventually(goal, async || {
                let node = site.ferric.node(NODE).await;
                assert_eq!(node["last_error"], Value::Null);
                Some(node).filter(is_settled)
            });
            tokio::select! {
                node = settling => break node,
                point = points.reached() => seen.insert(format!("{verb}: {:?} {}", point.side, point.what)),
            };
            site.ferric.kill();
            points.release();
            site.ferric.run().await;
        };
        assert_eq!(node["provision_state"], goal);
        if verb == "active" {
            site.tenant_boots(1).await;
        }
    }

    let report = site.report();
    assert_eq!((report.images_written, report.erasures, report.agent_boots), (1, 4, 4));
    assert_eq!((site.started("write_image"), site.started("install_bootloader")), (1, 1));
    assert_eq!((report.written_disk, report.inserted_cd, report.powered_on), (None, None, false));
    for side in ["Before", "After"] {
        let write = format!("active: {side} end of deploy.execute_deploy_step write_image");
        assert!(
            seen.contains(&write) && seen.contains(&format!("deleted: {side} reset ForceOff")),
            "{seen:#?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn killed_at_every_step_boundary_on_sqlite() {
    killed_at_every_step_boundary("").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a MySQL or MariaDB server in FERRIC_TEST_MYSQL"]
async fn killed_at_every_step_boundary_on_mysql() {
    killed_at_every_step_boundary(&format!(
        "[database]\nconnection = {}\n{QUICK_LEASE}",
        mysql_database().await
    ))
    .await;
}

/// The kills fall between Ferric's own commits too, where the simulator has no point to stop at.
#[tokio::test(flavor = "multi_thread")]
async fn a_rack_is_deployed_through_kills_at_any_moment() {
    let mut ferric = Ferric::start("[conductor]\nautomated_clean = false").await;
    let options =
        ferric_simulator::Options { nodes: 12, session_limit: 1000, ..Default::default() };
    let rack = ferric_simulator::Rack::start(options).await.unwrap();
    for server in rack.servers() {
        enrol(&ferric, &rack, server).await;
        ferric.provision(server.name(), "manage", "manageable").await;
        ferric.provision(server.name(), "provide", "available").await;
    }
    for (round, server) in (1..).zip(rack.servers()) {
        ferric.request(server.name(), "active").await;
        tokio::time::sleep(std::time::Duration::from_millis(round * 23 % 130)).await;
        ferric.kill();
        ferric.run().await;
    }
    for server in rack.servers() {
        let node = ferric.settled(server.name()).await;
        assert_eq!(
            (&node["provision_state"], &node["last_error"]),
            (&json!("active"), &Value::Null)
        );
        eventually("the tenant", async || (server.report().tenant_boots == 1).then_some(())).await;
        assert_eq!(server.report().images_written, 1);
    }
}

#[tokio::test]
async fn a_reboot_that_was_acknowledged_happens_once() {
    let mut site = Site::manageable("").await;
    let power = async |site: &Site, target: &str| {
        site.ferric
            .ok(Method::PUT, "nodes/sim-0/states/power", Some(json!({"target": target})))
            .await;
    };
    power(&site, "power on").await;
    site.ferric.settled(NODE).await;
    let mut point = site.server().pause_at(site.report().points + 2);
    power(&site, "rebooting").await;
    assert_eq!(point.reached().await.what, "reset ForceOff");
    site.ferric.kill();
    drop(point);
    site.ferric.run().await;
    assert_eq!(site.ferric.settled(NODE).await["power_state"], "power on");
    assert_eq!((site.report().powered_on, site.report().boots), (true, 2));
}

#[tokio::test]
async fn an_outage_longer_than_the_timeout_fails_nothing() {
    let mut site = Site::available("[conductor]\ndeploy_callback_timeout = 3").await;
    site.stuck_in("write_image", "active").await;
    site.ferric.stop().await;
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    let heard = site.report().heartbeats;
    site.ferric.run().await;
    eventually("a heartbeat", async || (site.report().heartbeats > heard).then_some(())).await;
    site.server().set_faults(Faults::default());
    assert_eq!(site.ferric.settled(NODE).await["provision_state"], "active");
}

#[tokio::test]
#[ignore = "needs a MySQL or MariaDB server in FERRIC_TEST_MYSQL"]
async fn a_frozen_process_does_nothing_more_to_a_node_that_was_taken_over() {
    let shared = format!("[database]\nconnection = {}\n{QUICK_LEASE}", mysql_database().await);
    let site = Site::manageable(&format!("[DEFAULT]\nhost = frozen\n{shared}")).await;
    let power = |target: &str| Some(json!({"target": target}));
    site.ferric.ok(Method::PUT, "nodes/sim-0/states/power", power("power on")).await;
    site.ferric.settled(NODE).await;

    // It freezes half-way through a reboot, and its next act would be to power the server on.
    let mut point = site.server().pause_at(site.report().points + 2);
    site.ferric.ok(Method::PUT, "nodes/sim-0/states/power", power("rebooting")).await;
    point.reached().await;
    site.ferric.signal("STOP");
    point.resume();
    drop(point);

    let keys = site.ferric.path("keys");
    let other = Ferric::start(&format!("[secrets]\nkey_dir = {}\n{shared}", keys.display())).await;
    assert_eq!(other.settled(NODE).await["power_state"], "power on");
    other.ok(Method::PUT, "nodes/sim-0/states/power", power("power off")).await;
    let (before, points) = (other.settled(NODE).await, site.report().points);

    site.ferric.signal("CONT");
    let back = async || {
        (other.ok(Method::GET, "conductors/frozen", None).await["alive"] == true).then_some(())
    };
    eventually("a new lease", back).await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!(other.node(NODE).await["updated_at"], before["updated_at"]);
    assert_eq!((site.report().points, site.report().powered_on), (points, false));
}

#[tokio::test]
async fn an_image_that_the_agent_could_not_fetch_during_an_outage_is_asked_for_again() {
    let ferric = Ferric::start(
        "[agent]\nimage_download_source = local\n[conductor]\nautomated_clean = false",
    )
    .await;
    let timing = ferric_simulator::Timing {
        retry: std::time::Duration::from_millis(1),
        ..Default::default()
    };
    let rack =
        ferric_simulator::Rack::start(ferric_simulator::Options { timing, ..Default::default() })
            .await
            .unwrap();
    enrol(&ferric, &rack, &rack.servers()[0]).await;
    ferric.set(NODE, "/properties/root_device", json!({"name": "/dev/sdb"})).await;
    ferric.provision(NODE, "manage", "manageable").await;
    ferric.provision(NODE, "provide", "available").await;
    let mut site = Site { ferric, rack };
    site.stuck_in("write_image", "active").await;
    let mut failed = site.server().pause_at(site.report().points + 1);
    site.ferric.kill();
    site.server().set_faults(Faults::default());
    // Whichever side of the download this point is on, the outage lasts past the agent's tries.
    failed.reached().await;
    drop(failed);
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;

    site.ferric.run().await;
    assert_eq!(site.ferric.settled(NODE).await["provision_state"], "active");
    assert_eq!((site.started("write_image"), site.report().images_written), (2, 1));
}

#[tokio::test]
async fn a_boot_that_came_to_nothing_across_an_outage_is_made_again_and_the_history_says_so() {
    let mut site = Site::manageable("[api]\nramdisk_heartbeat_timeout = 1").await;
    site.server().set_faults(Faults { silent_agent: true, ..Faults::default() });
    site.ferric.request(NODE, "provide").await;
    site.waiting().await;
    site.ferric.kill();
    site.ferric.run().await;
    eventually("a second boot", async || (site.report().boots == 2).then_some(())).await;
    site.server().set_faults(Faults::default());
    assert_eq!(site.ferric.settled(NODE).await["provision_state"], "available");

    let history = site.ferric.ok(Method::GET, "nodes/sim-0/history", None).await;
    let [entry] = &history["history"].as_array().unwrap()[..] else { panic!("{history}") };
    assert!(entry["event"].as_str().unwrap().contains("resumed"));
    let path = format!("nodes/sim-0/history/{}", entry["uuid"].as_str().unwrap());
    let whole = site.ferric.ok(Method::GET, &path, None).await;
    assert_eq!((&whole["severity"], &whole["state"]), (&json!("INFO"), &json!("clean wait")));
}
