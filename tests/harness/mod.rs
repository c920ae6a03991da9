//! Runs the real `ferric standalone` for a test, and talks to its API.
#![allow(dead_code, reason = "each test program uses a part")]

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use ferric_mesh::http::{self, Trust};
use reqwest::Method;
use serde_json::{Value, json};

/// How long anything may take before the test gives up. No test asserts a speed.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Ferric {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    pub http: reqwest::Client,
    folder: tempfile::TempDir,
    process: Option<Child>,
}

/// A port below the range that the kernel hands out, so that it is still free after a restart.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let candidate = || {
        14_000
            + ((std::process::id() * 211 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 18_000) as u16
    };
    std::iter::repeat_with(candidate)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The `ferric` command, out of reach of the machine's own settings.
pub fn command(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ferric"));
    command.env_clear().env("HOME", home).current_dir(home).stdin(Stdio::null());
    command
}

/// Asks until the answer is `Some`.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(tokio::time::Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
}

impl Ferric {
    /// On SQLite, without authentication and with the debug log, unless `settings` say otherwise.
    pub async fn start(settings: &str) -> Self {
        let mut ferric = Self::configure(settings);
        ferric.run().await;
        ferric
    }

    /// Prepares what [`Ferric::run`] starts.
    pub fn configure(settings: &str) -> Self {
        let (folder, api) = (tempfile::tempdir().unwrap(), free_port());
        let base = format!(
            "[DEFAULT]\ndebug = true\nauth_strategy = noauth\nstate_path = {}\n\
             [api]\nport = {api}\n[image_server]\nport = {}\n",
            folder.path().display(),
            free_port(),
        );
        fs::write(folder.path().join("1.conf"), base).unwrap();
        fs::write(folder.path().join("2.conf"), settings).unwrap();
        // A kept connection would fail once after each restart.
        let http = http::client(Trust::System).unwrap().pool_max_idle_per_host(0).timeout(PATIENCE);
        Self {
            url: format!("http://127.0.0.1:{api}"),
            http: http.build().unwrap(),
            folder,
            process: None,
        }
    }

    pub async fn run(&mut self) {
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = command(self.folder.path());
        self.process =
            Some(command.args(["standalone", "--config-dir", "."]).stderr(log).spawn().unwrap());
        eventually("the API", async || {
            assert_eq!(self.process.as_mut().unwrap().try_wait().unwrap(), None, "{}", self.log());
            self.http.get(&self.url).send().await.ok()
        })
        .await;
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Sends a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.process.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// SIGTERM, and a check that it ends well.
    pub async fn stop(&mut self) {
        self.signal("TERM");
        let mut process = self.process.take().unwrap();
        assert!(eventually("the exit", async || process.try_wait().unwrap()).await.success());
    }

    /// A file in `state_path`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// The status and JSON body (null if there is none) of a request to `/v1/PATH` at the latest version.
    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> (u16, Value) {
        let request = self.http.request(method, format!("{}/v1/{path}", self.url));
        let mut request = request.header("X-OpenStack-Ironic-API-Version", "latest");
        if let Some(body) = body {
            request = request.json(&body);
        }
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap_or_default())
    }

    /// [`Ferric::call`], which must succeed.
    pub async fn ok(&self, method: Method, path: &str, body: Option<Value>) -> Value {
        let (status, reply) = self.call(method, path, body).await;
        assert!((200..300).contains(&status), "{path}: {status} {reply}");
        reply
    }

    pub async fn node(&self, name: &str) -> Value {
        self.ok(Method::GET, &format!("nodes/{name}"), None).await
    }

    /// Sets the value at a path such as `/instance_info/image_source`.
    pub async fn set(&self, name: &str, path: &str, value: Value) {
        let patch = json!([{"op": "add", "path": path, "value": value}]);
        self.ok(Method::PATCH, &format!("nodes/{name}"), Some(patch)).await;
    }

    /// Sends a provision request, or just its verb, and does not wait.
    pub async fn request(&self, name: &str, request: impl Into<Value>) {
        let request = request.into();
        let body = if request.is_string() { json!({"target": request}) } else { request };
        self.ok(Method::PUT, &format!("nodes/{name}/states/provision"), Some(body)).await;
    }

    /// The node, once it is unlocked, in a stable or failed state, and not changing its power.
    pub async fn settled(&self, name: &str) -> Value {
        eventually(&format!("{name} to settle"), async || {
            Some(self.node(name).await).filter(is_settled)
        })
        .await
    }

    /// Sends a provision request and checks that it ends in `state` without an error.
    pub async fn provision(&self, name: &str, request: impl Into<Value>, state: &str) -> Value {
        self.request(name, request).await;
        let node = self.settled(name).await;
        assert_eq!((&node["provision_state"], &node["last_error"]), (&json!(state), &Value::Null));
        node
    }
}

pub fn is_settled(node: &Value) -> bool {
    let failed = node["provision_state"].as_str().is_some_and(|state| state.ends_with(" failed"));
    (failed || node["target_provision_state"].is_null())
        && node["target_power_state"].is_null()
        && node["reservation"].is_null()
}

impl Drop for Ferric {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "The end of Ferric's log:\n{}",
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}

/// The URL of a new, empty database on the throw-away server that `FERRIC_TEST_MYSQL` names.
pub async fn mysql_database() -> String {
    use mysql_async::prelude::Queryable;
    let server = std::env::var("FERRIC_TEST_MYSQL").expect("FERRIC_TEST_MYSQL is not set");
    let name = format!("ferric_{}", uuid::Uuid::new_v4().simple());
    let mut admin = mysql_async::Conn::from_url(&server).await.unwrap();
    admin.query_drop(format!("CREATE DATABASE {name}")).await.unwrap();
    format!("{server}/{name}")
}
