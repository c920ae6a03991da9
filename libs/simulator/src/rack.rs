//! A set of servers, and what they share.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use ferric_mesh::http::Trust;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Object, Options, Server, bmc::Bmc, files::Files, http, machine::Machine};

const MOST_NODES: usize = 60_000;

/// Dropping the rack stops its servers and closes its ports.
pub struct Rack {
    servers: Vec<Server>,
    site: Arc<Site>,
    _stop: DropGuard,
}

pub(crate) struct Site {
    pub options: Options,
    pub client: reqwest::Client,
    pub files: Arc<Files>,
    /// Keeps the MAC addresses of two racks apart.
    pub number: u16,
    pub stop: CancellationToken,
}

impl Rack {
    /// Starts the servers, all powered off. Each holds one port and one file descriptor while idle.
    pub async fn start(options: Options) -> io::Result<Self> {
        let invalid = |message: String| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        if options.bind.is_unspecified() {
            let bind = options.bind;
            return invalid(format!("{bind} cannot be given to a service: name one address"));
        }
        if options.nodes > MOST_NODES {
            return invalid(format!("a rack holds at most {MOST_NODES} servers, one per port"));
        }
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        let client = (ferric_mesh::http::client(Trust::Insecure).map_err(io::Error::other)?)
            .no_proxy()
            .read_timeout(Duration::from_secs(60))
            .pool_idle_timeout(Duration::from_secs(2))
            .build()
            .map_err(io::Error::other)?;

        let (listener, address) = listen(&options, "the file server").await?;
        let files = Arc::new(Files::new(address));
        tokio::spawn(http::serve(listener, None, files.clone(), stop.clone()));

        let site = Arc::new(Site { options, client, files, number: rand::random(), stop });
        let mut servers = Vec::with_capacity(site.options.nodes);
        for index in 0..site.options.nodes {
            let what = format!("BMC {} (each needs a port and an open file)", index + 1);
            let (listener, address) = listen(&site.options, &what).await?;
            let bmc = Arc::new(Bmc::new(Machine::new(site.clone(), index), address));
            tokio::spawn(http::serve(listener, None, bmc.clone(), site.stop.child_token()));
            servers.push(Server::new(bmc));
        }
        Ok(Self { servers, site, _stop: guard })
    }

    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// `image_source` and `image_checksum` of a small whole-disk image that the rack serves.
    pub fn instance_info(&self) -> Object {
        self.site.files.instance_info()
    }

    /// The URL of a `SHA256SUMS` file that lists the image, for use as `image_checksum`.
    pub fn checksum_url(&self) -> String {
        self.site.files.checksum_url()
    }
}

pub(crate) async fn listen(options: &Options, what: &str) -> io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((options.bind, 0)).await.map_err(|error| {
        let message = format!("cannot listen on {} for {what}: {error}", options.bind);
        io::Error::new(error.kind(), message)
    })?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}
