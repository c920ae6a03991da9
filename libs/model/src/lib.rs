//! Ferric's types, state machine and errors, with no I/O.

mod conductor;
mod document;
mod error;
mod hardware;
mod ident;
mod interface;
mod mac;
mod node;
mod port;
mod provision;
mod secret;
mod step;
mod time;

pub use conductor::{Conductor, HardwareTypes, InterfaceChoice, rank_for};
pub use document::{Object, Sensitive, flag};
pub use error::{Error, ErrorClass, Result};
pub use hardware::{BootDevice, BootMode, PowerRequest, PowerState};
pub use ident::{Ident, NodeId, PortId};
pub use interface::{InterfaceKind, Interfaces};
pub use mac::MacAddress;
pub use node::{Fault, NewNode, Node, NodeSettings, NodeStatus};
pub use port::{Port, PortSettings};
pub use provision::{Event, ProvisionState, TRANSITIONS};
pub use secret::{MASK, Secret};
pub use step::{Step, StepRequest};
pub use time::{Timestamp, now};
