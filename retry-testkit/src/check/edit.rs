//! A change that one of the kit's own rivals makes to an object.

use serde_json::{Value, json};

use super::state::State;
use crate::path::{ObjectId, Path};

#[derive(Clone)]
pub(super) struct Edit {
    pub target: Target,
    /// The keys that lead to the field.
    pub field: Vec<String>,
    pub value: Value,
}

/// An object of one run, by which to find its like in another.
#[derive(Clone)]
pub(super) struct Target {
    path: Path,
    namespace: String,
    /// Its place among the objects of its kind, in the order of their first writes.
    nth: Option<usize>,
}

impl Target {
    pub(super) fn new(path: &Path, run: &State) -> Self {
        let nth = of_kind(&run.written, &path.id).position(|it| it.id == path.id);
        Self { path: path.clone(), namespace: run.namespace.clone(), nth }
    }

    /// The object of that name, or, for a name that is made up anew, the one in the same place.
    pub(super) fn among(&self, written: &[Path], namespace: &str) -> Path {
        let label = self.path.id.label(&self.namespace);
        let named = written.iter().find(|it| it.id.label(namespace) == label);
        let found = named.or_else(|| of_kind(written, &self.path.id).nth(self.nth?));
        let mut path = self.path.clone();
        path.id.namespace = path.id.namespace.map(|it| it.replace(&self.namespace, namespace));
        path.id = found.map_or(path.id, |it| it.id.clone());
        path
    }
}

fn of_kind<'a>(written: &'a [Path], id: &ObjectId) -> impl Iterator<Item = &'a Path> {
    written.iter().filter(|it| it.id.resource() == id.resource())
}

impl Edit {
    /// The merge patch that makes it.
    pub(super) fn patch(&self) -> Value {
        self.field.iter().rev().fold(self.value.clone(), |inner, key| json!({key: inner}))
    }
}
