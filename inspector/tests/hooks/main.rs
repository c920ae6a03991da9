#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use ferric_mesh::config::Config;
use ferric_model::ErrorClass;
use ferric_proto::inspector::{Port, ProcessRequest};
use proptest::{prelude::*, test_runner::TestRunner};
use serde_json::{Value, json};
use tonic::{Code, Request, Status};

fn config(options: &str) -> Config {
    Config::from_text(&format!("[inspector]\n{options}")).unwrap()
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn process(options: &str, request: ProcessRequest) -> Result<Value, Status> {
    let inspector = ferric_inspector::serve(&config(options)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let reply = runtime.block_on(inspector.process(Request::new(request)))?.into_inner();
    let ports = reply.ports.iter().map(|port| {
        let Port { address, pxe_enabled, extra_json } = port;
        json!({"address": address, "pxe_enabled": pxe_enabled, "extra": parse(extra_json)})
    });
    Ok(json!({
        "properties": parse(&reply.properties_json),
        "ports": ports.collect::<Value>(),
        "plugin_data": parse(&reply.plugin_data_json),
    }))
}

fn bare(inventory: &Value) -> ProcessRequest {
    ProcessRequest { inventory_json: inventory.to_string(), ..Default::default() }
}

/// The node of `cases.json`, with one of its reports.
fn case(name: &str) -> ProcessRequest {
    let cases = parse(include_str!("cases.json"));
    let report = &cases["reports"][name];
    let ports = cases["ports"].as_array().unwrap().iter().map(|port| Port {
        address: port["address"].as_str().unwrap().to_owned(),
        pxe_enabled: port["pxe_enabled"] == true,
        extra_json: port["extra"].to_string(),
    });
    ProcessRequest {
        properties_json: cases["properties"].to_string(),
        ports: ports.collect(),
        plugin_data_json: report.get("plugin_data").map(Value::to_string).unwrap_or_default(),
        ..bare(&report["inventory"])
    }
}

#[test]
fn results_equal_those_of_ironics_hooks() {
    let cases = parse(include_str!("cases.json"));
    let recorded: Vec<Value> = include_str!("ironic-39.jsonl").lines().map(parse).collect();
    for name in cases["reports"].as_object().unwrap().keys() {
        for options in cases["options"].as_array().unwrap() {
            let ironic = recorded
                .iter()
                .find(|line| line["report"] == **name && line["options"] == *options)
                .expect("a result from record.py");
            let ours = process(options.as_str().unwrap(), case(name)).unwrap_or_else(|status| {
                assert_eq!(status.code(), Code::FailedPrecondition);
                "fails".into()
            });
            assert_eq!(ours, ironic["result"], "{name} with {options}");
        }
    }
}

#[test]
fn a_failure_tells_the_operator_why() {
    for (name, options, cause) in [
        ("a ramdisk error", "", "collector logs failed"),
        ("no CPU", "", "cpu.architecture"),
        ("only loopback", "", "no network interface"),
        ("booted from a NIC that is not listed", "", "booted from"),
        ("no CPU", "hooks = architecture,validate-interfaces\nadd_ports = active", "an IP address"),
    ] {
        let status = process(options, case(name)).unwrap_err();
        assert!(status.message().contains(cause), "{name}: {}", status.message());
    }
}

#[test]
fn fields_of_the_wrong_type_count_as_missing() {
    let inventory = json!({"boot": null, "cpu": {"architecture": "x86_64"}, "interfaces": [
        7,
        {"name": "eth1", "mac_address": 7},
        {"name": "eth0", "mac_address": "52:54:00:00:00:01", "ipv6_address": 6, "client_id": []},
    ]});
    assert_eq!(
        process("", bare(&inventory)).unwrap()["ports"],
        json!([{"address": "52:54:00:00:00:01", "pxe_enabled": false, "extra": {}}])
    );
}

#[test]
fn a_malformed_request_is_the_callers_fault() {
    for inventory_json in ["[]".to_owned(), "{".to_owned(), "{\"a\":".repeat(100_000)] {
        let status = process("", ProcessRequest { inventory_json, ..Default::default() });
        assert_eq!(status.unwrap_err().code(), Code::InvalidArgument);
    }
}

#[test]
fn unknown_and_misordered_hooks_stop_the_start() {
    let config = config("hooks = ports,validate-interfaces,memroy");
    let error = ferric_inspector::serve(&config).err().unwrap();
    assert_eq!(error.class, ErrorClass::Invalid);
    assert!(error.message.contains("ports needs validate-interfaces before it"), "{error}");
    assert!(error.message.contains("\"memroy\" is not one of ramdisk-error"), "{error}");
}

#[test]
fn any_inventory_gives_distinct_ports_or_a_failure() {
    let junk = [json!(null), json!(1), json!(""), json!("-"), json!("%"), json!([]), json!({})];
    let macs = ["52:54:00:00:00:0a", "52:54:00:00:00:0A", "52:54:00:00:00:0b"].map(Value::from);
    let field = prop_oneof![
        1 => prop::sample::select(junk.to_vec()),
        3 => prop::sample::select(macs.to_vec()),
    ];
    let nic = [(); 4].map(|()| field.clone()).prop_map(|[name, mac, ip, id]| {
        json!({"name": name, "mac_address": mac, "ipv6_address": ip, "client_id": id})
    });
    let inventory = (prop::collection::vec(nic, 0..5), field).prop_map(|(nics, boot)| {
        json!({"interfaces": nics, "boot": {"pxe_interface": boot}, "cpu": {"architecture": "x"}})
    });
    TestRunner::deterministic()
        .run(&inventory, |inventory| {
            match process("", bare(&inventory)) {
                Ok(result) => {
                    let ports = result["ports"].as_array().unwrap();
                    prop_assert!(matches!(ports.len(), 1 | 2));
                    prop_assert!(ports.len() == 1 || ports[0]["address"] != ports[1]["address"]);
                }
                Err(status) => prop_assert_eq!(status.code(), Code::FailedPrecondition),
            }
            Ok(())
        })
        .unwrap();
}
