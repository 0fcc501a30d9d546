//! Keeps a queue moving. It is a task of its own, since any of the waiters may go unpolled.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Key;
use super::queue::{Table, Ticket, with_table};

const TICK: Duration = Duration::from_millis(250);

/// How long one attempt may hold the turn while others wait.
pub(super) const PATIENCE: Duration = Duration::from_secs(11);

/// The same, where turns are nested in a circle.
const DEADLOCK_PATIENCE: Duration = Duration::from_secs(1);

/// What the last tick saw of the holder.
#[derive(Default)]
struct Watch {
    holder: Option<Ticket>,
    held_for: Duration,
    overdue: Option<u64>,
    /// Whether it got the turn because the one before was passed over.
    is_stand_in: bool,
}

/// The task ends within a tick of the queue's last waiter.
pub(super) fn spawn(key: Key, id: Ticket) {
    let holder = with_table(|table| Some(table.queue(key, id)?.holder.as_ref()?.0));
    let (mut watch, mut next) = (Watch { holder, ..Watch::default() }, tokio::time::sleep(TICK));
    tokio::spawn(async move {
        loop {
            next.await;
            if with_table(|table| watch.tick(table, key, id)).is_none() {
                return;
            }
            next = tokio::time::sleep(TICK);
        }
    });
}

impl Watch {
    fn tick(&mut self, table: &mut Table, key: Key, id: Ticket) -> Option<()> {
        let queue = table.queue(key, id)?;
        queue.ticks += 1;
        queue.is_watched = !queue.waiters.is_empty();
        let (holder, pulse) = queue.holder.as_ref().filter(|_| queue.is_watched)?;
        let (holder, overdue) = (Some(*holder), pulse.overdue());
        if holder != self.holder {
            *self = Self { holder, ..Self::default() };
        }
        self.held_for += TICK;

        if overdue.is_some() && std::mem::replace(&mut self.overdue, overdue) == overdue {
            table.pass_turn(key);
            // Two in a row may be the first of many. Those that don't answer this are all skipped.
            if self.is_stand_in {
                table.wake_waiters(key);
            }
            let holder = table.queue(key, id)?.holder.as_ref().map(|(holder, _)| *holder);
            *self = Self { holder, is_stand_in: true, ..Self::default() };
        } else if self.held_for >= PATIENCE
            || (self.held_for >= DEADLOCK_PATIENCE && is_in_circle(table, key))
        {
            table.abandon(key);
        }
        Some(())
    }
}

fn is_in_circle(table: &Table, key: Key) -> bool {
    let (mut reached, mut next) = (BTreeSet::new(), vec![key]);
    while let Some(outer) = next.pop() {
        let inner = table.nestings.range((outer, 0)..=(outer, Ticket::MAX)).map(|(_, &key)| key);
        next.extend(inner.filter(|&key| reached.insert(key)));
    }
    reached.contains(&key)
}
