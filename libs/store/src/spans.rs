//! A span for each statement. Bound values, and error messages, which quote them, are secret.

use std::fmt::{self, Display, Write};

use diesel::{
    connection::{Instrumentation, InstrumentationEvent},
    result::Error,
};
use ferric_mesh::telemetry;
use tracing::Span;

pub struct Statements {
    system: &'static str,
    running: Option<Span>,
}

impl Statements {
    /// `system` is OpenTelemetry's name for the kind of database.
    pub fn new(system: &'static str) -> Self {
        Self { system, running: None }
    }
}

impl Instrumentation for Statements {
    fn on_connection_event(&mut self, event: InstrumentationEvent<'_>) {
        match event {
            InstrumentationEvent::StartQuery { query, .. } => {
                self.running = telemetry::sampled().then(|| {
                    let text = without_values(query);
                    tracing::info_span!(
                        "sql",
                        otel.name = summary(&text),
                        otel.kind = "client",
                        db.system.name = self.system,
                        db.query.text = text,
                    )
                });
            }
            InstrumentationEvent::FinishQuery { error, .. } => match (self.running.take(), error) {
                (Some(span), Some(Error::DatabaseError(kind, _))) => {
                    telemetry::fail(&span, format_args!("{kind:?}"));
                }
                (Some(span), Some(_)) => telemetry::fail(&span, "the statement failed"),
                _ => {}
            },
            _ => {}
        }
    }
}

/// Diesel prints the statement in one piece and then its values. Stopping it after that piece
/// means that the values, which may be megabytes, are never formatted.
fn without_values(query: &dyn Display) -> String {
    struct FirstPiece(String);

    impl Write for FirstPiece {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0.push_str(piece);
            Err(fmt::Error)
        }
    }

    let mut text = FirstPiece(String::new());
    let _ = write!(text, "{query}");
    text.0
}

/// The verb and the first table, as in `SELECT nodes`.
fn summary(statement: &str) -> String {
    let verb = statement.split_whitespace().next().unwrap_or_default();
    let mut words = statement.split_whitespace();
    match words.find(|word| matches!(*word, "FROM" | "INTO" | "UPDATE")).and(words.next()) {
        Some(table) => format!("{verb} {}", table.trim_matches(['`', '(', ')'])),
        None => verb.to_owned(),
    }
}
