//! Which traces are kept.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use opentelemetry::{
    Context, KeyValue,
    trace::{Link, SpanKind, TraceContextExt, TraceId, TraceState},
};
use opentelemetry_sdk::trace::{SamplingDecision, SamplingResult, ShouldSample};
use tokio::time::Instant;

/// How many traces a second callers who may be anonymous can cause.
const STRANGERS_PER_SECOND: u32 = 20;

/// Set in a span's parent context, it decides for the first span of this process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Keep,
    /// At the sample rate or if the caller asks, within the [`Budget`].
    Stranger,
}

#[derive(Clone, Debug)]
pub(super) struct Sampler {
    /// `None` without a collector.
    rate: Option<f64>,
    strangers: Arc<Budget>,
}

impl Sampler {
    pub fn new(rate: Option<f64>) -> Self {
        Self { rate, strangers: Arc::default() }
    }

    fn keeps(&self, context: &Context, rate: f64) -> bool {
        let span = context.span();
        let parent = span.span_context();
        if parent.is_valid() && !parent.is_remote() {
            return parent.is_sampled();
        }
        // The trace id is no source of chance, because the caller may have chosen it.
        let lucky = || rand::random::<f64>() < rate;
        match context.get() {
            Some(Decision::Keep) => true,
            Some(Decision::Stranger) => (parent.is_sampled() || lucky()) && self.strangers.take(),
            None if parent.is_valid() => parent.is_sampled(),
            None => lucky(),
        }
    }
}

impl ShouldSample for Sampler {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        _: TraceId,
        _: &str,
        _: &SpanKind,
        _: &[KeyValue],
        _: &[Link],
    ) -> SamplingResult {
        let keep = parent.zip(self.rate).is_some_and(|(parent, rate)| self.keeps(parent, rate));
        SamplingResult {
            decision: if keep { SamplingDecision::RecordAndSample } else { SamplingDecision::Drop },
            attributes: Vec::new(),
            trace_state: TraceState::NONE,
        }
    }
}

/// Grants [`STRANGERS_PER_SECOND`] requests in each second.
#[derive(Debug)]
pub(super) struct Budget(Mutex<(Instant, u32)>);

impl Default for Budget {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), STRANGERS_PER_SECOND)))
    }
}

impl Budget {
    pub fn take(&self) -> bool {
        let (since, left) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if since.elapsed() >= Duration::from_secs(1) {
            (*since, *left) = (Instant::now(), STRANGERS_PER_SECOND);
        }
        left.checked_sub(1).inspect(|fewer| *left = *fewer).is_some()
    }
}
