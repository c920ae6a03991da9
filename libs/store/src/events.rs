//! What happened to each node. An event commits with the change that it tells of.

use chrono::NaiveDateTime;
use diesel::prelude::*;
use ferric_model::{PowerRequest, PowerState, ProvisionState, Result, Timestamp, now};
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
    PowerRequested {
        request: PowerRequest,
    },
    AbortRequested,
    Failed {
        error: String,
        during: Circumstances,
    },
    /// An operation went on after its conductor stopped.
    Resumed {
        during: Circumstances,
    },
    PortCreated {
        port: Uuid,
    },
    PortUpdated {
        port: Uuid,
    },
    PortDeleted {
        port: Uuid,
    },
    /// A kind that only a newer release knows.
    #[serde(other)]
    Unknown,
}

/// Where a node stood when something happened to its operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Circumstances {
    pub conductor: String,
    pub operation: String,
    pub state: ProvisionState,
    pub target: Option<ProvisionState>,
    /// When it entered that state.
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeEvent {
    pub id: i64,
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
                    .select((events::id, events::created_at, events::request_id, events::happening))
                    .load::<(i64, NaiveDateTime, String, String)>(db)?
                    .into_iter()
                    .map(|(id, at, request_id, happening)| {
                        Ok(NodeEvent {
                            id,
                            at: at.and_utc(),
                            request_id,
                            happening: from_json(&happening)?,
                        })
                    })
                    .collect()
            })
            .await
    }

    /// Whether a change has been committed for this request.
    pub async fn has_served(&self, request_id: &str) -> Result<bool> {
        let request_id = request_id.to_owned();
        self.database
            .read(move |db| {
                let own =
                    events::table.filter(events::request_id.eq(&request_id)).select(events::id);
                Ok(!request_id.is_empty() && own.first::<i64>(db).optional()?.is_some())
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
