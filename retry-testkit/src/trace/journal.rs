//! Each object of a run as it was last stored, and each write that changed one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::exchange::{Exchange, Who};
use super::revision::{Revision, changed_fields};
use crate::json::{items, meta, text};
use crate::path::Path;
use crate::server::is_built_in;

#[derive(Clone, Default)]
pub(crate) struct Journal {
    /// Those made during passes. Events are left out.
    pub revisions: Vec<Revision>,
    /// By label. An object that has gone is `Null`.
    known: BTreeMap<String, (Path, Arc<Value>)>,
    /// The UIDs of the objects that have gone.
    gone: BTreeSet<String>,
}

impl Journal {
    /// Notes that `write`, which has the index `at` in the log, left the object at `path` as `after`.
    pub(crate) fn record(
        &mut self,
        (write, at): (&Exchange, usize),
        (label, path): (String, Path),
        after: Arc<Value>,
    ) {
        let id = path.id.clone();
        let before = self.replace(label.clone(), path, &after);
        let version = meta(&before, "resourceVersion");
        if write.pass == 0 || (version.is_some() && version == meta(&after, "resourceVersion")) {
            return;
        }
        let mut fields = changed_fields(&before, &after);
        // A cluster's controllers may have written it meanwhile.
        if is_built_in(&id) && write.route.subresource.as_deref() != Some("status") {
            fields.retain(|keys| keys.first().is_none_or(|it| it != "status"));
        }
        if !fields.is_empty() {
            let who = if write.who == Who::Lost { Who::Subject } else { write.who };
            let pass = write.pass;
            self.revisions.push(Revision { pass, who, at, id, label, before, after, fields });
        }
    }

    /// Notes how an object is stored now, and returns how it was.
    pub(crate) fn replace(&mut self, label: String, path: Path, now: &Arc<Value>) -> Arc<Value> {
        let was =
            self.known.insert(label, (path, Arc::clone(now))).map(|it| it.1).unwrap_or_default();
        self.gone
            .extend(meta(&was, "uid").filter(|&it| Some(it) != meta(now, "uid")).map(Into::into));
        was
    }

    /// Whether it has owners, and the run has seen each of them go.
    pub(crate) fn is_ownerless(&self, object: &Value) -> bool {
        let owners = items(&object["metadata"]["ownerReferences"]);
        !owners.is_empty() && owners.iter().all(|it| self.gone.contains(text(&it["uid"])))
    }

    pub(crate) fn since(&self, pass: usize) -> &[Revision] {
        &self.revisions[self.revisions.partition_point(|it| it.pass < pass)..]
    }

    /// Whether the request with that index in the log changed anything.
    pub(crate) fn has_change_at(&self, at: usize) -> bool {
        self.revisions.binary_search_by_key(&at, |it| it.at).is_ok()
    }

    /// The object with that label, as it was last stored.
    pub(crate) fn last(&self, label: &str) -> Option<&Value> {
        Some(&self.known.get(label)?.1)
    }

    /// The object with that label before that pass, and at the end. `None` if it is absent either time.
    pub(crate) fn span(&self, label: &str, pass: usize) -> Option<[&Value; 2]> {
        let end = self.last(label)?;
        let first = self.since(pass).iter().find(|it| it.label == label);
        Some([first.map_or(end, |it| &it.before), end])
            .filter(|it| !it[0].is_null() && !end.is_null())
    }

    /// Whether that object was there when that pass began.
    pub(crate) fn has_before(&self, label: &str, pass: usize) -> bool {
        let first = self.since(pass).iter().find(|it| it.label == label && it.who != Who::Then);
        first.map(|it| &*it.before).or(self.last(label)).is_some_and(|it| !it.is_null())
    }

    pub(crate) fn paths(&self, picks: impl Fn(&Value) -> bool) -> Vec<Path> {
        self.known.values().filter(|it| picks(&it.1)).map(|it| it.0.clone()).collect()
    }
}
