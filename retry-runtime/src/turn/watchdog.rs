//! Keeps a queue moving. The watchdog is a task of its own, since any of the waiters may go unpolled.
//!
//! It runs on the runtime of the first call that has to wait. If that runtime ends, a waiter on
//! another starts a new one. If it only stands idle, nothing tells, so each waiter has a timer too.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::Key;
use super::queue::{Place, Table, Ticket, with_table};

const TICK: Duration = Duration::from_millis(250);

/// How long one attempt may hold the turn while others wait.
const PATIENCE: Duration = Duration::from_secs(11);

/// The same, where turns are nested in a circle.
const DEADLOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Returns once `place` has the turn, or its queue is abandoned.
pub(super) async fn wait(place: &Place) {
    let (mut since, mut seen) = (Instant::now(), None);
    let turn = || poll_fn(|context| place.poll_turn(context, spawn));
    // A watchdog that runs acts first.
    while timeout_at(since + PATIENCE + TICK, turn()).await.is_err() {
        let Some(sight) = place.look() else { continue };
        if seen.replace(sight.holder) == Some(sight.holder) {
            return place.abandon_queue();
        }
        since = since.max(sight.since);
    }
}

/// Waits as [`wait`] does, for what is left of the present holder's first tick.
pub(super) async fn wait_briefly(place: &Place) {
    if place.claim() {
        return;
    }
    if let Some(sight) = place.look() {
        let _ = timeout_at(sight.since + TICK, wait(place)).await;
    }
}

/// The task ends within a tick of the queue's last waiter.
fn spawn(key: Key, id: Ticket) {
    let (duty, mut next) = (Duty(key, id), sleep(TICK));
    tokio::spawn(async move {
        loop {
            next.await;
            if with_table(|table| tick(table, key, id)).is_none() {
                return std::mem::forget(duty);
            }
            next = sleep(TICK);
        }
    });
}

/// Dropped only if the task is, with its runtime. The waiters then wake to an unwatched queue.
struct Duty(Key, Ticket);

impl Drop for Duty {
    fn drop(&mut self) {
        with_table(|table| {
            if let Some(queue) = table.queue(self.0, self.1) {
                queue.is_watched = false;
                table.wake_waiters(self.0);
            }
        });
    }
}

/// `None` once there is nothing to watch.
fn tick(table: &mut Table, key: Key, id: Ticket) -> Option<()> {
    let queue = table.queue(key, id)?;
    queue.is_watched = !queue.waiters.is_empty();
    let holder = queue.holder.as_mut()?;
    if !queue.is_watched {
        holder.watched_for = Duration::ZERO;
        return None;
    }
    holder.watched_for += TICK;

    let (overdue, watched_for) = (holder.pulse.overdue(), holder.watched_for);
    if overdue.is_some() && std::mem::replace(&mut holder.overdue, overdue) == overdue {
        let was_stand_in = holder.is_stand_in;
        table.pass_turn(key);
        // Two in a row may be the first of many. Those that don't answer this are all skipped.
        if was_stand_in {
            table.wake_waiters(key);
        }
        table.queue(key, id)?.holder.iter_mut().for_each(|next| next.is_stand_in = true);
    } else if watched_for >= PATIENCE
        || (watched_for >= DEADLOCK_PATIENCE && is_in_circle(table, key))
    {
        table.abandon(key);
    }
    Some(())
}

fn is_in_circle(table: &Table, key: Key) -> bool {
    let (mut reached, mut next) = (BTreeSet::new(), vec![key]);
    while let Some(outer) = next.pop() {
        let inner = table.nestings.range((outer, 0)..=(outer, Ticket::MAX)).map(|(_, &key)| key);
        next.extend(inner.filter(|&key| reached.insert(key)));
    }
    reached.contains(&key)
}
