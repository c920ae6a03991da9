#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod consul;
mod format;
mod manual;
mod mistakes;
mod monitoring;
mod process;
mod server;
mod sources;
mod telemetry;
mod tls;
