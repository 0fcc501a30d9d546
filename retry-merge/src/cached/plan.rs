//! The operations of a cached copy's patch: what to change, and what must be stored for that to be right.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::shape::{Found, Shape};
use super::{Tests, lacking, test_whole};
use crate::ask::{NOVEL_KEY, Place};
use crate::json::{fields, has_null_field, items, keys_of_both, pointer};
use crate::patch::Operation;
use crate::{Part, Patch};

/// The test of a whole object leaves these out. The server keeps them when a write has none.
const MANAGED_FIELDS: &str = "/metadata/managedFields";

#[derive(Default)]
pub(super) struct Plan {
    tests: Tests,
    changes: Vec<Operation>,
}

impl Plan {
    /// `None` if no test could show that the change is safe.
    pub(super) fn new(root: &Place<'_>, merged: &Value, part: Part, shape: &Shape) -> Option<Self> {
        let mut plan = Self::default();
        plan.object(root, merged, &[], shape, false)?;
        if part == Part::Status && !plan.changes.is_empty() {
            plan.test_defaults(&root.field("status", "status"), &merged["status"], "/status");
        }
        lacking::test(root, &[], shape, &mut plan.tests)?;
        Some(plan)
    }

    /// The JSON pointers of the tested values that have a `null` field.
    pub(super) fn tested_with_nulls(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter(|it| has_null_field(&it.1)).map(|it| &*it.0)
    }

    /// `None` if nothing changes, which only a read can confirm.
    pub(super) fn into_patch(self, version: &str) -> Option<Patch> {
        // The server's handler panics when it compares a `null` in a list, and sends no reply.
        if self.changes.is_empty() || self.tests.iter().any(|it| has_null_item(&it.1)) {
            return None;
        }
        // A rival may have put one there, so a stale copy must fail first. That makes its 409 a 422.
        let tests_a_container = self.tests.iter().any(|it| it.1.is_object() || it.1.is_array());
        let first = tests_a_container.then(|| (Patch::VERSION.to_owned(), version.into()));
        let mut met = HashSet::new();
        let tests = first.into_iter().chain(self.tests).filter(|test| met.insert(test.0.clone()));
        let mut operations = Vec::new();
        for (path, value) in tests {
            if path.is_empty() {
                // To remove what isn't there would fail.
                operations.push(Operation::Add(MANAGED_FIELDS.to_owned(), json!([])));
                operations.push(Operation::Remove(MANAGED_FIELDS.to_owned()));
            }
            operations.push(Operation::Test(path, value));
        }
        operations.extend(self.changes);
        Some(Patch::at_version(operations, version))
    }

    /// With `is_tested`, an ancestor is tested as a whole.
    fn object(
        &mut self,
        old: &Place<'_>,
        merged: &Value,
        keys: &[&str],
        shape: &Shape,
        mut is_tested: bool,
    ) -> Option<()> {
        let path = old.pointer();
        let (nested, own): (Vec<_>, Vec<_>) = keys_of_both(old.held, merged)
            .filter(|key| old.held.get(key) != merged.get(key))
            .partition(|key| old.held[key].is_object() && merged[key].is_object());

        if !is_tested && !can_change_alone(old, merged, [&own, &nested], keys, shape) {
            test_whole(path.clone(), old.held, &mut self.tests)?;
            is_tested = true;
        }
        for key in own {
            let path = pointer(&path, key);
            if !is_tested {
                self.test_old(&path, &old.field(key, key));
            }
            self.changes.push(match merged.get(key) {
                Some(value) => Operation::Add(path, value.clone()),
                None => Operation::Remove(path),
            });
        }
        nested.into_iter().try_for_each(|key| {
            let keys = [keys, &[key]].concat();
            self.object(&old.field(key, key), &merged[key], &keys, shape, is_tested)
        })
    }

    /// Tests a value that is replaced or removed. A `None` in it may be stored as `null` or not at all,
    /// and only a test of that one field passes for both.
    fn test_old(&mut self, path: &str, old: &Place<'_>) {
        // A map that the type skips when empty may only look empty, in a trimmed copy.
        let is_skipped_when_empty = || old.read(json!({})).is_ok_and(|it| it.is_null());
        if old.held.is_object() && has_null_field(old.held) && !is_skipped_when_empty() {
            for (key, _) in fields(old.held) {
                self.test_old(&pointer(path, key), &old.field(key, key));
            }
        } else {
            self.tests.push((path.to_owned(), old.held.clone()));
        }
    }

    /// `modify_status` stores defaults too, and only the server knows whether it has them. They are
    /// tested and not written, since a copy that was trimmed shows a default where there is data.
    fn test_defaults(&mut self, old: &Place<'_>, merged: &Value, path: &str) {
        if !old.held.is_object() || !merged.is_object() {
            return;
        }
        for key in old.possible_defaults() {
            let path = pointer(path, key);
            match &old.held[key] {
                // This passes if the object is there, whatever else it holds.
                Value::Object(_) => self.tests.push((pointer(&path, NOVEL_KEY), Value::Null)),
                value if *value == merged[key] => self.tests.push((path, value.clone())),
                _ => {}
            }
        }
        for (key, _) in fields(old.held).filter(|it| it.1.is_object()) {
            self.test_defaults(&old.field(key, key), &merged[key], &pointer(path, key));
        }
    }
}

/// Whether the fields `own`, and what is in the fields `nested`, can change whatever else is stored
/// beside them. Those of an enum can't, nor the keys of a map that may hold another spelling of one.
fn can_change_alone(
    old: &Place<'_>,
    merged: &Value,
    [own, nested]: [&[&str]; 2],
    keys: &[&str],
    shape: &Shape,
) -> bool {
    if let ["metadata", "labels" | "annotations"] = keys {
        return true;
    }
    let Found::Struct(names) = (shape.found)(keys) else {
        // The root is often a struct with a flattened `TypeMeta`. Only a string could be a variant's tag.
        let is_no_tag = |key: &str| keys.is_empty() && !old.held[key].is_string();
        let may_respell = |key: &&str| {
            !keys.is_empty() && old.may_respell(key, merged.get(key).unwrap_or(&old.held[key]))
        };
        return own.iter().all(|key| is_no_tag(key) || old.is_entry(key))
            && !own.iter().chain(nested).any(may_respell);
    };
    // A field that the copy doesn't show may yet be stored, under an alias.
    let has_alias = |key: &str| {
        let mut others = names.iter().filter(|&&name| name != key);
        others.any(|name| (shape.are_one)(keys, [key, name], &merged[key]))
    };
    !own.iter().any(|key| old.held[key].is_null() && has_alias(key))
}

fn has_null_item(value: &Value) -> bool {
    items(value).iter().any(|item| item.is_null() || has_null_item(item))
        || fields(value).any(|(_, it)| has_null_item(it))
}
