//! Serves what booting servers and BMCs fetch.

mod download;
mod manifest;
mod observed;
mod pending;
mod prepare;
mod range;

use std::{net::SocketAddr, sync::Arc};

use ferric_image::cache::{Cache, InUse, Settings};
use ferric_mesh::{
    config::Config,
    http,
    telemetry::{self, Protocol},
};
use ferric_model::{Error, Result};
use ferric_proto::image_server::ImageServer;
use ferric_store::Store;
use futures_util::FutureExt;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{pending::Pending, prepare::Preparer};

pub struct Service {
    pub api: Arc<dyn ImageServer>,
    /// Ends once `stop` is cancelled and the HTTP server has stopped.
    pub running: JoinHandle<()>,
}

/// Opens the cache and serves stored artefacts on `listener`.
pub async fn serve(
    config: Arc<Config>,
    store: Store,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<Service> {
    let base_url = base_url(&config, listener.local_addr().map_err(Error::internal)?.port())?;
    let pending = Arc::new(Pending::default());
    let settings = Settings {
        directory: config.image_server.cache_dir.clone(),
        capacity: config.image_server.cache_size.saturating_mul(1 << 20),
        allowed_paths: config.conductor.file_url_allowed_paths.clone(),
        timeout: config.default.webserver_connection_timeout,
    };
    let client = http::client(config.default.webserver_verify_ca.clone())?;
    let client = client.build().map_err(|e| Error::internal(http::describe(&e)))?;
    let cache = Cache::open(settings, client, in_use(store.clone(), pending.clone())).await?;

    let router = download::router(store, cache.clone(), pending.clone(), stop.clone());
    let router = telemetry::serve(router, Protocol::Files);
    Ok(Service {
        api: Arc::new(Preparer { config, cache, pending, base_url }),
        running: tokio::spawn(http::serve(listener, router, stop)),
    })
}

fn in_use(store: Store, pending: Arc<Pending>) -> InUse {
    Box::new(move || {
        pending.expire();
        let store = store.clone();
        async move { store.artefact_digests().await }.boxed()
    })
}

/// Without a final slash.
fn base_url(config: &Config, port: u16) -> Result<String> {
    if let Some(url) = &config.deploy.external_http_url {
        if url.query().is_some() || url.fragment().is_some() {
            return Err(Error::invalid("[deploy] external_http_url cannot have a ? or # part"));
        }
        return Ok(url.as_str().trim_end_matches('/').to_owned());
    }
    let host = config.image_server.host_ip;
    let host = if host.is_unspecified() { config.default.my_ip } else { host };
    Ok(format!("http://{}", SocketAddr::new(host, port)))
}
