//! The agent's calls to the bare metal service: inventory, lookup and heartbeat.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use ferric_mesh::http::describe;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::VERSION;
use crate::{Side, machine::Machine};

const VERSION_HEADER: &str = "X-OpenStack-Ironic-API-Version";
/// Minor versions of the API: the fallback, and those that brought tokens and certificates.
const OLDEST: u32 = 31;
const TOKENS: u32 = 62;
const CERTIFICATES: u32 = 68;
const INVENTORY_TRIES: u32 = 5;

pub(super) struct Service {
    machine: Arc<Machine>,
    bases: Vec<String>,
    version: OnceLock<u32>,
}

pub(super) struct Found {
    pub uuid: String,
    pub node: Value,
    pub config: Value,
}

pub(super) struct Heartbeat<'a> {
    pub uuid: &'a str,
    pub callback: String,
    pub certificate: String,
    pub timeout: Duration,
}

struct Reply {
    status: StatusCode,
    /// Null unless it is JSON.
    body: Value,
}

impl Reply {
    fn complaint(&self) -> String {
        format!("{} {}", self.status, self.body["error_message"].as_str().unwrap_or_default())
    }
}

pub(super) fn split_urls(urls: &str) -> Vec<String> {
    urls.split(',').filter(|url| !url.is_empty()).map(str::to_owned).collect()
}

impl Service {
    pub fn new(machine: Arc<Machine>, urls: Option<&str>) -> Self {
        Self { machine, bases: split_urls(urls.unwrap_or_default()), version: OnceLock::new() }
    }

    pub fn urls(&self, path: &str) -> Vec<String> {
        self.bases.iter().map(|base| format!("{}{path}", base.trim_end_matches('/'))).collect()
    }

    /// Calls the first of the URLs that answers.
    async fn call(
        &self,
        urls: &[String],
        request: impl Fn(&Client, &str) -> RequestBuilder,
    ) -> Result<Reply, String> {
        self.machine.outlast(|faults| faults.silent_agent).await;
        let mut trouble = String::from("no URL");
        for url in urls {
            let exchange = async {
                let response = request(&self.machine.site.client, url).send().await?;
                let status = response.status();
                let body = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
                Ok(Reply { status, body })
            };
            match exchange.await {
                Ok(reply) => return Ok(reply),
                Err(error) => trouble = describe(&error),
            }
        }
        Err(trouble)
    }

    /// The service's newest minor version. If it cannot be learnt, the call in hand uses the oldest.
    async fn version(&self) -> u32 {
        if let Some(version) = self.version.get() {
            return *version;
        }
        let reply = self.call(&self.urls("/"), |client, url| client.get(url)).await;
        let minor = reply.ok().and_then(|reply| {
            reply.body["default_version"]["version"].as_str()?.strip_prefix("1.")?.parse().ok()
        });
        minor.map_or(OLDEST, |minor| *self.version.get_or_init(|| minor))
    }

    /// Returns the UUID of the node that the service matched.
    pub async fn post_inventory(
        &self,
        urls: &[String],
        data: &Value,
    ) -> Result<Option<String>, String> {
        let machine = &self.machine;
        if machine.has_fault(|faults| faults.drop_inventory) {
            return Err("The inventory was lost on its way".into());
        }
        machine.points.progress();
        machine.points.pass(Side::Before, "inventory post").await;
        let mut tries = 0;
        let outcome = loop {
            let outcome = self.call(urls, |client, url| client.post(url).json(data)).await;
            let is_final = |reply: &Reply| !reply.status.is_server_error() && reply.status != 409;
            if outcome.as_ref().is_ok_and(is_final) || tries + 1 == INVENTORY_TRIES {
                break outcome;
            }
            sleep(machine.site.options.timing.retry * (1 << tries)).await;
            tries += 1;
        };
        let outcome = outcome.and_then(|reply| {
            if !reply.status.is_success() || !reply.body.is_object() {
                return Err(reply.complaint());
            }
            machine.state().report.inventories += 1;
            Ok(reply.body["uuid"].as_str().map(str::to_owned))
        });
        machine.points.pass(Side::After, "inventory post").await;
        outcome.map_err(|trouble| format!("The inventory post failed: {trouble}"))
    }

    pub async fn look_up(&self, uuid: Option<&str>) -> Result<Found, String> {
        let timing = self.machine.site.options.timing;
        let query = [("addresses", Some(self.machine.mac.as_str())), ("node_uuid", uuid)];
        let (start, mut conflicts) = (Instant::now(), 0);
        loop {
            let version = format!("1.{}", self.version().await.min(TOKENS));
            let request = |client: &Client, url: &str| {
                client.get(url).query(&query).header(VERSION_HEADER, &version)
            };
            let mut ticks = 1;
            let trouble = match self.call(&self.urls("/v1/lookup"), request).await {
                Ok(mut reply) => match reply.body["node"]["uuid"].as_str().map(str::to_owned) {
                    Some(uuid) if reply.status == 200 => {
                        let (node, config) =
                            (reply.body["node"].take(), reply.body["config"].take());
                        return Ok(Found { uuid, node, config });
                    }
                    _ => {
                        if reply.status == 409 {
                            ticks += [1, 2, 6][conflicts.min(2)];
                            conflicts += 1;
                        }
                        reply.complaint()
                    }
                },
                Err(trouble) => trouble,
            };
            let problem = format!("The lookup failed: {trouble}");
            if start.elapsed() >= timing.patience {
                return Err(problem);
            }
            self.machine.note_problem(problem);
            sleep(timing.tick * ticks).await;
        }
    }

    /// Never returns. The end of a command brings the next heartbeat forward, to the next tick.
    pub async fn keep_beating<T>(
        &self,
        beat: Heartbeat<'_>,
        token: Option<&str>,
        command_ended: &Notify,
    ) -> T {
        let timing = self.machine.site.options.timing;
        loop {
            let period = match self.beat(&beat, token).await {
                Ok(()) => beat.timeout.mul_f64(rand::random_range(0.3..0.6)).min(timing.heartbeat),
                Err(trouble) => {
                    self.machine.note_problem(format!("A heartbeat failed: {trouble}"));
                    timing.tick.mul_f64(rand::random_range(1.0..2.0))
                }
            };
            sleep(timing.tick).await;
            timeout(period.saturating_sub(timing.tick), command_ended.notified()).await.ok();
        }
    }

    async fn beat(&self, beat: &Heartbeat<'_>, token: Option<&str>) -> Result<(), String> {
        let version = self.version().await.min(CERTIFICATES);
        let mut body = json!({"callback_url": beat.callback});
        let additions = [
            (36, "agent_version", Some(VERSION)),
            (TOKENS, "agent_token", token),
            (CERTIFICATES, "agent_verify_ca", Some(&beat.certificate)),
        ];
        for (_, name, value) in additions.into_iter().filter(|(since, ..)| version >= *since) {
            body[name] = value.into();
        }
        let request = |client: &Client, url: &str| {
            client.post(url).header(VERSION_HEADER, format!("1.{version}")).json(&body)
        };
        let reply = self.call(&self.urls(&format!("/v1/heartbeat/{}", beat.uuid)), request).await?;
        if reply.status != 202 {
            return Err(reply.complaint());
        }
        self.machine.state().report.heartbeats += 1;
        Ok(())
    }
}
