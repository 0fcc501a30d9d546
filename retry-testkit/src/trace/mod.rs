//! What a run is to do, what happened in it and what it left, as plain data.

mod edit;
mod exchange;
mod history;
mod journal;
mod life;
mod outcome;
mod patterns;
mod plan;
mod revision;
#[cfg(test)]
pub(crate) mod sample;
mod state;

use retry_runtime::__private::Decision;

use crate::path::ObjectId;
pub(crate) use edit::{Edit, Operation, Target};
pub(crate) use exchange::{Exchange, Route, Sender, Who, path_of};
pub(crate) use history::{History, IDLE_PASSES, MOST_PASSES, Pass, View};
pub(crate) use journal::Journal;
pub(crate) use life::{DELAY, Life, Moment, QUIET_HOUR};
pub(crate) use outcome::{Abort, Ending, Outcome, Unrest, escaped, without_backtrace};
pub(crate) use patterns::LOST_REPLY;
pub(crate) use plan::{Action, Address, Answer, Interception, Names, Place, Plan};
pub(crate) use revision::{Revision, changed_fields, compared, is_reordered};
pub(crate) use state::{Change, State};

/// The record of one run.
#[derive(Clone, Default)]
pub(crate) struct Trace {
    /// Everyone's requests, in the order in which they were answered, and an operator's events.
    pub log: Vec<Exchange>,
    pub journal: Journal,
    pub history: History,
    pub life: Life,
    pub ending: Ending,
    /// What the subject's retries last made of an error, from the raced request on.
    pub decision: Option<Decision>,
    /// What the kit did to the raced request.
    pub interception: Option<Interception>,
    /// That of a user's rival, once it has ended.
    pub rival: Option<Outcome>,
    /// Whether the subject went on before the rival had ended.
    pub has_waited: bool,
    /// Whether one of the subject's clients outlived its closure.
    pub has_kept_client: bool,
    /// What any rival changed.
    pub changes: Vec<Change>,
    /// The object, if the server refused the kit's own change to it.
    pub refused_edit: Option<ObjectId>,
    pub state: State,
    /// How `verify` ended, unless that was with `Ok`.
    pub failed_verify: Option<Outcome>,
    /// How many closures of `verify` passed before that.
    pub verified: usize,
    /// The run as it was before each `then` that follows the plan's step, and after each that failed.
    pub earlier: Vec<Self>,
}

impl Trace {
    /// How many `then`s have begun.
    pub(crate) fn step(&self) -> usize {
        self.history.steps.len()
    }

    /// Adds the run as it is now to the earlier ones.
    pub(crate) fn keep_copy(&mut self) {
        let mut earlier = std::mem::take(&mut self.earlier);
        earlier.push(self.clone());
        self.earlier = earlier;
    }

    /// The run at the end of each step, and then the whole of it.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Self> {
        self.earlier.iter().chain([self])
    }

    /// The run at the end of that step. `None` if it didn't get into it.
    pub(crate) fn at(&self, step: usize) -> Option<&Self> {
        self.steps().find(|it| it.step() == step && it.failed_step().is_none())
    }

    /// Drops all that was recorded from the request with that index on.
    pub(crate) fn rewind(&mut self, at: usize) {
        self.log.truncate(at);
        self.journal.revisions.retain(|it| it.at < at);
        self.life.differences.retain(|&it| it < at);
        self.life.flips.retain(|&it| it < at);
        self.life.moments.retain(|it| it.0 < at);
    }

    pub(crate) fn has_skipped_a_step(&self) -> bool {
        self.earlier.iter().any(|it| it.failed_step().is_some())
    }

    /// How its last `then` ended, unless that was with `Ok`.
    pub(crate) fn failed_step(&self) -> Option<&Outcome> {
        if let Ending::Failed(Who::Then, outcome) = &self.ending { Some(outcome) } else { None }
    }

    /// The subject's requests in the present step.
    pub(crate) fn requests_of_step(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.log.iter().filter(|it| it.is_subjects_in(self.step()))
    }

    /// Whether the call returned `Ok`, or the subject settled.
    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(self.ending, Ending::Call(Outcome::Returned(_)) | Ending::Settled | Ending::Gone)
    }

    /// That of a call that has ended.
    pub(crate) fn outcome(&self) -> Option<&Outcome> {
        if let Ending::Call(outcome) = &self.ending { Some(outcome) } else { None }
    }

    /// What the raced request got, if the kit took a hand in that.
    pub(crate) fn answer(&self) -> Option<Answer> {
        self.interception.map(|it| it.answer)
    }

    pub(crate) fn requests(&self, who: Who) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.log.iter().filter(move |it| it.who == who)
    }

    /// The request at which the fault came.
    pub(crate) fn raced(&self) -> Option<&Exchange> {
        self.log.iter().find(|it| it.is_raced)
    }

    /// The subject's requests, from the raced one on.
    pub(crate) fn since_the_race(&self) -> impl Iterator<Item = &Exchange> {
        self.requests(Who::Subject).skip_while(|it| !it.is_raced)
    }

    /// The fault's own requests that came before the raced one.
    pub(crate) fn got_in(&self) -> impl Iterator<Item = &Exchange> {
        let before = self.log.iter().take_while(|it| !it.is_raced);
        before.filter(|it| matches!(it.who, Who::Rival | Who::Lost))
    }
}
