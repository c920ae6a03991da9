use ferric_model::{ErrorClass, Secret};
use futures_util::future::join_all;

use crate::scratch::{Scratch, enrol, lease};

on_both!(
    one_of_many_takes_the_lock,
    a_locked_node_refuses_other_leases,
    a_takeover_fences_the_old_holder,
    a_renewed_lease_is_not_revoked,
    a_waiting_node_is_busy_but_unlocked,
);

async fn one_of_many_takes_the_lock(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    let mut racers = Vec::new();
    for host in 0..12 {
        let lease = lease(&store, &format!("host-{host}")).await;
        racers.push((store.open_node(node.uuid).await.unwrap(), lease));
    }
    let results =
        join_all(racers.iter_mut().map(|(open, lease)| store.save(open, lease, true))).await;

    let losers: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    assert_eq!(losers.len(), 11);
    assert!(losers.iter().all(|error| error.class == ErrorClass::Stale), "{losers:?}");
}

async fn a_locked_node_refuses_other_leases(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    // Two processes of one host: the lock is the process's.
    let (first, second) = (lease(&store, "host").await, lease(&store, "host").await);
    let mut held = store.open_node(node.uuid).await.unwrap();
    store.save(&mut held, &first, true).await.unwrap();

    let mut other = store.open_node(node.uuid).await.unwrap();
    assert_eq!(other.node.reservation.as_deref(), Some("host"));
    assert_eq!(
        store.save(&mut other, &second, false).await.unwrap_err().class,
        ErrorClass::NodeLocked
    );
    assert_eq!(store.delete_node(&other, &second).await.unwrap_err().class, ErrorClass::NodeLocked);

    store.save(&mut held, &first, false).await.unwrap();
    store.save(&mut store.open_node(node.uuid).await.unwrap(), &second, true).await.unwrap();
}

async fn a_takeover_fences_the_old_holder(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let (node, spare, bystander) =
        (enrol(&store, "a").await, enrol(&store, "b").await, enrol(&store, "c").await);
    let (old, new) = (lease(&store, "old").await, lease(&store, "new").await);
    let mut held = store.open_node(node.uuid).await.unwrap();
    held.plans = Some(Secret::new(b"plan".to_vec()));
    store.save(&mut held, &old, true).await.unwrap();
    let mut kept = store.open_node(bystander.uuid).await.unwrap();
    store.save(&mut kept, &new, true).await.unwrap();

    assert!(store.revoke_lease(old.id, Some(0)).await.unwrap());

    assert!(!store.renew_lease(old.id).await.unwrap());
    assert_eq!(store.save(&mut held, &old, true).await.unwrap_err().class, ErrorClass::Stale);
    let mut fresh = store.open_node(spare.uuid).await.unwrap();
    assert_eq!(
        store.save(&mut fresh, &old, true).await.unwrap_err().class,
        ErrorClass::Unavailable
    );
    let mut taken = store.open_node(node.uuid).await.unwrap();
    assert_eq!((taken.holder(), taken.node.reservation.clone()), (None, None));
    assert_eq!(taken.plans.as_ref().unwrap().expose(), b"plan");
    store.save(&mut taken, &new, true).await.unwrap();
    store.save(&mut kept, &new, true).await.unwrap();

    let conductors = store.conductors().await.unwrap();
    let alive: Vec<_> = conductors.iter().map(|one| (&*one.hostname, one.alive)).collect();
    assert_eq!(alive, [("new", true), ("old", false)]);
}

async fn a_renewed_lease_is_not_revoked(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let lease = lease(&store, "host").await;
    let seen = store.leases().await.unwrap()[0];
    assert!(store.dedicated().renew_lease(lease.id).await.unwrap());
    assert!(!store.revoke_lease(seen.id, Some(seen.beat)).await.unwrap());
    assert!(store.revoke_lease(lease.id, None).await.unwrap());
}

async fn a_waiting_node_is_busy_but_unlocked(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let (node, lease) = (enrol(&store, "a").await, lease(&store, "host").await);
    let mut open = store.open_node(node.uuid).await.unwrap();
    open.plans = Some(Secret::new(b"plan".to_vec()));
    store.save(&mut open, &lease, false).await.unwrap();
    let busy = store.busy_nodes().await.unwrap();
    assert_eq!((busy.len(), busy[0].uuid, busy[0].holder), (1, node.uuid, None));

    open.plans = None;
    store.save(&mut open, &lease, false).await.unwrap();
    assert_eq!(store.busy_nodes().await.unwrap(), []);
}
