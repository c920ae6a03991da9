//! What a conductor exports at `/metrics`.

use ferric_mesh::monitoring::{Counter, Gauge, Histogram};

pub static OPERATIONS: Counter =
    Counter::new("ferric_operations", "Operations that have ended.", &["operation", "result"]);

pub static OPERATION_DURATION: Histogram = Histogram::slow(
    "ferric_operation_duration_seconds",
    "From the request to the end of an operation.",
    &["operation"],
);

pub static RESUMED: Counter =
    Counter::new("ferric_operations_resumed", "Operations taken over from another process.", &[]);

pub static LEASES_REVOKED: Counter =
    Counter::new("ferric_leases_revoked", "Silent conductors whose lease this one ended.", &[]);

pub static RENEWAL_FAILURES: Counter = Counter::new(
    "ferric_lease_renewal_failures",
    "Failed renewals of this conductor's lease.",
    &[],
);

pub static BUSY_NODES: Gauge =
    Gauge::new("ferric_busy_nodes", "Nodes that this conductor is working on or waiting for.", &[]);

/// Shows the counters at zero, so that their first rise can be alerted on.
pub fn announce() {
    [&RESUMED, &LEASES_REVOKED, &RENEWAL_FAILURES]
        .into_iter()
        .for_each(|counter| counter.add(&[], 0));
}
