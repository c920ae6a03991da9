//! Each failure ends in the state that Ironic reaches, with an error that says what to fix.

use ferric_simulator::Faults;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::eventually,
    site::{NODE, Site, clean},
};

#[tokio::test]
async fn a_wrong_bmc_password() {
    let site = Site::enrolled("").await;
    let set = async |password: &str| {
        site.ferric.set(NODE, "/driver_info/redfish_password", json!(password)).await
    };
    set("wrong").await;
    let node = site.fails("manage", "enroll", &["redfish_password"]).await;
    assert_eq!(node["target_provision_state"], Value::Null);

    set(site.server().password()).await;
    site.go("manage", "manageable").await;
    site.go("provide", "available").await;
    site.go("active", "active").await;
    set("wrong").await;
    site.fails("deleted", "error", &["redfish_password"]).await;
    set(site.server().password()).await;
    site.go("deleted", "available").await;
}

#[tokio::test]
async fn an_unreachable_bmc() {
    let dead = || Faults { bmc_unreachable: true, ..Faults::default() };
    let site = Site::enrolled("").await;
    site.server().set_faults(dead());
    site.fails("manage", "enroll", &["redfish_address"]).await;

    let site = Site::available("").await;
    site.server().set_faults(dead());
    site.fails("active", "deploy failed", &["redfish_address"]).await;
    site.ferric
        .ok(Method::PUT, "nodes/sim-0/states/power", Some(json!({"target": "power on"})))
        .await;
    let node = site.has_failed("deploy failed", &["power on", "redfish_address"]).await;
    assert_eq!(node["power_state"], "power off");
}

#[tokio::test]
async fn a_bmc_that_ignores_a_reset() {
    let site = Site::manageable("[conductor]\npower_state_change_timeout = 0.3").await;
    site.server().set_faults(Faults { stuck_power: true, ..Faults::default() });
    site.fails("provide", "clean failed", &["did not report \"power on\""]).await;
    assert_eq!(site.report().inserted_cd, None);
}

#[tokio::test]
async fn a_bad_checksum() {
    let site = Site::available("").await;
    site.ferric.set(NODE, "/instance_info/image_checksum", json!("0".repeat(64))).await;
    for source in ["http", "local"] {
        site.ferric.set(NODE, "/instance_info/image_download_source", json!(source)).await;
        let node = site.fails("active", "deploy failed", &["image_checksum"]).await;
        assert_eq!(
            (&node["power_state"], &node["maintenance"]),
            (&json!("power off"), &json!(false))
        );
    }
    assert_eq!((site.report().images_written, site.report().inserted_cd), (0, None));
}

#[tokio::test]
async fn a_silent_agent() {
    let timeouts = "[conductor]\ninspect_wait_timeout = 0.5\nclean_callback_timeout = 0.5\ndeploy_callback_timeout = 0.5";
    let site = Site::available(timeouts).await;
    site.server().set_faults(Faults {
        silent_agent: true,
        drop_inventory: true,
        ..Faults::default()
    });
    let words = ["Timeout", "console", &site.ferric.url];
    site.fails("active", "deploy failed", &words).await;
    site.fails("deleted", "clean failed", &words).await;
    site.ferric.request(NODE, "manage").await;
    let node = site.fails("inspect", "inspect failed", &words).await;
    assert_eq!((&node["power_state"], &node["maintenance"]), (&json!("power off"), &json!(false)));
}

#[tokio::test]
async fn heartbeats_keep_a_long_step_alive_and_their_end_fails_it() {
    let site = Site::manageable("[conductor]\nclean_callback_timeout = 4").await;
    site.stuck_in("erase_devices", "provide").await;
    let heard = site.report().heartbeats;
    eventually("heartbeats", async || (site.report().heartbeats > heard + 6).then_some(())).await;
    assert_eq!(site.waiting().await["provision_state"], "clean wait");

    let hanging_step = Some("erase_devices".into());
    site.server().set_faults(Faults { silent_agent: true, hanging_step, ..Faults::default() });
    let node =
        site.has_failed("clean failed", &["deploy.erase_devices", "stopped calling back"]).await;
    assert_eq!(node["fault"], "clean failure");
}

#[tokio::test]
async fn a_failed_erasure_keeps_the_server_from_tenants_and_leaves_it_on() {
    let site = Site::manageable("").await;
    site.server().set_faults(Faults {
        failing_step: Some("erase_devices_metadata".into()),
        ..Faults::default()
    });
    let node = site.fails("provide", "clean failed", &["deploy.erase_devices_metadata"]).await;
    assert_eq!((&node["maintenance"], &node["fault"]), (&json!(true), &json!("clean failure")));
    assert_eq!((site.report().powered_on, site.started("erase_devices")), (true, 0));

    site.ferric.ok(Method::DELETE, "nodes/sim-0/maintenance", None).await;
    assert_eq!(site.ferric.node(NODE).await["fault"], Value::Null);
}

#[tokio::test]
async fn a_lost_inventory_is_sought_by_booting_again_twice() {
    let site = Site::manageable("").await;
    site.server().set_faults(Faults { drop_inventory: true, ..Faults::default() });
    site.fails("inspect", "inspect failed", &["inventory did not arrive"]).await;
    assert_eq!(site.report().agent_boots, 3);
}

#[tokio::test]
async fn after_an_unplanned_reboot_repeatable_steps_are_done_again() {
    let site = Site::available("").await;
    site.stuck_in("install_bootloader", "active").await;
    site.server().reboot();
    site.server().set_faults(Faults::default());
    assert_eq!(site.ferric.settled(NODE).await["provision_state"], "active");
    assert_eq!((site.started("write_image"), site.started("install_bootloader")), (2, 2));
}

#[tokio::test]
async fn after_an_unplanned_reboot_an_unknown_step_is_not_sent_again() {
    let site = Site::manageable("[conductor]\npoweroff_in_cleanfail = true").await;
    site.stuck_in("clean_uefi_nvram", clean(&["clean_uefi_nvram"])).await;
    site.server().reboot();
    site.has_failed("clean failed", &["rebooted", "deploy.clean_uefi_nvram"]).await;
    assert_eq!((site.started("clean_uefi_nvram"), site.report().powered_on), (1, true));
}
