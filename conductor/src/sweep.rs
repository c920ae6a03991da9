//! The periodic duties: breaking dead conductors' locks, adopting their nodes, and housekeeping.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ferric_model::{Result, now};
use ferric_store::LeaseId;
use tokio::time::{Instant, sleep};

use crate::Conductor;

const HOUSEKEEPING: Duration = Duration::from_secs(60);
const IDLE_BMC_LOGIN: Duration = Duration::from_secs(300);
const EVENT_RETENTION: Duration = Duration::from_secs(14 * 24 * 3600);

pub async fn run(conductor: &Arc<Conductor>) {
    let takeovers = async {
        let mut watch = LeaseWatch::default();
        loop {
            if let Err(error) = sweep(conductor, &mut watch).await {
                tracing::warn!(%error, "cannot look for nodes to take over");
                watch = LeaseWatch::default();
            }
            sleep(conductor.config.conductor.heartbeat_interval / 2).await;
        }
    };
    let housekeeping = async {
        loop {
            sleep(HOUSEKEEPING).await;
            conductor.redfish.forget_idle(IDLE_BMC_LOGIN).await;
            if let Err(error) = conductor.store.prune_events(now() - EVENT_RETENTION).await {
                tracing::warn!(%error, "cannot prune old events");
            }
        }
    };
    tokio::join!(takeovers, housekeeping);
}

/// Since when each lease has shown its present beat, over an unbroken run of looks. Nobody can renew
/// while the database is away, so a failed or late look starts the count again.
#[derive(Default)]
struct LeaseWatch {
    beats: HashMap<LeaseId, (i64, Instant)>,
    looked: Option<Instant>,
}

async fn sweep(conductor: &Arc<Conductor>, watch: &mut LeaseWatch) -> Result<()> {
    let (store, mine) = (&conductor.store, conductor.lease.tenure()?.lease);
    let leases = store.leases().await?;
    let late = conductor.config.conductor.heartbeat_interval * 2;
    let mut earlier = std::mem::take(&mut watch.beats);
    if watch.looked.replace(Instant::now()).is_some_and(|looked| looked.elapsed() > late) {
        earlier.clear();
    }
    for seen in leases.iter().filter(|seen| seen.id != mine.id) {
        let still = earlier.remove(&seen.id).filter(|(beat, _)| *beat == seen.beat);
        let since = still.map_or_else(Instant::now, |(_, since)| since);
        watch.beats.insert(seen.id, (seen.beat, since));
        if since.elapsed() >= seen.period && store.revoke_lease(seen.id, Some(seen.beat)).await? {
            crate::metrics::LEASES_REVOKED.inc(&[]);
            tracing::warn!(lease = %seen.id.0, "revoked the lease of a silent conductor");
        }
    }

    crate::metrics::BUSY_NODES.set(&[], conductor.runners.count());
    let mut unattended = store.busy_nodes().await?;
    unattended.retain(|node| !conductor.runners.has(node.uuid));
    if unattended.is_empty() {
        return Ok(());
    }
    let conductors = store.conductors().await?;
    for node in unattended {
        let owner = || {
            ferric_model::Conductor::for_node(
                &conductors,
                node.uuid,
                &node.driver,
                &node.conductor_group,
            )
        };
        match node.holder {
            Some(holder) if holder == mine.id => conductor.nudge(node.uuid),
            // A lock can be taken in the instant that its lease is revoked. If the lease stands, it is
            // newer than the list, and no beat is low enough to revoke it.
            Some(holder) if !watch.beats.contains_key(&holder) => {
                store.revoke_lease(holder, Some(-1)).await?;
            }
            None if owner().is_some_and(|owner| owner.hostname == mine.hostname) => {
                conductor.nudge(node.uuid);
            }
            _ => {}
        }
    }
    Ok(())
}
