//! Where log lines go, which, and what they look like.

use std::{
    fmt,
    fs::OpenOptions,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
};

use ferric_model::{Error, Result};
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    fmt::{
        MakeWriter,
        format::Writer,
        time::{FormatTime, SystemTime},
        writer::BoxMakeWriter,
    },
    layer::Context,
    registry::LookupSpan,
};

use crate::{config::Config, telemetry};

/// The fields of a span that every line within it repeats.
const INHERITED: [&str; 3] = ["node", "step", "request_id"];

pub(crate) fn levels(config: &Config) -> Targets {
    // Below WARN, other crates log whole URLs and RPC parameters, which carry secrets.
    let own = if config.default.debug { Level::DEBUG } else { Level::INFO };
    Targets::new().with_default(Level::WARN).with_target("ferric", own)
}

pub(crate) fn layer(config: &Config) -> Result<Log> {
    let writer = match destination(config) {
        None => BoxMakeWriter::new(io::stderr),
        Some(path) => {
            let file = OpenOptions::new().append(true).create(true).mode(0o640).open(&path);
            BoxMakeWriter::new(Arc::new(file.map_err(|error| {
                Error::invalid(format!("Cannot open the log file {}: {error}", path.display()))
            })?))
        }
    };
    Ok(Log { writer, json: config.default.use_json })
}

fn destination(config: &Config) -> Option<PathBuf> {
    match (&config.default.log_dir, &config.default.log_file) {
        (Some(dir), Some(file)) => Some(dir.join(file)),
        (Some(dir), None) => Some(dir.join("ferric.log")),
        (None, file) => file.clone(),
    }
}

/// Writes one flat line for each event. The stock layer formats every field of every span as it
/// opens, though few spans ever log, and knows nothing of trace ids.
pub(crate) struct Log {
    writer: BoxMakeWriter,
    json: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.on_record(id, &Record::new(attributes.values()), context);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let mut fields = Fields { values: Map::new(), wanted: |name| INHERITED.contains(&name) };
        values.record(&mut fields);
        if let Some(span) = context.span(id).filter(|_| !fields.values.is_empty()) {
            let mut extensions = span.extensions_mut();
            match extensions.get_mut::<Fields>() {
                Some(earlier) => earlier.values.extend(fields.values),
                None => extensions.insert(fields),
            }
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields { values: Map::new(), wanted: |_| true };
        event.record(&mut fields);
        let mut values = fields.values;
        for span in context.event_scope(event).into_iter().flatten() {
            for (name, value) in span.extensions().get::<Fields>().iter().flat_map(|f| &f.values) {
                values.entry(name).or_insert_with(|| value.clone());
            }
        }
        let (trace, request) = telemetry::identifiers();
        if let Some(id) = request {
            values.entry("request_id").or_insert(id.into());
        }
        values.extend(trace.map(|id| ("trace_id".to_owned(), id.to_string().into())));
        // There is nowhere to report that the log cannot be written.
        let _ = self.writer.make_writer().write_all(self.line(event, values).as_bytes());
    }
}

impl Log {
    fn line(&self, event: &Event<'_>, mut values: Map<String, Value>) -> String {
        let mut time = String::new();
        let _ = SystemTime.format_time(&mut Writer::new(&mut time));
        let (level, target) = (event.metadata().level().as_str(), event.metadata().target());
        if self.json {
            let head = [("timestamp", time.as_str()), ("level", level), ("target", target)];
            let head = head.into_iter().map(|(name, value)| (name.to_owned(), value.into()));
            return format!("{}\n", head.chain(values).collect::<Value>());
        }
        let message = values.shift_remove("message").unwrap_or_default();
        let mut line = format!("{time} {level:>5} {target}: ");
        // A BMC's or a user's text must not forge a line or steer a terminal.
        for character in message.as_str().unwrap_or_default().chars() {
            if character.is_control() {
                line.extend(character.escape_default());
            } else {
                line.push(character);
            }
        }
        line.extend(values.iter().map(|(name, value)| match value.as_str() {
            Some(word) if word.chars().all(|c| c.is_ascii_graphic()) => format!(" {name}={word}"),
            _ => format!(" {name}={value}"),
        }));
        line + "\n"
    }
}

struct Fields {
    values: Map<String, Value>,
    wanted: fn(&str) -> bool,
}

impl Fields {
    fn put<T: Into<Value>>(&mut self, field: &Field, value: impl FnOnce() -> T) {
        if (self.wanted)(field.name()) {
            self.values.insert(field.name().to_owned(), value().into());
        }
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field, || format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field, || value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field, || value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field, || value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field, || value);
    }
}
