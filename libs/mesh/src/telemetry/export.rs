//! Ended spans wait in a bounded queue, from which a thread of its own sends them in batches.
//! A collector that is slow or gone therefore costs spans and nothing else.

use std::{thread, time::Duration};

use ferric_model::{Error, Result};
use opentelemetry::{Context, KeyValue};
use opentelemetry_proto::{
    tonic::collector::trace::v1::ExportTraceServiceRequest,
    transform::trace::tonic::group_spans_by_resource_and_scope,
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{Span, SpanData, SpanProcessor},
};
use prost::Message;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::{request, zipkin};
use crate::{config::Config, http, monitoring::Counter};

/// A span with this attribute is not exported.
pub(super) const DISCARD: &str = "ferric.discard";

const QUEUE: usize = 16_384;
const BATCH: usize = 512;
/// How long a batch may fill up. A process that is killed loses as much.
const LINGER: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(5);
/// The pause after a batch has failed.
const BACKOFF: Duration = Duration::from_secs(1);

static DROPPED: Counter =
    Counter::new("ferric_spans_dropped_total", "Spans that reached no collector", &[]);

#[derive(Clone, Copy)]
enum Format {
    Otlp,
    Zipkin,
}

impl Format {
    /// The endpoint may be given with the protocol's path or without.
    fn url(self, endpoint: &Url) -> Url {
        let path = match self {
            Self::Otlp => "/v1/traces",
            Self::Zipkin => "/api/v2/spans",
        };
        let prefix = endpoint.path().trim_end_matches('/').trim_end_matches(path);
        let mut url = endpoint.clone();
        url.set_path(&format!("{prefix}{path}"));
        url
    }

    fn encode(self, spans: Vec<SpanData>, resource: &Resource) -> (&'static str, Vec<u8>) {
        match self {
            Self::Otlp => {
                let resource_spans = group_spans_by_resource_and_scope(spans, &resource.into());
                let request = ExportTraceServiceRequest { resource_spans };
                ("application/x-protobuf", request.encode_to_vec())
            }
            Self::Zipkin => ("application/json", zipkin::encode(&spans, resource)),
        }
    }
}

/// One queue for each collector.
#[derive(Debug, Default)]
pub(super) struct Queues(Vec<mpsc::Sender<SpanData>>);

impl SpanProcessor for Queues {
    fn on_start(&self, _: &mut Span, parent: &Context) {
        request::note_work(parent);
    }

    fn on_end(&self, span: SpanData) {
        if span.attributes.iter().any(|attribute| attribute.key.as_str() == DISCARD) {
            return;
        }
        for (queue, span) in self.0.iter().zip(std::iter::repeat_n(span, self.0.len())) {
            if queue.try_send(span).is_err() {
                DROPPED.inc(&[]);
            }
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Exporter {
    stop: DropGuard,
    done: oneshot::Receiver<()>,
}

impl Exporter {
    pub async fn flush(self) {
        drop(self.stop);
        let _ = self.done.await;
    }
}

pub(super) fn start(config: &Config, service: &'static str) -> Result<(Queues, Vec<Exporter>)> {
    DROPPED.add(&[], 0);
    let resource = Resource::builder_empty()
        .with_service_name(service)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attribute(KeyValue::new("host.name", config.default.host.clone()))
        .build();
    let options = &config.tracing;
    let (mut queues, mut exporters) = (Queues::default(), Vec::new());
    for (format, endpoint) in
        [(Format::Otlp, &options.otlp_endpoint), (Format::Zipkin, &options.zipkin_endpoint)]
    {
        let Some(endpoint) = endpoint else { continue };
        let client = http::client(options.verify_ca.clone())?.timeout(TIMEOUT).build();
        let collector = Collector {
            client: client.map_err(Error::internal)?,
            url: format.url(endpoint),
            format,
            resource: resource.clone(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::internal)?;
        let (sender, queue) = mpsc::channel(QUEUE);
        let (finish, done) = oneshot::channel();
        let stop = CancellationToken::new();
        exporters.push(Exporter { stop: stop.clone().drop_guard(), done });
        queues.0.push(sender);
        let work = move || {
            runtime.block_on(collector.feed(queue, stop));
            let _ = finish.send(());
        };
        thread::Builder::new().name("span-export".into()).spawn(work).map_err(Error::internal)?;
    }
    Ok((queues, exporters))
}

struct Collector {
    client: reqwest::Client,
    url: Url,
    format: Format,
    resource: Resource,
}

impl Collector {
    async fn feed(self, mut queue: mpsc::Receiver<SpanData>, stop: CancellationToken) {
        let mut failing = false;
        loop {
            // Waiting on a timer spares each request the cost of waking this thread.
            if failing || queue.len() < BATCH {
                let pause = if failing { BACKOFF } else { LINGER };
                stop.run_until_cancelled(tokio::time::sleep(pause)).await;
            }
            let batch: Vec<_> = std::iter::from_fn(|| queue.try_recv().ok()).take(BATCH).collect();
            let count = batch.len() as u64;
            if batch.is_empty() {
                if stop.is_cancelled() {
                    return;
                }
                continue;
            }
            let outcome = self.send(batch).await;
            let collector = http::redact(&self.url);
            match &outcome {
                Ok(()) if failing => tracing::info!(collector, "traces are exported again"),
                Err(error) if !failing => {
                    tracing::warn!(collector, "cannot export traces: {}", http::describe(error));
                }
                _ => {}
            }
            failing = outcome.is_err();
            if failing {
                DROPPED.add(&[], count);
            }
        }
    }

    async fn send(&self, batch: Vec<SpanData>) -> reqwest::Result<()> {
        let (kind, body) = self.format.encode(batch, &self.resource);
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, kind).body(body);
        let mut reply = request.send().await?.error_for_status()?;
        // The connection is used again only once the reply has been read.
        while reply.chunk().await?.is_some() {}
        Ok(())
    }
}
