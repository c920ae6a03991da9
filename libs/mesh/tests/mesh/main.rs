#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod format;
mod manual;
mod mistakes;
mod process;
mod server;
mod sources;
mod tls;
