//! What a run left, in a form that can be compared with another run's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::edit::{Edit, Target};
use crate::path::{ObjectId, Path};

const SERVERS_METADATA: [&str; 6] =
    ["resourceVersion", "uid", "generation", "managedFields", "name", "namespace"];

#[derive(Clone)]
pub(super) struct State {
    /// The client's default.
    pub namespace: String,
    pub objects: BTreeMap<ObjectId, Value>,
    /// Every object of the run, in the order of its first write.
    pub written: Vec<Path>,
}

/// The object that one of the kit's rivals edited.
pub(super) struct Mark {
    pub id: ObjectId,
    pub uid: Value,
}

/// How objects are told apart. One whose name changes from run to run is known only by its kind.
pub(super) struct Names {
    stable: BTreeSet<String>,
    /// The kinds that have an object of the other sort.
    unstable: BTreeSet<String>,
}

impl Names {
    pub(super) fn of(runs: &[State]) -> Self {
        let in_all = |label: &String| runs.iter().all(|run| run.labels().any(|it| it.1 == *label));
        let (mut stable, mut unstable) = (BTreeSet::new(), BTreeSet::new());
        for (id, label) in runs.iter().flat_map(State::labels) {
            if in_all(&label) {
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

    /// This state, had the edit that `raced` got been made at the end.
    pub(super) fn marked(mut self, edit: &Edit, mark: &Mark, raced: &Self) -> Self {
        // It went with the object, if the call deleted that or made it anew.
        let is_kept =
            raced.objects.get(&mark.id).is_some_and(|it| it["metadata"]["uid"] == mark.uid);
        let Some(path) = raced.written.iter().find(|it| is_kept && it.id == mark.id) else {
            return self;
        };
        let path = Target::new(path, raced).among(&self.written, &self.namespace);
        if let Some(object) = self.objects.get_mut(&path.id) {
            json_patch::merge(object, &edit.patch());
        }
        self
    }

    /// A map from each object's label to the object, without what is no difference.
    pub(super) fn comparable(&self, names: &Names, ignored: &[String]) -> Value {
        let mut all = Map::new();
        for (id, label) in self.labels() {
            let mut object = self.objects[id].clone();
            for pointer in
                ignored.iter().chain(&SERVERS_METADATA.map(|it| format!("/metadata/{it}")))
            {
                remove(&mut object, pointer);
            }
            self.mask(&mut object);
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

    fn mask(&self, value: &mut Value) {
        match value {
            Value::String(text) if is_timestamp(text) => "(a time)".clone_into(text),
            Value::String(text) => *text = text.replace(&self.namespace, "default"),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask(field)),
            _ => {}
        }
    }
}

fn remove(object: &mut Value, pointer: &str) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
        fields.remove(&key.replace("~1", "/").replace("~0", "~"));
    } else if let Some(item) = object.pointer_mut(pointer) {
        item.take();
    }
}

fn is_timestamp(text: &str) -> bool {
    let fits = |(found, wanted): (u8, u8)| match wanted {
        b'0' => found.is_ascii_digit(),
        wanted => found == wanted,
    };
    let (shape, is_zone) =
        ("0000-00-00T00:00:00", |c: char| c.is_ascii_digit() || ".:+-Z".contains(c));
    text.bytes().zip(shape.bytes()).all(fits)
        && text.get(shape.len()..).is_some_and(|it| it.chars().all(is_zone))
}
