//! Each object of a run as it was last stored, and each write that changed one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::revision::{Revision, changed_fields};
use crate::check::field::items;
use crate::check::log::{Exchange, is_event};
use crate::check::world::{World, stores_nothing};
use crate::json::{meta, text};
use crate::path::Path;
use crate::server::is_built_in;

#[derive(Clone, Default)]
pub(in crate::check) struct Journal {
    /// The number of the pass that is under way.
    pub pass: usize,
    /// Those of `setup` and of Events are left out.
    pub revisions: Vec<Revision>,
    /// By label. An object that has gone is `Null`.
    known: BTreeMap<String, (Path, Arc<Value>)>,
    /// The UIDs of the objects that have gone.
    gone: BTreeSet<String>,
}

impl Journal {
    /// `at` is the index that `exchange` has in the log.
    pub(in crate::check) async fn record(
        &mut self,
        world: &mut World<'_>,
        exchange: &Exchange,
        at: usize,
    ) -> Result<(), String> {
        let Exchange { who, aim, reply, .. } = exchange;
        let is_whole = aim.method != Method::DELETE
            && exchange.is_about_whole_object()
            && reply["kind"] != "PartialObjectMetadata"
            && meta(reply, "deletionTimestamp").is_none();
        for path in written_by(exchange) {
            let after = if is_whole { Arc::clone(reply) } else { stored(world, &path).await? };
            let (id, label) = (path.id.clone(), path.id.label(&world.namespace));
            let before = self.replace(label.clone(), path, &after);
            let version = meta(&before, "resourceVersion");
            if self.pass == 0 || (version.is_some() && version == meta(&after, "resourceVersion")) {
                continue;
            }
            let mut fields = changed_fields(&before, &after);
            // A cluster's controllers may have written it meanwhile.
            if is_built_in(&id) && aim.subresource.as_deref() != Some("status") {
                fields.retain(|keys| keys.first().is_none_or(|it| it != "status"));
            }
            if !fields.is_empty() {
                let (pass, who) = (self.pass, *who);
                self.revisions.push(Revision { pass, who, at, id, label, before, after, fields });
            }
        }
        Ok(())
    }

    /// Does what a cluster would between two passes: it finishes deletes, and deletes each object
    /// whose owners are all gone.
    pub(super) async fn collect_garbage(&mut self, world: &mut World<'_>) -> Result<(), String> {
        let is_dying = |object: &Value| meta(object, "deletionTimestamp").is_some();
        loop {
            world.finish_deletes();
            // The end of a delete may have taken other objects, or their owners.
            if self.refresh(world, &self.paths(is_dying)).await? {
                self.refresh(world, &self.paths(|it| !it.is_null())).await?;
            }
            let orphans = self.paths(|it| self.is_ownerless(it) && !is_dying(it));
            if orphans.is_empty() {
                return Ok(());
            }
            if !self.refresh(world, &orphans).await? {
                let options = json!({"propagationPolicy": "Background"});
                for path in &orphans {
                    world.own(Method::DELETE, path, &options).await?;
                }
                self.refresh(world, &orphans).await?;
            }
        }
    }

    /// Whether it has owners, and the run has seen each of them go.
    pub(in crate::check) fn is_ownerless(&self, object: &Value) -> bool {
        let owners = items(&object["metadata"]["ownerReferences"]);
        !owners.is_empty() && owners.iter().all(|it| self.gone.contains(text(&it["uid"])))
    }

    pub(in crate::check) fn since(&self, pass: usize) -> &[Revision] {
        &self.revisions[self.revisions.partition_point(|it| it.pass < pass)..]
    }

    /// The object with that label, as it was last stored.
    pub(super) fn last(&self, label: &str) -> Option<&Value> {
        Some(&self.known.get(label)?.1)
    }

    /// The object with that label before that pass, and at the end. `None` if it is absent either time.
    pub(super) fn span(&self, label: &str, pass: usize) -> Option<[&Value; 2]> {
        let end = self.last(label)?;
        let first = self.since(pass).iter().find(|it| it.label == label);
        Some([first.map_or(end, |it| &it.before), end])
            .filter(|it| !it[0].is_null() && !end.is_null())
    }

    fn paths(&self, picks: impl Fn(&Value) -> bool) -> Vec<Path> {
        self.known.values().filter(|it| picks(&it.1)).map(|it| it.0.clone()).collect()
    }

    /// Reads those objects again, and says whether any had changed.
    async fn refresh(&mut self, world: &mut World<'_>, paths: &[Path]) -> Result<bool, String> {
        let mut has_changed = false;
        for path in paths {
            let now = stored(world, path).await?;
            let was = self.replace(path.id.label(&world.namespace), path.clone(), &now);
            has_changed |= meta(&was, "resourceVersion") != meta(&now, "resourceVersion");
        }
        Ok(has_changed)
    }

    fn replace(&mut self, label: String, path: Path, now: &Arc<Value>) -> Arc<Value> {
        let was =
            self.known.insert(label, (path, Arc::clone(now))).map(|it| it.1).unwrap_or_default();
        self.gone
            .extend(meta(&was, "uid").filter(|&it| Some(it) != meta(now, "uid")).map(Into::into));
        was
    }
}

async fn stored(world: &mut World<'_>, path: &Path) -> Result<Arc<Value>, String> {
    Ok(Arc::new(world.own(Method::GET, path, &Value::Null).await?.unwrap_or_default()))
}

/// The objects that a request may have changed, apart from Events.
fn written_by(exchange: &Exchange) -> Vec<Path> {
    let is_stored = |it: &&Path| exchange.has_landed() && !is_event(&it.id) && !stores_nothing(it);
    let Some(mut path) = exchange.path.as_ref().filter(is_stored).cloned() else {
        return Vec::new();
    };
    if path.id.name.is_empty() {
        let Some(name) = meta(&exchange.reply, "name") else {
            return exchange.collection_deleted().map(|it| it.0).collect();
        };
        path.id.name = name.into();
    }
    vec![path]
}
