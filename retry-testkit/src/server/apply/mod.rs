//! Server-side apply, and the record of owners that every write keeps for it.

mod fields;
mod managers;
mod merge;
mod parts;

use std::sync::LazyLock;

use std::time::SystemTime;

use serde_json::Value;

use super::refusal::Refusal;
use super::schema::{Schema, zero};
use crate::clock::timestamp;
use crate::json::{is_empty, items, meta, set};
pub(super) use fields::Fields;
pub(super) use managers::Managers;
use managers::{Manager, Operation, Record};
use parts::{Changes, changes, fields_of};

/// What no manager owns.
#[rustfmt::skip]
static UNOWNED: LazyLock<Fields> = LazyLock::new(|| Fields::at(&[
    "apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace", "metadata.creationTimestamp",
    "metadata.selfLink", "metadata.uid", "metadata.generation", "metadata.managedFields",
    "metadata.resourceVersion",
]));

/// Who writes, and to which endpoint.
pub(super) struct Writer<'a> {
    pub time: SystemTime,
    pub name: &'a str,
    pub subresource: Option<&'a str>,
    pub api_version: &'a str,
    pub schema: &'a Schema,
    /// What the endpoint doesn't store, as the main one doesn't the status.
    pub ignored: Fields,
}

impl Writer<'_> {
    /// Makes the writer the only owner of what it changes from `old` to `new`.
    pub(super) fn update(&self, old: Option<&Value>, new: &mut Value) {
        let mut managers = old.map(Managers::of).unwrap_or_default();
        let (sent, stored) =
            (&new["metadata"]["managedFields"], old.map(|it| &it["metadata"]["managedFields"]));
        if self.subresource.is_none() && Some(sent) != stored {
            let is_reset = matches!(items(sent), [only] if is_empty(only));
            let sent = Managers::of(new);
            managers = if is_reset || !sent.0.is_empty() { sent } else { managers };
        }
        // An object that has no record gets one only from an apply.
        if old.is_none() || !managers.0.is_empty() {
            self.record_update(self.name, old, new, &mut managers);
        }
        managers.store_in(new);
    }

    fn record_update(&self, name: &str, old: Option<&Value>, new: &Value, managers: &mut Managers) {
        let Changes { set, removed } = self.changes(old.unwrap_or(&zero(self.schema)), new);
        managers.release(&removed.or(&set));
        let set = set.without(&UNOWNED);
        if !set.is_empty() {
            let manager = self.manager(name, Operation::Update(self.api_version.to_owned()));
            let before = managers.0.remove(&manager).unwrap_or_default();
            managers
                .0
                .insert(manager, self.record(before.fields.or(&set), Some(timestamp(self.time))));
        }
    }

    /// The object that applying gives, before its defaults.
    pub(super) fn apply(
        &self,
        old: Option<&Value>,
        applied: &Value,
        force: bool,
    ) -> Result<Value, Refusal> {
        if !applied["metadata"]["managedFields"].is_null() {
            return Err(Refusal::BadRequest("metadata.managedFields must be nil".to_owned()));
        }
        if let Some(why) = merge::misfit(applied, self.schema) {
            let name = meta(applied, "name").unwrap_or_default();
            return Err(Refusal::Internal(format!(
                "failed to create typed patch object ({name}): {why}"
            )));
        }
        let mut stored = old.cloned().unwrap_or_else(|| zero(self.schema));
        let mut managers = Managers::of(&stored);
        set(&mut stored, "metadata.managedFields", Value::Null);
        if managers.0.is_empty() {
            self.record_update("before-first-apply", None, &stored, &mut managers);
        }

        let manager = self.manager(self.name, Operation::Apply);
        let last = managers.0.remove(&manager).unwrap_or_default();
        let fields = fields_of(applied, self.schema).outside(&self.ignored);
        let mut new = merge::merge(&stored, applied, self.schema);
        let has_dropped_some = !last.fields.clone().without(&fields).is_empty();
        if has_dropped_some {
            let owned = managers.0.values().fold(fields.clone(), |all, it| all.or(&it.fields));
            new = merge::prune(&new, last.fields, owned, self.schema);
        }

        let Changes { set, removed } = self.changes(&stored, &new);
        let taken = managers.0.iter().flat_map(|(owner, record)| {
            record.fields.and(&set).paths().into_iter().map(|path| (owner.to_string(), path))
        });
        let taken: Vec<_> = taken.collect();
        if !force && !taken.is_empty() {
            return Err(Refusal::Owned(taken));
        }
        managers.release(&removed.or(&set));
        let time = if new == stored { last.time } else { Some(timestamp(self.time)) };
        managers.0.insert(manager, self.record(fields.without(&UNOWNED), time));
        managers.store_in(&mut new);
        Ok(new)
    }

    fn changes(&self, old: &Value, new: &Value) -> Changes {
        let Changes { set, removed } = changes(Some(old), Some(new), self.schema);
        Changes { set: set.outside(&self.ignored), removed: removed.outside(&self.ignored) }
    }

    fn manager(&self, name: &str, operation: Operation) -> Manager {
        Manager { name: name.to_owned(), operation, subresource: self.subresource.map(Into::into) }
    }

    fn record(&self, fields: Fields, time: Option<String>) -> Record {
        Record { fields, api_version: self.api_version.to_owned(), time }
    }
}
