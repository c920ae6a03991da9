//! The agent's HTTP API.

use std::time::Duration;

use ferric_mesh::{
    config::Config,
    http::{self, Trust},
    telemetry,
};
use ferric_model::{Error, MASK, Result, Secret};
use ferric_store::AgentContact;
use reqwest::{Method, RequestBuilder, StatusCode};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tracing::{Instrument, Span};
use url::Url;

use crate::engine::RETRY;

/// The list of commands repeats their arguments, a config drive among them.
const MOST_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Agent {
    client: reqwest::Client,
    url: Url,
    token: Secret,
    deadline: Duration,
}

#[derive(Deserialize)]
pub struct CommandState {
    pub id: String,
    pub command_name: String,
    pub command_status: String,
    #[serde(default)]
    pub command_result: Value,
    #[serde(default)]
    pub command_error: Value,
}

pub enum Trouble {
    /// No usable answer. A command that was being sent may have started.
    Away(String),
    NotFound,
    /// The agent will never accept this request.
    Refused(String),
}

/// The agent's certificate is self-signed, by a clock that may be wrong, so only its bytes count.
pub fn pinned(pem: &str) -> Result<Trust> {
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes());
    let certificate =
        certificate.map_err(|_| Error::invalid("agent_verify_ca is not a PEM certificate."))?;
    Ok(Trust::Pinned(certificate.to_vec()))
}

impl Agent {
    /// `fallback` is whom to trust if the agent sent no certificate.
    pub fn new(
        config: &Config,
        contact: &AgentContact,
        token: Secret,
        fallback: Trust,
    ) -> Result<Self> {
        let trust = contact.certificate.as_deref().map_or(Ok(fallback), pinned)?;
        // The token must reach the agent and nobody else.
        let client = http::client(trust)?.redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            client: client.build().map_err(Error::internal)?,
            url: contact.callback_url.parse().map_err(Error::invalid)?,
            token,
            deadline: config.agent.command_timeout,
        })
    }

    pub fn address(&self) -> String {
        http::redact(&self.url)
    }

    /// The agent's words, without the token.
    pub fn scrub(&self, text: &str) -> String {
        text.replace(self.token.expose(), MASK)
    }

    /// Every command since the agent started, oldest first.
    pub async fn commands(&self) -> Result<Vec<CommandState>, Trouble> {
        #[derive(Deserialize)]
        struct List {
            commands: Vec<CommandState>,
        }
        let request = self.request(Method::GET, "", false).timeout(self.deadline);
        self.exchange::<List>("list commands", request).await.map(|list| list.commands)
    }

    pub async fn command(&self, id: &str) -> Result<CommandState, Trouble> {
        self.exchange("read command", self.request(Method::GET, id, false).timeout(self.deadline))
            .await
    }

    pub async fn send(
        &self,
        name: &str,
        params: Value,
        wait: bool,
    ) -> Result<CommandState, Trouble> {
        let request = self.request(Method::POST, "", wait).timeout(self.deadline);
        self.exchange(name, request.json(&json!({"name": name, "params": params}))).await
    }

    /// Returns when the command has probably ended. The plan's deadline bounds it.
    pub async fn await_end(&self, id: &str) {
        let state = Self::answer::<CommandState>(self.request(Method::GET, id, true)).await;
        if !state.is_ok_and(|state| state.command_status != "RUNNING") {
            tokio::time::sleep(RETRY).await;
        }
    }

    fn request(&self, method: Method, id: &str, wait: bool) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v1", "commands", id]);
        }
        let query =
            [("wait", if wait { "true" } else { "false" }), ("agent_token", self.token.expose())];
        self.client.request(method, url).query(&query)
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        name: &str,
        request: RequestBuilder,
    ) -> Result<T, Trouble> {
        let span = if telemetry::sampled() {
            tracing::info_span!(
                "agent",
                otel.name = format!("agent {name}"),
                otel.kind = "client",
                server.address = self.address()
            )
        } else {
            Span::none()
        };
        let answer = Self::answer(request).instrument(span.clone()).await;
        if let Err(Trouble::Away(why) | Trouble::Refused(why)) = &answer {
            telemetry::fail(&span, self.scrub(why));
        }
        answer
    }

    async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Trouble> {
        let away = |error| Trouble::Away(http::describe(&error));
        let mut reply = request.send().await.map_err(away)?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(away)? {
            if body.len() + chunk.len() > MOST_BYTES {
                return Err(Trouble::Refused(format!(
                    "its reply is over {} MiB",
                    MOST_BYTES >> 20
                )));
            }
            body.extend(chunk);
        }
        match reply.status() {
            StatusCode::OK => serde_json::from_slice(&body)
                .map_err(|_| Trouble::Away("its reply is not that of an agent".to_owned())),
            StatusCode::NOT_FOUND => Err(Trouble::NotFound),
            StatusCode::BAD_REQUEST => {
                let fault: Value = serde_json::from_slice(&body).unwrap_or_default();
                Err(Trouble::Refused(
                    fault["faultstring"].as_str().unwrap_or("bad request").to_owned(),
                ))
            }
            status => Err(Trouble::Away(format!("it answered {status}"))),
        }
    }
}
