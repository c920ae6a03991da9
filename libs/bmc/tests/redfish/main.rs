#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod address;
mod boot;
mod connection;
mod emulator;
mod login;
mod media;
mod mock;
mod power;
mod spans;
#[path = "../../../mesh/tests/shared/traced.rs"]
mod traced;
