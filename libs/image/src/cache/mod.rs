//! A bounded cache of files, each named by its SHA-256 digest.

mod notes;
mod origin;
mod shelf;

use std::{
    collections::{HashMap, HashSet},
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ferric_model::{Error, ErrorClass, Result};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use reqwest::Client;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

pub use self::shelf::CachedFile;
use self::{
    notes::{Note, Notes},
    origin::Origin,
    shelf::{Partial, Shelf},
};
use crate::{
    Checksum, Source,
    checksum::{Algorithm, Hasher, sha256},
};

/// What a file is, wherever it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// In lower-case hexadecimal.
    pub sha256: String,
    pub size: u64,
}

pub struct Settings {
    pub directory: PathBuf,
    /// In bytes, downloads in progress included.
    pub capacity: u64,
    /// The directories that file sources may name.
    pub allowed_paths: Vec<PathBuf>,
    /// How long a source may take to answer, and then to send each MiB. That lets a large image
    /// take its time, and still ends a trickle.
    pub timeout: Duration,
}

/// Gives the digests that must not be evicted. It is asked only when room is short.
pub type InUse = Box<dyn Fn() -> BoxFuture<'static, Result<HashSet<String>>> + Send + Sync>;

#[derive(Clone)]
pub struct Cache(Arc<Inner>);

struct Inner {
    settings: Settings,
    client: Client,
    in_use: InUse,
    shelf: Arc<Shelf>,
    notes: Arc<Notes>,
    flights: Mutex<HashMap<String, Flight>>,
}

type Flight = Shared<BoxFuture<'static, Result<CachedFile>>>;

#[derive(Clone)]
struct Expected {
    checksum: Checksum,
    /// What the operator can do about a mismatch.
    advice: &'static str,
}

enum Failure {
    Disk(io::Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Cache {
    /// Takes over the files of earlier runs and removes their unfinished downloads.
    pub async fn open(settings: Settings, client: Client, in_use: InUse) -> Result<Self> {
        blocking(move || {
            let shelf = Shelf::open(&settings.directory, settings.capacity)
                .map_err(|error| disk_error(&settings, &error))?;
            let notes = Arc::new(Notes::load(&settings.directory));
            let flights = Mutex::default();
            Ok(Self(Arc::new(Inner { settings, client, in_use, shelf, notes, flights })))
        })
        .await?
    }

    /// What `source` holds now or, given a checksum, what it held when it matched.
    pub async fn fetch(&self, source: &Source, checksum: Option<&Checksum>) -> Result<CachedFile> {
        let advice = "Correct image_checksum, or replace the image if it is damaged.";
        self.join(source, checksum.map(|sum| Expected { checksum: sum.clone(), advice })).await
    }

    /// Exactly `content`, which came from `source` once. The source is asked only if need be.
    pub async fn restore(&self, source: &Source, content: &Content) -> Result<CachedFile> {
        if let Some(file) = self.0.shelf.get(content) {
            return Ok(file);
        }
        let advice = "It has changed since it was prepared: put it back, or repeat the operation.";
        self.join(source, Some(Expected { checksum: content.sha256.parse()?, advice })).await
    }

    /// Waits for the one task that obtains this file. It carries on if every caller gives up.
    async fn join(&self, source: &Source, expected: Option<Expected>) -> Result<CachedFile> {
        let checksum = expected.as_ref().map_or("", |expected| expected.checksum.hex());
        let key = format!("{checksum} {}", source.expose());
        let start = || {
            let (cache, source, key) = (self.0.clone(), source.clone(), key.clone());
            let task = async move {
                let outcome = cache.obtain(&source, expected.as_ref()).await;
                lock(&cache.flights).remove(&key);
                outcome
            };
            let task = tokio::spawn(task.in_current_span());
            task.map(|joined| joined.map_err(interrupted)?).boxed().shared()
        };
        let flight = lock(&self.0.flights).entry(key.clone()).or_insert_with(start).clone();
        flight.await
    }
}

impl Inner {
    async fn obtain(&self, source: &Source, expected: Option<&Expected>) -> Result<CachedFile> {
        let mut outcome = self.find_or_download(source, expected).await;
        // The disk may be smaller than the cache is allowed to grow.
        if let Err(Failure::Disk(error)) = &outcome
            && matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        {
            let (shelf, in_use) = (self.shelf.clone(), (self.in_use)().await?);
            if blocking(move || shelf.evict_all(&in_use)).await? {
                outcome = self.find_or_download(source, expected).await;
            }
        }
        outcome.map_err(|failure| match failure {
            Failure::Disk(error) => disk_error(&self.settings, &error),
            Failure::Other(error) => error,
        })
    }

    async fn find_or_download(
        &self,
        source: &Source,
        expected: Option<&Expected>,
    ) -> Result<CachedFile, Failure> {
        // A copy is found by its URL, so that knowing a digest is not enough to get at an image.
        let key = sha256(source.expose().as_str().as_bytes());
        let note = self.notes.get(&key);
        let note = note.filter(|note| expected.is_none_or(|it| note.proves(&it.checksum)));
        let copy = note.and_then(|note| Some((self.shelf.get(&note.content)?, note.version)));

        if let Some((file, version)) = copy.as_ref().filter(|_| !source.is_file()) {
            let current = origin::version(&self.client, source, self.settings.timeout);
            let unchanged = expected.is_some() || version.is_some() && current.await? == *version;
            if unchanged {
                return Ok(file.clone());
            }
        }
        let origin = Origin::open(&self.client, source, &self.settings).await?;
        let version = origin.version.clone();
        // This settles local files, and servers that refuse HEAD.
        if let Some((file, _)) = copy.filter(|(_, noted)| noted.is_some() && *noted == version) {
            return Ok(file);
        }

        let file = self.download(source, origin, expected).await?;
        tracing::info!(%source, size = file.content().size, sha256 = file.content().sha256, "cached");
        let verified = expected.iter().map(|it| it.checksum.hex().to_owned()).collect();
        let (notes, content) = (self.notes.clone(), file.content().clone());
        blocking(move || notes.put(Note { key, content, version, verified })).await?;
        Ok(file)
    }

    async fn download(
        &self,
        source: &Source,
        mut origin: Origin,
        expected: Option<&Expected>,
    ) -> Result<CachedFile, Failure> {
        let shelf = self.shelf.clone();
        let mut partial = blocking(move || shelf.begin()).await?.map_err(Failure::Disk)?;
        partial = self.make_room(source, partial, origin.size.unwrap_or(0)).await?;

        let mut own = Hasher::new(Algorithm::Sha256);
        let algorithm = expected.map(|expected| expected.checksum.algorithm());
        let mut other = algorithm.filter(|it| *it != Algorithm::Sha256).map(Hasher::new);
        let mut size = 0;
        while let Some(batch) = origin.next_batch(source).await? {
            size += batch.len() as u64;
            partial = self.make_room(source, partial, size).await?;
            let absorb = move || {
                own.update(&batch);
                other.iter_mut().for_each(|hasher| hasher.update(&batch));
                partial.file.as_file().write_all(&batch).map(|()| (partial, own, other))
            };
            (partial, own, other) = blocking(absorb).await?.map_err(Failure::Disk)?;
        }
        if size == 0 {
            return Err(Error::invalid(format!("{source} is empty")).into());
        }

        let own = own.finish();
        let content = Content { sha256: own.hex().to_owned(), size };
        let actual = other.map_or(own, Hasher::finish);
        if let Some(Expected { checksum, advice }) = expected.filter(|it| it.checksum != actual) {
            let name = actual.algorithm().name();
            let fault = format!("{source} has the {name} checksum {actual}, not {checksum}.");
            return Err(Error::invalid(format!("{fault} {advice}")).into());
        }
        blocking(move || partial.finish(content)).await?.map_err(Failure::Disk)
    }

    /// Lets `partial` grow to `size` bytes.
    async fn make_room(&self, source: &Source, mut partial: Partial, size: u64) -> Result<Partial> {
        let limit = || format!("[image_server] cache_size ({} MiB)", self.settings.capacity >> 20);
        if size > self.settings.capacity {
            return Err(Error::invalid(format!("{source} is larger than {}", limit())));
        }
        if partial.reserve(size) {
            return Ok(partial);
        }
        let in_use = (self.in_use)().await?;
        let reserve = move || partial.reserve_by_evicting(size, &in_use).then_some(partial);
        blocking(reserve).await?.ok_or_else(|| {
            ErrorClass::Unavailable.error(format!(
                "The image cache has no room for {source}, because its files are in use. \
                 Try again later, or raise {}",
                limit()
            ))
        })
    }
}

fn disk_error(settings: &Settings, error: &io::Error) -> Error {
    let directory = settings.directory.display();
    ErrorClass::Unavailable.error(format!("Cannot write to the image cache {directory}: {error}"))
}

fn interrupted(error: tokio::task::JoinError) -> Error {
    ErrorClass::Unavailable.error(format!("The image cache was interrupted: {error}"))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(interrupted)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
