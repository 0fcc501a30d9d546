//! A change that one of the kit's own rivals makes to an object.

use std::sync::Arc;

use serde_json::{Value, json};

use super::state::{Change, State};
use crate::path::{ObjectId, Path};

#[derive(Clone)]
pub(crate) struct Edit {
    pub target: Target,
    /// The keys that lead to the field.
    pub field: Vec<String>,
    pub operation: Operation,
}

#[derive(Clone)]
pub(crate) enum Operation {
    Set(Value),
    /// Adds an item to a list.
    Push(Value),
    /// Takes an item from a list.
    Remove(Value),
}

/// An object of one run, by which to find its like in another.
#[derive(Clone)]
pub(crate) struct Target {
    path: Path,
    namespace: String,
    /// Its place among the objects of its kind, in the order of their first writes.
    nth: Option<usize>,
}

impl Target {
    pub(crate) fn new(path: &Path, run: &State) -> Self {
        let nth = of_kind(&run.written, &path.id).position(|it| it.id == path.id);
        Self { path: path.clone(), namespace: run.namespace.clone(), nth }
    }

    /// The object of that name, or, for a name that is made up anew, the one in the same place.
    pub(crate) fn among(&self, written: &[Path], namespace: &str) -> Path {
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
    /// The merge patch that makes it. `None` if `object` has no place for it.
    pub(crate) fn patch(&self, object: &Value) -> Option<Value> {
        let mut edited = Value::Object(object.as_object()?.clone());
        let place = self.field.iter().try_fold(&mut edited, |value, key| match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            Value::Object(_) | Value::Null => Some(&mut value[key]),
            _ => None,
        })?;
        match (&self.operation, place) {
            (Operation::Set(value), place) => *place = value.clone(),
            (Operation::Push(item), Value::Array(items)) => items.push(item.clone()),
            (Operation::Push(item), place @ Value::Null) => *place = json!([item]),
            (Operation::Remove(item), Value::Array(items)) => {
                items.remove(items.iter().position(|it| it == item)?);
            }
            (Operation::Push(_) | Operation::Remove(_), _) => return None,
        }
        Some(only(&edited, &self.field))
    }

    /// `state`, had the edit that made `change` in `raced` come at its end.
    pub(crate) fn made_last(&self, mut state: State, change: &Change, raced: &State) -> State {
        let path = Target::new(&change.path, raced).among(&state.written, &state.namespace);
        let object = state.objects.get_mut(&path.id).filter(|_| !change.went_with_object(raced));
        if let Some((patch, object)) = object.and_then(|it| Some((self.patch(it)?, it))) {
            json_patch::merge(Arc::make_mut(object), &patch);
        }
        state
    }
}

/// `value` with nothing but that field, or the whole of a list on the way to it.
fn only(value: &Value, keys: &[String]) -> Value {
    match keys.split_first() {
        Some((key, rest)) if value.is_object() => json!({key: only(&value[key], rest)}),
        _ => value.clone(),
    }
}
