//! A database server of the test's own, run by `serve.sh`.
#![allow(dead_code, reason = "each test program uses a part")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use mysql_async::prelude::Queryable;

pub struct Server {
    /// `mysql://USER:PASSWORD@127.0.0.1:PORT`
    pub url: String,
    kind: &'static str,
    folder: tempfile::TempDir,
    script: Option<Child>,
}

/// Sends a signal, such as `STOP`, to a process that the test started.
pub fn signal(process: u32, name: &str) {
    let script = format!("kill -s {name} {process}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// A connection that sees every earlier write, on any node of a Galera cluster.
pub async fn connect(url: &str) -> mysql_async::Conn {
    let options = mysql_async::OptsBuilder::from_opts(url).prefer_socket(false);
    let mut connection = mysql_async::Conn::new(options).await.unwrap();
    connection.query_drop("DO 1; /*M! SET wsrep_sync_wait = 15 * @@wsrep_on */").await.unwrap();
    connection
}

/// The URL of a new, empty database. The server is a throw-away one, so it is left there.
pub async fn create_database(server: &str) -> String {
    let name = format!("ferric_{}", uuid::Uuid::new_v4().simple());
    connect(server).await.query_drop(format!("CREATE DATABASE {name}")).await.unwrap();
    // A balancer may send the next connections to nodes that have yet to hear of it.
    for _ in 0..3 {
        connect(server).await.query_drop("SELECT 1").await.unwrap();
    }
    format!("{server}/{name}")
}

impl Server {
    /// `mariadb`, `mysql` or `galera`.
    pub async fn start(kind: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Self { url: String::new(), kind, folder, script: None };
        server.run().await;
        server
    }

    pub async fn run(&mut self) {
        let mut script = Command::new("bash");
        script.args(["-c", include_str!("serve.sh"), "serve.sh", self.kind]);
        script.arg(self.folder.path()).stdin(Stdio::null());
        let (ready, script) = (self.path("url"), self.script.insert(script.spawn().unwrap()));
        while !ready.exists() {
            assert_eq!(script.try_wait().unwrap(), None, "{} did not start", self.kind);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.url = self.read("url");
    }

    /// Every server gets SIGKILL.
    pub fn crash(&mut self) {
        if let Some(mut script) = self.script.take()
            && script.try_wait().unwrap().is_none()
        {
            signal(script.id(), "TERM");
            script.wait().unwrap();
        }
    }

    /// Signals one node of a cluster, counted from 1.
    pub fn signal_node(&self, node: usize, name: &str) {
        signal(self.read(format!("{node}/pid")).parse().unwrap(), name);
    }

    /// `url` with the port of one node in place of the balancer's.
    pub fn on_node(&self, node: usize, url: &str) -> String {
        let (balancer, port) = (self.read("port"), self.read(format!("{node}/port")));
        url.replacen(&format!(":{balancer}"), &format!(":{port}"), 1)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap().trim().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}
