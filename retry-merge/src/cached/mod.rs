//! A write from a cached copy, with no read.
//!
//! A copy is only a typed view, and may be trimmed. So the patch has the server `test` each value
//! that it relies on. If the stored JSON is not as the copy suggests, nothing is written.

mod shape;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Part;
use super::json::{keys_of_both, meta, pointer, without_nulls};
use super::patch::Patch;

/// The patch from `before` to `after`. `None` if it takes a read to make it safely.
pub fn patch<K: DeserializeOwned>(before: &Value, after: &Value, part: Part) -> Option<Patch> {
    let version = meta(before, "resourceVersion")?;
    K::deserialize(&without_nulls(after)).ok()?;
    let mut plan = Plan { part, path: Vec::new(), tests: Vec::new(), changes: Vec::new() };
    plan.object::<K>(before, after)?;
    let Plan { mut tests, changes, .. } = plan;
    if changes.is_empty() {
        return None;
    }
    tests.extend(changes);
    Some(Patch::at_version(tests, version))
}

struct Plan<'a> {
    part: Part,
    path: Vec<&'a str>,
    tests: Vec<Value>,
    changes: Vec<Value>,
}

impl<'a> Plan<'a> {
    fn object<K: DeserializeOwned>(&mut self, before: &'a Value, after: &'a Value) -> Option<()> {
        let is_nested = |key| before[key].is_object() && after[key].is_object();
        let changed: Vec<_> = keys_of_both(before, after)
            .filter(|&key| !is_nested(key) && before.get(key) != after.get(key))
            .collect();
        if !changed.is_empty() {
            match shape::field_names::<K>(&self.path) {
                // A field that the copy doesn't show may yet be stored, under an alias.
                Some(names) => {
                    let added = changed.iter().filter(|&&key| before[key].is_null());
                    for key in added {
                        let mut hidden = names.iter().filter(|&name| name != key);
                        if hidden.any(|it| shape::are_one::<K>(&self.path, [key, it], &after[key]))
                        {
                            return None;
                        }
                    }
                }
                // The keys of a map, and the fields of an enum, only make sense together.
                None if !self.path.is_empty() => return self.replace(before, after),
                None => {}
            }
        }

        for key in keys_of_both(before, after) {
            self.path.push(key);
            // `modify_status` stores defaults too, and only the server knows whether it has them.
            let is_checked = self.part == Part::Status && self.path[0] == "status";
            match (&before[key], &after[key]) {
                (old, new) if old == new && (!is_checked || old.is_null()) => {
                    // Only a read tells a stored `null`, which the closure removed, from none.
                    (before.get(key).is_none() || after.get(key).is_some()).then_some(())?;
                }
                (old @ Value::Object(fields), new @ Value::Object(_)) if !fields.is_empty() => {
                    self.object::<K>(old, new)?;
                }
                (old, new) if old == new => self.test(old)?,
                (old, new) => self.replace(old, new)?,
            }
            self.path.pop();
        }
        Some(())
    }

    fn test(&mut self, old: &Value) -> Option<()> {
        let value = without_nulls(old);
        // The server's handler panics when it compares a `null` in a list, and sends no reply.
        if has_null_item(&value) {
            return None;
        }
        self.tests.push(json!({"op": "test", "path": self.pointer(), "value": value}));
        Some(())
    }

    fn replace(&mut self, old: &Value, new: &Value) -> Option<()> {
        let (path, value) = (self.pointer(), without_nulls(new));
        if value == without_nulls(old) {
            return None;
        }
        self.test(old)?;
        self.changes.push(match value {
            Value::Null => json!({"op": "remove", "path": path}),
            value => json!({"op": "add", "path": path, "value": value}),
        });
        Some(())
    }

    fn pointer(&self) -> String {
        self.path.iter().fold(String::new(), |parent, key| pointer(&parent, key))
    }
}

fn has_null_item(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| item.is_null() || has_null_item(item)),
        Value::Object(fields) => fields.values().any(has_null_item),
        _ => false,
    }
}
