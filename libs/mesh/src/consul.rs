//! Registration in Consul, and finding others there.
//!
//! Consul only tells callers where to go, so nothing here fails or waits when it is down. These are
//! four calls of its HTTP API: consul-rs can neither send an ACL token nor trust a private CA.

mod discovery;
mod registration;

use std::{sync::Arc, time::Duration};

use ferric_model::{Error, Result};
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{HeaderMap, HeaderValue},
    redirect,
};
use url::Url;

pub use discovery::Instance;
pub use registration::Registration;

use crate::{
    config::Config,
    http::{self, Trust},
};

/// One Consul agent.
#[derive(Clone)]
pub struct Consul {
    client: reqwest::Client,
    url: Arc<Url>,
    check_ttl: Duration,
}

impl Consul {
    /// `None` without `[consul] url`. Makes no call.
    pub fn new(config: &Config) -> Result<Option<Self>> {
        let options = &config.consul;
        let Some(url) = &options.url else { return Ok(None) };
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::invalid("[consul] url must start with http:// or https://"));
        }
        let mut headers = HeaderMap::new();
        if let Some(token) = &options.token {
            let mut token = HeaderValue::from_str(token.expose())
                .map_err(|_| Error::invalid("[consul] token holds a control character"))?;
            token.set_sensitive(true);
            headers.insert("x-consul-token", token);
        }
        let trust = options.ca_file.clone().map_or(Trust::System, Trust::CaFile);
        let client = http::client(trust)
            .map_err(|error| error.during("[consul] ca_file"))?
            .default_headers(headers)
            // The token would follow a redirect to any host.
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|error| Error::internal(http::describe(&error)))?;
        Ok(Some(Self { client, url: Arc::new(url.clone()), check_ttl: options.check_ttl }))
    }

    fn request(&self, method: Method, path: &[&str], deadline: Duration) -> RequestBuilder {
        let mut url = Url::clone(&self.url);
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        self.client.request(method, url).timeout(deadline)
    }
}

/// Why a call did not succeed.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    /// Consul's own text is left out: some versions quote the token's id in it.
    #[error("Consul refused [consul] token: it is missing, unknown, or lacks a permission")]
    Refused,
    #[error("Consul answered {0}")]
    Status(StatusCode),
    #[error("Consul cannot be reached: {0}")]
    Unreachable(String),
    #[error("the reply from [consul] url is not Consul's: {0}")]
    Malformed(String),
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(http::describe(&error))
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Trouble> {
    let response = request.send().await?;
    match response.status() {
        StatusCode::OK => Ok(response),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Trouble::Refused),
        status => Err(Trouble::Status(status)),
    }
}

/// Logs a run of like failures once, and its end once.
struct Spell {
    doing: String,
    kind: Option<std::mem::Discriminant<Trouble>>,
}

impl Spell {
    fn new(doing: String) -> Self {
        Self { doing, kind: None }
    }

    fn failed(&mut self, trouble: &Trouble) {
        let kind = std::mem::discriminant(trouble);
        if self.kind.replace(kind) != Some(kind) {
            tracing::warn!("{} failed, and will be tried again: {trouble}", self.doing);
        }
    }

    fn succeeded(&mut self) {
        if self.kind.take().is_some() {
            tracing::info!("{} works again", self.doing);
        }
    }
}
