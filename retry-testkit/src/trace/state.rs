//! What a run left, and what a rival changed on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::path::{ObjectId, Path};

#[derive(Clone, Default)]
pub(crate) struct State {
    /// The client's default.
    pub namespace: String,
    /// As they are stored.
    pub objects: BTreeMap<ObjectId, Arc<Value>>,
    /// Every object of the run, in the order of its first write.
    pub written: Vec<Path>,
    /// The objects whose status a real cluster's controllers may write, and the run didn't.
    pub foreign_status: BTreeSet<ObjectId>,
}

/// An object before and after a rival's writes. It is `Null` while it doesn't exist.
#[derive(Clone)]
pub(crate) struct Change {
    pub path: Path,
    pub before: Arc<Value>,
    pub after: Arc<Value>,
}

impl Change {
    /// Joins it to the last change of its object, if nobody wrote between them.
    pub(crate) fn add_to(self, changes: &mut Vec<Self>) {
        let last = changes.iter_mut().rfind(|it| it.path.id == self.path.id);
        match last.filter(|last| last.after == self.before) {
            Some(last) => last.after = self.after,
            None => changes.push(self),
        }
    }

    /// Whether the object that the rival found is gone from `end`, or made anew.
    pub(crate) fn went_with_object(&self, end: &State) -> bool {
        let uid = |object: &Arc<Value>| object["metadata"]["uid"].clone();
        let is_found = !self.before.is_null() && uid(&self.before) == uid(&self.after);
        is_found && end.objects.get(&self.path.id).map(uid) != Some(uid(&self.after))
    }
}
