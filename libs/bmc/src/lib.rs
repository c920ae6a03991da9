//! Clients for baseboard management controllers.

pub mod redfish;
