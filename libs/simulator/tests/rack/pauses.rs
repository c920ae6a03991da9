//! The hook for crash tests.

use ferric_simulator::Side;
use serde_json::json;

use crate::bench::*;

#[tokio::test]
async fn a_held_write_is_lost_or_unanswered_or_merely_late() {
    for (n, resume, powered_on) in [(1, false, false), (2, false, true), (1, true, true)] {
        let bench = Bench::start().await;
        let mut pause = bench.server.pause_at(n);
        let request = tokio::spawn(bench.resetting("On").send());
        assert_eq!(pause.reached().await.number, n);
        assert_eq!(bench.system().await["PowerState"], if n == 1 { "Off" } else { "On" });
        if resume {
            pause.resume();
        }
        drop(pause);
        assert_eq!(request.await.unwrap().is_ok(), resume);
        assert_eq!(bench.server.report().powered_on, powered_on);
    }
}

#[tokio::test]
async fn a_service_that_dies_at_every_point_gets_ahead() {
    let bench = Bench::start().await;
    let agent = bench.boot_agent().await;
    let mut pause = bench.server.pause_everywhere();
    let mut stops = Vec::new();
    // Each life of this service starts from the top, and adopts the command if there is one.
    let life = async || {
        bench.set_boot("Hdd", "Continuous").await;
        let history = reply(agent.get("")).await.1;
        match history["commands"][0]["id"].as_str() {
            Some(id) => reply(agent.get(id)).await,
            None => reply(agent.step("erase_devices_metadata", json!({}), true)).await,
        }
    };
    loop {
        tokio::select! {
            (_, command) = life() => break assert_eq!(command["command_status"], "SUCCEEDED"),
            point = pause.reached() => stops.push((point.side, point.what)),
        }
        pause.release();
    }
    let step = "deploy.execute_deploy_step erase_devices_metadata";
    for what in
        ["boot override Hdd".into(), format!("request for {step}"), format!("end of {step}")]
    {
        for side in [Side::Before, Side::After] {
            assert!(stops.contains(&(side, what.clone())), "{stops:?}");
        }
    }
    assert_eq!(bench.server.report().erasures, 1);
}

#[tokio::test]
async fn an_inventory_waits_at_its_points() {
    let bench = Bench::start().await;
    // The boot takes four writes.
    let mut pause = bench.server.pause_at(9);
    bench.boot("ipa-inspection-callback-url=URL/inventory").await;
    assert_eq!(pause.reached().await.to_string(), "point 9, before inventory post");
    assert!(bench.calls("/inventory").is_empty());
    drop(pause);
    assert_eq!(bench.until(|report| report.points == 10).await.inventories, 1);
}
