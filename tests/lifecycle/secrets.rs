//! Secrets stay out of the database file, the debug log and the API, and stop working when they should.

use reqwest::Method;
use serde_json::json;

use crate::{
    harness::{command, mysql_database},
    site::{NODE, Site},
};

#[tokio::test]
async fn no_secret_is_stored_logged_or_shown_in_clear() {
    let mut site = Site::available("[agent]\nimage_download_source = local").await;
    site.ferric.set(NODE, "/instance_info/note", json!("plain-as-day")).await;
    let files = json!([{"path": "/etc/key", "content": "step-argument-secret"}]);
    let step = json!({"interface": "deploy", "step": "inject_files", "args": {"files": files}, "priority": 50});
    let drive = json!({"user_data": "config-drive-secret"});
    let node = site
        .stuck_in(
            "write_image",
            json!({"target": "active", "configdrive": drive, "deploy_steps": [step]}),
        )
        .await;
    site.ferric.kill();

    let report = site.report();
    let iso_key = report.inserted_cd.unwrap().rsplit('/').next().unwrap().replace(".iso", "");
    let read = |name| {
        String::from_utf8_lossy(&std::fs::read(site.ferric.path(name)).unwrap()).into_owned()
    };
    let (database, log) = (read("ferric.sqlite") + &read("ferric.sqlite-wal"), site.ferric.log());
    assert!(database.contains("plain-as-day") && log.contains("DEBUG"));
    let token = report.agent_token.unwrap();
    for secret in
        [site.server().password(), &token, &iso_key, "config-drive-secret", "step-argument-secret"]
    {
        for (place, text) in [("database", &database), ("log", &log), ("node", &node.to_string())] {
            assert!(!text.contains(secret), "{secret} is in the {place}");
        }
    }
}

#[tokio::test]
async fn the_token_and_the_iso_end_with_the_operation() {
    let site = Site::manageable("").await;
    let node = site.stuck_in("erase_devices", "provide").await;
    let (token, iso) = (site.report().agent_token.unwrap(), site.report().inserted_cd.unwrap());
    let heartbeat = async |token: &str, scheme: &str| {
        let body = json!({"callback_url": format!("{scheme}://127.0.0.1:1"), "agent_token": token, "agent_version": "13"});
        let path = format!("heartbeat/{}", node["uuid"].as_str().unwrap());
        let (status, reply) = site.ferric.call(Method::POST, &path, Some(body)).await;
        assert_eq!(status, 400);
        reply.to_string()
    };
    let fetch = async || site.ferric.http.head(&iso).send().await.unwrap().status();

    let lookup = site
        .ferric
        .ok(Method::GET, &format!("lookup?addresses={}", site.server().mac()), None)
        .await;
    assert_eq!(lookup["config"]["agent_token"], "******");
    assert!(heartbeat(&"x".repeat(43), "https").await.contains("token"));
    assert!(heartbeat(&token, "http").await.contains("TLS"));
    assert_eq!(fetch().await, 200);

    site.fails("abort", "clean failed", &["aborted"]).await;
    assert!(heartbeat(&token, "https").await.contains("token"));
    assert_eq!(fetch().await, 404);
}

#[tokio::test]
async fn after_a_rotation_nothing_needs_the_old_key() {
    let mut site = Site::available("[agent]\nimage_download_source = local").await;
    site.stuck_in(
        "write_image",
        json!({"target": "active", "configdrive": {"user_data": "private"}}),
    )
    .await;
    site.ferric.stop().await;
    let keys = |verb| {
        command(&site.ferric.path("")).args(["keys", verb, "--config-dir", "."]).output().unwrap()
    };
    let keyring = site.ferric.path("keys/data-keyring.json");
    let read =
        || serde_json::from_slice::<serde_json::Value>(&std::fs::read(&keyring).unwrap()).unwrap();
    let before = read();
    assert!(keys("init").status.success() && read() == before);
    assert!(keys("rotate").status.success());

    let mut rotated = read();
    assert_eq!(rotated["keys"].as_object_mut().unwrap().remove("1").unwrap(), before["keys"]["1"]);
    std::fs::write(&keyring, rotated.to_string()).unwrap();
    site.ferric.run().await;
    let iso = site.report().inserted_cd.unwrap();
    assert_eq!(site.ferric.http.head(iso).send().await.unwrap().status(), 200);
    site.server().set_faults(Default::default());
    assert_eq!(site.ferric.settled(NODE).await["provision_state"], "active");
    assert!(site.report().config_drive.is_some());
}

#[tokio::test]
#[ignore = "needs a MySQL or MariaDB server in FERRIC_TEST_MYSQL"]
async fn a_rotation_waits_for_a_service_that_cannot_read_the_new_key() {
    let site = Site::manageable(&format!(
        "[DEFAULT]\nhost = far\n[database]\nconnection = {}",
        mysql_database().await
    ))
    .await;
    let [theirs, ours] =
        ["keys", "our-keys"].map(|folder| site.ferric.path(folder).join("data-keyring.json"));
    std::fs::create_dir(site.ferric.path("our-keys")).unwrap();
    std::fs::rename(&theirs, &ours).unwrap();
    let rotate = async || {
        let mut command = command(&site.ferric.path(""));
        command
            .args(["keys", "rotate", "--config-dir", "."])
            .env("OS_SECRETS__KEY_DIR", "our-keys");
        tokio::process::Command::from(command).output().await.unwrap()
    };

    let refused = rotate().await;
    assert!(
        !refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("on far")
    );
    std::fs::copy(&ours, &theirs).unwrap();
    assert!(String::from_utf8_lossy(&rotate().await.stdout).starts_with("Key 2 is active"));
    site.go("provide", "available").await;
}
