//! The recent changes of each kind, from which watches are served.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::kinds::Resource;
use crate::path::ObjectId;

/// How many changes of one kind are kept.
const KEPT: usize = 1000;

#[derive(Clone, Default)]
pub(super) struct Changes(BTreeMap<Resource, Recent>);

#[derive(Clone, Default)]
struct Recent {
    /// The oldest comes first.
    changes: VecDeque<Change>,
    /// The version of the last one that was dropped.
    dropped: u64,
}

#[derive(Clone)]
pub(super) struct Change {
    pub version: u64,
    pub namespace: Option<String>,
    pub before: Option<Arc<Value>>,
    pub after: Option<Arc<Value>>,
}

/// Some of the changes that were asked for are no longer kept. A watch can start from this version.
pub(super) struct Expired(pub u64);

impl Changes {
    pub(super) fn add(
        &mut self,
        id: &ObjectId,
        version: u64,
        [before, after]: [Option<Arc<Value>>; 2],
    ) {
        let recent = self.0.entry((id.group.clone(), id.plural.clone())).or_default();
        if recent.changes.len() == KEPT {
            recent.dropped = recent.changes.pop_front().map_or(0, |it| it.version);
        }
        recent.changes.push_back(Change {
            version,
            namespace: id.namespace.clone(),
            before,
            after,
        });
    }

    /// The first of that kind after `version`.
    pub(super) fn next(&self, kind: &Resource, version: u64) -> Result<Option<&Change>, Expired> {
        let Some(Recent { changes, dropped }) = self.0.get(kind) else { return Ok(None) };
        if version < *dropped {
            return Err(Expired(*dropped));
        }
        Ok(changes.get(changes.partition_point(|it| it.version <= version)))
    }
}
