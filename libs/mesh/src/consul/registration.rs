//! Keeps one instance registered, with a TTL check that follows its readiness.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use reqwest::Method;
use serde_json::json;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Consul, Spell, Trouble, send};

const CALL_DEADLINE: Duration = Duration::from_secs(3);

/// A check that cannot be removed in this time runs out instead.
const DEREGISTER_DEADLINE: Duration = Duration::from_secs(1);

/// When Consul forgets an instance that is not passing. This is the least that it allows.
const REAP_AFTER: &str = "1m";

/// What an instance says about itself.
#[derive(Clone, Debug)]
pub struct Registration {
    pub service: &'static str,
    /// Where others call it, so not `0.0.0.0` or `::`.
    pub address: SocketAddr,
    pub tags: Vec<String>,
    /// Consul takes up to 64 keys of letters, digits, `-` and `_`, and values of up to 512 bytes.
    pub meta: BTreeMap<String, String>,
}

impl Registration {
    /// Names both the instance and its check. A restarted process replaces its own entry.
    fn id(&self) -> String {
        format!("{}-{}-{}", self.service, self.address.ip(), self.address.port())
    }
}

impl Consul {
    /// Keeps the instance registered, and healthy while `ready` is true, until `stop`. Then it
    /// deregisters, which takes at most a second. A `ready` without a sender keeps its last value.
    pub async fn keep_registered(
        &self,
        registration: Registration,
        ready: watch::Receiver<bool>,
        stop: CancellationToken,
    ) {
        stop.run_until_cancelled(self.keep_reporting(&registration, ready)).await;
        let path = ["agent", "service", "deregister", &registration.id()];
        if let Err(trouble) = send(self.request(Method::PUT, &path, DEREGISTER_DEADLINE)).await {
            tracing::info!("{} was not deregistered: {trouble}", registration.service);
        }
    }

    async fn keep_reporting(&self, registration: &Registration, mut ready: watch::Receiver<bool>) {
        let mut spell = Spell::new(format!("registering {} in Consul", registration.service));
        let mut registered = false;
        loop {
            let status = if *ready.borrow_and_update() { "passing" } else { "critical" };
            // Versions of Consul differ in how they answer for a check that they have lost.
            if !registered || self.renew(registration, status).await.is_err() {
                let outcome = self.register(registration, status).await;
                registered = outcome.is_ok();
                match outcome {
                    Ok(()) => spell.succeeded(),
                    Err(trouble) => spell.failed(&trouble),
                }
            }
            tokio::select! {
                () = sleep(self.check_ttl / 3) => {}
                Ok(()) = ready.changed() => {}
            }
        }
    }

    async fn register(&self, registration: &Registration, status: &str) -> Result<(), Trouble> {
        let id = registration.id();
        let body = json!({
            "ID": id,
            "Name": registration.service,
            "Address": registration.address.ip(),
            "Port": registration.address.port(),
            "Tags": registration.tags,
            "Meta": registration.meta,
            "Check": {
                "CheckID": id,
                "Name": "ready",
                "TTL": format!("{}ms", self.check_ttl.as_millis()),
                "Status": status,
                "DeregisterCriticalServiceAfter": REAP_AFTER,
            },
        });
        let path = ["agent", "service", "register"];
        send(self.request(Method::PUT, &path, CALL_DEADLINE).json(&body)).await?;
        // A check that Consul already has keeps its old status.
        self.renew(registration, status).await
    }

    async fn renew(&self, registration: &Registration, status: &str) -> Result<(), Trouble> {
        let path = ["agent", "check", "update", &registration.id()];
        let request = self.request(Method::PUT, &path, CALL_DEADLINE);
        send(request.json(&json!({ "Status": status }))).await.map(drop)
    }
}
