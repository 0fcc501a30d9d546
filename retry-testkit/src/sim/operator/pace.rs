//! How an operator's waits go by the wall's clock: not at all, unless it calls a fake service over a socket.
//!
//! As in [`watchdog`](crate::sim::watchdog), a request that comes while the paused clock is held shows
//! such a call. But an operator waits for hours, so only the moment after each thing that it does is held.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::clock::{Alarm, Stopwatch};
use crate::sim::watchdog::{LAST_HOLD, LONGEST, TICK, hold};

/// The holds that look for such a call: one long one in each step, and then short ones.
const LOOKS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(10)];
const MOST_LOOKS: usize = 24;

/// A timer may start a call at any time. So while work is outstanding, each second has a short hold.
const SLOWLY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(1));

const RINGS: u32 = 3;

pub(super) struct Pace {
    /// The longest wait for another system. `None` if there has been none.
    longest_io: Option<Duration>,
    looks: usize,
    is_new_step: bool,
    /// When the code last got something to work on, unless it has had its hold since.
    stirred: Option<Instant>,
    held_since: Cell<Option<Stopwatch>>,
    alarm: Alarm,
    /// How often that has rung with no request between.
    rings: u32,
}

/// The wall's clock has gone on for long, and tokio's hasn't.
pub(super) struct Stuck;

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            longest_io: None,
            looks: 0,
            is_new_step: true,
            stirred: None,
            held_since: Cell::new(None),
            alarm: Alarm::every(LONGEST / RINGS),
            rings: 0,
        }
    }

    pub(super) fn start_step(&mut self) {
        self.is_new_step = true;
    }

    pub(super) fn stir(&mut self) {
        self.stirred = Some(Instant::now());
    }

    /// Notes that a request, or the end of a closure, has cut [`wait`](Self::wait) short.
    pub(super) fn on_activity(&mut self) {
        self.longest_io = self.longest_io.max(self.held_since.take().map(Stopwatch::elapsed));
        self.rings = 0;
    }

    /// Ends at `until`, or before. It is safe to cancel.
    pub(super) async fn wait(&mut self, until: Instant, is_done: bool) -> Result<(), Stuck> {
        self.held_since.set(None);
        let start = self.stirred.map(|it| it + TICK).filter(|it| *it < until);
        let (held, held_since) = (start.zip(self.length_of_hold()), &self.held_since);
        let is_slow = self.longest_io.is_some() && !is_done && Instant::now() + SLOWLY.0 < until;
        let waited = async {
            if let Some((start, length)) = held {
                sleep_until(start).await;
                hold(length, || held_since.set(Some(Stopwatch::start()))).await;
            } else if is_slow {
                sleep(SLOWLY.0).await;
                hold(SLOWLY.1, || ()).await;
            } else {
                sleep_until(until).await;
            }
        };
        tokio::select! {
            biased;
            _ = self.alarm.rings.recv() => self.rings += 1,
            () = waited => if held.is_some() {
                (self.stirred, self.is_new_step, self.looks) = (None, false, self.looks + 1);
            },
        }
        self.held_since.set(None);
        if self.rings > RINGS { Err(Stuck) } else { Ok(()) }
    }

    fn length_of_hold(&self) -> Option<Duration> {
        match self.longest_io {
            Some(longest) => Some((longest * 4).clamp(LOOKS[1], LAST_HOLD)),
            None => (self.looks < MOST_LOOKS).then_some(LOOKS[usize::from(!self.is_new_step)]),
        }
    }
}
