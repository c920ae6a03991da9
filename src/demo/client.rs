//! As much of an API client as the demo needs.

use std::time::Duration;

use anyhow::{Result, ensure};
use ferric_mesh::http::{self, Trust};
use ferric_model::Secret;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::account::USER;

pub struct Client {
    http: reqwest::Client,
    api: String,
    password: Secret,
}

impl Client {
    pub fn new(api: String, password: Secret) -> Result<Self> {
        let http = http::client(Trust::System)?.timeout(Duration::from_secs(120)).build()?;
        Ok(Self { http, api, password })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Result<Value> {
        send(self.request(Method::PUT, path).json(&body)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/v1/{path}", self.api))
            .basic_auth(USER, Some(self.password.expose()))
            .header("X-OpenStack-Ironic-API-Version", "latest")
    }
}

async fn send(request: RequestBuilder) -> Result<Value> {
    let reply = request.send().await?;
    let (status, text) = (reply.status(), reply.text().await?);
    ensure!(status.is_success(), "The API answered {status}: {text}");
    Ok(if text.is_empty() { Value::Null } else { serde_json::from_str(&text)? })
}
