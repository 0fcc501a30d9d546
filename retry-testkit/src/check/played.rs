//! What happened in one run, and what it left.

use retry_runtime::__private::Decision;

use super::actor::{Outcome, PANIC};
use super::change::Change;
use super::log::{Exchange, Who, is_event};
use super::reconcile::{Ending, History};
use super::state::State;
use crate::path::ObjectId;

/// The message of the 504 for a write that landed.
pub(super) const LOST: &str = "the kit lost the reply to this write";

#[derive(Clone, Default)]
pub(super) struct Played {
    pub log: Vec<Exchange>,
    /// `None` if it was stopped at a bound, or is a reconciler that didn't settle.
    pub call: Option<Outcome>,
    pub rival: Option<Outcome>,
    /// What the call's retries last made of an error, from the raced request on.
    pub decision: Option<Decision>,
    pub changes: Vec<Change>,
    pub refused_edit: Option<ObjectId>,
    /// Whether the call went on before the rival had ended.
    pub has_waited: bool,
    pub state: State,
    /// How `verify` ended, unless that was with `Ok`.
    pub verify_fault: Option<String>,
    /// A reconciler's passes.
    pub history: Option<History>,
}

impl Played {
    pub(super) fn has_succeeded(&self) -> bool {
        matches!(self.call, Some(Ok(_)))
    }

    /// Whether the call was told that its write may have landed, and failed. A panic counts only if
    /// it shows that error, as `unwrap`'s does.
    pub(super) fn has_reported_a_lost_reply(&self) -> bool {
        self.raced().is_some_and(|it| it.reply["message"] == LOST)
            && matches!(&self.call, Some(Err(why)) if !why.starts_with(PANIC) || why.contains(LOST))
    }

    /// An Event doesn't count.
    pub(super) fn has_written_since_the_race(&self) -> bool {
        let mut since = self.log.iter().skip_while(|it| !it.is_raced);
        since.any(|it| it.who == Who::Call && it.has_landed() && !it.id().is_some_and(is_event))
    }

    /// Whether it is a reconciler's, whose object went.
    pub(super) fn ends_gone(&self) -> bool {
        self.history.as_ref().is_some_and(|it| it.ending == Ending::Gone)
    }

    pub(super) fn requests(&self, who: Who) -> impl Iterator<Item = &Exchange> {
        self.log.iter().filter(move |it| it.who == who)
    }

    pub(super) fn raced(&self) -> Option<&Exchange> {
        self.log.iter().find(|it| it.is_raced)
    }

    /// The disturbance's requests that came before the raced one.
    pub(super) fn got_in(&self) -> impl Iterator<Item = &Exchange> {
        let before = self.log.iter().take_while(|it| !it.is_raced);
        before.filter(|it| matches!(it.who, Who::Rival | Who::Lost))
    }
}
