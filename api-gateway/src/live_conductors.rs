//! Which conductors can take a node, as of a moment ago.

use std::{sync::Arc, time::Duration};

use ferric_model::{Conductor, NodeSettings};
use ferric_store::Store;
use tokio::{sync::Mutex, time::Instant};

use crate::error::{Refusal, Result, quoted};

const LIFETIME: Duration = Duration::from_secs(1);

pub struct LiveConductors {
    store: Store,
    /// The list, and when its query began. Holding the lock over the query makes waiters share it.
    seen: Mutex<Option<(Instant, Arc<[Conductor]>)>>,
}

impl LiveConductors {
    pub fn new(store: Store) -> Self {
        Self { store, seen: Mutex::default() }
    }

    pub async fn recent(&self) -> Result<Arc<[Conductor]>> {
        self.no_older_than(LIFETIME).await
    }

    pub async fn current(&self) -> Result<Arc<[Conductor]>> {
        self.no_older_than(Duration::ZERO).await
    }

    async fn no_older_than(&self, age: Duration) -> Result<Arc<[Conductor]>> {
        let asked = Instant::now();
        let mut seen = self.seen.lock().await;
        if let Some((at, conductors)) = &*seen
            && *at + age > asked
        {
            return Ok(conductors.clone());
        }
        let began = Instant::now();
        let mut conductors = self.store.conductors().await?;
        conductors.retain(|conductor| conductor.alive);
        Ok(seen.insert((began, conductors.into())).1.clone())
    }

    /// Refuses, as not found, a node that no live conductor serves.
    pub async fn require_for(&self, node: &NodeSettings) -> Result<()> {
        let serves = |conductor: &Conductor| conductor.serves(&node.driver, &node.conductor_group);
        if self.recent().await?.iter().any(serves) {
            return Ok(());
        }
        match &*self.current().await? {
            [] => Err(Refusal::unavailable("No conductor is running.")),
            conductors if conductors.iter().any(serves) => Ok(()),
            _ => Err(Refusal::not_found(format!(
                "No running conductor has the driver {} and the conductor group {}. Check \
                 enabled_hardware_types and [conductor] conductor_group.",
                quoted(&node.driver),
                quoted(&node.conductor_group)
            ))),
        }
    }
}
