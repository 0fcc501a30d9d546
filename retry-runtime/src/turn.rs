//! `key`: attempts with equal keys take turns.
//!
//! Turns only save work, and the server's check still guards the data. So two keys with one hash
//! may share a queue, and a queue that stands still is simply abandoned.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

/// How long a queue may stand still.
const PATIENCE: Duration = Duration::from_secs(1);

/// Each queue in use, and the number of its places. Unlike a hash map, it shrinks as they go.
type Table = BTreeMap<Key, (Arc<Queue>, usize)>;

static TABLE: Mutex<Table> = Mutex::new(BTreeMap::new());

tokio::task_local! {
    /// The turn of the innermost attempt that is being polled.
    static CURRENT: Turn;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64);

impl Key {
    pub fn of(value: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}

pub struct Turn {
    /// This attempt's key, and those of the attempts that it is nested in.
    keys: Vec<Key>,
    _place: Option<Place>,
}

impl Turn {
    pub(crate) async fn take(key: Key, deadline: Option<Instant>) -> Self {
        let mut keys = CURRENT.try_with(|outer| outer.keys.clone()).unwrap_or_default();
        if keys.contains(&key) {
            return Self { keys, _place: None };
        }
        keys.push(key);
        let mut place = Place::join(key);
        match deadline {
            Some(deadline) => _ = timeout_at(deadline, place.wait()).await,
            None => place.wait().await,
        }
        Self { keys, _place: Some(place) }
    }

    /// Runs an attempt, and passes the turn on when that ends, panics or is dropped.
    pub fn during<F: Future>(self, attempt: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, attempt)
    }
}

struct Queue {
    turn: Semaphore,
    /// Held by the waiter that is next, which alone needs an exact timer.
    front: Semaphore,
    turns_given: AtomicUsize,
}

impl Queue {
    /// Waits for the turn. `None` if the queue stood still.
    async fn next_turn(&self) -> Option<()> {
        let _front = self.front.acquire().await.ok()?;
        timeout(PATIENCE, self.turn.acquire()).await.ok()?.ok()?.forget();
        self.turns_given.fetch_add(1, Relaxed);
        Some(())
    }
}

struct Place {
    key: Key,
    queue: Arc<Queue>,
    has_turn: bool,
}

impl Place {
    fn join(key: Key) -> Self {
        let mut table = table();
        let (queue, places) = table.entry(key).or_insert_with(|| {
            let (turn, front) = (Semaphore::new(1), Semaphore::new(1));
            (Arc::new(Queue { turn, front, turns_given: AtomicUsize::new(0) }), 0)
        });
        *places += 1;
        Self { key, queue: Arc::clone(queue), has_turn: false }
    }

    async fn wait(&mut self) {
        // The front waiter's timer is no use if nobody polls it, so the others look too.
        // They look ever more rarely, or a long queue would cost quadratic time.
        let mut next_turn = pin!(self.queue.next_turn());
        let mut interval = PATIENCE;
        self.has_turn = loop {
            let given = self.queue.turns_given.load(Relaxed);
            match timeout(interval, &mut next_turn).await {
                Ok(turn) => break turn.is_some(),
                Err(_) if self.queue.turns_given.load(Relaxed) == given => break false,
                Err(_) => interval = interval.saturating_mul(8),
            }
        };
        if !self.has_turn {
            self.abandon_queue();
        }
    }

    /// Lets every waiter go ahead, and has later calls start a new queue.
    fn abandon_queue(&self) {
        let mut table = table();
        if self.places(&mut table).is_some() {
            table.remove(&self.key);
        }
        drop(table);
        self.queue.front.close();
        self.queue.turn.close();
    }

    /// The count of this queue's places, unless it was abandoned.
    fn places<'t>(&self, table: &'t mut Table) -> Option<&'t mut usize> {
        let (queue, places) = table.get_mut(&self.key)?;
        Arc::ptr_eq(queue, &self.queue).then_some(places)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.has_turn {
            self.queue.turn.add_permits(1);
        }
        let mut table = table();
        match self.places(&mut table) {
            Some(1) => drop(table.remove(&self.key)),
            Some(places) => *places -= 1,
            None => {}
        }
    }
}

fn table() -> MutexGuard<'static, Table> {
    // No user code runs under the lock, so a panic can't leave the table half changed.
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_million_distinct_keys_leave_the_table_empty() {
        for batch in 0..1000 {
            let mut turns = Vec::new();
            for index in 0..1000 {
                turns.push(Turn::take(Key::of(&(batch, index)), None).await);
            }
            assert_eq!(table().len(), 1000);
        }
        assert!(table().is_empty());

        // So do a waiter that is cancelled, one that times out, and one that abandons its queue.
        let key = Key::of("held");
        let holder = Turn::take(key, None).await;
        assert!(timeout(PATIENCE / 4, Turn::take(key, None)).await.is_err());
        drop(Turn::take(key, Some(Instant::now() + PATIENCE / 4)).await);
        assert_eq!(table()[&key].1, 1);
        drop((Turn::take(key, None).await, holder));
        assert!(table().is_empty());
    }
}
