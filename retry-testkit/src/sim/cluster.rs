//! The server of one run, and the kit's own dealings with it: it follows what is written, collects
//! garbage and reads the state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::json::meta;
use crate::path::{ObjectId, Path};
use crate::trace::{Abort, Exchange, Journal, State};

pub(super) struct Cluster<'a> {
    pub backend: Box<dyn Backend + 'a>,
    /// Each object that anyone has written, in the order of its first write.
    pub written: Vec<Path>,
    /// Those whose status anyone has written.
    with_status: BTreeSet<ObjectId>,
}

impl<'a> Cluster<'a> {
    pub(super) fn new(backend: Box<dyn Backend + 'a>) -> Self {
        Self { backend, written: Vec::new(), with_status: BTreeSet::new() }
    }

    pub(super) fn fork(&self, seed: u64) -> Option<Cluster<'static>> {
        let (written, with_status) = (self.written.clone(), self.with_status.clone());
        Some(Cluster { backend: self.backend.fork(seed)?, written, with_status })
    }

    /// `Null` if it doesn't exist, or has no name yet.
    pub(super) async fn stored(&mut self, path: &Path) -> Result<Arc<Value>, Abort> {
        if path.id.name.is_empty() || path.id.is_review() {
            return Ok(Arc::default());
        }
        self.backend.get(path).await.map_err(Abort::Backend)
    }

    /// Notes what a request has written. `at` is the index that it has in the log.
    pub(super) async fn follow(
        &mut self,
        exchange: &Exchange,
        at: usize,
        journal: &mut Journal,
    ) -> Result<(), Abort> {
        let Exchange { route, reply, .. } = exchange;
        let is_in_reply = route.method != Method::DELETE
            && exchange.is_about_whole_object()
            && reply["kind"] != "PartialObjectMetadata"
            && !is_dying(reply);
        for path in exchange.written() {
            if path.subresource.as_deref() == Some("status") {
                self.with_status.insert(path.id.clone());
            }
            if self.written.iter().all(|it| it.id != path.id) {
                self.written.push(path.clone());
            }
            if !path.id.is_event() {
                let after =
                    if is_in_reply { Arc::clone(reply) } else { self.stored(&path).await? };
                journal.record((exchange, at), (self.label(&path), path), after);
            }
        }
        Ok(())
    }

    /// Does what a cluster would between two passes: it finishes deletes, and deletes each object
    /// whose owners are all gone.
    pub(super) async fn collect_garbage(&mut self, journal: &mut Journal) -> Result<(), Abort> {
        loop {
            self.backend.finish_deletes();
            // The end of a delete may have taken other objects, or their owners.
            if self.refresh(&journal.paths(is_dying), journal).await? {
                self.refresh(&journal.paths(|it| !it.is_null()), journal).await?;
            }
            let orphans = journal.paths(|it| journal.is_ownerless(it) && !is_dying(it));
            if orphans.is_empty() {
                return Ok(());
            }
            if !self.refresh(&orphans, journal).await? {
                let options = json!({"propagationPolicy": "Background"});
                for path in &orphans {
                    self.backend
                        .own(Method::DELETE, path, &options)
                        .await
                        .map_err(Abort::Backend)?;
                }
                self.refresh(&orphans, journal).await?;
            }
        }
    }

    pub(super) async fn state(&mut self) -> Result<State, Abort> {
        // Otherwise a run that waited to retry would end with fewer objects than one that didn't.
        self.backend.finish_deletes();
        let (mut objects, written) = (BTreeMap::new(), self.written.clone());
        for path in &written {
            let object = self.stored(path).await?;
            if !object.is_null() {
                objects.insert(path.id.clone(), object);
            }
        }
        let is_foreign =
            |id: &&ObjectId| self.backend.has_controller(id) && !self.with_status.contains(id);
        let foreign_status = written.iter().map(|it| &it.id).filter(is_foreign).cloned().collect();
        Ok(State { namespace: self.backend.namespace().into(), objects, written, foreign_status })
    }

    /// Reads those objects again, and says whether any had changed.
    async fn refresh(&mut self, paths: &[Path], journal: &mut Journal) -> Result<bool, Abort> {
        let mut has_changed = false;
        for path in paths {
            let now = self.stored(path).await?;
            let was = journal.replace(self.label(path), path.clone(), &now);
            has_changed |= meta(&was, "resourceVersion") != meta(&now, "resourceVersion");
        }
        Ok(has_changed)
    }

    fn label(&self, path: &Path) -> String {
        path.id.label(self.backend.namespace())
    }
}

fn is_dying(object: &Value) -> bool {
    meta(object, "deletionTimestamp").is_some()
}
