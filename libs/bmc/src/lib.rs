//! Clients for baseboard management controllers.
