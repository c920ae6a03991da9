//! The `ferric` program against simulated servers, from the outside.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod commands;
mod crashes;
mod failures;
mod fixtures;
#[path = "../harness/mod.rs"]
mod harness;
mod listeners;
mod operations;
mod repeats;
mod secrets;
mod site;
