//! Calls to the API, each sent once.

use ferric_mesh::http::{self, Trust};
use ferric_simulator::{Rack, Server};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{PATIENCE, eventually};

pub struct Api {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    pub http: reqwest::Client,
}

impl Api {
    pub fn at(port: u16) -> Self {
        // A kept connection would fail once after each restart.
        let http = http::client(Trust::System).unwrap().pool_max_idle_per_host(0).timeout(PATIENCE);
        Self { url: format!("http://127.0.0.1:{port}"), http: http.build().unwrap() }
    }

    /// A request to `/v1/PATH` at the latest version.
    pub fn prepare(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/v1/{path}", self.url));
        request.header("X-OpenStack-Ironic-API-Version", "latest")
    }

    /// The status and JSON body (null if there is none) of the reply.
    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> (u16, Value) {
        let mut request = self.prepare(method, path);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap_or_default())
    }

    /// [`Api::call`], which must succeed.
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

pub async fn enrol(api: &Api, rack: &Rack, server: &Server) {
    let node = json!({
        "name": server.name(),
        "driver": "redfish",
        "driver_info": server.driver_info(),
        "instance_info": rack.instance_info(),
    });
    let node = api.ok(Method::POST, "nodes", Some(node)).await;
    let port = json!({"node_uuid": node["uuid"], "address": server.mac()});
    api.ok(Method::POST, "ports", Some(port)).await;
}
