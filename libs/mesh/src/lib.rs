//! What every Ferric service needs: configuration, logging, HTTP clients and shutdown.

pub mod config;
pub mod http;
pub mod logging;
pub mod shutdown;
