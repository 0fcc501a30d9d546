//! The states in which an operator has been seen to rest: for an hour, and through a restart. A later
//! run that goes quiet in one of them needs neither.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::compare::{Rules, differences};
use crate::trace::{Action, Place, Plan, State, Trace};

/// So many show which values are noise.
const MOST_STATES: usize = 12;

/// What came before a rest, in a run with no race.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Past {
    Undisturbed,
    Rival { index: usize, step: usize, is_last: bool },
}

#[derive(Default)]
struct Rests {
    states: Vec<State>,
    /// The longest that it took to get there. A state may look the same before the work is done.
    took: Duration,
}

/// By the step.
#[derive(Default)]
pub(super) struct Resting(BTreeMap<(usize, Past), Rests>);

impl Past {
    /// That of a run whose fault has come. `None` if that was a race.
    pub(super) fn after(plan: &Plan) -> Option<Self> {
        let (place, Action::Rival(index)) = plan.fault.as_ref()? else { return None };
        let rival = |is_last| Self::Rival { index: *index, step: plan.step, is_last };
        match place {
            Place::First => Some(rival(false)),
            Place::Last => Some(rival(true)),
            Place::At(_) => None,
        }
    }

    /// Those whose rests are right for a run of that plan.
    fn all_for(plan: &Plan) -> impl Iterator<Item = Self> {
        let rivals = [false, true].map(|is_last| match plan.fault {
            Some((_, Action::Rival(index))) => {
                Some(Self::Rival { index, step: plan.step, is_last })
            }
            _ => None,
        });
        rivals.into_iter().flatten().chain([Self::Undisturbed])
    }
}

impl Resting {
    /// `false` if it has enough of those.
    pub(super) fn learn(&mut self, step: usize, past: Past, state: &State, took: Duration) -> bool {
        let rests = self.0.entry((step, past)).or_default();
        rests.took = rests.took.max(took);
        let has_room = rests.states.len() < MOST_STATES;
        rests.states.extend(has_room.then(|| state.clone()));
        has_room
    }

    /// How long it took to get to that state, if it is known. The kit's own edit is no news.
    pub(super) fn find(
        &self,
        plan: &Plan,
        run: &Trace,
        state: &State,
        rules: &Rules,
    ) -> Option<Duration> {
        let is_among = |states: &[State]| {
            differences(&states.iter().collect::<Vec<_>>(), state, rules).is_empty()
        };
        let is_among_edited = |states: &[State]| {
            let (Some((_, Action::Edit(edit))), Some(change)) = (&plan.fault, run.changes.first())
            else {
                return false;
            };
            is_among(
                &states
                    .iter()
                    .map(|it| edit.made_last(it.clone(), change, state))
                    .collect::<Vec<_>>(),
            )
        };
        let mut known = Past::all_for(plan).filter_map(|past| self.0.get(&(run.step(), past)));
        known.find(|it| is_among_edited(&it.states) || is_among(&it.states)).map(|it| it.took)
    }
}
