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
mod listing;
mod live_conductors;
mod microversions;
mod node;
mod patch;
mod port;
mod ramdisk;
mod request;
mod routes;
mod shape;
mod values;
mod version;
mod view;

use std::sync::Arc;

use basic_auth::BasicAuth;
use ferric_mesh::config::{AuthStrategy, Config};
use ferric_proto::Link;
use ferric_store::Store;
use live_conductors::LiveConductors;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

struct Gateway {
    config: Arc<Config>,
    store: Store,
    conductor: Link,
    conductors: LiveConductors,
    /// `None` when anyone may do anything.
    auth: Option<BasicAuth>,
}

/// Starts serving. The task ends once `stop` is cancelled and the requests in flight are answered.
pub fn serve(
    config: Arc<Config>,
    store: Store,
    conductor: Link,
    listener: TcpListener,
    stop: CancellationToken,
) -> ferric_model::Result<JoinHandle<()>> {
    let auth = match config.default.auth_strategy {
        AuthStrategy::NoAuth => None,
        AuthStrategy::HttpBasic => {
            Some(BasicAuth::open(&config.default.http_basic_auth_user_file)?)
        }
    };
    let conductors = LiveConductors::new(store.clone());
    let gateway = Arc::new(Gateway { config, store, conductor, conductors, auth });
    let router = axum::Router::new().fallback(dispatch::answer).with_state(gateway);
    Ok(tokio::spawn(ferric_mesh::http::serve(listener, router, stop)))
}
