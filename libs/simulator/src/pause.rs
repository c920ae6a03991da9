//! Stopping a server at a chosen moment, so that a test can kill the service exactly there.

use std::{
    collections::HashSet,
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{mpsc, oneshot};

/// Which side of its effect an interaction is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub number: usize,
    pub side: Side,
    /// Such as `reset On` or `end of deploy.execute_deploy_step write_image`.
    pub what: String,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = if self.side == Side::Before { "before" } else { "after" };
        write!(f, "point {}, {side} {}", self.number, self.what)
    }
}

type Stop = (Point, oneshot::Sender<()>);

/// Holds a server at a point. Dropping it acts as [`Pause::release`] and ends the pausing.
#[must_use]
pub struct Pause {
    stops: mpsc::UnboundedReceiver<Stop>,
    held: Option<oneshot::Sender<()>>,
}

impl Pause {
    /// Releases the point that is held, if any, and waits until the server stops again, which may
    /// be never. It is safe to cancel.
    pub async fn reached(&mut self) -> Point {
        self.release();
        let Some((point, held)) = self.stops.recv().await else {
            return std::future::pending().await;
        };
        self.held = Some(held);
        point
    }

    /// Goes on as after a crash of the service. A request that was held gets no reply, and if it
    /// was held before its effect, it has none.
    pub fn release(&mut self) {
        self.held = None;
    }

    /// Goes on as if the server had only been slow.
    pub fn resume(&mut self) {
        if let Some(held) = self.held.take() {
            // The server may have lost power meanwhile.
            held.send(()).ok();
        }
    }
}

#[derive(Default)]
pub(crate) struct Points(Mutex<Counter>);

#[derive(Default)]
struct Counter {
    count: usize,
    /// Where to send stops, and the one point to stop at, if not all.
    pause: Option<(mpsc::UnboundedSender<Stop>, Option<usize>)>,
    visited: HashSet<(Side, String)>,
}

impl Points {
    fn lock(&self) -> MutexGuard<'_, Counter> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self) -> usize {
        self.lock().count
    }

    pub fn pause(&self, at: Option<usize>) -> Pause {
        let (sender, stops) = mpsc::unbounded_channel();
        let mut counter = self.lock();
        counter.pause = Some((sender, at));
        counter.visited.clear();
        Pause { stops, held: None }
    }

    /// A new agent has been put to work, so what follows is no repeat of what went before.
    pub fn progress(&self) {
        self.lock().visited.clear();
    }

    /// Passes a point. `None` means that the request in hand is to be dropped.
    pub async fn pass(&self, side: Side, what: &str) -> Option<()> {
        let released = {
            let Counter { count, pause, visited } = &mut *self.lock();
            *count += 1;
            let Some((stops, at)) = pause else { return Some(()) };
            let due = at.map_or_else(|| visited.insert((side, what.to_owned())), |at| at == *count);
            let (held, released) = oneshot::channel();
            let point = Point { number: *count, side, what: what.to_owned() };
            if !due || stops.send((point, held)).is_err() {
                return Some(());
            }
            released
        };
        released.await.ok()
    }
}
