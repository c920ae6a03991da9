//! Where and how the API listens.

use std::{fs, os::unix::fs::PermissionsExt};

use ferric_mesh::http::{self, Trust};
use ferric_simulator::{Options, Rack};
use reqwest::Method;

use crate::{
    harness::{Api, Ferric, Program, command, enrol},
    site::NODE,
};

/// Starts the configured Ferric, which is to answer at `api` and not at its usual address.
async fn run(configured: &Ferric, api: &Api) -> Program {
    let mut command = command(&configured.path(""));
    command.args(["standalone", "--config-dir", "."]);
    let mut program = Program::new(command, configured.path("log"));
    program.spawn();
    program.until("the API answered", async || api.http.get(&api.url).send().await.is_ok()).await;
    program
}

#[tokio::test]
async fn my_ip_alone_is_enough_for_agents_and_bmcs() {
    let configured = Ferric::configure("[DEFAULT]\nmy_ip = 127.0.0.2");
    let ferric = Api {
        url: configured.url.replace("127.0.0.1", "127.0.0.2"),
        http: configured.http.clone(),
    };
    let _running = run(&configured, &ferric).await;
    let rack = Rack::start(Options::default()).await.unwrap();
    enrol(&ferric, &rack, &rack.servers()[0]).await;
    ferric.provision(NODE, "manage", "manageable").await;
    ferric.provision(NODE, "provide", "available").await;
    assert!(
        rack.servers()[0]
            .report()
            .kernel_arguments
            .contains(&format!("ipa-api-url={}", ferric.url))
    );
}

#[tokio::test]
async fn the_api_serves_tls_and_links_to_itself_by_https() {
    let folder = tempfile::tempdir().unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (chain, key) = (folder.path().join("chain.pem"), folder.path().join("key.pem"));
    fs::write(&chain, made.cert.pem())
        .and(fs::write(&key, made.signing_key.serialize_pem()))
        .unwrap();

    let settings = format!(
        "[api]\nenable_ssl_api = true\n[ssl]\ncert_file = {}\nkey_file = {}",
        chain.display(),
        key.display()
    );
    let plain = Ferric::configure(&settings);
    let http = http::client(Trust::CaFile(chain)).unwrap().build().unwrap();
    let ferric = Api { url: plain.url.replace("http:", "https:"), http };
    let _running = run(&plain, &ferric).await;
    assert_eq!(
        ferric.ok(Method::GET, "", None).await["links"][0]["href"],
        format!("{}/v1/", ferric.url)
    );
    assert!(ferric.http.get(&plain.url).send().await.is_err());
}

#[tokio::test]
async fn the_api_serves_a_unix_socket_again_after_a_kill() {
    let ferric =
        Ferric::configure("[api]\nunix_socket = $state_path/api.sock\nunix_socket_mode = 0660");
    let socket = ferric.path("api.sock");
    let client = http::client(Trust::System).unwrap().unix_socket(&*socket).build().unwrap();
    let api = Api { url: "http://localhost".into(), http: client };
    for _ in 0..2 {
        let mut running = run(&ferric, &api).await;
        api.ok(Method::GET, "nodes", None).await;
        running.kill();
        assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o660);
    }
}
