//! Simulated servers that are enrolled in a mesh.

use std::time::Duration;

use ferric_simulator::{Faults, Options, Pause, Rack, Server, Timing};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Api, enrol, eventually, is_settled};

/// How many requests the tests have open at once.
const AT_ONCE: usize = 8;

/// The agent is as persistent as the real one, and calls far more often.
fn timing() -> Timing {
    let seconds = Duration::from_secs;
    Timing { heartbeat: seconds(10), tick: seconds(1) / 2, retry: seconds(5), ..Timing::default() }
}

pub async fn rack(nodes: usize) -> Rack {
    Rack::start(Options { nodes, timing: timing(), ..Options::default() }).await.unwrap()
}

pub async fn each<'a>(servers: &'a [Server], work: impl AsyncFn(&'a Server)) {
    stream::iter(servers).for_each_concurrent(AT_ONCE, |server| work(server)).await;
}

pub async fn manageable(api: &Api, nodes: usize) -> Rack {
    let rack = rack(nodes).await;
    each(rack.servers(), async |server| {
        enrol(api, &rack, server).await;
        api.request(server.name(), "manage").await;
    })
    .await;
    reach(api, rack.servers(), "manageable").await;
    rack
}

/// Without cleaning, so that the servers' counts start at nothing.
pub async fn available(api: &Api, nodes: usize) -> Rack {
    let rack = manageable(api, nodes).await;
    each(rack.servers(), async |server| {
        api.set(server.name(), "/automated_clean", json!(false)).await;
        api.request(server.name(), "provide").await;
    })
    .await;
    reach(api, rack.servers(), "available").await;
    rack
}

/// The nodes of these servers. None may show a failure.
pub async fn look(api: &Api, servers: &[Server]) -> Vec<Value> {
    let fields = "uuid,name,provision_state,target_provision_state,target_power_state,reservation,last_error";
    let mut list = api.ok(Method::GET, &format!("nodes?fields={fields}"), None).await;
    let mut nodes = std::mem::take(list["nodes"].as_array_mut().unwrap());
    nodes.retain(|node| servers.iter().any(|server| node["name"] == server.name()));
    assert_eq!(nodes.len(), servers.len());
    for node in &nodes {
        let failed = node["provision_state"].as_str().unwrap().contains("fail");
        assert!(!failed && node["last_error"].is_null(), "{node}");
    }
    nodes
}

pub async fn reach(api: &Api, servers: &[Server], state: &str) {
    let mut nodes = Vec::new();
    let settling = async {
        loop {
            nodes = look(api, servers).await;
            nodes.retain(|node| !is_settled(node) || node["provision_state"] != state);
            if nodes.is_empty() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(100 + 4 * servers.len() as u64)).await;
        }
    };
    let settled = tokio::time::timeout(crate::harness::PATIENCE * 2, settling).await;
    assert!(settled.is_ok(), "{} nodes are not {state}, such as {}", nodes.len(), nodes[0]);
}

pub fn image_writes(server: &Server) -> usize {
    server.report().commands.iter().filter(|command| command.ends_with("write_image")).count()
}

pub fn hanging_write() -> Faults {
    Faults { hanging_step: Some("write_image".into()), ..Faults::default() }
}

pub fn set_faults(servers: &[Server], faults: &Faults) {
    servers.iter().for_each(|server| server.set_faults(faults.clone()));
}

/// Starts deployments that cannot get past the image's write until the fault is cleared.
pub async fn deploy(api: &Api, servers: &[Server], request: impl Into<Value>) {
    let request = request.into();
    set_faults(servers, &hanging_write());
    each(servers, async |server| api.request(server.name(), request.clone()).await).await;
}

pub async fn are_writing(servers: &[Server]) {
    for server in servers {
        eventually("the image's write", async || (image_writes(server) > 0).then_some(())).await;
    }
}

/// Starts deployments, and holds each at its first write to the BMC, so that its node stays locked.
pub async fn deploy_and_hold(api: &Api, servers: &[Server]) -> Vec<Pause> {
    let mut pauses: Vec<_> =
        servers.iter().map(|server| server.pause_at(server.report().points + 1)).collect();
    deploy(api, servers, "active").await;
    for pause in &mut pauses {
        tokio::time::timeout(crate::harness::PATIENCE, pause.reached()).await.unwrap();
    }
    pauses
}

/// Lets the deployments go on, and checks that each wrote its image once and booted it.
pub async fn finish(api: &Api, servers: &[Server]) {
    set_faults(servers, &Faults::default());
    reach(api, servers, "active").await;
    for server in servers {
        eventually("the tenant", async || (server.report().tenant_boots > 0).then_some(())).await;
        let report = server.report();
        let counts = (image_writes(server), report.images_written, report.tenant_boots);
        assert_eq!(counts, (1, 1, 1), "{}: {report:?}", server.name());
    }
}

/// The time at which the node's history first says that it was resumed.
pub async fn resumed_at(api: &Api, node: &str) -> Option<ferric_model::Timestamp> {
    let list = api.ok(Method::GET, &format!("nodes/{node}/history"), None).await;
    let events = list["history"].as_array().unwrap();
    let resumed =
        events.iter().find(|event| event["event"].as_str().unwrap().contains("resumed"))?;
    Some(resumed["created_at"].as_str().unwrap().parse().unwrap())
}

/// The names of the nodes whose operations a conductor's log tells of.
pub fn named_in(log: &str, nodes: &[Value]) -> Vec<String> {
    let changes: String =
        log.lines().filter(|line| line.contains("provision state changed")).collect();
    let own = nodes.iter().filter(|node| changes.contains(node["uuid"].as_str().unwrap()));
    own.map(|node| node["name"].as_str().unwrap().to_owned()).collect()
}
