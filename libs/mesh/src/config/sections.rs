//! The options, under Ironic's names.

mod agent;
mod api;
mod conductor;
mod deploy;
mod drivers;
mod general;
mod inspector;
mod mesh;
mod storage;
mod telemetry;

pub use self::{
    agent::*, api::*, conductor::*, deploy::*, drivers::*, general::*, inspector::*, mesh::*,
    storage::*, telemetry::*,
};
