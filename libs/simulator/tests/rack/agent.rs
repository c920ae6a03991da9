//! The agent, with the pitfalls of the real one.

use ferric_simulator::Faults;
use serde_json::{Value, json};

use crate::bench::*;

/// Nothing, compressed, in base64.
const CONFIG_DRIVE: &str = "H4sIAAAAAAAAAwMAAAAAAAAAAAA=";

fn image(bench: &Bench, id: &str, mut info: Value) -> Value {
    let served = bench.rack.instance_info();
    info["id"] = id.into();
    info["urls"] = json!([served["image_source"]]);
    if info.get("os_hash_algo").is_none() && info.get("checksum").is_none() {
        info["checksum"] = served["image_checksum"].clone();
    }
    json!({"image_info": info, "configdrive": CONFIG_DRIVE})
}

/// The type of the step's error, or null.
async fn error_of(agent: &Agent, step: &str, args: Value) -> Value {
    let (status, command) = reply(agent.step(step, args, true)).await;
    assert_eq!(status, 200);
    let error = command["command_error"]["type"].clone();
    assert_eq!(command["command_status"], if error.is_null() { "SUCCEEDED" } else { "FAILED" });
    error
}

#[tokio::test]
async fn an_inventory_gets_five_tries_unless_it_is_refused() {
    for (status, tries) in [(503, 5), (409, 5), (404, 1)] {
        let bench = Bench::start().await;
        bench.service().refusal = Some(("/inventory", status));
        bench.boot("ipa-inspection-callback-url=URL/inventory").await;
        bench.problem("inventory post failed").await;
        assert_eq!(bench.calls("/inventory").len(), tries);
        assert!(bench.calls("/v1").is_empty());
    }
}

#[tokio::test]
async fn a_token_is_handed_out_once() {
    let bench = Bench::start().await;
    bench.service().token = Some(TOKEN);
    bench.boot("ipa-api-url=URL ipa-inspection-collectors=default").await;
    let report = bench.until(|report| report.heartbeats > 0).await;
    assert_eq!((report.inventories, report.agent_token.as_deref()), (1, Some(TOKEN)));
    assert_eq!(bench.agent().heartbeat["agent_token"], TOKEN);
    let inventory = &bench.calls("/v1/continue_inspection")[0].1["inventory"];
    assert_eq!(inventory["interfaces"][0]["mac_address"], bench.server.mac());
    assert!(bench.calls("/v1/lookup")[0].0.ends_with("&node_uuid=node-1"));

    bench.server.reboot();
    bench.problem("left the network").await;
}

#[tokio::test]
async fn lookups_and_heartbeats_are_tried_until_they_succeed() {
    let bench = Bench::start().await;
    bench.service().refusal = Some(("/v1/lookup", 409));
    bench.boot(&format!("ipa-api-url=URL ipa-agent-token={TOKEN}")).await;
    bench.problem("lookup failed: 409").await;
    bench.service().refusal = Some(("/v1/heartbeat", 200));
    assert_eq!(bench.problem("heartbeat failed: 200").await.heartbeats, 0);
    bench.service().refusal = None;
    bench.until(|report| report.heartbeats > 0).await;
}

#[tokio::test]
async fn a_reboot_loses_the_history_and_the_certificate() {
    let bench = Bench::start().await;
    let first = bench.boot_agent().await;
    reply(first.post("standby.sync", json!({}), true)).await;
    bench.server.reboot();
    bench
        .until(|_| bench.agent().heartbeat["agent_verify_ca"] != first.heartbeat["agent_verify_ca"])
        .await;
    assert_eq!(reply(bench.agent().get("")).await.1, json!({"commands": []}));
    first.get("").send().await.unwrap_err();
    assert_eq!(bench.server.report().commands, ["standby.sync"]);
}

#[tokio::test]
async fn bad_requests_get_the_real_statuses() {
    let bench = Bench::start().await;
    let agent = bench.boot_agent().await;
    for (path, status) in [("status", 200), ("commands/?agent_token=x", 401), ("commands", 308)] {
        assert_eq!(reply(agent.client.get(format!("{}/v1/{path}", agent.url))).await.0, status);
    }
    for (name, status) in [("standby.dance", 400), ("sync", 400), ("disco.dance", 404)] {
        assert_eq!(reply(agent.post(name, json!({}), true)).await.0, status);
    }
    assert_eq!(reply(agent.get("unknown")).await.0, 404);
    assert_eq!(error_of(&agent, "dance", json!({})).await, "HardwareManagerMethodNotFound");
    assert_eq!(error_of(&agent, "erase_pstore", json!({"x": 1})).await, "DeploymentError");
    let (_, command) = reply(agent.post("clean.get_clean_steps", json!({}), true)).await;
    assert_eq!(command["command_status"], "FAILED");

    let step = json!({"step": "erase_devices"});
    let params = json!({"step": step, "node": node(), "ports": [], "clean_version": {"old": "1"}});
    let (_, command) = reply(agent.post("clean.execute_clean_step", params, true)).await;
    assert_eq!(command["command_status"], "CLEAN_VERSION_MISMATCH");
    assert_eq!(bench.server.report().erasures, 0);
}

#[tokio::test]
async fn one_command_runs_at_a_time() {
    let bench = Bench::start().await;
    let agent = bench.boot_agent().await;
    let step = "erase_devices_metadata";
    bench.server.set_faults(Faults { hanging_step: Some(step.into()), ..Faults::default() });
    let (_, command) = reply(agent.step(step, json!({}), false)).await;
    let waiting = tokio::spawn(reply(agent.get(command["id"].as_str().unwrap())));
    assert_eq!(reply(agent.post("standby.sync", json!({}), true)).await.0, 409);
    assert_eq!(reply(agent.get("")).await.1["commands"][0]["command_status"], "RUNNING");

    bench.server.set_faults(Faults { failing_step: Some(step.into()), ..Faults::default() });
    assert_eq!(waiting.await.unwrap().1["command_error"]["type"], "DeploymentError");
    assert_eq!(bench.server.report().erasures, 0);
}

#[tokio::test]
async fn a_written_image_boots_until_it_is_erased() {
    let bench = Bench::start().await;
    let agent = bench.boot_agent().await;
    for _ in 0..2 {
        assert_eq!(
            error_of(&agent, "write_image", image(&bench, "a", json!({}))).await,
            json!(null)
        );
    }
    assert_eq!((bench.server.report().images_written, bench.calls("/v1/lookup").len()), (1, 3));
    error_of(&agent, "erase_devices_metadata", json!({})).await;
    assert_eq!(
        error_of(&agent, "write_image", image(&bench, "a", json!({}))).await,
        "DeploymentError"
    );
    error_of(&agent, "write_image", image(&bench, "b", json!({}))).await;

    let (_, command) = reply(agent.post("standby.power_off", json!({}), false)).await;
    assert_eq!(command["command_status"], "RUNNING");
    bench.until(|report| !report.powered_on).await;
    bench.reset("On").await;
    let report = bench.server.report();
    assert_eq!((report.tenant_boots, report.written_disk.as_deref()), (1, Some("/dev/sdb")));
    assert_eq!(report.config_drive.as_deref(), Some(CONFIG_DRIVE));
}

#[tokio::test]
async fn images_and_config_drives_are_verified() {
    let bench = Bench::start().await;
    let agent = bench.boot_agent().await;
    let sum = &bench.rack.instance_info()["image_checksum"];
    let cases = [
        (json!({"checksum": bench.rack.checksum_url()}), json!(null)),
        (json!({"os_hash_algo": "sha256", "os_hash_value": sum}), json!(null)),
        (json!({"os_hash_algo": "sha512", "os_hash_value": sum}), json!("ImageChecksumError")),
        (json!({"checksum": "0".repeat(32)}), json!("ImageChecksumError")),
        (json!({"checksum": bench.rack.checksum_url() + "x"}), json!("ImageDownloadFatalError")),
        (json!({"checksum": null}), json!("InvalidCommandParamsError")),
    ];
    for (id, (info, error)) in cases.into_iter().enumerate() {
        let args = image(&bench, &id.to_string(), info);
        assert_eq!(error_of(&agent, "write_image", args).await, error, "case {id}");
    }
    assert_eq!(bench.server.report().images_written, 2);
    let mut args = image(&bench, "last", json!({}));
    args["configdrive"] = "bm90IGd6aXA=".into();
    assert_eq!(error_of(&agent, "write_image", args).await, "DeploymentError");
}

#[tokio::test]
async fn hints_choose_the_disk() {
    let bench = Bench::start().await;
    let agent = bench.boot_agent().await;
    let disks = bench.server.disks();
    let cases = [
        (json!({"name": "/dev/sdc"}), Some("/dev/sdc")),
        (json!({"serial": disks[0].serial}), Some("/dev/sda")),
        (json!({"wwn": format!("<or> 0x1 <or> {}", disks[2].wwn)}), Some("/dev/sdc")),
        (json!({"size": 240}), Some("/dev/sdb")),
        (json!({"size": ">= 500", "rotational": false}), Some("/dev/sdc")),
        (json!({"model": "<in> ssd", "name": "s!= /dev/sdc"}), Some("/dev/sdb")),
        (json!({"size": 1}), None),
        (json!({"colour": "red"}), None),
    ];
    for (hints, disk) in cases {
        bench.service().hints = hints.clone();
        let error =
            error_of(&agent, "write_image", image(&bench, &hints.to_string(), json!({}))).await;
        match disk {
            Some(_) => assert_eq!(bench.server.report().written_disk.as_deref(), disk, "{hints}"),
            None => assert_eq!(error, "DeviceNotFound"),
        }
    }

    let lookups = bench.calls("/v1/lookup").len();
    let node = json!({"uuid": "node-1", "instance_info": {"root_device": {"name": "/dev/sda"}}});
    let step = json!({"step": "write_image", "args": image(&bench, "last", json!({}))});
    let params = json!({"step": step, "node": node, "ports": []});
    reply(agent.post("deploy.execute_deploy_step", params, true)).await;
    assert_eq!(bench.server.report().written_disk.as_deref(), Some("/dev/sda"));
    assert_eq!(bench.calls("/v1/lookup").len(), lookups);
}

#[tokio::test]
async fn a_faulty_agent_keeps_quiet() {
    let bench = Bench::start().await;
    bench.server.set_faults(Faults {
        silent_agent: true,
        drop_inventory: true,
        ..Faults::default()
    });
    bench
        .boot(&format!("ipa-api-url=URL ipa-inspection-collectors=default ipa-agent-token={TOKEN}"))
        .await;
    bench.problem("inventory was lost").await;
    bench.system().await;
    assert_eq!(bench.calls("/").len(), bench.calls("/boot.iso").len());
    bench.server.set_faults(Faults::default());
    assert_eq!(bench.until(|report| report.heartbeats > 0).await.inventories, 0);
}
