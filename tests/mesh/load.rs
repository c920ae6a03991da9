//! Keeps a mesh busy while something is done to it. Nothing is retried, and nothing may fail.

use std::{cell::Cell, process::Command};

use ferric_simulator::{Rack, Server};
use futures_util::future::join_all;
use serde_json::json;

use crate::{
    fleet,
    harness::{Api, Program, eventually},
    mesh::Mesh,
};

const LIFECYCLE: [(&str, &str); 5] = [
    ("inspect", "manageable"),
    ("provide", "available"),
    ("active", "active"),
    ("deleted", "available"),
    ("manage", "manageable"),
];

/// Takes manageable servers round their lifecycle and runs the stock client, from before `event`
/// until after it.
pub async fn during(
    mesh: &mut Mesh,
    rack: &Rack,
    servers: &[Server],
    event: impl AsyncFnOnce(&mut Mesh),
) {
    let api = &Api { url: mesh.api.url.clone(), http: mesh.api.http.clone() };
    let mut command = Command::new("python3");
    command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mesh/stock_client.py"), &api.url]);
    command.env("no_proxy", "127.0.0.1");
    let log = mesh.path("stock-client.log");
    let mut client = Program::new(command, log.clone());
    let rounds = || std::fs::read_to_string(&log).unwrap().matches("round").count();
    client.spawn();
    client.until("its first round", async || rounds() > 0).await;

    let over = &Cell::new(false);
    let lifecycles = join_all(servers.iter().map(async |server| {
        let (before, mut laps) = (server.report().images_written, 0);
        while !over.get() {
            lap(api, rack, server).await;
            laps += 1;
        }
        assert_eq!(server.report().images_written - before, laps);
        laps
    }));
    let disturbing = async {
        let booted =
            async || servers.iter().any(|server| server.report().agent_boots > 0).then_some(());
        eventually("the first agent", booted).await;
        event(mesh).await;
        client.stop().await;
        over.set(true);
    };
    let (laps, ()) = tokio::join!(lifecycles, disturbing);
    let laps: usize = laps.into_iter().sum();
    println!("The load was {} rounds of the stock client and {laps} lifecycles.", rounds());
    mesh.assert_nothing_failed().await;
}

/// Takes a manageable server through every operation, and back.
pub async fn lap(api: &Api, rack: &Rack, server: &Server) {
    for (verb, goal) in LIFECYCLE {
        if verb == "active" {
            // Undeploying clears it.
            api.set(server.name(), "/instance_info", json!(rack.instance_info())).await;
        }
        api.request(server.name(), verb).await;
        fleet::reach(api, std::slice::from_ref(server), goal).await;
    }
}
