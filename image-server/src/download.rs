//! Artefacts over HTTP. A request's path is a secret, and is never logged.

use std::{io, ops::Range, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Path, State},
    http::{
        HeaderMap, Method, StatusCode,
        header::{
            ACCEPT_RANGES, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG,
            IF_RANGE, RANGE, RETRY_AFTER,
        },
    },
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use ferric_image::{
    cache::{Cache, CachedFile},
    checksum::sha256,
    iso::Extent,
};
use ferric_mesh::telemetry;
use ferric_model::{Error, ErrorClass, Result, Secret};
use ferric_store::Store;
use futures_util::{Stream, future::try_join_all, stream};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    manifest::{Input, Kind, Manifest},
    observed::{self, Transfer},
    pending::Pending,
    range::{self, Wanted},
};

pub const PREFIX: &str = "/artefacts/";

/// How long a request waits for the cache to fill. The agent hangs up after 60 s.
const FILL_PATIENCE: Duration = Duration::from_secs(45);
const CHUNK: u64 = 256 << 10;

struct Downloads {
    store: Store,
    cache: Cache,
    pending: Arc<Pending>,
    stop: CancellationToken,
}

pub fn router(
    store: Store,
    cache: Cache,
    pending: Arc<Pending>,
    stop: CancellationToken,
) -> Router {
    let downloads = Arc::new(Downloads { store, cache, pending, stop });
    Router::new().route(&format!("{PREFIX}{{name}}"), get(answer)).with_state(downloads)
}

/// Every failure is 503, because clients take a 4xx as final.
async fn answer(
    State(downloads): State<Arc<Downloads>>,
    Path(name): Path<String>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    telemetry::name_route("/artefacts/{name}");
    downloads.respond(&name, &method, &headers).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "cannot serve an artefact");
        let text = "Not available just now. The image server's log has the cause.\n";
        (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "5")], text).into_response()
    })
}

impl Downloads {
    async fn respond(&self, name: &str, method: &Method, headers: &HeaderMap) -> Result<Response> {
        let Some((manifest, tag)) = self.find(name).await? else {
            return Ok(StatusCode::NOT_FOUND.into_response());
        };
        let size = manifest.size();
        let response = Response::builder()
            .header(ACCEPT_RANGES, "bytes")
            .header(CACHE_CONTROL, "private, no-transform")
            .header(ETAG, &tag);

        let is_current = headers.get(IF_RANGE).is_none_or(|known| *known == tag);
        let asked = headers.get(RANGE).filter(|_| is_current).and_then(|it| it.to_str().ok());
        let (response, range) = match asked.map_or(Wanted::Whole, |it| range::select(it, size)) {
            Wanted::Whole => (response, 0..size),
            Wanted::Part(range) => {
                let sent = format!("bytes {}-{}/{size}", range.start, range.end - 1);
                (response.status(StatusCode::PARTIAL_CONTENT).header(CONTENT_RANGE, sent), range)
            }
            Wanted::Unsatisfiable => {
                let response = response.status(StatusCode::RANGE_NOT_SATISFIABLE);
                let response = response.header(CONTENT_RANGE, format!("bytes */{size}"));
                return response.body(Body::empty()).map_err(Error::internal);
            }
        };
        let response = response
            .header(CONTENT_TYPE, manifest.kind.media_type())
            .header(CONTENT_LENGTH, range.end - range.start);

        // Every file is opened, even for HEAD: once a status is sent, it cannot be taken back.
        let body = if method == Method::HEAD {
            self.open(manifest.extents).await?;
            Body::empty()
        } else {
            let transfer = Transfer::begin(&manifest, &range);
            let extents = self.open(manifest.extents).instrument(transfer.span.clone()).await?;
            Body::from_stream(chunks(extents.into(), range, transfer))
        };
        response.body(body).map_err(Error::internal)
    }

    /// The manifest and its ETag. Asking the store each time ends access when an artefact ends.
    async fn find(&self, name: &str) -> Result<Option<(Manifest, String)>> {
        let (key, kind) = match name.strip_suffix(Kind::Iso.suffix()) {
            Some(key) => (Secret::from(key), Kind::Iso),
            None => (Secret::from(name), Kind::Image),
        };
        let Some(stored) = self.store.artefact(&key).await? else {
            return Ok(None);
        };
        self.pending.stored(&key);
        let manifest = Manifest::decode(stored.expose())?;
        Ok((manifest.kind == kind).then(|| (manifest, format!("\"{}\"", sha256(stored.expose())))))
    }

    async fn open(&self, extents: Vec<Extent<Input>>) -> Result<Vec<Extent<CachedFile>>> {
        let open = async |extent: Extent<Input>| match extent {
            Extent::Bytes(bytes) => Ok(Extent::Bytes(bytes)),
            Extent::Zeros(size) => Ok(Extent::Zeros(size)),
            Extent::File { file: Input { source, content }, size } => {
                let file = observed::fill(&source, self.cache.restore(&source, &content)).await?;
                Ok(Extent::File { file, size })
            }
        };
        let unavailable = |cause| Err(ErrorClass::Unavailable.error(cause));
        tokio::select! {
            biased;
            opened = try_join_all(extents.into_iter().map(open)) => opened,
            () = tokio::time::sleep(FILL_PATIENCE) => unavailable("The cache is still filling"),
            () = self.stop.cancelled() => unavailable("The image server is stopping"),
        }
    }
}

/// Reads only as fast as the client does. The files stay in use until the stream is dropped.
fn chunks(
    extents: Arc<[Extent<CachedFile>]>,
    range: Range<u64>,
    transfer: Transfer,
) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold((range, transfer), move |(left, mut transfer)| {
        let extents = extents.clone();
        async move {
            if left.is_empty() {
                return Ok(None);
            }
            let (start, end) = (left.start, left.end.min(left.start + CHUNK));
            let chunk = tokio::task::spawn_blocking(move || read(&extents, start..end)).await?;
            let chunk =
                chunk.inspect_err(|error| tracing::warn!(%error, "cannot read the cache"))?;
            transfer.count(end - start);
            Ok(Some((chunk, (end..left.end, transfer))))
        }
    })
}

fn read(extents: &[Extent<CachedFile>], range: Range<u64>) -> io::Result<Bytes> {
    let mut chunk = vec![0; (range.end - range.start) as usize];
    let mut position = 0;
    for extent in extents {
        let (from, to) = (range.start.max(position), range.end.min(position + extent.size()));
        if from < to {
            let target = &mut chunk[(from - range.start) as usize..(to - range.start) as usize];
            let offset = from - position;
            match extent {
                Extent::Bytes(bytes) => {
                    target.copy_from_slice(&bytes[offset as usize..][..target.len()]);
                }
                Extent::Zeros(_) => {}
                Extent::File { file, .. } => file.read_exact_at(target, offset)?,
            }
        }
        position += extent.size();
    }
    Ok(chunk.into())
}
