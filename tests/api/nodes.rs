use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::client::{Api, add};

#[tokio::test]
async fn a_node_reads_back_as_it_was_written() {
    let api = Api::start("").await;
    let fields = json!({
        "name": "ns~host-1",
        "description": "Größe 'x'; \u{0} %_\\ 🙂",
        "extra": {"z": [1, 0.1, null, u64::MAX], "a": {"": ""}},
        "properties": {"local_gb": "10", "cpus": 2},
        "resource_class": "é".repeat(80),
        "owner": "me",
        "automated_clean": false,
    });
    let node = api.enrol(fields.clone()).await;
    let read = api.get("/v1/nodes/ns~host-1").await.expect(200).body;
    for (field, value) in fields.as_object().unwrap() {
        assert_eq!(read[field].to_string(), value.to_string());
    }
    assert_eq!(read["provision_state"], "enroll");
    api.post("/v1/nodes", json!({"driver": "fake-hardware", "name": "ns~host-1"}))
        .await
        .expect(409);
    api.delete(&node).await.expect(204);
    api.get(&node).await.expect(404);
}

#[tokio::test]
async fn bad_fields_are_refused_by_name() {
    let api = Api::start("").await;
    let node = api.enrol(json!({})).await;
    let before = api.get(&node).await.body;
    for (field, value) in [
        ("shard", json!("x".repeat(256))),
        ("resource_class", json!("x".repeat(81))),
        ("maintenance", json!("perhaps")),
        ("instance_uuid", json!("x")),
        ("extra", json!([])),
        ("properties", json!({"memory_mb": "lots"})),
        ("network_data", json!({"links": []})),
        ("name", json!("detail")),
        ("provision_state", json!("active")),
    ] {
        let created = api.post("/v1/nodes", json!({"driver": "fake-hardware", field: value})).await;
        let patched =
            api.patch(&node, json!([add("/extra/a", 1), add(&format!("/{field}"), value)]));
        for refusal in [created, patched.await] {
            let fault = refusal.expect(400).fault();
            assert!(fault.contains(field), "{field}: {fault}");
        }
    }
    assert_eq!(api.get(&node).await.body, before);
}

#[tokio::test]
async fn secrets_can_be_patched_but_not_read() {
    let api = Api::start("").await;
    let info = json!({"redfish_password": "hunter2", "secrets": {"a": 1}, "user": "root"});
    let node = api.enrol(json!({"driver_info": info})).await;
    let patch = json!([add("/driver_info/port", 443), add("/driver_info/secrets/b", "hunter2")]);
    let patched = api.patch(&node, patch).await.expect(200).body;
    assert_eq!(
        patched["driver_info"],
        json!({"redfish_password": "******", "secrets": "******", "user": "root", "port": 443})
    );
    // Only a conductor that kept the hidden members can remove each of them exactly once.
    for path in ["/driver_info/secrets/a", "/driver_info/secrets/b"] {
        let remove = json!([{"op": "remove", "path": path}]);
        api.patch(&node, remove.clone()).await.expect(200);
        api.patch(&node, remove).await.expect(400);
    }
    let wrong = json!([{"op": "replace", "path": "/driver_info/no/password", "value": "hunter2"}]);
    assert!(!api.patch(&node, wrong).await.expect(400).fault().contains("hunter2"));
    let cleared = api.patch(&node, json!([{"op": "remove", "path": "/driver_info"}])).await;
    assert_eq!(cleared.expect(200).body["driver_info"], json!({}));
}

#[tokio::test]
async fn a_new_driver_can_bring_its_own_interfaces() {
    let api = Api::start("").await;
    let node = api.enrol(json!({})).await;
    let patch = json!([add("/driver", "redfish"), add("/inspect_interface", "no-inspect")]);
    api.patch(&node, patch.clone()).await.expect(400);
    let changed = api.patch(&format!("{node}?reset_interfaces=true"), patch).await.expect(200).body;
    assert_eq!(changed["power_interface"], "redfish");
    assert_eq!(changed["inspect_interface"], "no-inspect");
}

async fn all_at_once(api: &Api, path: &str, patches: impl Iterator<Item = Value>) -> Vec<u16> {
    let mut racing = JoinSet::new();
    for patch in patches {
        let request = api.request(reqwest::Method::PATCH, path).json(&patch);
        racing.spawn(async { Api::send(request).await.status });
    }
    let mut statuses = racing.join_all().await;
    statuses.sort_unstable();
    statuses
}

#[tokio::test]
async fn concurrent_patches_lose_nothing() {
    let api = Api::start("").await;
    let node = api.enrol(json!({})).await;
    let port = api.add_port(&node, "52:54:00:00:00:01").await;
    for (path, field) in [(&node, "extra"), (&node, "driver_info"), (&port, "extra")] {
        let patches = (0..20).map(|n| json!([add(&format!("/{field}/key{n}"), n)]));
        assert_eq!(all_at_once(&api, path, patches).await, [200; 20]);
        assert_eq!(api.get(path).await.body[field].as_object().unwrap().len(), 20);
    }
}

#[tokio::test]
async fn one_of_many_claims_wins() {
    let api = Api::start("").await;
    let node = api.enrol(json!({})).await;
    let instance = |n| format!("00000000-0000-4000-8000-{n:012}");
    let claims = (0..20).map(|n| json!([add("/instance_uuid", instance(n))]));
    let statuses = all_at_once(&api, &node, claims).await;
    assert_eq!((statuses[0], &statuses[1..]), (200, &[409; 19][..]));
}

#[tokio::test]
async fn a_claim_on_a_locked_node_is_told_to_try_again() {
    let api =
        Api::start("[fake]\npower_delay = 60\n[conductor]\nnode_locked_retry_attempts = 1").await;
    let node = api.enrol(json!({})).await;
    api.put(&format!("{node}/states/power"), json!({"target": "power on"})).await.expect(202);
    let claim = json!([add("/instance_uuid", "00000000-0000-4000-8000-000000000001")]);
    let (claim, other) =
        tokio::join!(api.patch(&node, claim), api.patch(&node, json!([add("/extra/a", 1)])));
    assert!(claim.expect(503).header("retry-after").is_some());
    other.expect(409);
}
