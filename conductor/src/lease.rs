//! This process's lease, and the clock that stops its work before anyone can take the lease away.

use std::{convert::Infallible, future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use ferric_mesh::config::Config;
use ferric_model::{Error, ErrorClass, HardwareTypes, Result, Timestamp, now};
use ferric_store::{Lease, Store};
use tokio::{sync::watch, time::Instant};

/// A lease, and until when it is safe to act under it.
#[derive(Clone)]
pub struct Tenure {
    pub lease: Lease,
    until: watch::Sender<Until>,
}

#[derive(Clone, Copy)]
enum Until {
    /// No other process can have the database, so none can take over.
    Revoked,
    Time(Instant),
    Over,
}

impl Tenure {
    pub fn check(&self) -> Result<()> {
        match *self.until.borrow() {
            Until::Revoked => Ok(()),
            Until::Time(limit) if Instant::now() < limit => Ok(()),
            Until::Time(_) | Until::Over => Err(lapsed()),
        }
    }

    /// Runs `work` only while the lease is safe. The clock is read before every poll, so a process
    /// that was frozen does nothing more when it thaws.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        poll_fn(|context| match self.check() {
            Ok(()) => work.as_mut().poll(context),
            Err(error) => Poll::Ready(Err(error)),
        })
        .await
    }
}

fn lapsed() -> Error {
    ErrorClass::Unavailable.error("The conductor cannot renew its lease in the database.")
}

/// What this conductor publishes with each lease that it takes.
struct Offer {
    config: Arc<Config>,
    hardware_types: HardwareTypes,
    /// A connection of its own, so that load cannot starve the renewals.
    store: Store,
}

impl Offer {
    async fn take(&self) -> Result<Tenure> {
        let (began, options) = (Instant::now(), &self.config.conductor);
        let (host, group) = (&self.config.default.host, options.conductor_group.to_lowercase());
        let lease =
            self.store.take_lease(host, &group, &self.hardware_types, options.heartbeat_timeout);
        Ok(Tenure { lease: lease.await?, until: watch::Sender::new(self.until(began)) })
    }

    /// Others count the period from when they see a renewal, which is after it `began`. One interval
    /// is kept back for calls that are already on the wire.
    fn until(&self, began: Instant) -> Until {
        let options = &self.config.conductor;
        if self.store.is_exclusive() {
            Until::Revoked
        } else {
            Until::Time(
                began + options.heartbeat_timeout.saturating_sub(options.heartbeat_interval),
            )
        }
    }
}

pub struct Keeper {
    offer: Offer,
    tenure: watch::Sender<Tenure>,
    recovered_at: watch::Sender<Timestamp>,
}

impl Keeper {
    pub async fn start(config: &Arc<Config>, store: &Store, types: &HardwareTypes) -> Result<Self> {
        if store.is_exclusive() {
            // Whoever held these leases has let go of the database file, and so is dead.
            for seen in store.leases().await? {
                store.revoke_lease(seen.id, None).await?;
            }
        }
        let offer = Offer {
            config: config.clone(),
            hardware_types: types.clone(),
            store: store.dedicated(),
        };
        let tenure = watch::Sender::new(offer.take().await?);
        Ok(Self { offer, tenure, recovered_at: watch::Sender::new(now()) })
    }

    pub fn tenure(&self) -> Result<Tenure> {
        let tenure = self.tenure.borrow().clone();
        tenure.check().map(|()| tenure)
    }

    /// When this process last started, or got the database back. Agents could not be heard before.
    pub fn recovered_at(&self) -> Timestamp {
        *self.recovered_at.borrow()
    }

    pub async fn keep(&self) -> Infallible {
        loop {
            tokio::time::sleep(self.offer.config.conductor.heartbeat_interval).await;
            if let Err(error) = self.renew().await {
                crate::metrics::RENEWAL_FAILURES.inc(&[]);
                tracing::warn!(%error, "cannot renew the lease");
            }
        }
    }

    async fn renew(&self) -> Result<()> {
        let (began, tenure) = (Instant::now(), self.tenure.borrow().clone());
        let stands = self.offer.store.renew_lease(tenure.lease.id).await?;
        if tenure.check().is_err() {
            self.recovered_at.send_replace(now());
        }
        if stands {
            tenure.until.send_replace(self.offer.until(began));
        } else {
            tracing::warn!("another conductor revoked this one's lease; taking a new one");
            tenure.until.send_replace(Until::Over);
            self.tenure.send_replace(self.offer.take().await?);
        }
        Ok(())
    }

    /// Stops all work and frees this process's locks at once.
    pub async fn give_up(&self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        let tenure = self.tenure.borrow().clone();
        tenure.until.send_replace(Until::Over);
        let revoking = self.offer.store.revoke_lease(tenure.lease.id, None);
        if !matches!(tokio::time::timeout(PATIENCE, revoking).await, Ok(Ok(_))) {
            tracing::warn!("cannot give the lease up; it will expire");
        }
    }
}
