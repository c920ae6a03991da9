//! The span and the metrics of one exchange with a BMC.

use std::time::Instant;

use ferric_mesh::{
    monitoring::{Counter, Histogram},
    telemetry,
};
use ferric_model::Error;
use reqwest::{Method, StatusCode};
use tracing::{Span, field::Empty};
use url::Url;

use super::{
    failure::{Failure, Outcome},
    transport::Reply,
};

static REQUESTS: Counter =
    Counter::new("ferric_bmc_requests_total", "Requests to BMCs", &["method", "result"]);
static DURATION: Histogram = Histogram::new(
    "ferric_bmc_request_duration_seconds",
    "Time until a BMC's whole reply",
    &["method"],
);

/// Records the exchange when dropped, which is all that a passed deadline does to it.
pub(super) struct Observed<'a> {
    pub span: Span,
    method: &'a Method,
    started: Instant,
    result: &'static str,
}

impl<'a> Observed<'a> {
    /// `path` holds no secret.
    pub fn begin(method: &'a Method, url: &Url, path: &str) -> Self {
        let span = if telemetry::sampled() {
            tracing::info_span!(
                "bmc",
                otel.name = format!("BMC {method} {path}"),
                otel.kind = "client",
                http.request.method = method.as_str(),
                server.address = url.host_str(),
                server.port = url.port_or_known_default().map(i64::from),
                url.path = path,
                http.response.status_code = Empty,
            )
        } else {
            Span::none()
        };
        Self { span, method, started: Instant::now(), result: TIMEOUT }
    }

    pub fn end(mut self, outcome: &Outcome<Reply>) {
        self.result = match outcome {
            Ok(reply) => self.answered(reply.status),
            Err(Failure::Refused(refusal)) => self.answered(refusal.status),
            Err(
                Failure::Unsent(error)
                | Failure::Broken(error)
                | Failure::Overdue(error)
                | Failure::Final(error),
            ) => self.unanswered(error),
        };
    }

    fn answered(&self, status: StatusCode) -> &'static str {
        self.span.record("http.response.status_code", i64::from(status.as_u16()));
        let result = match status.as_u16() {
            ..400 => return "ok",
            401 | 403 => "denied",
            400..500 => "refused",
            500.. => "failed",
        };
        telemetry::fail(&self.span, status);
        result
    }

    fn unanswered(&self, error: &Error) -> &'static str {
        telemetry::fail(&self.span, error);
        "unreachable"
    }
}

const TIMEOUT: &str = "timeout";

impl Drop for Observed<'_> {
    fn drop(&mut self) {
        if self.result == TIMEOUT {
            telemetry::fail(&self.span, "given up before the BMC answered");
        }
        REQUESTS.inc(&[self.method.as_str(), self.result]);
        DURATION.observe(&[self.method.as_str()], self.started.elapsed());
    }
}
