//! Large racks, and racks that cannot be.

use std::{collections::HashSet, net::Ipv4Addr, time::Instant};

use ferric_mesh::http::Trust;
use ferric_simulator::{Options, Rack};

use crate::bench::{client, reply};

/// Run alone with `--nocapture`, it also prints what the rack costs on Linux.
#[tokio::test]
async fn two_thousand_servers_are_all_distinct() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let start = Instant::now();
    let rack = Rack::start(Options { nodes: 2000, ..Options::default() }).await.unwrap();
    let elapsed = start.elapsed();

    let last = rack.servers().last().unwrap();
    let url =
        format!("{}/redfish/v1/Systems/1", last.driver_info()["redfish_address"].as_str().unwrap());
    let request = client(Trust::Insecure).get(url).basic_auth("admin", Some(last.password()));
    assert_eq!(reply(request).await.1["SerialNumber"], "sim-1999");
    let macs: HashSet<_> = rack.servers().iter().map(|server| server.mac()).collect();
    assert_eq!(macs.len(), 2000);

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let memory: Vec<_> =
        status.lines().filter(|line| line.contains("Rss") || line.contains("RSS")).collect();
    let files = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    println!("started in {elapsed:?}, {files} file descriptors\n{}", memory.join("\n"));
}

#[tokio::test]
async fn an_address_that_no_service_could_call_is_refused() {
    let options = Options { bind: Ipv4Addr::UNSPECIFIED.into(), ..Options::default() };
    assert!(Rack::start(options).await.err().unwrap().to_string().contains("name one address"));
}
