//! Connections to other services. They never go through a proxy.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use axum::http::{Request, Response, Uri};
use ferric_model::{Error, Result};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::{self, ResponseFuture, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::net::TcpStream;
use tonic::body::Body;
use tower::{BoxError, Service, ServiceExt, util::BoxCloneSyncService};

use crate::{keys::MeshKey, telemetry};

/// It covers the TLS handshake, since the kernel accepts connections for a process that is frozen.
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// While calls are open, a peer that answers no ping is given up long before their deadlines.
const PING_AFTER: Duration = Duration::from_secs(2);
const PING_DEADLINE: Duration = Duration::from_secs(5);

/// Shorter than the time after which a server closes an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

#[derive(Clone)]
pub struct Client {
    pool: legacy::Client<Connector, Body>,
    scheme: &'static str,
}

impl Client {
    /// HTTP/2 over mutual TLS, or plain HTTP/1.1 without a key.
    pub fn new(key: Option<&MeshKey>) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let connector = match key {
            Some(key) => BoxCloneSyncService::new(
                HttpsConnectorBuilder::new()
                    .with_tls_config(key.client.clone())
                    .https_only()
                    .with_server_name_resolver(FixedServerNameResolver::new(
                        key.name.clone().into(),
                    ))
                    .enable_http2()
                    .wrap_connector(tcp),
            ),
            None => BoxCloneSyncService::new(
                tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from),
            ),
        };
        let bounded = tower::service_fn(move |uri| {
            let connecting = tokio::time::timeout(CONNECT_DEADLINE, connector.clone().oneshot(uri));
            async move { connecting.await? }
        });
        let pool = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http2_only(key.is_some())
            .http2_keep_alive_interval(PING_AFTER)
            .http2_keep_alive_timeout(PING_DEADLINE)
            .build(BoxCloneSyncService::new(bounded));
        Self { pool, scheme: if key.is_some() { "https" } else { "http" } }
    }

    /// The root URI of the replica at `HOST:PORT`.
    pub fn origin(&self, address: &str) -> Result<Uri> {
        let uri = format!("{}://{address}/", self.scheme).parse();
        uri.map_err(|_| Error::internal(format!("{address:?} is not a host and port.")))
    }
}

impl Service<Request<Body>> for Client {
    type Response = Response<Incoming>;
    type Error = legacy::Error;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> ResponseFuture {
        telemetry::inject(request.headers_mut());
        self.pool.request(request)
    }
}
