//! Spans in Zipkin's JSON, version 2.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use opentelemetry::{
    Key, SpanId,
    trace::{Event, SpanKind, Status},
};
use opentelemetry_sdk::{Resource, trace::SpanData};
use serde_json::{Map, Value, json};

pub(super) fn encode(spans: &[SpanData], resource: &Resource) -> Vec<u8> {
    let spans: Value = spans.iter().map(|span| convert(span, resource)).collect();
    spans.to_string().into_bytes()
}

fn convert(span: &SpanData, resource: &Resource) -> Value {
    let service = resource.get(&Key::new("service.name")).map(|name| name.to_string());
    let duration = span.end_time.duration_since(span.start_time).unwrap_or_default();
    let mut json = json!({
        "traceId": span.span_context.trace_id().to_string(),
        "id": span.span_context.span_id().to_string(),
        "name": span.name,
        "timestamp": timestamp(span.start_time),
        "duration": microseconds(duration).max(1),
        "localEndpoint": {"serviceName": service},
        "tags": tags(span, resource),
        "annotations": span.events.iter().map(annotation).collect::<Value>(),
    });
    if span.parent_span_id != SpanId::INVALID {
        json["parentId"] = span.parent_span_id.to_string().into();
    }
    match span.span_kind {
        SpanKind::Client => json["kind"] = "CLIENT".into(),
        SpanKind::Server => json["kind"] = "SERVER".into(),
        _ => {}
    }
    json
}

fn tags(span: &SpanData, resource: &Resource) -> Map<String, Value> {
    let mut tags: Map<_, _> = resource
        .iter()
        .filter(|(key, _)| key.as_str() != "service.name")
        .chain(span.attributes.iter().map(|attribute| (&attribute.key, &attribute.value)))
        .map(|(key, value)| (key.to_string(), value.to_string().into()))
        .collect();
    if let Status::Error { description } = &span.status {
        tags.insert("error".into(), description.as_ref().into());
    }
    // Zipkin has no links.
    if let Some(link) = span.links.first() {
        tags.insert("link.trace_id".into(), link.span_context.trace_id().to_string().into());
    }
    tags
}

fn annotation(event: &Event) -> Value {
    let fields = event.attributes.iter().map(|field| format!(" {}={}", field.key, field.value));
    let text = format!("{}{}", event.name, fields.collect::<String>());
    json!({"timestamp": timestamp(event.timestamp), "value": text})
}

fn timestamp(time: SystemTime) -> u64 {
    microseconds(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn microseconds(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}
