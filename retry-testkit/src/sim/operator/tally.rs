//! Counts what an operator does on its way to settling, and says when it never will.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::echo::Echo;
use crate::sim::simulation::Halt;
use crate::trace::{Abort, Ending, Exchange, MOST_PASSES, Unrest};

/// A reconciler's pass may count as two here.
const MOST_ROUNDS: usize = 2 * MOST_PASSES;

const MOST_DIFFERENCES: usize = 2000;

/// So many requests in a row with no difference must have had some waits between them.
const WITH_NO_WAIT: (usize, Duration) = (3000, Duration::from_secs(10));

/// The most in a quiet hour.
const MOST_IDLE: usize = 100_000;

/// A loop keeps an operator from going quiet. The rest of the cluster still gets a turn after so many
/// of its rounds, and may end it.
const ROUNDS_FOR_A_TURN: usize = 10;

/// After so many requests with no difference, the log keeps no bodies.
const REMEMBERED: usize = 300;

/// Why a run can't go on.
pub(super) enum Stop {
    End(Ending),
    Abort(Abort),
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::OutOfRequests => Self::End(Ending::Stopped),
            Halt::Abort(abort) => Self::Abort(abort),
        }
    }
}

impl From<Abort> for Stop {
    fn from(abort: Abort) -> Self {
        Self::Abort(abort)
    }
}

pub(super) struct Tally {
    pub last_difference: Instant,
    pub differences: usize,
    /// The operator's requests since the last difference.
    pub idle: usize,
    /// When the latest lot of those began.
    lot_began: Instant,
    /// How many passes have made a difference, and the number of the last.
    rounds: (usize, usize),
    /// By the object's label.
    echoes: BTreeMap<String, Echo>,
    /// Whether a loop has run for so long that the rest of the cluster is due.
    pub owes_a_turn: bool,
}

impl Tally {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            last_difference: now,
            differences: 0,
            idle: 0,
            lot_began: now,
            rounds: (0, 0),
            echoes: BTreeMap::new(),
            owes_a_turn: false,
        }
    }

    /// Starts the quiet hour anew.
    pub(super) fn stir(&mut self) {
        (self.last_difference, self.lot_began, self.idle) = (Instant::now(), Instant::now(), 0);
        self.echoes.clear();
    }

    pub(super) fn on_difference(&mut self, pass: usize) -> Result<(), Stop> {
        self.stir();
        self.differences += 1;
        if self.rounds.1 != pass {
            self.rounds = (self.rounds.0 + 1, pass);
            self.owes_a_turn |= self.rounds.0 % ROUNDS_FOR_A_TURN == 0;
        }
        if self.rounds.0 > MOST_ROUNDS {
            Err(Stop::End(Ending::Restless(Unrest::Changes)))
        } else if self.differences > MOST_DIFFERENCES {
            Err(Stop::Abort(Abort::TooWide(MOST_DIFFERENCES)))
        } else {
            Ok(())
        }
    }

    /// For one of the operator's that made no difference.
    pub(super) fn on_idle_request(&mut self) -> Result<(), Stop> {
        self.idle += 1;
        if self.idle % WITH_NO_WAIT.0 == 0 {
            if self.lot_began.elapsed() < WITH_NO_WAIT.1 {
                return Err(Stop::End(Ending::Restless(Unrest::Spins)));
            }
            self.lot_began = Instant::now();
        }
        if self.idle > MOST_IDLE { Err(Stop::Abort(Abort::TooBusy(MOST_IDLE))) } else { Ok(()) }
    }

    /// For such a write. `has_echoed` is whether it changed its object, and a watch shows that or may
    /// have been held back.
    pub(super) fn on_idle_write(&mut self, write: &Exchange, has_echoed: bool) -> Result<(), Stop> {
        let echo = self.echoes.entry(write.route.object.clone()).or_insert_with(Echo::new);
        if write.class.is_some() {
            echo.on_refusal();
        } else if echo.on_write(has_echoed) {
            return Err(Stop::End(Ending::Restless(Unrest::WakesItself)));
        }
        self.owes_a_turn |= has_echoed && echo.changes() == ROUNDS_FOR_A_TURN;
        Ok(())
    }

    /// Whether what comes now only repeats much that has come before.
    pub(super) fn is_routine(&self) -> bool {
        self.idle > REMEMBERED
    }

    pub(super) fn holds_events(&self) -> bool {
        self.echoes.values().any(Echo::holds_events)
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.echoes.values().filter_map(Echo::due).min()
    }

    pub(super) fn on_time(&mut self, now: Instant) {
        self.echoes
            .values_mut()
            .filter(|it| it.due().is_some_and(|due| due <= now))
            .for_each(Echo::on_due);
    }
}
