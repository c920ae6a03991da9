//! Gives a test the spans of its work, as Zipkin's JSON. Other crates' tests include this file.

use std::{
    sync::{LazyLock, Mutex},
    thread,
    time::Duration,
};

use axum::{Json, Router, routing::post};
use ferric_mesh::{config::Config, telemetry};
use serde_json::Value;
use tracing::Instrument;

static SPANS: Mutex<Vec<Value>> = Mutex::new(Vec::new());

/// A process has one subscriber, so the collector outlives each test's runtime.
static TELEMETRY: LazyLock<telemetry::Telemetry> = LazyLock::new(|| {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!(
        "[DEFAULT]\nlog_file = /dev/null\n[tracing]\nsample_rate = 0\nzipkin_endpoint = http://{}",
        listener.local_addr().unwrap()
    );
    listener.set_nonblocking(true).unwrap();
    let keep = async |Json(spans): Json<Vec<Value>>| SPANS.lock().unwrap().extend(spans);
    let collect = async move {
        let router = Router::new().route("/api/v2/spans", post(keep));
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
    };
    thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(collect));
    telemetry::init(&Config::from_text(&settings).unwrap(), "ferric-test").unwrap()
});

pub struct Trace(String);

impl Trace {
    /// Runs `work` in a new trace, under a span named `test`.
    pub async fn of<T>(work: impl Future<Output = T>) -> (Self, T) {
        LazyLock::force(&TELEMETRY);
        let span = tracing::info_span!(target: "ferric_test", "test");
        telemetry::resume(&span, "");
        let traceparent = span.in_scope(telemetry::current).unwrap();
        (Self(traceparent[3..35].to_owned()), work.instrument(span).await)
    }

    /// The trace's spans, once one with this name has arrived.
    pub async fn up_to(&self, name: &str) -> Vec<Value> {
        for _ in 0..500 {
            let mut spans = SPANS.lock().unwrap().clone();
            spans.retain(|span| span["traceId"] == self.0);
            if spans.iter().any(|span| span["name"] == name) {
                return spans;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("no span named {name}");
    }
}

/// The first span with this name.
#[track_caller]
pub fn named<'a>(spans: &'a [Value], name: &str) -> &'a Value {
    let found = spans.iter().find(|span| span["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {spans:#?}"))
}

/// The page of metrics.
pub async fn metrics() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/metrics", listener.local_addr().unwrap());
    let router = ferric_mesh::monitoring::router(tokio::sync::watch::channel(true).1);
    tokio::spawn(ferric_mesh::http::serve(listener, router, Default::default()));
    let client = ferric_mesh::http::client(ferric_mesh::http::Trust::Insecure).unwrap();
    client.no_proxy().build().unwrap().get(url).send().await.unwrap().text().await.unwrap()
}
