//! What a cluster's controllers and kubelets do to finish a delete.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::delete::{CRD_CLEANUP, FOREGROUND, GRACE, ORPHAN, delete, is_released};
use super::options::Deletion;
use super::store::{Store, resource_defined_by};
use crate::json::{at, finalizers, items, set, text};
use crate::path::{ObjectId, Path};

/// How long they take.
const DELAY: Duration = Duration::from_secs(1);

impl Store {
    /// Finishes the deletes that are old enough.
    pub(super) fn catch_up(&mut self) {
        self.finish_deletes_after(DELAY);
    }

    /// When the next delete will be old enough.
    pub(super) fn next_catch_up(&self) -> Option<Instant> {
        let now = Instant::now();
        self.deleted_at.values().map(|since| *since + DELAY).filter(|due| *due > now).min()
    }

    /// Finishes every delete now, as far as nobody else's finalizer holds it.
    pub(crate) fn finish_deletes(&mut self) {
        self.finish_deletes_after(Duration::ZERO);
    }

    fn finish_deletes_after(&mut self, delay: Duration) {
        let mut seen = None;
        while seen.replace(self.version) != Some(self.version) {
            let due = self.deleted_at.iter().filter(|it| it.1.elapsed() >= delay);
            for (id, since) in due.map(|(id, since)| (id.clone(), *since)).collect::<Vec<_>>() {
                self.advance(&id, since);
            }
        }
    }

    fn advance(&mut self, id: &ObjectId, since: Instant) {
        let Some(object) = self.objects.get(id).cloned() else { return };
        let mut left = finalizers(&object).to_vec();
        left.retain(|finalizer| !self.finalize(id, &object, text(finalizer), since));
        let is_emptied = id.resource() == "namespaces"
            && self.delete_all(|it, _| it.namespace.as_ref() == Some(&id.name), since);

        let Some(mut new) = self.objects.get(id).map(|it| Value::clone(it)) else { return };
        set_list(&mut new, "metadata.finalizers", left);
        if is_emptied {
            let mut own = items(&new["spec"]["finalizers"]).to_vec();
            own.retain(|it| it != "kubernetes");
            set_list(&mut new, "spec.finalizers", own);
        }
        if !at(&new, GRACE).is_null() {
            set(&mut new, GRACE, 0.into());
        }
        if is_released(&new) {
            self.remove(id);
        } else if self.objects.get(id).is_none_or(|it| **it != new) {
            self.save(id, new);
        }
    }

    /// Does the work that a finalizer of the cluster's stands for, and says whether that is done.
    fn finalize(&mut self, id: &ObjectId, object: &Value, finalizer: &str, since: Instant) -> bool {
        let uid = &object["metadata"]["uid"];
        match finalizer {
            ORPHAN => {
                self.disown(uid, |_| true);
                true
            }
            FOREGROUND => {
                let uids: Vec<_> =
                    self.objects.values().map(|it| it["metadata"]["uid"].clone()).collect();
                let is_other = |it: &Value| it["uid"] != *uid && uids.contains(&it["uid"]);
                self.disown(uid, |dependent| owners(dependent).iter().any(is_other));
                self.delete_all(|_, it| owners(it).iter().any(|it| it["uid"] == *uid), since);
                let blocks = |it: &Value| it["uid"] == *uid && it["blockOwnerDeletion"] == true;
                !self.objects.values().flat_map(|it| owners(it)).any(blocks)
            }
            CRD_CLEANUP => resource_defined_by(id, object).is_some_and(|(group, plural)| {
                self.delete_all(|it, _| it.group == group && it.plural == plural, since)
            }),
            "kubernetes.io/pvc-protection" => {
                let pods = ObjectId { plural: "pods".into(), ..id.clone() };
                let running =
                    self.all(&pods).map(|it| &it.1["spec"]).filter(|it| !it["nodeName"].is_null());
                let mut volumes = running.flat_map(|it| items(&it["volumes"]));
                !volumes.any(|it| it["persistentVolumeClaim"]["claimName"] == id.name)
            }
            "kubernetes.io/vac-protection" => true,
            "kubernetes.io/pv-protection" => object["status"]["phase"] != "Bound",
            _ => false,
        }
    }

    /// Takes the owner with that UID from the dependents that `is_spared` picks.
    fn disown(&mut self, uid: &Value, is_spared: impl Fn(&Value) -> bool) {
        for (id, mut dependent) in
            self.picked(|_, it| owners(it).iter().any(|it| it["uid"] == *uid) && is_spared(it))
        {
            let others =
                owners(&dependent).iter().filter(|it| it["uid"] != *uid).cloned().collect();
            set_list(&mut dependent, "metadata.ownerReferences", others);
            self.save(&id, dependent);
        }
    }

    /// Says whether none is left. They are as overdue as what deleted them, and go in the foreground.
    fn delete_all(&mut self, picks: impl Fn(&ObjectId, &Value) -> bool, since: Instant) -> bool {
        let mut options = Deletion::default();
        options.propagation_policy = Some("Foreground".into());
        let all = self.picked(&picks);
        for (id, object) in &all {
            let version = text(&object["apiVersion"]).rsplit('/').next().unwrap_or_default().into();
            let kind = self.kind(&Path { id: id.clone(), version, subresource: None });
            if let Some(kind) = kind.ok().filter(|_| !self.deleted_at.contains_key(id)) {
                _ = delete(self, (id, &kind), &options, false);
                self.deleted_at.entry(id.clone()).and_modify(|it| *it = since);
            }
        }
        all.is_empty()
    }

    fn picked(&self, picks: impl Fn(&ObjectId, &Value) -> bool) -> Vec<(ObjectId, Value)> {
        let all = self.each().filter(|(id, object)| picks(id, object));
        all.map(|(id, object)| (id.clone(), object.clone())).collect()
    }
}

fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

fn set_list(object: &mut Value, path: &str, list: Vec<Value>) {
    set(object, path, if list.is_empty() { Value::Null } else { list.into() });
}
