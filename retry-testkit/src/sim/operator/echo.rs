//! Tells a heartbeat from a loop. Both write a new time again and again, and both may get an event for it.
//!
//! So after many such writes, the events are held back. A timer goes on without them:
//!
//! ```text
//!            writes    events held       released
//! heartbeat  | | | | | | | | | | | | | | | | | | |
//! loop       | | | | | |                 | | | | |
//! ```
//!
//! Any object's writes break the silence, since the suspect may only mirror another's heartbeat.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

/// How many changes to one object start the first test. Each later test takes twice as many.
const SUSPICIOUS: usize = 30;

/// More writes to one object than the passes that are under way could make.
const WITHOUT_EVENTS: usize = 10;

/// The changes that made no difference, since anything last did.
#[derive(Default)]
pub(super) struct Echoes {
    /// By the object's label.
    streaks: BTreeMap<String, Streak>,
    test: Option<Test>,
}

struct Streak {
    changes: usize,
    next_test: usize,
    last: Instant,
    /// The longest time between two of the later changes.
    period: Duration,
}

struct Test {
    suspect: String,
    /// Too long for a timer.
    silence: Duration,
    since: Instant,
    /// How often each object has been written with no events. `None` once those are released.
    held: Option<BTreeMap<String, usize>>,
}

impl Echoes {
    pub(super) fn changes_of(&self, object: &str) -> usize {
        self.streaks.get(object).map_or(0, |it| it.changes)
    }

    pub(super) fn holds_events(&self) -> bool {
        self.test.as_ref().is_some_and(|it| it.held.is_some())
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.test.as_ref().map(|it| it.since + it.silence)
    }

    pub(super) fn on_time(&mut self, now: Instant) {
        if self.due().is_some_and(|due| due <= now) {
            let holding = self.test.take().filter(|it| it.held.is_some());
            self.test = holding.map(|test| Test { since: now, held: None, ..test });
        }
    }

    /// With no events a cache is stale, and a conflict may bring a wait of any length.
    pub(super) fn on_conflict(&mut self) {
        self.test = None;
    }

    /// Says whether the write proves a loop. `has_echoed` is whether the operator changed the object, and
    /// a watch shows that.
    pub(super) fn on_write(&mut self, object: &str, has_echoed: bool) -> bool {
        match &mut self.test {
            Some(Test { held: None, suspect, .. }) => return has_echoed && suspect == object,
            Some(Test { held: Some(writes), since, .. }) => {
                let count = writes.entry(object.to_owned()).or_default();
                (*count, *since) = (*count + 1, Instant::now());
                if *count > WITHOUT_EVENTS {
                    self.test = None;
                }
            }
            None if has_echoed => self.extend_streak(object),
            None => {}
        }
        false
    }

    fn extend_streak(&mut self, object: &str) {
        let now = Instant::now();
        let new = Streak { changes: 0, next_test: SUSPICIOUS, last: now, period: Duration::ZERO };
        let streak = self.streaks.entry(object.to_owned()).or_insert(new);
        streak.changes += 1;
        let is_late = 3 * streak.changes > 2 * streak.next_test;
        streak.period = if is_late { streak.period.max(now - streak.last) } else { Duration::ZERO };
        streak.last = now;
        if streak.changes == streak.next_test {
            streak.next_test *= 2;
            let silence = 2 * streak.period + Duration::from_millis(10);
            self.test = Some(Test {
                suspect: object.to_owned(),
                silence,
                since: now,
                held: Some(BTreeMap::new()),
            });
        }
    }
}
