//! `key`: attempts with equal keys take turns.
//!
//! Turns only save work, and the server's check still guards the data. So two keys with one hash
//! may share a queue, and a queue that stands still is simply abandoned.

mod pulse;
mod queue;
mod watchdog;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use pulse::Watched;
use queue::Place;

tokio::task_local! {
    /// The turn of the innermost attempt that is being polled.
    static CURRENT: Turn;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64);

impl Key {
    pub fn of(value: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = DefaultHasher::new();
        (crate::process::id(), value).hash(&mut hasher);
        Self(hasher.finish())
    }
}

pub struct Turn {
    /// This attempt's key, and those of the attempts that it is nested in.
    keys: Vec<Key>,
    place: Option<Place>,
}

impl Turn {
    pub(crate) async fn take(key: Key, deadline: Option<Instant>) -> Self {
        let mut turn = Self::join(key);
        turn.wait(deadline).await;
        turn
    }

    /// Joins the key's queue, unless this is inside a turn for that key.
    pub fn join(key: Key) -> Self {
        let mut keys = CURRENT.try_with(|outer| outer.keys.clone()).unwrap_or_default();
        if keys.contains(&key) {
            return Self { keys, place: None };
        }
        let place = Some(Place::join(key, keys.last().copied()));
        keys.push(key);
        Self { keys, place }
    }

    pub(crate) async fn wait(&mut self, deadline: Option<Instant>) {
        let Some(place) = &self.place else { return };
        if is_late(deadline, watchdog::wait(place)).await {
            self.go_ahead();
        }
    }

    /// Returns whether the attempt may start. If not, it keeps its place.
    pub(crate) async fn wait_briefly(&mut self, deadline: Option<Instant>) -> bool {
        let Some(place) = &self.place else { return true };
        if is_late(deadline, watchdog::wait_briefly(place)).await {
            self.go_ahead();
        }
        self.place.as_ref().is_none_or(Place::claim)
    }

    /// Lets the attempt start, with its turn or without.
    pub(crate) fn go_ahead(&mut self) {
        self.place.take_if(|place| !place.claim());
    }

    /// Runs an attempt, and passes the turn on when that ends, panics or is dropped.
    pub fn during<F: Future>(self, attempt: F) -> impl Future<Output = F::Output> {
        let pulse = self.place.as_ref().map(|place| Arc::clone(&place.pulse));
        CURRENT.scope(self, Watched { pulse, future: attempt })
    }
}

async fn is_late(deadline: Option<Instant>, wait: impl Future<Output = ()>) -> bool {
    if let Some(deadline) = deadline {
        return timeout_at(deadline, wait).await.is_err();
    }
    wait.await;
    false
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    /// `KEY_ROUNDS=1000` makes it a million.
    #[tokio::test(start_paused = true)]
    async fn many_distinct_keys_leave_the_table_empty() {
        let queues = || queue::with_table(|table| table.queues.len() + table.nestings.len());
        for batch in 0..std::env::var("KEY_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap()) {
            let mut turns = Vec::new();
            for index in 0..1000 {
                turns.push(Turn::take(Key::of(&(batch, index)), None).await);
            }
            assert_eq!(queues(), 1000);
        }
        assert_eq!(queues(), 0);

        // So do a waiter that is cancelled, one that times out, and one that abandons its queue.
        let (key, soon) = (Key::of("held"), Duration::from_millis(100));
        let holder = Turn::take(key, None).await;
        assert!(timeout(soon, Turn::take(key, None)).await.is_err());
        drop(Turn::take(key, Some(Instant::now() + soon)).await);
        assert!(queue::with_table(|table| table.queues[&key].waiters.is_empty()));
        let nested = Turn::take(Key::of("outer"), None).await.during(Turn::take(key, None));
        drop((nested.await, holder));
        assert_eq!(queues(), 0);
    }
}
