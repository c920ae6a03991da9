//! Wall-clock time at the precision that every database keeps.

use chrono::{DateTime, SubsecRound, Utc};

pub type Timestamp = DateTime<Utc>;

/// The present, cut to microseconds so that it reads back from any database unchanged.
pub fn now() -> Timestamp {
    Utc::now().trunc_subsecs(6)
}
