//! Power, boot device and virtual media over Redfish.
//!
//! A [`Pool`] keeps one login per BMC and credential, and hands out a [`System`] per server.
//! Every error is worded to serve as a node's `last_error`, and holds no secret.

mod bmc;
mod boot;
mod endpoint;
mod failure;
mod login;
mod media;
mod observed;
mod pool;
mod resources;
mod system;
mod transport;
mod vendors;

pub use boot::Persistence;
pub use endpoint::{Auth, Endpoint};
pub use pool::{Pool, Retry};
pub use system::{Reset, Status, System};
