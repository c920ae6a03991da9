//! The agent in the ramdisk: booting it, hearing from it, and running each command exactly once.

mod boot;
mod client;
mod commands;
mod requests;

pub use boot::{await_call, await_first_heartbeat, fresh_boot, kernel_arguments, reboot, start};
pub use client::{Agent, pinned};
pub use commands::{run, tell};
