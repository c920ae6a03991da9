//! Where log lines go, and which.

use std::{fs::OpenOptions, io, os::unix::fs::OpenOptionsExt, path::PathBuf, sync::Arc};

use ferric_model::{Error, Result};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, fmt::writer::BoxMakeWriter, prelude::*};

use crate::config::Config;

/// Starts logging for the whole process. A second call fails.
pub fn init(config: &Config) -> Result<()> {
    let writer = match destination(config) {
        None => BoxMakeWriter::new(io::stderr),
        Some(path) => {
            let file = OpenOptions::new().append(true).create(true).mode(0o640).open(&path);
            BoxMakeWriter::new(Arc::new(file.map_err(|error| {
                Error::invalid(format!("Cannot open the log file {}: {error}", path.display()))
            })?))
        }
    };
    // Below WARN, other crates log whole URLs and RPC parameters, which carry secrets.
    let own = if config.default.debug { Level::DEBUG } else { Level::INFO };
    let levels = Targets::new().with_default(Level::WARN).with_target("ferric", own);
    tracing_subscriber::registry()
        .with(fmt::layer().with_writer(writer))
        .with(levels)
        .try_init()
        .map_err(Error::internal)
}

fn destination(config: &Config) -> Option<PathBuf> {
    match (&config.default.log_dir, &config.default.log_file) {
        (Some(dir), Some(file)) => Some(dir.join(file)),
        (Some(dir), None) => Some(dir.join("ferric.log")),
        (None, file) => file.clone(),
    }
}
