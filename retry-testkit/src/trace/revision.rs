//! What one write did to one object. Unlike a comparison of runs, it misses no time and no order.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::exchange::Who;
use crate::field::{self, inside};
use crate::json::{entries, items};
use crate::path::ObjectId;

#[derive(Clone)]
pub(crate) struct Revision {
    pub pass: usize,
    pub who: Who,
    /// The write's index in the log.
    pub at: usize,
    pub id: ObjectId,
    pub label: String,
    /// `Null` while it doesn't exist.
    pub before: Arc<Value>,
    pub after: Arc<Value>,
    /// The keys that lead to each field that changed. A create or a delete has one with no keys.
    pub fields: Vec<Vec<String>>,
}

impl Revision {
    /// That field, before and after.
    pub(crate) fn values(&self, keys: &[String]) -> [&Value; 2] {
        [&self.before, &self.after].map(|it| field::get(it, keys))
    }

    /// Whether it changed the field that a difference has those keys for.
    pub(crate) fn alters(&self, keys: &[String]) -> bool {
        compared(&self.before, keys) != compared(&self.after, keys)
    }
}

/// The field that a difference has those keys for. It names a condition's status by the type.
pub(crate) fn compared<'a>(object: &'a Value, keys: &[String]) -> &'a Value {
    match keys {
        [.., list, name] if list == "conditions" && name.parse::<usize>().is_err() => {
            let all = items(field::get(object, &keys[..keys.len() - 1]));
            all.iter().find(|it| it["type"] == *name).map_or(&Value::Null, |it| &it["status"])
        }
        _ => field::get(object, keys),
    }
}

/// Those in which two versions of an object differ, apart from the server's count of its changes.
pub(crate) fn changed_fields(before: &Value, after: &Value) -> Vec<Vec<String>> {
    if before.is_null() || after.is_null() {
        return vec![Vec::new()];
    }
    let mut found = Vec::new();
    collect(before, after, &[], &mut found);
    found
}

fn collect(before: &Value, after: &Value, keys: &[String], found: &mut Vec<Vec<String>>) {
    let is_servers = |key: &str| match keys {
        [] => key == "apiVersion",
        [only] if only == "metadata" => {
            ["resourceVersion", "managedFields", "generation"].contains(&key)
        }
        _ => false,
    };
    match (before, after) {
        (Value::Object(_) | Value::Null, Value::Object(_)) | (Value::Object(_), Value::Null) => {
            let all: BTreeSet<_> = entries(before).chain(entries(after)).map(|it| it.0).collect();
            for key in all.into_iter().filter(|&key| !is_servers(key) && before[key] != after[key])
            {
                collect(&before[key], &after[key], &inside(keys, key), found);
            }
        }
        (Value::Array(old), Value::Array(new))
            if old.len() == new.len() && !has_moved_items(old, new) =>
        {
            for index in (0..old.len()).filter(|&index| old[index] != new[index]) {
                collect(&old[index], &new[index], &inside(keys, &index), found);
            }
        }
        _ => found.push(keys.to_vec()),
    }
}

fn has_moved_items(old: &[Value], new: &[Value]) -> bool {
    old.iter().zip(new).any(|(old, new)| !is_reordered(old, new))
        && is_reordered(&old.into(), &new.into())
}

/// Whether they have the same words. A text may hold a list too.
pub(crate) fn is_reordered(before: &Value, after: &Value) -> bool {
    let words = |value: &Value| {
        let text = value.to_string().replace("\\n", " ");
        let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_owned);
        (text.len(), words.collect::<BTreeSet<_>>())
    };
    words(before) == words(after)
}
