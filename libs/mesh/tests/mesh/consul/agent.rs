//! A real Consul on loopback, with ACLs, and TLS from a private CA. It stores nothing.

use std::{
    fs::{self, File},
    net::TcpListener,
    process::{Child, Command},
};

use ferric_mesh::{
    consul::Consul,
    http::{self, Trust},
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{consul, eventually};

const ADMIN: &str = "0b5c1d7e-0000-4000-8000-000000000001";
pub const TOKEN: &str = "0b5c1d7e-0000-4000-8000-000000000002";

pub struct Agent {
    pub url: String,
    folder: TempDir,
    process: Option<Child>,
}

impl Agent {
    /// Running, with the policy that Ferric ships granted to [`TOKEN`].
    pub async fn running() -> Self {
        let mut agent = Self::stopped();
        agent.start().await;
        agent.grant().await;
        agent
    }

    pub fn stopped() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: String| fs::write(folder.path().join(name), text).unwrap();

        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let (own, key) =
            (CertificateParams::new(["127.0.0.1".into()]), KeyPair::generate().unwrap());
        write("ca.pem", authority.pem());
        write("cert.pem", own.unwrap().signed_by(&key, &authority).unwrap().pem());
        write("key.pem", key.serialize_pem());

        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [https, lan, server] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let settings = json!({
            "bind_addr": "127.0.0.1",
            "client_addr": "127.0.0.1",
            "ports": {
                "https": https, "serf_lan": lan, "server": server,
                "http": -1, "dns": -1, "grpc": -1, "serf_wan": -1,
            },
            "disable_update_check": true,
            "cert_file": "cert.pem",
            "key_file": "key.pem",
            "acl": {
                "enabled": true,
                "default_policy": "deny",
                "token_ttl": "0s",
                "tokens": {"master": ADMIN, "agent": ADMIN},
            },
        });
        write("consul.json", settings.to_string());
        Self { url: format!("https://127.0.0.1:{https}"), folder, process: None }
    }

    pub async fn start(&mut self) {
        let log = File::create(self.folder.path().join("log")).unwrap();
        let process = Command::new("consul")
            .args(["agent", "-dev", "-config-file=consul.json"])
            .current_dir(&self.folder)
            .stdout(log)
            .spawn();
        self.process = Some(process.expect("consul is not on PATH: see infra/install-tools"));
        let started = async || self.ask(Method::GET, "acl/token/self", None).await.is_ok();
        eventually("Consul starts", started).await;
    }

    pub async fn grant(&self) {
        let rules = include_str!("../../../../../infra/consul-policy.hcl");
        let policy = json!({"Name": "ferric", "Rules": rules});
        self.ask(Method::PUT, "acl/policy", Some(policy)).await.unwrap();
        let token = json!({"SecretID": TOKEN, "Policies": [{"Name": "ferric"}]});
        self.ask(Method::PUT, "acl/token", Some(token)).await.unwrap();
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Ferric's client, with the CA and [`TOKEN`].
    pub fn client(&self, check_ttl: u32) -> Consul {
        let (url, ca) = (&self.url, self.folder.path().join("ca.pem").display().to_string());
        let options =
            format!("url = {url}\nca_file = {ca}\ntoken = {TOKEN}\ncheck_ttl = {check_ttl}");
        consul(&options).unwrap().unwrap()
    }

    /// The status of each registered instance's check, sorted.
    pub async fn checks(&self) -> Vec<String> {
        let checks = self.ask(Method::GET, "agent/checks", None).await.unwrap();
        let checks = checks.as_object().unwrap().values();
        let mut statuses: Vec<_> =
            checks.map(|check| check["Status"].as_str().unwrap().to_owned()).collect();
        statuses.sort();
        statuses
    }

    /// How many requests for this path Consul has answered, by its own log.
    pub fn answered(&self, path: &str) -> usize {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
        log.lines().filter(|line| line.contains("Request finished") && line.contains(path)).count()
    }

    async fn ask(&self, method: Method, path: &str, body: Option<Value>) -> reqwest::Result<Value> {
        let client = http::client(Trust::CaFile(self.folder.path().join("ca.pem"))).unwrap();
        let mut request = client.build()?.request(method, format!("{}/v1/{path}", self.url));
        if let Some(body) = body {
            request = request.json(&body);
        }
        request.bearer_auth(ADMIN).send().await?.error_for_status()?.json().await
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.kill();
    }
}
