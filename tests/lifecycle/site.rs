//! Ferric with one simulated server enrolled.

use ferric_simulator::{Faults, Options, Rack, Report, Server};

use serde_json::{Value, json};

use crate::harness::{Ferric, enrol, eventually};

pub const NODE: &str = "sim-0";

pub struct Site {
    pub ferric: Ferric,
    pub rack: Rack,
}

pub fn clean(steps: &[&str]) -> Value {
    let steps: Value =
        steps.iter().map(|step| json!({"interface": "deploy", "step": step})).collect();
    json!({"target": "clean", "clean_steps": steps})
}

impl Site {
    pub async fn enrolled(settings: &str) -> Self {
        let ferric =
            Ferric::start(&format!("[redfish]\nconnection_retry_interval = 0.05\n{settings}"))
                .await;
        // Sessions that a killed process leaves open must not lock its successor out of the test.
        let rack =
            Rack::start(Options { session_limit: 1000, ..Options::default() }).await.unwrap();
        enrol(&ferric, &rack, &rack.servers()[0]).await;
        Self { ferric, rack }
    }

    pub async fn manageable(settings: &str) -> Self {
        let site = Self::enrolled(settings).await;
        site.go("manage", "manageable").await;
        site
    }

    /// Without the cleaning, so that the server's counts start at nothing.
    pub async fn available(settings: &str) -> Self {
        let site = Self::manageable(settings).await;
        site.ferric.set(NODE, "/automated_clean", json!(false)).await;
        site.go("provide", "available").await;
        site.ferric.set(NODE, "/automated_clean", json!(true)).await;
        site
    }

    pub fn server(&self) -> &Server {
        &self.rack.servers()[0]
    }

    pub fn report(&self) -> Report {
        self.server().report()
    }

    pub async fn go(&self, request: impl Into<Value>, state: &str) -> Value {
        self.ferric.provision(NODE, request, state).await
    }

    /// Sends a request that is to fail, and checks the state and the words of the error.
    pub async fn fails(&self, request: impl Into<Value>, state: &str, words: &[&str]) -> Value {
        self.ferric.request(NODE, request).await;
        self.has_failed(state, words).await
    }

    pub async fn has_failed(&self, state: &str, words: &[&str]) -> Value {
        let node = self.ferric.settled(NODE).await;
        let error = node["last_error"].as_str().unwrap_or_default();
        assert_eq!(node["provision_state"], state, "{error}");
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
        node
    }

    /// Sends a request and returns once the agent is stuck in `step`.
    pub async fn stuck_in(&self, step: &str, request: impl Into<Value>) -> Value {
        self.server().set_faults(Faults { hanging_step: Some(step.into()), ..Faults::default() });
        let before = self.started(step);
        self.ferric.request(NODE, request).await;
        eventually(step, async || (self.started(step) > before).then_some(())).await;
        self.waiting().await
    }

    pub async fn waiting(&self) -> Value {
        let waits = |node: &Value| {
            node["provision_state"].as_str().unwrap().contains("wait")
                && node["reservation"].is_null()
        };
        eventually("a waiting state", async || Some(self.ferric.node(NODE).await).filter(waits))
            .await
    }

    /// How often the agent has started a step or command.
    pub fn started(&self, name: &str) -> usize {
        self.report().commands.iter().filter(|command| command.ends_with(name)).count()
    }

    pub async fn tenant_boots(&self, count: usize) {
        eventually("the tenant's system", async || {
            (self.report().tenant_boots == count).then_some(())
        })
        .await;
    }
}
