//! What happened to each node. An event commits with the change that it tells of.

use chrono::NaiveDateTime;
use diesel::prelude::*;
use ferric_model::{PowerState, ProvisionState, Result, Timestamp, now};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Store,
    columns::{from_json, to_json},
    connection::Db,
    database::Outcome,
    schema::events,
};

/// Keeps each transaction of a pruning short.
const PRUNE_BATCH: i64 = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Happening {
    Created,
    Updated,
    Deleted,
    Moved {
        from: ProvisionState,
        to: ProvisionState,
    },
    Powered {
        state: PowerState,
    },
    StepStarted {
        step: String,
    },
    Failed {
        error: String,
    },
    /// An operation went on after its conductor stopped.
    Resumed,
    PortCreated {
        port: Uuid,
    },
    PortUpdated {
        port: Uuid,
    },
    PortDeleted {
        port: Uuid,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeEvent {
    pub at: Timestamp,
    pub request_id: String,
    pub happening: Happening,
}

pub fn record(db: &mut Db, node: Uuid, request_id: &str, happening: &Happening) -> Outcome<()> {
    let row = (
        events::node_uuid.eq(node.to_string()),
        events::created_at.eq(now().naive_utc()),
        events::request_id.eq(request_id),
        events::happening.eq(to_json(happening)?),
    );
    diesel::insert_into(events::table).values(row).execute(db)?;
    Ok(())
}

impl Store {
    /// A node's events, oldest first. They outlive the node.
    pub async fn events(&self, node: Uuid) -> Result<Vec<NodeEvent>> {
        self.database
            .read(move |db| {
                events::table
                    .filter(events::node_uuid.eq(node.to_string()))
                    .order(events::id)
                    .select((events::created_at, events::request_id, events::happening))
                    .load::<(NaiveDateTime, String, String)>(db)?
                    .into_iter()
                    .map(|(at, request_id, happening)| {
                        Ok(NodeEvent {
                            at: at.and_utc(),
                            request_id,
                            happening: from_json(&happening)?,
                        })
                    })
                    .collect()
            })
            .await
    }

    /// Deletes the events from before `cutoff`.
    pub async fn prune_events(&self, cutoff: Timestamp) -> Result<()> {
        let batch = move |db: &mut Db| {
            let old = events::table.filter(events::created_at.lt(cutoff.naive_utc()));
            let ids: Vec<i64> = old.select(events::id).limit(PRUNE_BATCH).load(db)?;
            Ok(diesel::delete(events::table.filter(events::id.eq_any(ids))).execute(db)?)
        };
        while self.database.write(batch).await? > 0 {}
        Ok(())
    }
}
