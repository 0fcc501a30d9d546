//! Counts what an operator does on its way to settling, and says when it never will.

use std::time::Duration;

use retry_runtime::Class;
use tokio::time::Instant;

use super::echo::Echoes;
use crate::compare::{Rules, is_flip_of_status};
use crate::sim::simulation::Halt;
use crate::trace::{Abort, Ending, Exchange, MOST_PASSES, Revision, Trace, Unrest};

/// After so long with no difference, the rest of the cluster takes its turn.
pub(super) const LULL: Duration = Duration::from_millis(500);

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

/// After so many requests with no difference, more are routine, and the log keeps no bodies.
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
    pub counts: Counts,
    /// The latest idle requests: how many, and since when.
    lot: (usize, Instant),
    pub echoes: Echoes,
    flip: Option<Flip>,
    /// How often `cluster` has changed something and made no difference, since anything last did.
    pub stamps: u32,
    /// Whether a loop has run for so long that the rest of the cluster is due.
    pub owes_a_turn: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub last_difference: Instant,
    differences: usize,
    /// The operator's requests since the last difference.
    pub idle: usize,
    /// How many passes have made a difference, and the number of the last.
    rounds: (usize, usize),
}

/// Differences that may yet be taken back, as a phase is that says "Reconciling" during each pass. That
/// must take less than the quiet time before them, or the value flaps.
struct Flip {
    /// The index in the log of the first.
    at: usize,
    until: Instant,
    before: Counts,
}

impl Tally {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            counts: Counts { last_difference: now, differences: 0, idle: 0, rounds: (0, 0) },
            lot: (0, now),
            echoes: Echoes::default(),
            flip: None,
            stamps: 0,
            owes_a_turn: false,
        }
    }

    /// Starts the quiet hour anew.
    pub(super) fn stir(&mut self) {
        let counts = Counts { last_difference: Instant::now(), idle: 0, ..self.counts };
        *self = Self { counts, owes_a_turn: self.owes_a_turn, ..Self::new() };
    }

    pub(super) fn on_difference(&mut self, revision: &Revision) -> Result<(), Stop> {
        let (now, before) = (Instant::now(), self.counts);
        let new =
            Flip { at: revision.at, until: now + (now - before.last_difference) * 3 / 4, before };
        let flip = self.flip.take().filter(|it| now <= it.until).unwrap_or(new);
        self.stir();
        self.flip = Some(flip);

        let Counts { differences, rounds, .. } = &mut self.counts;
        *differences += 1;
        if rounds.1 != revision.pass {
            *rounds = (rounds.0 + 1, revision.pass);
            self.owes_a_turn |= rounds.0 % ROUNDS_FOR_A_TURN == 0;
        }
        if rounds.0 > MOST_ROUNDS {
            Err(Stop::End(Ending::Restless(Unrest::Changes)))
        } else if *differences > MOST_DIFFERENCES {
            Err(Stop::Abort(Abort::TooWide(MOST_DIFFERENCES)))
        } else {
            Ok(())
        }
    }

    /// Forgets the latest differences, here and in the trace, if they have been taken back.
    pub(super) fn forget_flip(&mut self, trace: &mut Trace, rules: &Rules) {
        let is_back = |flip: &mut Flip| {
            let (all, is_recent) = (&trace.journal.revisions, Instant::now() <= flip.until + LULL);
            is_recent && is_flip_of_status(&all[all.partition_point(|it| it.at < flip.at)..], rules)
        };
        if let Some(Flip { at, before, .. }) = self.flip.take_if(is_back) {
            let kept = trace.life.differences.partition_point(|&it| it < at);
            trace.life.flips.extend(trace.life.differences.drain(kept..));
            self.counts = Counts {
                idle: before.idle + self.counts.differences - before.differences,
                ..before
            };
        }
    }

    /// For one of the operator's that made no difference.
    pub(super) fn on_idle_request(&mut self) -> Result<(), Stop> {
        self.counts.idle += 1;
        self.lot.0 += 1;
        if self.lot.0 == WITH_NO_WAIT.0 {
            if self.lot.1.elapsed() < WITH_NO_WAIT.1 {
                return Err(Stop::End(Ending::Restless(Unrest::Spins)));
            }
            self.lot = (0, Instant::now());
        }
        if self.counts.idle > MOST_IDLE {
            Err(Stop::Abort(Abort::TooBusy(MOST_IDLE)))
        } else {
            Ok(())
        }
    }

    /// For such a write. `has_echoed` is whether it changed its object, and a watch shows that or may
    /// have been held back.
    pub(super) fn on_idle_write(&mut self, write: &Exchange, has_echoed: bool) -> Result<(), Stop> {
        let object = &write.route.object;
        if matches!(write.class, Some(Class::Conflict | Class::PatchRejected)) {
            self.echoes.on_conflict();
        } else if self.echoes.on_write(object, has_echoed) {
            return Err(Stop::End(Ending::Restless(Unrest::WakesItself)));
        }
        self.owes_a_turn |= has_echoed && self.echoes.changes_of(object) == ROUNDS_FOR_A_TURN;
        Ok(())
    }

    /// Whether what comes now only repeats much that has come before.
    pub(super) fn is_routine(&self) -> bool {
        self.counts.idle > REMEMBERED
    }
}
