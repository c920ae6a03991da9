//! Logs and traces. Code opens spans with `tracing`'s macros; this module decides which are kept,
//! carries their context between processes and exports them.
//!
//! - A span with no parent is periodic work, and is sampled at `[tracing] sample_rate`.
//! - A call to another system is `info_span!("name", otel.kind = "client")`. Open it only
//!   [`if sampled()`](sampled), so that it costs nothing otherwise and never starts a trace.
//! - `otel.name = %text` gives a span a name that is not a literal.
//! - [`fail`] marks a span as failed.
//! - A span is exported once it and its children have closed. One that outlives its request is
//!   made with `parent: None` and then [`resume`]d.
//! - Log lines become events of their span. Neither they nor fields may hold a secret.

mod context;
mod export;
mod request;
mod sampling;
mod zipkin;

use std::time::Duration;

use ferric_model::{Error, Result};
use futures_util::future::join_all;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

pub use context::{current, fail, inject, resume, sampled};
pub(crate) use request::identifiers;
pub use request::{Protocol, name_route, serve, set_request_id, set_status};

use crate::{config::Config, logging};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Spans are exported for as long as this lives.
#[derive(Debug)]
#[must_use]
pub struct Telemetry {
    exporters: Vec<export::Exporter>,
}

/// Starts logging and tracing for the whole process. A second call fails.
pub fn init(config: &Config, service: &'static str) -> Result<Telemetry> {
    let log = logging::layer(config)?;
    let (queues, exporters) = export::start(config, service)?;
    let rate = (!exporters.is_empty()).then_some(config.tracing.sample_rate.0);
    let provider = SdkTracerProvider::builder()
        .with_sampler(sampling::Sampler::new(rate))
        .with_span_processor(queues)
        .build();
    let traces = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("ferric"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        // Other crates do not keep secrets out of what they record.
        .with_filter(Targets::new().with_target("ferric", Level::INFO));
    tracing_subscriber::registry()
        .with(log)
        .with(traces)
        .with(logging::levels(config))
        .try_init()
        .map_err(Error::internal)?;
    Ok(Telemetry { exporters })
}

impl Telemetry {
    /// Exports the spans that have ended, for two seconds at most.
    pub async fn shutdown(self) {
        let flushed = join_all(self.exporters.into_iter().map(export::Exporter::flush));
        if tokio::time::timeout(FLUSH_TIMEOUT, flushed).await.is_err() {
            tracing::warn!("the trace collector did not take the last spans in time");
        }
    }
}
