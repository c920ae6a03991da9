//! Keeps the files of an artefact from its preparation until the store is known to have it.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ferric_image::cache::CachedFile;
use ferric_model::Secret;
use tokio::time::Instant;

/// A caller that has not stored an artefact by now has most likely died.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

type Held = HashMap<Secret, (Instant, Vec<CachedFile>)>;

#[derive(Default)]
pub struct Pending(Mutex<Held>);

impl Pending {
    pub fn hold(&self, key: Secret, files: Vec<CachedFile>) {
        self.expire();
        self.held().insert(key, (Instant::now(), files));
    }

    pub fn stored(&self, key: &Secret) {
        self.held().remove(key);
    }

    pub fn expire(&self) {
        let now = Instant::now();
        self.held().retain(|_, (since, _)| now.duration_since(*since) < PATIENCE);
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
