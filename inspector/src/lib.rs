//! Turns a hardware inventory into proposed changes.
