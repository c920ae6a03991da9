//! One task for each node that has a plan. While the node waits, the task holds nothing but memory.

use std::{
    collections::HashMap,
    future::pending,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ferric_model::{ErrorClass, Result};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{RETRY, Wait, advance};
use crate::{Conductor, held::Held};

/// A nudge can be lost with the process that was to send it. That costs at most this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Runners(Mutex<HashMap<Uuid, mpsc::Sender<()>>>);

impl Runners {
    fn table(&self) -> MutexGuard<'_, HashMap<Uuid, mpsc::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, node: Uuid) -> bool {
        self.table().get(&node).is_some_and(|runner| !runner.is_closed())
    }

    pub fn count(&self) -> i64 {
        self.table().len().try_into().unwrap_or(i64::MAX)
    }

    /// Ends the runner's entry, unless it has been nudged since it last looked at the node.
    fn retire(&self, node: Uuid, nudges: &mut mpsc::Receiver<()>) -> bool {
        let mut table = self.table();
        nudges.try_recv().is_err() && table.remove(&node).is_some()
    }
}

impl Conductor {
    /// Commits a request's change and has the engine carry out its plan.
    pub(crate) async fn launch(self: &Arc<Self>, mut held: Held) -> Result<()> {
        // A first copy of this request that commits after this look makes the save fail.
        if self.store.has_served(&held.open.request_id).await? {
            return Ok(());
        }
        let planned = !held.plans.is_empty();
        // The lock passes to the runner, which saves it a write.
        held.save(planned).await?;
        if planned {
            self.nudge(held.node().uuid);
        }
        Ok(())
    }

    /// Has the engine look at the node soon. It is never wrong to call this.
    pub(crate) fn nudge(self: &Arc<Self>, node: Uuid) {
        let mut table = self.runners.table();
        let gone = |runner: &mpsc::Sender<()>| {
            matches!(runner.try_send(()), Err(mpsc::error::TrySendError::Closed(())))
        };
        if table.get(&node).is_none_or(gone) {
            let (sender, nudges) = mpsc::channel(1);
            table.insert(node, sender);
            self.tasks.spawn(run(self.clone(), node, nudges));
        }
    }
}

async fn run(conductor: Arc<Conductor>, node: Uuid, mut nudges: mpsc::Receiver<()>) {
    // A blocking read keeps one of the agent's few threads until the command ends, even if we hang
    // up. So one read is made for a command, and it lasts through every other waking.
    let mut watch: Option<(String, BoxFuture<'static, ()>)> = None;
    // Of two conductors that wait for one node, the one that was nudged last keeps it.
    let mut nudged = true;
    while !conductor.stop.is_cancelled() {
        let wait = match Box::pin(advance(&conductor, node, nudged)).await {
            Ok(wait) => wait,
            Err(error) if error.class == ErrorClass::NotFound => None,
            Err(error) if error.class == ErrorClass::Stale => continue,
            Err(error) => {
                tracing::warn!(%node, %error, "cannot advance the node; trying again");
                Some(Wait { recheck: Some(RETRY), displaced: true, ..Wait::default() })
            }
        };
        let Some(wait) = wait else {
            if conductor.runners.retire(node, &mut nudges) {
                return;
            }
            nudged = true;
            continue;
        };
        nudged &= wait.displaced;
        if let Some((agent, id)) =
            wait.command.filter(|(_, id)| watch.as_ref().is_none_or(|(known, _)| known != id))
        {
            watch = Some((id.clone(), async move { agent.await_end(&id).await }.boxed()));
        }
        let recheck = wait.recheck.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP);
        tokio::select! {
            () = conductor.stop.cancelled() => {}
            _ = nudges.recv() => nudged = true,
            () = tokio::time::sleep(recheck) => {}
            () = or_never(watch.as_mut().map(|(_, read)| read)) => watch = None,
        }
    }
}

async fn or_never(event: Option<impl Future<Output = ()>>) {
    match event {
        Some(event) => event.await,
        None => pending().await,
    }
}
