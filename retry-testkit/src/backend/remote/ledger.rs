//! What a run has made on a real server, and which finalizers its clients have added.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::items;
use crate::path::Path;

#[derive(Default)]
pub(super) struct Ledger {
    /// In the order of their first writes.
    pub entries: Vec<Entry>,
    /// The writes that may have landed, though no reply said so.
    pub unanswered: Vec<Sent>,
}

/// An object that the run created, or wrote in a namespace that it created.
pub(super) struct Entry {
    pub path: Path,
    pub uid: String,
    pub added_finalizers: BTreeSet<String>,
    /// Whether it is in the next run's way for as long as it exists.
    pub must_be_gone: bool,
}

/// What is known of a write before its reply.
#[derive(Clone)]
pub(super) struct Sent {
    /// It has no name if the server is to make one up.
    pub path: Path,
    pub generate_name: Option<String>,
    /// That of the object just before, if it was read.
    pub uid_before: Option<String>,
    /// Those that it names, and that the object didn't have just before.
    pub new_finalizers: BTreeSet<String>,
    pub must_be_gone: bool,
}

impl Ledger {
    /// Records that `sent` has left the object as `stored`.
    pub(super) fn record(&mut self, sent: &Sent, stored: &Value) {
        let (mut path, uid) = (sent.path.clone(), metadata(stored, "uid"));
        path.id.name = metadata(stored, "name").into();
        self.entries.retain(|it| it.path.id != path.id || it.uid == uid);
        let index = self.entries.iter().position(|it| it.uid == uid).unwrap_or_else(|| {
            let (added_finalizers, must_be_gone) = (BTreeSet::new(), sent.must_be_gone);
            self.entries.push(Entry { path, uid: uid.into(), added_finalizers, must_be_gone });
            self.entries.len() - 1
        });
        let added = &mut self.entries[index].added_finalizers;
        added.extend(sent.new_finalizers.iter().cloned());
        // One that has gone is someone else's if it comes back.
        added.retain(|name| finalizers(stored).any(|it| it == name));
    }

    pub(super) fn has(&self, object: &Value) -> bool {
        self.entries.iter().any(|it| it.uid == metadata(object, "uid"))
    }

    pub(super) fn has_namespace(&self, name: &str) -> bool {
        self.entries.iter().any(|it| is_namespace(&it.path) && it.path.id.name == name)
    }
}

pub(super) fn is_namespace(path: &Path) -> bool {
    path.id.resource() == "namespaces"
}

/// Empty if it is absent.
pub(super) fn metadata<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"][key].as_str().unwrap_or_default()
}

pub(super) fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["finalizers"]).iter().filter_map(Value::as_str)
}
