//! The Bare Metal API over HTTP. Reads come from the store; writes go to a conductor.
//!
//! `routes` lists the operations and what each accepts, and `microversions` says since when.

mod basic_auth;
mod body;
mod conductors;
mod discovery;
mod dispatch;
mod drivers;
mod error;
mod ident;
mod listener;
mod listing;
mod microversions;
mod node;
mod patch;
mod port;
mod ramdisk;
mod request;
mod routes;
mod routing;
mod shape;
mod values;
mod version;
mod view;

use std::sync::Arc;

use basic_auth::BasicAuth;
use ferric_mesh::{
    config::{AuthStrategy, Config},
    http::Listener,
    telemetry::{self, Protocol},
};
use ferric_store::Store;
pub use listener::listen;
pub use routing::Conductors;
use routing::Routing;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

struct Gateway {
    config: Arc<Config>,
    store: Store,
    conductors: Routing,
    /// `None` when anyone may do anything.
    auth: Option<BasicAuth>,
}

/// Starts serving. The task ends once `stop` is cancelled and the requests in flight are answered.
pub fn serve(
    config: Arc<Config>,
    store: Store,
    conductors: Conductors,
    listener: Listener,
    stop: CancellationToken,
) -> ferric_model::Result<JoinHandle<()>> {
    let auth = match config.default.auth_strategy {
        AuthStrategy::NoAuth => None,
        AuthStrategy::HttpBasic => {
            Some(BasicAuth::open(&config.default.http_basic_auth_user_file)?)
        }
    };
    let conductors = Routing::new(store.clone(), conductors);
    let gateway = Arc::new(Gateway { config, store, conductors, auth });
    let router = axum::Router::new().fallback(dispatch::answer).with_state(gateway);
    Ok(tokio::spawn(ferric_mesh::http::serve(
        listener,
        telemetry::serve(router, Protocol::Api),
        stop,
    )))
}
