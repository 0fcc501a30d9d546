//! Who has each key's turn, and who waits for it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::time::Instant;

use super::Key;
use super::pulse::Pulse;

/// Numbers places in the order that they joined. A queue has the number of its first.
pub(super) type Ticket = u64;

/// Unlike hash maps, these shrink as their entries go.
pub(super) struct Table {
    pub queues: BTreeMap<Key, Queue>,
    /// For each call that is inside a turn: that turn's key, and the call's own.
    pub nestings: BTreeMap<(Key, Ticket), Key>,
    /// Woken once the table is unlocked.
    due: Vec<Waker>,
}

pub(super) struct Queue {
    pub id: Ticket,
    pub holder: Option<Holder>,
    pub waiters: BTreeMap<Ticket, Arc<Pulse>>,
    pub is_watched: bool,
    /// The holder, the waiters, and those that were passed over because nobody polled them.
    places: usize,
}

pub(super) struct Holder {
    pub ticket: Ticket,
    pub pulse: Arc<Pulse>,
    pub since: Instant,
    /// How long watchdogs have seen others wait for it.
    pub watched_for: Duration,
    /// What the pulse told at the last tick.
    pub overdue: Option<u64>,
    /// Whether it got the turn because the one before was passed over.
    pub is_stand_in: bool,
}

impl Holder {
    fn new((ticket, pulse): (Ticket, Arc<Pulse>)) -> Self {
        let (since, watched_for) = (Instant::now(), Duration::ZERO);
        Self { ticket, pulse, since, watched_for, overdue: None, is_stand_in: false }
    }
}

fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

pub(super) fn with_table<T>(work: impl FnOnce(&mut Table) -> T) -> T {
    static TABLE: Mutex<Table> =
        Mutex::new(Table { queues: BTreeMap::new(), nestings: BTreeMap::new(), due: Vec::new() });
    // No user code runs under the lock, so a panic can't leave the table half changed.
    let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    let (output, due) = (work(&mut table), std::mem::take(&mut table.due));
    drop(table);
    due.into_iter().for_each(Waker::wake);
    output
}

impl Table {
    /// `None` if it was abandoned.
    pub(super) fn queue(&mut self, key: Key, id: Ticket) -> Option<&mut Queue> {
        self.queues.get_mut(&key).filter(|queue| queue.id == id)
    }

    /// Gives the turn to the first waiter that has answered its last wake.
    pub(super) fn pass_turn(&mut self, key: Key) {
        let Some(queue) = self.queues.get_mut(&key) else { return };
        let mut waiters = std::iter::from_fn(|| queue.waiters.pop_first());
        queue.holder = waiters.find(|(_, pulse)| pulse.overdue().is_none()).map(Holder::new);
        self.due.extend(queue.holder.as_ref().and_then(|holder| holder.pulse.note_wake()));
    }

    pub(super) fn wake_waiters(&mut self, key: Key) {
        let waiters = self.queues.get(&key).into_iter().flat_map(|queue| queue.waiters.values());
        self.due.extend(waiters.filter_map(|pulse| pulse.note_wake()));
    }

    /// Lets every waiter go ahead, and has later calls start a new queue.
    pub(super) fn abandon(&mut self, key: Key) {
        self.wake_waiters(key);
        self.queues.remove(&key);
    }
}

pub(super) struct Place {
    key: Key,
    /// The key of the turn that this call is inside.
    outer: Option<Key>,
    ticket: Ticket,
    queue: Ticket,
    pub pulse: Arc<Pulse>,
}

/// A queue, as a waiter sees it.
pub(super) struct Sight {
    pub holder: Ticket,
    pub since: Instant,
}

impl Place {
    pub(super) fn join(key: Key, outer: Option<Key>) -> Self {
        let (ticket, pulse) = (unique(), Arc::default());
        let queue = with_table(|table| {
            table.nestings.extend(outer.map(|outer| ((outer, ticket), key)));
            let queue = table.queues.entry(key).or_insert_with(|| Queue {
                id: ticket,
                holder: None,
                waiters: BTreeMap::new(),
                is_watched: false,
                places: 0,
            });
            queue.places += 1;
            queue.id
        });
        Self { key, outer, ticket, queue, pulse }
    }

    /// Takes the turn if it is free. Returns whether there is no need to wait.
    pub(super) fn claim(&self) -> bool {
        with_table(|table| self.queue_to_wait_in(table).is_none())
    }

    /// `None` if the queue was abandoned, or the turn is this place's, or was free and now is.
    fn queue_to_wait_in<'a>(&self, table: &'a mut Table) -> Option<&'a mut Queue> {
        let queue = table.queue(self.key, self.queue)?;
        let own = || Holder::new((self.ticket, Arc::clone(&self.pulse)));
        (queue.holder.get_or_insert_with(own).ticket != self.ticket).then_some(queue)
    }

    /// One that was passed over gets its old place back here. `watch` starts the queue's watchdog.
    pub(super) fn poll_turn(&self, context: &Context<'_>, watch: fn(Key, Ticket)) -> Poll<()> {
        self.pulse.note_poll(context.waker());
        let was_watched = with_table(|table| {
            let queue = self.queue_to_wait_in(table)?;
            queue.waiters.insert(self.ticket, Arc::clone(&self.pulse));
            Some(std::mem::replace(&mut queue.is_watched, true))
        });
        match was_watched {
            None => return Poll::Ready(()),
            Some(false) => watch(self.key, self.queue),
            Some(true) => {}
        }
        Poll::Pending
    }

    /// `None` if the queue was abandoned, or nobody has the turn.
    pub(super) fn look(&self) -> Option<Sight> {
        with_table(|table| {
            let queue = table.queue(self.key, self.queue)?;
            let Holder { ticket, since, .. } = *queue.holder.as_ref()?;
            // A paused clock of another runtime may show any time.
            Some(Sight { holder: ticket, since: since.min(Instant::now()) })
        })
    }

    pub(super) fn abandon_queue(&self) {
        with_table(|table| {
            if table.queue(self.key, self.queue).is_some() {
                table.abandon(self.key);
            }
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        with_table(|table| {
            self.outer.and_then(|outer| table.nestings.remove(&(outer, self.ticket)));
            let Some(queue) = table.queue(self.key, self.queue) else { return };
            queue.waiters.remove(&self.ticket);
            queue.places -= 1;
            if queue.places == 0 {
                table.queues.remove(&self.key);
            } else if queue.holder.as_ref().is_some_and(|holder| holder.ticket == self.ticket) {
                table.pass_turn(self.key);
            }
        });
    }
}
