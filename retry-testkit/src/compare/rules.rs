//! What is no difference. A new rule is one row here.

use serde_json::Value;

use super::difference::Difference;
use super::status_history;
use super::times::mask_texts;
use crate::field;
use crate::json::items_mut;
use crate::path::ObjectId;
use crate::trace::{Revision, State, Trace};

enum Rule {
    /// This field of the metadata is left out.
    Metadata(&'static str),
    /// The objects of these kinds are left out.
    Kind(fn(&ObjectId) -> bool),
    /// Each object is rewritten before anything looks at it.
    Mask(fn(&mut Value, &ObjectId, &State)),
    /// Each object is summed up, with the stored one at hand. That is only for comparing runs: what a
    /// rival changed must stay in full.
    Summary(fn(&mut Value, &Value)),
    /// A difference that is found is dropped.
    Excuse(fn(&Difference) -> bool),
    /// The same, by what the undisturbed and the faulted run did on their way.
    ExcuseByTraces(fn(&Difference, &Trace, &Trace) -> bool),
}

const ALWAYS: &[Rule] = &[
    Rule::Metadata("resourceVersion"),
    Rule::Metadata("uid"),
    Rule::Metadata("generation"),
    Rule::Metadata("managedFields"),
    // An object is known by its label, which has these.
    Rule::Metadata("name"),
    Rule::Metadata("namespace"),
    Rule::Mask(drop_foreign_status),
    Rule::Mask(|object, id, state| mask_texts(object, id, &state.namespace)),
];

/// Code that is run again until it settles may keep a record of how it got there.
const HISTORY: &[Rule] = &[
    Rule::Kind(ObjectId::is_event),
    Rule::Summary(drop_owners_uids),
    Rule::Summary(status_history::mark_current_generation),
    Rule::Summary(status_history::reduce_conditions),
    Rule::Excuse(status_history::is_blank_addition),
    Rule::Excuse(status_history::is_same_observation),
    Rule::ExcuseByTraces(status_history::is_missed_moment),
];

/// A whole process may hold a lease, and count how often that has changed hands.
const PROCESS: &[Rule] = &[Rule::Kind(ObjectId::is_lease)];

/// The rows that a check goes by, and the user's own.
pub(crate) struct Rules {
    tables: &'static [&'static [Rule]],
    pub ignored: Vec<Ignored>,
}

/// What the user leaves out.
pub(crate) struct Ignored {
    /// A plural, with or without its group. `None` for every kind.
    pub kind: Option<String>,
    /// Those that lead to the field. None for the whole object.
    pub keys: Vec<String>,
}

impl Rules {
    pub(crate) fn new(ignored: Vec<Ignored>) -> Self {
        Self { tables: &[ALWAYS], ignored }
    }

    pub(crate) fn with_history(ignored: Vec<Ignored>) -> Self {
        Self { tables: &[ALWAYS, HISTORY], ignored }
    }

    pub(crate) fn for_process(ignored: Vec<Ignored>) -> Self {
        Self { tables: &[ALWAYS, HISTORY, PROCESS], ignored }
    }

    /// Whether that field is left out. With no keys, whether the whole object is.
    pub(crate) fn omits(&self, id: &ObjectId, keys: &[String]) -> bool {
        self.ignored_in(id).any(|ignored| keys.starts_with(ignored))
            || self.rows().any(|rule| matches!(rule, Rule::Kind(is_of_kind) if is_of_kind(id)))
    }

    /// The fields that `revision` changed, and that aren't left out.
    pub(crate) fn heeded<'a>(
        &'a self,
        revision: &'a Revision,
    ) -> impl Iterator<Item = &'a [String]> {
        revision.fields.iter().map(Vec::as_slice).filter(|keys| !self.omits(&revision.id, keys))
    }

    /// An object of the run that left `state`, without what never counts.
    pub(super) fn masked(&self, stored: &Value, id: &ObjectId, state: &State) -> Value {
        let mut object = stored.clone();
        for keys in self.ignored_in(id) {
            field::remove(&mut object, keys);
        }
        for rule in self.rows() {
            match rule {
                Rule::Metadata(key) => field::remove(&mut object, &["metadata", key]),
                Rule::Mask(mask) => mask(&mut object, id, state),
                Rule::Kind(_) | Rule::Summary(_) | Rule::Excuse(_) | Rule::ExcuseByTraces(_) => {}
            }
        }
        object
    }

    /// The same, as it is compared with another run's.
    pub(super) fn comparable(&self, stored: &Value, id: &ObjectId, state: &State) -> Value {
        let mut object = self.masked(stored, id, state);
        for rule in self.rows() {
            if let Rule::Summary(sum_up) = rule {
                sum_up(&mut object, stored);
            }
        }
        object
    }

    pub(super) fn excuses(&self, difference: &Difference) -> bool {
        self.rows().any(|rule| matches!(rule, Rule::Excuse(holds) if holds(difference)))
    }

    pub(crate) fn excuses_by(&self, difference: &Difference, sound: &Trace, raced: &Trace) -> bool {
        self.rows()
            .any(|it| matches!(it, Rule::ExcuseByTraces(holds) if holds(difference, sound, raced)))
    }

    fn rows(&self) -> impl Iterator<Item = &Rule> {
        self.tables.iter().copied().flatten()
    }

    fn ignored_in(&self, id: &ObjectId) -> impl Iterator<Item = &[String]> {
        let is_named = |kind: &String| *kind == id.plural || *kind == id.resource();
        let of_kind = self.ignored.iter().filter(move |it| it.kind.as_ref().is_none_or(is_named));
        of_kind.map(|it| it.keys.as_slice())
    }
}

/// A cluster's controllers write the status of a built-in object whenever they get to it.
fn drop_foreign_status(object: &mut Value, id: &ObjectId, state: &State) {
    if state.foreign_status.contains(id) {
        field::remove(object, &["status"]);
    }
}

fn drop_owners_uids(object: &mut Value, _: &Value) {
    for owner in items_mut(object, "/metadata/ownerReferences") {
        field::remove(owner, &["uid"]);
    }
}
