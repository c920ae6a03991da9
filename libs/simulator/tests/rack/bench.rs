//! One simulated server, wired to a stand-in for the bare metal service.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use ferric_mesh::http::Trust;
use ferric_simulator::{Options, Rack, Report, Server, Timing};
use reqwest::{Client, RequestBuilder};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};

use crate::iso::{self, Names};

pub const TOKEN: &str = "a-token-of-at-least-thirty-two-characters";
pub const SYSTEM: &str = "Systems/1";
pub const MENU: [&str; 3] = ["boot", "grub", "grub.cfg"];

#[derive(Default)]
pub struct Service {
    pub iso: Vec<u8>,
    /// The token that a lookup gives. Without one it gives the mask.
    pub token: Option<&'static str>,
    pub hints: Value,
    /// Paths that begin like this are answered with this status.
    pub refusal: Option<(&'static str, u16)>,
    calls: Vec<(String, Value)>,
}

pub struct Bench {
    pub rack: Rack,
    pub server: Server,
    pub url: String,
    pub client: Client,
    service: Arc<Mutex<Service>>,
}

impl Bench {
    pub async fn start() -> Self {
        let quick = Duration::from_millis(5);
        Self::timed(Timing { tick: quick, retry: quick, ..Timing::default() }).await
    }

    pub async fn timed(timing: Timing) -> Self {
        let rack = Rack::start(Options { timing, ..Options::default() }).await.unwrap();
        let service = Arc::default();
        let url = spawn(Router::new().fallback(answer).with_state(Arc::clone(&service))).await;
        let server = rack.servers()[0].clone();
        Self { rack, server, url, client: client(Trust::Insecure), service }
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }

    /// The path with its query, and the body, of each call to a path that begins like this.
    pub fn calls(&self, path: &str) -> Vec<(String, Value)> {
        self.service().calls.iter().filter(|(uri, _)| uri.starts_with(path)).cloned().collect()
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        let address = self.server.driver_info()["redfish_address"].as_str().unwrap().to_owned();
        self.client.request(method, format!("{address}/redfish/v1/{path}"))
    }

    pub fn redfish(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).basic_auth("admin", Some(self.server.password()))
    }

    pub async fn system(&self) -> Value {
        reply(self.redfish(Method::GET, SYSTEM)).await.1
    }

    pub fn resetting(&self, kind: &str) -> RequestBuilder {
        let path = "Systems/1/Actions/ComputerSystem.Reset";
        self.redfish(Method::POST, path).json(&json!({"ResetType": kind}))
    }

    pub async fn reset(&self, kind: &str) {
        assert_eq!(reply(self.resetting(kind)).await.0, 204);
    }

    pub async fn media(&self, action: &str, body: Value) -> u16 {
        let path = format!("Managers/1/VirtualMedia/Cd/Actions/VirtualMedia.{action}Media");
        reply(self.redfish(Method::POST, &path).json(&body)).await.0
    }

    pub async fn set_boot(&self, target: &str, enabled: &str) -> u16 {
        let boot =
            json!({"BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": enabled});
        reply(self.redfish(Method::PATCH, SYSTEM).json(&json!({"Boot": boot}))).await.0
    }

    pub async fn boot_iso(&self, iso: Vec<u8>) {
        self.service().iso = iso;
        assert_eq!(self.media("Eject", json!({})).await, 204);
        assert_eq!(
            self.media("Insert", json!({"Image": format!("{}/boot.iso", self.url)})).await,
            204
        );
        assert_eq!(self.set_boot("Cd", "Once").await, 204);
        self.reset("ForceRestart").await;
    }

    /// `URL` in the arguments stands for the service's.
    pub async fn boot(&self, arguments: &str) {
        let menu =
            format!("linux /vmlinuz {}\ninitrd /initrd", arguments.replace("URL", &self.url));
        self.boot_iso(iso::build(Names::RockRidge, MENU, &menu)).await;
    }

    pub async fn boot_agent(&self) -> Agent {
        self.boot(&format!("ipa-api-url=URL ipa-agent-token={TOKEN}")).await;
        self.until(|report| report.heartbeats > 0).await;
        self.agent()
    }

    /// The agent of the latest heartbeat, trusted by the certificate in it.
    pub fn agent(&self) -> Agent {
        let (_, heartbeat) = self.calls("/v1/heartbeat/node-1").pop().unwrap();
        let pem = heartbeat["agent_verify_ca"].as_str().unwrap();
        let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap().to_vec();
        let url = heartbeat["callback_url"].as_str().unwrap().to_owned();
        Agent { client: client(Trust::Pinned(certificate)), url, heartbeat }
    }

    pub async fn until(&self, done: impl Fn(&Report) -> bool) -> Report {
        let wait = async {
            while !done(&self.server.report()) {
                sleep(Duration::from_millis(2)).await;
            }
        };
        let outcome = timeout(Duration::from_secs(30), wait).await;
        let report = self.server.report();
        assert!(outcome.is_ok(), "stuck at {report:#?}");
        report
    }

    pub async fn problem(&self, words: &str) -> Report {
        self.until(|report| report.problem.as_ref().is_some_and(|text| text.contains(words))).await
    }
}

pub struct Agent {
    pub client: Client,
    pub url: String,
    pub heartbeat: Value,
}

impl Agent {
    pub fn get(&self, id: &str) -> RequestBuilder {
        self.client.get(format!("{}/v1/commands/{id}?wait=true&agent_token={TOKEN}", self.url))
    }

    pub fn post(&self, name: &str, params: Value, wait: bool) -> RequestBuilder {
        let url = format!("{}/v1/commands/?wait={wait}&agent_token={TOKEN}", self.url);
        self.client.post(url).json(&json!({"name": name, "params": params}))
    }

    pub fn step(&self, name: &str, args: Value, wait: bool) -> RequestBuilder {
        let params = json!({"step": {"step": name, "args": args}, "node": node(), "ports": []});
        self.post("deploy.execute_deploy_step", params, wait)
    }
}

pub fn node() -> Value {
    json!({"uuid": "node-1", "properties": {}, "instance_info": {}, "driver_internal_info": {}})
}

pub async fn reply(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

pub fn client(trust: Trust) -> Client {
    let builder = ferric_mesh::http::client(trust).unwrap().no_proxy();
    let builder = builder.redirect(reqwest::redirect::Policy::none());
    builder.timeout(Duration::from_secs(60)).build().unwrap()
}

pub async fn spawn(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(ferric_mesh::http::serve(listener, router, Default::default()));
    url
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut service = service.lock().unwrap();
    service.calls.push((uri.to_string(), serde_json::from_slice(&body).unwrap_or_default()));
    if let Some((_, status)) = service.refusal.filter(|(path, _)| uri.path().starts_with(path)) {
        return StatusCode::from_u16(status).unwrap().into_response();
    }
    match uri.path() {
        "/" => Json(json!({"default_version": {"version": "1.115"}})).into_response(),
        "/boot.iso" => iso::serve(&service.iso, &headers),
        "/v1/lookup" => {
            let mut node = node();
            node["properties"]["root_device"] = service.hints.clone();
            let token = service.token.take().unwrap_or("******");
            let config = json!({"heartbeat_timeout": 300, "agent_token": token});
            Json(json!({"node": node, "config": config})).into_response()
        }
        _ => (StatusCode::ACCEPTED, Json(json!({"uuid": "node-1"}))).into_response(),
    }
}
