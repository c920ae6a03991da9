//! Makes replicas that start together upgrade the schema in turn.
//!
//! The lock is a row, because `GET_LOCK` holds on one node of a cluster only and a change of schema
//! ends a transaction. Its holder raises `beat`, and others remove a row whose beat stands still.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use diesel::{
    prelude::*,
    result::{DatabaseErrorKind, Error as QueryError},
};
use ferric_model::Result;

use super::{DEADLINE, failed};
use crate::{database::Outcome, mysql::MysqlConnection};

const CREATE: &str = "CREATE TABLE IF NOT EXISTS schema_lock \
    (id INT PRIMARY KEY, holder CHAR(36) NOT NULL, beat BIGINT NOT NULL) ENGINE = InnoDB";

const PAUSE: Duration = Duration::from_millis(250);
/// Looks are counted, not timed: a change of schema on Galera stalls the holder and the others alike.
const LOOKS_AT_THE_DEAD: u32 = 40;

diesel::table! {
    schema_lock (id) {
        id -> Integer,
        holder -> Text,
        beat -> BigInt,
    }
}

use schema_lock::{beat, holder, id, table};

pub fn hold(
    db: &mut MysqlConnection,
    work: impl FnOnce(&mut MysqlConnection) -> Result<()>,
) -> Outcome<()> {
    let me = &uuid::Uuid::new_v4().to_string();
    let mut keeper = db.another().map_err(failed)?;
    db.create_table("schema_lock", CREATE)?;
    take(db, me)?;
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            keeper.patiently(DEADLINE, |keeper| {
                let mine = || table.filter(holder.eq(me));
                // If these fail, the row passes for a dead replica's. Migrations are safe to repeat.
                while done.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                    diesel::update(mine()).set(beat.eq(beat + 1)).execute(keeper).ok();
                }
                diesel::delete(mine()).execute(keeper).ok();
            });
        });
        let _working = working;
        Ok(work(db)?)
    })
}

fn take(db: &mut MysqlConnection, me: &str) -> Outcome<()> {
    let (began, mut last, mut unchanged) = (Instant::now(), None, 0);
    let mut attempt = || {
        let seen = table.select((holder, beat)).first::<(String, i64)>(db).optional()?;
        let Some((other, count)) = &seen else {
            let row = (id.eq(1), holder.eq(me), beat.eq(0));
            return diesel::insert_into(table).values(row).execute(db).map(|_| true);
        };
        unchanged = if seen == last { unchanged + 1 } else { 0 };
        if unchanged >= LOOKS_AT_THE_DEAD {
            diesel::delete(table.filter(holder.eq(other).and(beat.eq(count)))).execute(db)?;
        }
        last = seen;
        Ok(false)
    };
    while began.elapsed() < DEADLINE {
        match attempt() {
            Ok(true) => return Ok(()),
            Ok(false)
            | Err(QueryError::DatabaseError(
                DatabaseErrorKind::UniqueViolation | DatabaseErrorKind::SerializationFailure,
                _,
            )) => thread::sleep(PAUSE),
            Err(cause) => return Err(cause.into()),
        }
    }
    Err(failed("another replica has been upgrading it for an hour").into())
}
