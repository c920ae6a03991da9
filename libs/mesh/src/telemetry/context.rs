//! Trace context, in the W3C's format, from one process or task to the next.

use std::{collections::HashMap, fmt::Display};

use axum::http::{HeaderMap, HeaderValue};
use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{request, sampling::Decision};

const TRACEPARENT: &str = "traceparent";

/// Whether the current span will be exported.
pub fn sampled() -> bool {
    Context::map_current(|context| context.span().span_context().is_sampled())
}

/// The current span as a `traceparent`, to store with work that [`resume`] continues.
pub fn current() -> Option<String> {
    Context::map_current(|context| {
        let span = context.span();
        let ids = span.span_context();
        let sampled = u8::from(ids.is_sampled());
        ids.is_valid().then(|| format!("00-{}-{}-{sampled:02x}", ids.trace_id(), ids.span_id()))
    })
}

/// Makes an outgoing RPC part of the current trace.
pub fn inject(headers: &mut HeaderMap) {
    Context::map_current(request::note_work);
    if let Some(value) = current().and_then(|text| HeaderValue::try_from(text).ok()) {
        headers.insert(TRACEPARENT, value);
    }
}

/// Makes `span`, which has not been entered yet, a child of `traceparent`, and always samples it.
/// If that is empty or malformed, the span starts a trace.
///
/// This is also how a callback, which arrives with no context, shows in its operation's trace:
/// handle it in a resumed span. That span gets a link to the current one, if that is sampled.
pub fn resume(span: &Span, traceparent: &str) {
    let parent = parse(traceparent);
    let cause = Context::map_current(|context| context.span().span_context().clone());
    if cause.is_sampled() && cause.trace_id() != parent.span().span_context().trace_id() {
        span.add_link(cause);
    }
    adopt(span, parent.with_value(Decision::Keep));
}

/// Marks a span as failed. The cause is exported, so it holds no secret.
pub fn fail(span: &Span, cause: impl Display) {
    if !span.is_disabled() {
        span.set_status(Status::error(cause.to_string()));
    }
}

pub(super) fn adopt(span: &Span, parent: Context) {
    // This fails where telemetry was never started, as in tests.
    let _ = span.set_parent(parent);
}

/// The caller's context. `tracestate` and `baggage` are a stranger's text, and are not read.
pub(super) fn extract(headers: &HeaderMap) -> Context {
    headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()).map_or_else(Context::new, parse)
}

fn parse(traceparent: &str) -> Context {
    let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
}
