//! The span and the metrics of a request that this process serves.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, Method},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use opentelemetry::{
    Context, KeyValue,
    trace::{Status, TraceContextExt, TraceId},
};
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{
    context, export,
    sampling::{Budget, Decision},
};
use crate::monitoring::{Counter, Histogram};

static REQUESTS: Counter =
    Counter::new("ferric_requests_total", "Requests served", &["protocol", "route", "status"]);
static DURATION: Histogram = Histogram::new(
    "ferric_request_duration_seconds",
    "Time until the reply's headers",
    &["protocol", "route"],
);

/// The name of the server span until the route is known. Logs leave it out.
const SPAN: &str = "request";

/// nginx's status for a request whose caller went away.
const ABANDONED: u16 = 499;

/// The writes that need no account. They show in the trace of the operation that they advance.
const CALLBACKS: [&str; 2] = ["heartbeat", "continue_inspection"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// The public API. Its writes are always traced.
    Api,
    /// Calls from other services, which have decided whether to trace.
    Rpc,
    /// Downloads by BMCs and agents.
    Files,
}

impl Protocol {
    fn label(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Rpc => "rpc",
            Self::Files => "files",
        }
    }

    fn decide(self, request: &Request) -> Option<Decision> {
        let is_write = || {
            let mut path = request.uri().path().split('/').filter(|part| !part.is_empty());
            let resource = path.find(|part| *part != "v1").unwrap_or_default();
            !request.method().is_safe() && !CALLBACKS.iter().any(|name| resource.starts_with(name))
        };
        match self {
            Self::Api if is_write() => Some(Decision::Keep),
            Self::Api | Self::Files => Some(Decision::Stranger),
            Self::Rpc => None,
        }
    }
}

/// What the handler has said of its request. It travels in the context of the request's spans.
#[derive(Default)]
struct Facts {
    route: OnceLock<String>,
    request_id: OnceLock<String>,
    status: OnceLock<u16>,
    caused_work: AtomicBool,
}

fn tell(told: impl FnOnce(&Facts)) {
    Context::map_current(|context| context.get::<Arc<Facts>>().map(|facts| told(facts)));
}

/// Names the current request's span and metrics, as in `GET /v1/nodes/{node}` or `update_node`.
/// The name must not be the caller's text. The first one stays; without any, it is `other`.
pub fn name_route(route: &str) {
    tell(|facts| _ = facts.route.set(route.to_owned()));
}

/// Puts Ironic's request id on the current request's span and log lines. A span that is
/// [resumed](super::resume) has left its request, and takes a `request_id` field instead.
pub fn set_request_id(id: &str) {
    tell(|facts| _ = facts.request_id.set(id.to_owned()));
}

/// The HTTP status to record for the current request in place of the reply's, which for a failed
/// RPC is 200.
pub fn set_status(status: u16) {
    tell(|facts| _ = facts.status.set(status));
}

/// Notes that the request has spans below its own, which must therefore be kept.
pub(super) fn note_work(context: &Context) {
    if let Some(facts) = context.get::<Arc<Facts>>()
        && !context.span().span_context().is_remote()
        && context.has_active_span()
    {
        facts.caused_work.store(true, Ordering::Relaxed);
    }
}

/// The current trace id and request id, for a log line.
pub(crate) fn identifiers() -> (Option<TraceId>, Option<String>) {
    Context::map_current(|context| {
        let trace = context.span().span_context().trace_id();
        let request = context.get::<Arc<Facts>>().and_then(|facts| facts.request_id.get());
        ((trace != TraceId::INVALID).then_some(trace), request.cloned())
    })
}

struct Server {
    protocol: Protocol,
    refusals: Budget,
}

/// Traces and counts the router's requests, and names the trace in each reply's `X-Trace-Id`.
/// Neither the path nor the query is recorded.
pub fn serve(router: Router, protocol: Protocol) -> Router {
    let server = Arc::new(Server { protocol, refusals: Budget::default() });
    router.layer(from_fn_with_state(server, observe))
}

async fn observe(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let facts = Arc::new(Facts::default());
    let mut parent = context::extract(request.headers()).with_value(facts.clone());
    if let Some(decision) = server.protocol.decide(&request) {
        parent = parent.with_value(decision);
    }
    let span = tracing::info_span!(parent: None, SPAN, otel.kind = "server");
    context::adopt(&span, parent);
    let mut visit = Visit {
        server,
        facts,
        context: span.context(),
        method: request.method().clone(),
        started: Instant::now(),
        status: ABANDONED,
    };
    let mut response = next.run(request).instrument(span.clone()).await;
    visit.status = response.status().as_u16();
    let trace = visit.context.span().span_context().trace_id();
    if let Ok(value) = HeaderValue::try_from(trace.to_string()) {
        response.headers_mut().insert("x-trace-id", value);
    }
    response
}

/// Records the request when dropped, so that an abandoned one counts too.
struct Visit {
    server: Arc<Server>,
    facts: Arc<Facts>,
    context: Context,
    method: Method,
    started: Instant,
    status: u16,
}

impl Drop for Visit {
    fn drop(&mut self) {
        let protocol = self.server.protocol.label();
        let route = self.facts.route.get().map_or("other", String::as_str);
        let status = self.facts.status.get().copied().unwrap_or(self.status);
        REQUESTS.inc(&[protocol, route, &status.to_string()]);
        DURATION.observe(&[protocol, route], self.started.elapsed());

        let span = self.context.span();
        if !span.is_recording() {
            return;
        }
        // Anyone can send a write. One that is refused at the door is kept only within a budget.
        let refused = status >= 400 && !self.facts.caused_work.load(Ordering::Relaxed);
        if self.server.protocol == Protocol::Api && refused && !self.server.refusals.take() {
            span.set_attribute(KeyValue::new(export::DISCARD, true));
        }
        span.update_name(route.to_owned());
        span.set_attributes([
            KeyValue::new("ferric.protocol", protocol),
            KeyValue::new("http.request.method", method_name(&self.method)),
            KeyValue::new("http.response.status_code", i64::from(status)),
        ]);
        if let Some(id) = self.facts.request_id.get() {
            span.set_attribute(KeyValue::new("request_id", id.clone()));
        }
        if status >= 500 {
            span.set_status(Status::error(format!("status {status}")));
        }
        // Work that goes on in the background would otherwise hold the span open.
        span.end();
    }
}

/// A method can be any word that the caller likes.
fn method_name(method: &Method) -> &'static str {
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
        .into_iter()
        .find(|name| method == name)
        .unwrap_or("_OTHER")
}
