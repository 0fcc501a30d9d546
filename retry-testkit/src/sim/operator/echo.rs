//! Tells a heartbeat from a loop. Both write a new time again and again, and both may get an event for it.
//!
//! So after many such writes, the events are held back. A timer goes on without them:
//!
//! ```text
//!            writes    events held       released
//! heartbeat  | | | | | | | | | | | | | | | | | | |
//! loop       | | | | | |                 | | | | |
//! ```

use std::time::Duration;

use tokio::time::Instant;

/// How many changes to one object start the first test. Each later test takes twice as many.
const SUSPICIOUS: usize = 30;

/// More writes than the passes that are under way could make.
const WITHOUT_EVENTS: usize = 10;

/// Of the changes to one object that made no difference, since anything last did.
pub(super) struct Echo {
    changes: usize,
    next_test: usize,
    last: Instant,
    /// The longest time between two of the later changes.
    period: Duration,
    test: Option<Test>,
}

#[derive(Clone, Copy)]
enum Test {
    Holding { writes: usize },
    Released,
}

impl Echo {
    pub(super) fn new() -> Self {
        Self {
            changes: 0,
            next_test: SUSPICIOUS,
            last: Instant::now(),
            period: Duration::ZERO,
            test: None,
        }
    }

    pub(super) fn changes(&self) -> usize {
        self.changes
    }

    pub(super) fn holds_events(&self) -> bool {
        matches!(self.test, Some(Test::Holding { .. }))
    }

    /// When a silence will have been too long for a timer.
    pub(super) fn due(&self) -> Option<Instant> {
        self.test.map(|_| self.last + 2 * self.period + Duration::from_millis(10))
    }

    pub(super) fn on_due(&mut self) {
        self.test = self.holds_events().then_some(Test::Released);
        self.last = Instant::now();
    }

    /// With no events its cache is stale, and a refusal may bring a wait of any length.
    pub(super) fn on_refusal(&mut self) {
        self.test = None;
    }

    /// Notes a write to the object, and says whether that proves a loop.
    pub(super) fn on_write(&mut self, has_changed: bool) -> bool {
        let gap = self.last.elapsed();
        match self.test {
            Some(Test::Released) => return has_changed,
            Some(Test::Holding { writes }) => {
                self.test =
                    (writes < WITHOUT_EVENTS).then_some(Test::Holding { writes: writes + 1 });
            }
            None if !has_changed => return false,
            None => {
                self.changes += 1;
                let is_late = 3 * self.changes > 2 * self.next_test;
                self.period = if is_late { self.period.max(gap) } else { Duration::ZERO };
                if self.changes == self.next_test {
                    (self.test, self.next_test) =
                        (Some(Test::Holding { writes: 0 }), 2 * self.next_test);
                }
            }
        }
        self.last = Instant::now();
        false
    }
}
