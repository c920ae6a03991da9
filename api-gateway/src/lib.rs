//! The Bare Metal API over HTTP.
