use reqwest::Method;
use serde_json::json;

use crate::client::Api;

fn entry(user: &str, password: &str) -> String {
    format!("{user}:{}\r\n", bcrypt::hash(password, 4).unwrap())
}

async fn status(api: &Api, user: &str, password: &str) -> u16 {
    Api::send(api.request(Method::GET, "/v1/nodes").basic_auth(user, Some(password))).await.status
}

#[tokio::test]
async fn only_listed_users_get_in_and_edits_count_at_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |text: String| std::fs::write(file.path(), text).unwrap();
    write(format!("\u{feff}{}# off:x\n\n", entry("ann", "pass:wörd")));
    let api = Api::start(&format!(
        "[DEFAULT]\nauth_strategy = http_basic\nhttp_basic_auth_user_file = {}",
        file.path().display()
    ))
    .await;

    for _ in 0..2 {
        assert_eq!(status(&api, "ann", "pass:wörd").await, 200);
        assert_eq!(status(&api, "ann", "pass").await, 401);
        assert_eq!(status(&api, "bob", "pass:wörd").await, 401);
    }
    write(entry("ann", "changed") + &entry("bob", "new"));
    assert_eq!(status(&api, "ann", "pass:wörd").await, 401);
    assert_eq!(status(&api, "ann", "changed").await, 200);
    assert_eq!(status(&api, "bob", "new").await, 200);
    write(entry("ann", "changed") + "bob:new\n");
    assert_eq!(status(&api, "bob", "new").await, 401);

    for path in ["/v1/nodes", "/nodes", "/v1/drivers", "/v1/nope", "/v1/lookup/x", "/lookup"] {
        let refused = api.get(path).await.expect(401);
        assert_eq!(refused.header("www-authenticate"), Some("Basic realm=\"Baremetal API\""));
    }
    Api::send(api.request(Method::GET, "/v1/nodes").bearer_auth("x")).await.expect(400);
    api.get("/").await.expect(200);
    api.get("/v1/").await.expect(200);
    api.get("/v1/lookup?addresses=52:54:00:00:00:01").await.expect(404);
    api.post("/v1/heartbeat/some-node", json!({})).await.expect(400);
    api.post("/v1/continue_inspection", json!({})).await.expect(400);

    std::fs::remove_file(file.path()).unwrap();
    let request = api.request(Method::GET, "/v1/nodes").basic_auth("ann", Some("changed"));
    assert!(Api::send(request).await.expect(503).header("retry-after").is_some());
}
