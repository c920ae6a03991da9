//! A rolling restart.

use crate::{
    fleet,
    harness::eventually,
    load,
    mesh::{Mesh, Setup},
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs mariadbd, consul, jaeger-all-in-one, haproxy and python-ironicclient"]
async fn a_rolling_restart_fails_no_request_and_no_operation() {
    let mut mesh = Mesh::start(Setup::default()).await;
    let rack = fleet::manageable(&mesh.api, 8).await;
    load::during(&mut mesh, &rack, rack.servers(), async |mesh| {
        for index in 0..mesh.replicas().count() {
            let earlier = mesh.balancer.log().len();
            let replica = mesh.replicas_mut().nth(index).unwrap();
            replica.restart().await;
            // As an orchestrator does, it waits until the replica is back in use.
            if matches!(replica.service, "api-gateway" | "image-server") {
                let up = format!("{} is UP", replica.name);
                eventually(&up, async || mesh.balancer.log()[earlier..].find(&up)).await;
            }
            mesh.all_registered().await;
        }
    })
    .await;
}
