//! What belongs to a whole process: the logger, signals and the environment.

use std::{env, fs, net::SocketAddr, process::Command, thread};

use axum::Router;
use ferric_mesh::{
    config::Config,
    http::{self, Trust},
    shutdown, telemetry,
};

use crate::{server::start, tls::Peer};

/// Runs the current test again in a child with only these variables. True in the child.
pub fn in_own_process(variables: &[(&str, &str)]) -> bool {
    if env::var_os("FERRIC_TEST_CHILD").is_some() {
        return true;
    }
    let child = Command::new(env::current_exe().unwrap())
        .args(["--include-ignored", "--exact", thread::current().name().unwrap()])
        .env_clear()
        .env("FERRIC_TEST_CHILD", "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&child.stdout);
    assert!(output.contains("ok. 1 passed"), "{output}");
    false
}

#[test]
fn debug_logging_covers_only_ferrics_own_crates() {
    if !in_own_process(&[]) {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let mut config = Config::from_text("[DEFAULT]\ndebug = true\nlog_file = a.log").unwrap();
    config.default.log_dir = Some(dir.path().join("missing"));
    assert!(telemetry::init(&config, "ferric").unwrap_err().message.contains("missing/a.log"));
    config.default.log_dir = Some(dir.path().into());
    let _telemetry = telemetry::init(&config, "ferric").unwrap();
    tracing::debug!(target: "ferric_conductor::plan", "ours");
    tracing::info!(target: "jsonrpsee", "parameters");
    tracing::warn!(target: "hyper", "trouble");
    let log = fs::read_to_string(dir.path().join("a.log")).unwrap();
    assert!(
        log.contains("ours") && log.contains("trouble") && !log.contains("parameters"),
        "{log}"
    );
}

#[tokio::test]
async fn sigterm_and_sigint_cancel_the_token() {
    if !in_own_process(&[]) {
        return;
    }
    for signal in ["TERM", "INT"] {
        let stop = shutdown::on_signal();
        assert!(!stop.is_cancelled());
        let kill = format!("kill -{signal} {}", std::process::id());
        assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
        stop.cancelled().await;
    }
}

#[tokio::test]
async fn missing_system_authorities_fail_only_https() {
    if !in_own_process(&[("SSL_CERT_FILE", "/dev/null")]) {
        return;
    }
    let (address, ..) = start(Router::new()).await;
    let client = http::client(Trust::System).unwrap().build().unwrap();
    assert_eq!(client.get(format!("http://{address}/")).send().await.unwrap().status(), 404);
    let refusal = Peer::self_signed("127.0.0.1", false, false).visit(Trust::System).await;
    assert!(refusal.unwrap_err().contains("no CA certificates"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proxy_variables_are_obeyed() {
    let answering = async |word: &'static str| start(Router::new().fallback(word)).await.0;
    let (proxy, origin) = (answering("proxy").await, answering("origin").await);
    let exempt = format!("127.0.0.0/30, .lab.test,one.test:81,two.test:{}", origin.port());
    let (proxy, origin) = (proxy.to_string(), origin.to_string());
    let variables = [("http_proxy", &proxy), ("HTTP_PROXY", &origin), ("NO_PROXY", &exempt)];
    if !in_own_process(&variables.map(|(name, value)| (name, value.as_str()))) {
        return;
    }
    // The parent's server, named by the variable that the lower-case one overrides.
    let origin: SocketAddr = env::var("HTTP_PROXY").unwrap().parse().unwrap();
    for (host, route) in [
        ("127.0.0.1", "origin"),
        ("bmc.lab.test", "origin"),
        ("lab.test", "origin"),
        ("slab.test", "proxy"),
        ("one.test", "proxy"),
        ("two.test", "origin"),
    ] {
        let client = http::client(Trust::System).unwrap().resolve(host, origin).build().unwrap();
        let reply = client.get(format!("http://{host}:{}/", origin.port())).send().await.unwrap();
        assert_eq!(reply.text().await.unwrap(), route, "{host}");
    }
}
