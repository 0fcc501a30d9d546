//! What can go wrong for a subject. Each fault is a value, and `catalogue.rs` lists them.

mod catalogue;
mod edits;
mod script;
mod sent_back;
mod shuffle;
#[cfg(test)]
mod tests;

use crate::trace::{Action, Place, Plan, Trace};
pub(crate) use catalogue::{Catalogue, Options, Part, of_call, of_operator, of_reconciler};
pub(crate) use edits::{brought_out, left_out};
pub(crate) use script::{Script, Trigger};
pub(crate) use shuffle::Shuffle;

pub(crate) struct Fault<'a> {
    /// As in "raced by an annotation".
    pub name: String,
    /// What happened, with `{request}` for the request that it came at.
    story: String,
    pub action: Action,
    /// Each gets a run.
    pub triggers: Vec<&'a Trigger<'a>>,
    pub expected: Expected,
    /// Whether what the action changed must be there at the end, whatever `expected` allows.
    pub must_stay: bool,
    /// Whether the kit made the change up, so that the server or the code may have no place for it.
    pub is_invented: bool,
    /// What takes its place then.
    pub otherwise: Option<Box<Self>>,
}

/// The state that the subject must leave.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expected {
    /// The undisturbed one. An edit must be there too, unless the subject also erases it when it
    /// comes first.
    Undisturbed,
    /// For each object, that of the action before the subject, or that of the action after it.
    EitherOrder,
    /// The same, in the edited field alone. Others may follow it, as an `observedGeneration` does.
    EitherOrderOfField,
    Any,
}

impl<'a> Fault<'a> {
    /// One after which the subject must leave the undisturbed state.
    fn new(
        name: impl Into<String>,
        story: impl Into<String>,
        action: Action,
        triggers: impl IntoIterator<Item = &'a Trigger<'a>>,
    ) -> Self {
        Self {
            name: name.into(),
            story: story.into(),
            action,
            triggers: triggers.into_iter().collect(),
            expected: Expected::Undisturbed,
            must_stay: false,
            is_invented: false,
            otherwise: None,
        }
    }

    pub(crate) fn story(&self, trigger: &Trigger<'_>, raced: &Trace) -> String {
        self.in_step(&self.story.replace("{request}", &trigger.told_in(raced)))
    }

    /// `story`, with the step in which it happened.
    pub(crate) fn in_step(&self, story: &str) -> String {
        match self.step() {
            0 => story.to_owned(),
            step => format!("after `then` {step}, {story}"),
        }
    }

    /// The index of the user's closure, if it is one.
    pub(crate) fn rival(&self) -> Option<usize> {
        if let Action::Rival(index) = self.action { Some(index) } else { None }
    }

    pub(crate) fn step(&self) -> usize {
        self.triggers.first().map_or(0, |it| it.exchange.step)
    }

    /// The later steps of a story aren't written for what the kit makes up, such as a finalizer that stays.
    pub(crate) fn plan(&self, place: Place) -> Plan {
        Plan { step: self.step(), is_cut_short: self.is_invented, ..Plan::new(place, &self.action) }
    }
}
