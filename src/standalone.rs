//! Every service in one process.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result, bail};
use ferric_conductor::Peers;
use ferric_mesh::config::Config;
use ferric_store::Store;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::account::{self, Account};

/// Room for a whole hall of agents that call at once.
const BACKLOG: u32 = 4096;

pub struct Standalone {
    pub api: SocketAddr,
    /// Set if this start made it.
    pub account: Option<Account>,
    /// Callers before those that they call, which is the order to stop in.
    services: [Running; 3],
}

struct Running {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

fn listen(address: SocketAddr, section: &str) -> Result<TcpListener> {
    let attempt = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    attempt()
        .with_context(|| format!("Cannot listen on {address}; see host_ip and port in [{section}]"))
}

pub async fn start(mut config: Config) -> Result<Standalone> {
    let store = Store::open(&config.database.connection, config.database.max_pool_size).await?;
    let store = store.with_keyring(&config.secrets.key_dir).await?;
    let api_listener = listen((config.api.host_ip, config.api.port).into(), "api")?;
    let image_listener =
        listen((config.image_server.host_ip, config.image_server.port).into(), "image_server")?;
    let api = api_listener.local_addr()?;
    config.api.port = api.port();
    let account = account::create_if_missing(&config)?;

    let config = Arc::new(config);
    let [gateway_stop, conductor_stop, images_stop] =
        std::array::from_fn(|_| CancellationToken::new());
    let images = ferric_image_server::serve(
        config.clone(),
        store.clone(),
        image_listener,
        images_stop.clone(),
    )
    .await?;
    let peers = Peers { inspector: ferric_inspector::serve(&config)?, images: images.api };
    let conductor =
        ferric_conductor::serve(config.clone(), store.clone(), peers, conductor_stop.clone())
            .await?;
    let gateway = ferric_api_gateway::serve(
        config,
        store,
        conductor.link,
        api_listener,
        gateway_stop.clone(),
    )?;
    tracing::info!("the API listens on http://{api}");
    let services = [
        (gateway_stop, gateway),
        (conductor_stop, conductor.running),
        (images_stop, images.running),
    ];
    Ok(Standalone { api, account, services: services.map(|(stop, task)| Running { stop, task }) })
}

impl Standalone {
    /// Serves until `end` comes, then stops each service in turn. One that ends early ends them all.
    pub async fn run_until<T>(mut self, end: impl Future<Output = T>) -> Result<T> {
        let [first, second, third] = self.services.each_mut().map(|service| &mut service.task);
        let outcome = tokio::select! {
            outcome = end => outcome,
            _ = first => bail!("The API gateway stopped unexpectedly."),
            _ = second => bail!("The conductor stopped unexpectedly."),
            _ = third => bail!("The image server stopped unexpectedly."),
        };
        for Running { stop, task } in self.services {
            stop.cancel();
            task.await?;
        }
        Ok(outcome)
    }
}
