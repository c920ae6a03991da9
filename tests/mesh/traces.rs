//! A deployment's trace, as Jaeger gives it back.

use std::{collections::BTreeSet, path::Path, process::Command};

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    fleet,
    harness::{Program, eventually},
    mesh::{Mesh, Setup, fetch},
};

/// A service, and how the name of one of its spans starts.
const EXPECTED: [(&str, &str); 9] = [
    ("api-gateway", "PUT /v1/nodes"),
    ("api-gateway", "SELECT nodes"),
    ("conductor", "do_provisioning_action"),
    ("conductor", "UPDATE nodes"),
    ("conductor", "BMC POST"),
    ("conductor", "agent "),
    ("conductor", "DELETE artefacts"),
    ("image-server", "fill cache"),
    ("image-server", "download"),
];

fn spans(trace: &Value) -> &[Value] {
    trace["spans"].as_array().map_or(&[], Vec::as_slice)
}

/// What the trace lacks: an expected span, or the parent of one that it has.
fn missing(trace: &Value) -> Vec<String> {
    let has = |(service, name): &(&str, &str)| {
        spans(trace).iter().any(|span| {
            let process = &trace["processes"][span["processID"].as_str().unwrap()];
            process["serviceName"] == format!("ferric-{service}")
                && span["operationName"].as_str().unwrap().starts_with(name)
        })
    };
    let ids: BTreeSet<_> = spans(trace).iter().map(|span| span["spanID"].as_str()).collect();
    let parentless = spans(trace).iter().filter(|span| {
        span["references"][0]["spanID"].as_str().is_some_and(|parent| !ids.contains(&Some(parent)))
    });
    let absent = EXPECTED.iter().filter(|span| !has(span)).map(|span| format!("{span:?}"));
    absent
        .chain(parentless.map(|span| format!("the parent of {}", span["operationName"])))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs mariadbd, consul, jaeger-all-in-one and haproxy"]
async fn a_deployment_is_one_trace_through_the_services_without_a_secret() {
    let settings = "[DEFAULT]\ndebug = true\n[agent]\nimage_download_source = local";
    let mesh = Mesh::start(Setup { settings, ..Setup::default() }).await;
    let rack = fleet::available(&mesh.api, 1).await;
    let server = &rack.servers()[0];
    let source =
        format!("{}?signature=url-secret", rack.instance_info()["image_source"].as_str().unwrap());
    mesh.api.set(server.name(), "/instance_info/image_source", source.into()).await;
    let files = json!([{"path": "/etc/key", "content": "step-argument-secret"}]);
    let step = json!({"interface": "deploy", "step": "inject_files", "args": {"files": files}, "priority": 50});
    let request = json!({"target": "active", "configdrive": {"user_data": "config-drive-secret"}, "deploy_steps": [step]});

    server.set_faults(fleet::hanging_write());
    let reply = mesh
        .api
        .prepare(Method::PUT, "nodes/sim-0/states/provision")
        .json(&request)
        .send()
        .await
        .unwrap();
    assert_eq!(reply.status(), 202);
    let id = reply.headers()["X-Trace-Id"].to_str().unwrap();
    fleet::are_writing(rack.servers()).await;
    let report = server.report();
    fleet::finish(&mesh.api, rack.servers()).await;

    let (url, mut lacked) = (format!("{}/api/traces/{id}", mesh.jaeger_url), Vec::new());
    let trace = eventually("the whole trace", async || {
        let trace = serde_json::from_str::<Value>(&fetch(&url).await.1).ok()?["data"][0].take();
        if std::mem::replace(&mut lacked, missing(&trace)) != lacked {
            println!("The trace has {} spans and lacks {:?}.", spans(&trace).len(), lacked.first());
        }
        lacked.is_empty().then_some(trace)
    })
    .await;
    let uuid = &mesh.api.node("sim-0").await["uuid"];
    let tagged = |span: &Value, key: &str, words: &str| {
        let tags = span["tags"].as_array().unwrap();
        tags.iter().any(|tag| tag["key"] == key && tag["value"].to_string().contains(words))
    };
    let writes = |span: &Value| {
        tagged(span, "node", uuid.as_str().unwrap()) && tagged(span, "step", "write_image")
    };
    assert!(spans(&trace).iter().any(writes), "no span names the node and the step");

    // Enrolment and the agent's calls carry secrets too, so every other trace and log is searched.
    let mut places = vec![("the trace".to_owned(), trace.to_string())];
    for replica in mesh.replicas() {
        let url =
            format!("{}/api/traces?service=ferric-{}&limit=5000", mesh.jaeger_url, replica.service);
        places.push((format!("the traces of {}", replica.service), fetch(&url).await.1));
        places.push((format!("the log of {}", replica.name), replica.program.log()));
    }
    assert!(places[1].1.contains("heartbeat") && places[1].1.contains("create_node"));
    let iso_key = report.inserted_cd.unwrap().rsplit('/').next().unwrap().replace(".iso", "");
    let token = report.agent_token.unwrap();
    let typed = ["url-secret", "config-drive-secret", "step-argument-secret", "database-password"];
    for secret in typed.into_iter().chain([server.password(), &token, &iso_key]) {
        for (place, text) in &places {
            assert!(!text.contains(secret), "{secret} is in {place}");
        }
    }

    if let Some(picture) = std::env::var_os("FERRIC_TEST_PICTURE") {
        photograph(&mesh, &format!("{}/trace/{id}", mesh.jaeger_url), Path::new(&picture)).await;
    }
}

/// Makes the manual's picture of the trace, with chromium.
async fn photograph(mesh: &Mesh, url: &str, picture: &Path) {
    use std::os::unix::fs::MetadataExt;
    let mut command = Command::new("chromium");
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--hide-scrollbars",
    ]);
    command.args(["--window-size=1900,1250", "--virtual-time-budget=20000"]);
    if mesh.path("").metadata().unwrap().uid() == 0 {
        command.arg("--no-sandbox");
    }
    command.arg(format!("--user-data-dir={}", mesh.path("chromium").display()));
    command.arg(format!("--screenshot={}", picture.display())).arg(url);
    let mut browser = Program::new(command, mesh.path("chromium.log"));
    browser.spawn();
    browser.ends_well().await;
}
