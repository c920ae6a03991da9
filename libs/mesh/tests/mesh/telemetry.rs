//! Traces and logs. A process has one subscriber, so each test runs in its own.

use std::{
    fs,
    net::SocketAddr,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode},
    routing::{any, post},
};
use ferric_mesh::{
    config::Config,
    http::Trust,
    telemetry::{self, Protocol, Telemetry},
};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    trace::v1::{Span, span::SpanKind, status::StatusCode as SpanStatus},
};
use prost::Message;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::{Instrument, info_span};

use crate::{
    monitoring::{page, value},
    process::in_own_process,
    server::{client, start},
};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

fn init(settings: &str) -> Telemetry {
    telemetry::init(&Config::from_text(settings).unwrap(), "ferric-test").unwrap()
}

/// An OTLP receiver, made from the protocol's own message definitions.
struct Collector {
    telemetry: Telemetry,
    spans: Arc<Mutex<Vec<Span>>>,
}

impl Collector {
    async fn start(rate: f64) -> Self {
        let spans = Arc::new(Mutex::new(Vec::new()));
        let kept = spans.clone();
        let receive = async move |headers: HeaderMap, body: Bytes| {
            assert_eq!(headers["content-type"], "application/x-protobuf");
            for batch in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
                let resource = format!("{:?}", batch.resource);
                assert!(resource.contains("service.name") && resource.contains("ferric-test"));
                kept.lock().unwrap().extend(batch.scope_spans.into_iter().flat_map(|s| s.spans));
            }
        };
        let (address, ..) = start(Router::new().route("/v1/traces", post(receive))).await;
        let settings = format!("[tracing]\notlp_endpoint = http://{address}\nsample_rate = {rate}");
        Self { telemetry: init(&settings), spans }
    }

    async fn finish(self) -> Vec<Span> {
        self.telemetry.shutdown().await;
        self.spans.lock().unwrap().clone()
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn named<'a>(spans: &'a [Span], name: &str) -> &'a Span {
    spans.iter().find(|span| span.name == name).unwrap_or_else(|| panic!("no {name}: {spans:#?}"))
}

/// An API whose `/v1/nodes` calls an RPC server, which fails.
struct Api {
    address: SocketAddr,
    client: reqwest::Client,
}

impl Api {
    async fn start() -> Self {
        let update = async || {
            telemetry::name_route("update_node");
            telemetry::set_status(503);
            let _span = info_span!(target: "ferric_test", "work", node = "n-1").entered();
            tracing::info!(target: "ferric_test", count = 3, "two\nlines");
        };
        let rpc = start(telemetry::serve(Router::new().fallback(update), Protocol::Rpc)).await.0;
        let caller = client(Trust::Insecure);
        let nodes = async move || {
            telemetry::name_route("nodes");
            telemetry::set_request_id("req-1");
            tracing::info!(target: "ferric_test", "calling");
            let mut headers = HeaderMap::new();
            telemetry::inject(&mut headers);
            caller.post(format!("http://{rpc}/")).headers(headers).send().await.unwrap();
        };
        let router = Router::new()
            .route("/v1/nodes/{name}", any(nodes))
            .route("/v1/heartbeat/{node}", post(async || telemetry::name_route("heartbeat")))
            .route("/v1/slow", any(std::future::pending::<()>))
            .fallback(StatusCode::UNAUTHORIZED);
        let address = start(telemetry::serve(router, Protocol::Api)).await.0;
        Self { address, client: client(Trust::Insecure) }
    }

    /// Gives the trace id of the reply.
    async fn call(&self, method: &str, path: &str, traceparent: &str) -> String {
        let url = format!("http://{}{path}", self.address);
        let request = self.client.request(method.parse().unwrap(), url);
        let reply = request.header("traceparent", traceparent).send().await.unwrap();
        let trace = reply.headers()["x-trace-id"].to_str().unwrap();
        assert_ne!(u128::from_str_radix(trace, 16).unwrap(), 0);
        trace.to_owned()
    }
}

#[tokio::test]
async fn a_write_is_one_trace_across_services_and_names_no_path() {
    if !in_own_process(&[]) {
        return;
    }
    let (collector, api) = (Collector::start(0.).await, Api::start().await);
    let unsampled = format!("00-{TRACE}-{PARENT}-00");
    assert_eq!(api.call("PUT", "/v1/nodes/hunter2?token=hunter2", &unsampled).await, TRACE);

    let spans = collector.finish().await;
    let [outer, inner, work] = ["nodes", "update_node", "work"].map(|name| named(&spans, name));
    assert!(spans.len() == 3 && spans.iter().all(|span| hex(&span.trace_id) == TRACE));
    assert_eq!(hex(&outer.parent_span_id), PARENT);
    assert_eq!((&inner.parent_span_id, &work.parent_span_id), (&outer.span_id, &inner.span_id));
    assert_eq!((outer.kind(), work.kind()), (SpanKind::Server, SpanKind::Internal));
    assert_eq!(inner.status.as_ref().unwrap().code(), SpanStatus::Error);
    assert_eq!(outer.events[0].name, "calling");
    assert!(outer.end_time_unix_nano > inner.start_time_unix_nano);

    let page = page().await;
    for labels in
        [r#""api",route="nodes",status="200""#, r#""rpc",route="update_node",status="503""#]
    {
        assert_eq!(value(&page, &format!("ferric_requests_total{{protocol={labels}}}")), 1.);
    }
    let text = format!("{spans:?}{page}");
    assert!(text.contains("req-1") && !text.contains("hunter2"));
}

#[tokio::test]
async fn reads_heartbeats_and_periodic_work_follow_the_rate() {
    for (rate, expected) in [("0", 0), ("1", 5)] {
        if !in_own_process(&[("RATE", rate)]) || std::env::var("RATE").unwrap() != rate {
            continue;
        }
        let (collector, api) = (Collector::start(rate.parse().unwrap()).await, Api::start().await);
        api.call("GET", "/v1/nodes/a", "").await;
        api.call("POST", "/v1/heartbeat/a", "nonsense").await;
        let periodic = info_span!(target: "ferric_test", "sync power");
        assert_eq!(periodic.in_scope(telemetry::sampled), expected > 0);
        drop(periodic);
        assert!(!telemetry::sampled());
        assert_eq!(collector.finish().await.len(), expected);
    }
}

#[tokio::test]
async fn strangers_cause_few_traces_and_series_and_crowd_out_no_write() {
    if !in_own_process(&[]) {
        return;
    }
    let (collector, api) = (Collector::start(0.).await, Api::start().await);
    let (sampled, started) = (format!("00-{TRACE}-{PARENT}-01"), Instant::now());
    for number in 0..200 {
        api.call("POST", "/v1/heartbeat/a", &sampled).await;
        api.call(&format!("VERB{number}"), &format!("/{number}"), "").await;
        api.call("PUT", "/v1/nodes/a", "").await;
    }
    let allowed = 20..=20 * (started.elapsed().as_secs() as usize + 2);
    let spans = collector.finish().await;
    let count = |name| spans.iter().filter(|span| span.name == name).count();
    assert!(allowed.contains(&count("heartbeat")) && allowed.contains(&count("other")));
    assert_eq!(count("nodes"), 200);
    assert!(!format!("{spans:?}").contains("VERB"));
    assert_eq!(page().await.matches("\nferric_requests_total").count(), 4);
}

#[tokio::test]
async fn an_abandoned_request_is_counted() {
    if !in_own_process(&[]) {
        return;
    }
    let api = Api::start().await;
    let request = api.client.get(format!("http://{}/v1/slow", api.address));
    request.timeout(Duration::from_millis(300)).send().await.unwrap_err();
    let counted = async {
        while !page().await.contains(r#"status="499"} 1"#) {
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), counted).await.unwrap();
}

#[tokio::test]
async fn resumed_work_joins_the_stored_trace_and_is_always_sampled() {
    if !in_own_process(&[]) {
        return;
    }
    let collector = Collector::start(0.).await;
    assert_eq!(telemetry::current(), None);
    let operation = info_span!(target: "ferric_test", "operation");
    telemetry::resume(&operation, "");
    let stored = async { telemetry::current() }.instrument(operation).await.unwrap();

    let callback = info_span!(target: "ferric_test", "callback");
    telemetry::resume(&callback, &format!("00-{TRACE}-{PARENT}-00"));
    callback.in_scope(|| {
        let step = info_span!(target: "ferric_test", "step");
        telemetry::resume(&step, &stored);
        telemetry::fail(&step, "no disk");
    });
    drop(callback);

    let spans = collector.finish().await;
    let [operation, callback, step] = ["operation", "callback", "step"].map(|n| named(&spans, n));
    assert_eq!((&step.trace_id, &step.parent_span_id), (&operation.trace_id, &operation.span_id));
    assert_eq!(step.links[0].span_id, callback.span_id);
    assert_eq!(step.status.as_ref().unwrap().message, "no disk");
}

#[tokio::test]
async fn a_collector_that_hangs_costs_only_spans() {
    if !in_own_process(&[]) {
        return;
    }
    let (address, ..) = start(Router::new().fallback(std::future::pending::<()>)).await;
    let telemetry = init(&format!("[tracing]\notlp_endpoint = http://{address}\nsample_rate = 1"));
    (0..20_000).for_each(|_| drop(info_span!(target: "ferric_test", "tick")));
    Api::start().await.call("PUT", "/v1/nodes/a", "").await;
    assert!(value(&page().await, "ferric_spans_dropped_total") > 3000.);
    // Sending what is queued would take minutes.
    tokio::time::pause();
    tokio::time::timeout(Duration::from_secs(3), telemetry.shutdown()).await.unwrap();
}

#[tokio::test]
async fn a_failing_collector_is_reported_once_and_used_when_it_recovers() {
    if !in_own_process(&[]) {
        return;
    }
    let (replies, answers) = tokio::sync::watch::channel(0);
    let receive = async move || {
        replies.send_modify(|count| *count += 1);
        if *replies.borrow() <= 2 { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
    };
    let (address, ..) = start(Router::new().route("/otlp/v1/traces", post(receive))).await;
    let log = tempfile::NamedTempFile::new().unwrap();
    let telemetry = init(&format!(
        "[DEFAULT]\nlog_file = {}\n[tracing]\nsample_rate = 1\n\
         otlp_endpoint = http://me:hunter2@{address}/otlp/v1/traces/?key=hunter2",
        log.path().display()
    ));
    for count in 1..=3 {
        drop(info_span!(target: "ferric_test", "tick"));
        answers.clone().wait_for(|seen| *seen == count).await.unwrap();
    }
    telemetry.shutdown().await;
    assert_eq!(value(&page().await, "ferric_spans_dropped_total"), 2.);
    let log = fs::read_to_string(log).unwrap();
    assert!(log.lines().count() == 2 && log.contains("503") && !log.contains("hunter2"), "{log}");
}

/// The log of one read with no collector, and the trace id of its reply.
async fn log_of_a_request(use_json: bool) -> (String, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let path = log.path().display();
    let _telemetry = init(&format!("[DEFAULT]\nlog_file = {path}\nuse_json = {use_json}"));
    let trace = Api::start().await.call("GET", "/v1/nodes/a", "").await;
    (fs::read_to_string(log).unwrap(), trace)
}

#[tokio::test]
async fn text_logs_name_the_trace_and_the_request() {
    if !in_own_process(&[]) {
        return;
    }
    let (log, trace) = log_of_a_request(false).await;
    let lines: Vec<_> = log.lines().map(|line| line.split_once("Z  ").unwrap().1).collect();
    let expected = [
        format!("INFO ferric_test: calling request_id=req-1 trace_id={trace}"),
        format!("INFO ferric_test: two\\nlines count=3 node=n-1 trace_id={trace}"),
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn json_logs_name_the_trace_and_the_request() {
    if !in_own_process(&[]) {
        return;
    }
    let (log, trace) = log_of_a_request(true).await;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["request_id"], "req-1");
    let expected = json!({
        "timestamp": lines[1]["timestamp"].as_str().unwrap(), "level": "INFO",
        "target": "ferric_test", "message": "two\nlines", "count": 3, "node": "n-1",
        "trace_id": trace,
    });
    assert_eq!(lines[1], expected);
}

#[test]
fn a_rate_outside_0_to_1_is_refused() {
    for rate in ["10", "-0.1", "1%", "0,5", "NaN"] {
        let error = Config::from_text(&format!("[tracing]\nsample_rate = {rate}")).unwrap_err();
        assert!(error.to_string().contains("from 0 to 1"), "{error}");
    }
}

struct Jaeger(Child);

impl Drop for Jaeger {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs jaeger-all-in-one on PATH"]
async fn jaeger_shows_a_trace_sent_to_its_zipkin_port() {
    if !in_own_process(&[("PATH", &std::env::var("PATH").unwrap())]) {
        return;
    }
    let ports = [
        "collector.zipkin.host-port",
        "query.http-server.host-port",
        "query.grpc-server.host-port",
        "collector.grpc-server.host-port",
        "collector.http-server.host-port",
        "admin.http.host-port",
        "http-server.host-port",
        "processor.jaeger-binary.server-host-port",
        "processor.jaeger-compact.server-host-port",
        "processor.zipkin-compact.server-host-port",
    ];
    let free = ports.map(|_| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let free = free.map(|listener| listener.local_addr().unwrap());
    let flags = ports.iter().zip(free).map(|(flag, address)| format!("--{flag}={address}"));
    let mut command = Command::new("jaeger-all-in-one");
    // Jaeger traces its own queries, and would report them to the default port.
    command.env("JAEGER_DISABLED", "true").args(flags).stderr(Stdio::null());
    let _jaeger = Jaeger(command.spawn().unwrap());
    let (zipkin, query, client) = (free[0], free[1], client(Trust::Insecure));
    let ask = async |path: &str, done: fn(&Value) -> bool| {
        for _ in 0..300 {
            if let Ok(reply) = client.get(format!("http://{query}/api/{path}")).send().await
                && let Some(body) = reply.json().await.ok().filter(done)
            {
                return body;
            }
            sleep(Duration::from_millis(100)).await;
        }
        panic!("Jaeger has no {path}");
    };
    ask("services", Value::is_object).await;

    let telemetry = init(&format!("[tracing]\nzipkin_endpoint = http://{zipkin}"));
    let id = Api::start().await.call("PUT", "/v1/nodes/a", "").await;
    telemetry.shutdown().await;
    let reply = ask(&format!("traces/{id}"), |body| body["data"][0]["spans"][2].is_object()).await;

    let trace = &reply["data"][0];
    let spans = trace["spans"].as_array().unwrap();
    let span = |name| spans.iter().find(|span| span["operationName"] == name).unwrap();
    let tag = |name, key| {
        let tags = span(name)["tags"].as_array().unwrap();
        tags.iter().find(|tag| tag["key"] == key).map_or(json!(null), |tag| tag["value"].clone())
    };
    assert_eq!(trace["processes"]["p1"]["serviceName"], "ferric-test");
    assert_eq!(span("update_node")["references"][0]["spanID"], span("nodes")["spanID"]);
    assert_eq!(span("work")["references"][0]["spanID"], span("update_node")["spanID"]);
    assert_eq!(tag("nodes", "span.kind"), "server");
    assert_eq!(tag("work", "node"), "n-1");
    assert_eq!((tag("nodes", "error"), tag("update_node", "error")), (json!(null), json!(true)));
    assert!(span("nodes")["logs"].to_string().contains("calling"));
}
