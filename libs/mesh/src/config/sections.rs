//! The options, under Ironic's names.

mod agent;
mod api;
mod conductor;
mod deploy;
mod drivers;
mod general;
mod inspector;
mod storage;

pub use self::{
    agent::*, api::*, conductor::*, deploy::*, drivers::*, general::*, inspector::*, storage::*,
};
