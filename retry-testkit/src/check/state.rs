//! What a run left, in a form that can be compared with another run's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::noise::Ignored;
use super::reconcile::forget_history;
use crate::path::{ObjectId, Path};

#[derive(Clone, Default)]
pub(super) struct State {
    /// The client's default.
    pub namespace: String,
    /// With their times and the namespace masked.
    pub objects: BTreeMap<ObjectId, Value>,
    /// Every object of the run, in the order of its first write.
    pub written: Vec<Path>,
}

/// How objects are told apart. One whose name changes from run to run is known only by its kind.
pub(super) struct Names {
    stable: BTreeSet<String>,
    /// The kinds that have an object of the other sort.
    unstable: BTreeSet<String>,
}

impl Names {
    pub(super) fn of(runs: &[State]) -> Self {
        let each: Vec<BTreeSet<_>> =
            runs.iter().map(|run| run.labels().map(|it| it.1).collect()).collect();
        let (mut stable, mut unstable) = (BTreeSet::new(), BTreeSet::new());
        for (id, label) in runs.iter().flat_map(State::labels) {
            if each.iter().all(|it| it.contains(&label)) {
                stable.insert(label)
            } else {
                unstable.insert(id.plural.clone())
            };
        }
        Self { stable, unstable }
    }
}

impl State {
    fn labels(&self) -> impl Iterator<Item = (&ObjectId, String)> {
        self.objects.keys().map(|id| (id, id.label(&self.namespace)))
    }

    /// A map from each object's label to the object, without what is no difference.
    pub(super) fn comparable(&self, names: &Names, ignored: &Ignored) -> Value {
        let mut all = Map::new();
        for (id, label) in self.labels().filter(|it| !ignored.has_kind(it.0)) {
            let mut object = ignored.strip(&self.objects[id]);
            if ignored.is_of_reconciler {
                forget_history(&mut object, &self.objects[id]["metadata"]["generation"]);
            }
            if names.stable.contains(&label) || !names.unstable.contains(&id.plural) {
                all.insert(label, object);
            } else if let Value::Array(list) =
                all.entry(format!("{}/*", id.plural)).or_insert(Value::Array(Vec::new()))
            {
                list.push(object);
            }
        }
        all.into()
    }
}
