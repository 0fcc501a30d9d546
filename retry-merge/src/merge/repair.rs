//! Mends an object whose fields only make sense together. An enum's new variant may need a field that
//! was only a default, or give a meaning to one that was unknown.

use serde_json::Value;

use super::walk::Walk;
use crate::ask::digest::digest;
use crate::ask::{Names, Place, reads_as};
use crate::json::{fields, without_nulls};

impl Walk {
    /// `merged`, or the least change to it that reads as the closure's object does. If there is none,
    /// an ancestor may mend it, or else the gate refuses.
    pub(super) fn repaired(&self, old: &Place<'_>, new: &Place<'_>, merged: Value) -> Value {
        let read = |value: &Value| new.read(value.clone()).ok().map(|it| without_nulls(&it));
        let Some(wanted) = read(new.seen) else { return merged };
        let is_right = |value: &Value| reads_as(&wanted, || read(value));
        if is_right(&merged) {
            return merged;
        }

        let mut mended = merged.clone();
        let names = Names::of(old);
        for (key, value) in fields(new.seen).filter(|(key, _)| merged.get(key).is_none()) {
            let is_needed = !value.is_null() || self.keeps_null(new, key);
            if is_needed && names.other(key, value).is_none() {
                mended[key] = self.fresh(&new.field(key, key));
            }
        }
        if let (Some(found), Value::Object(mended)) = (read(&mended), &mut mended) {
            mended.retain(|key, _| found[key].is_null() || !wanted[key].is_null());
            for (key, value) in fields(&wanted) {
                let is_wrong = digest(value) != digest(&found[key]) && mended.contains_key(key);
                if is_wrong && old.field(key, key).unknown().is_empty() {
                    mended[key] = self.fresh(&new.field(key, key));
                }
            }
        }
        if is_right(&mended) {
            return mended;
        }

        let replaced = self.fresh(new);
        if is_right(&replaced) && old.unknown().is_empty() { replaced } else { merged }
    }
}
