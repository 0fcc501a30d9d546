//! Removes what a run has made, and nothing else.

use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::definition::is_definition;
use super::finalize::finalize_if_empty;
use super::ledger::{Entry, finalizers, is_namespace, metadata};
use super::patience::Patience;
use super::{Visit, full_name, object_in};
use crate::json::items;
use crate::wire;

/// How long a cluster's controllers get to let go of all that is in the next run's way.
const LONGEST_END: Duration = Duration::from_secs(30);

const MOST_CONFLICTS: usize = 20;

impl Visit<'_> {
    /// Tries everything, whatever fails. Returns a line for each object that is left, with the reason.
    pub(super) async fn clean_up(&mut self) -> Vec<String> {
        let mut left = self.trace_unanswered().await;
        let mut entries: Vec<_> = self.ledger.entries.iter().rev().collect();
        // A webhook of the run's could refuse the other deletes, and holders go after what they hold.
        entries.sort_by_key(|Entry { path, .. }| {
            (
                path.id.group != "admissionregistration.k8s.io",
                is_namespace(path),
                is_definition(path),
            )
        });
        let mut awaited = Vec::new();
        for entry in entries {
            match self.remove(entry).await {
                Ok(()) => awaited.extend(entry.must_be_gone.then_some(entry)),
                Err(why) => left.push(format!("{}: {why}", full_name(&entry.path))),
            }
        }
        let patience = Patience::new(LONGEST_END);
        for entry in awaited {
            while let Err(why) = self.see_gone(entry).await {
                if !patience.wait().await {
                    left.push(format!("{}: {why}", full_name(&entry.path)));
                    break;
                }
            }
        }
        left
    }

    /// Deletes first, since nobody can add a finalizer after that.
    async fn remove(&self, entry: &Entry) -> Result<(), String> {
        if is_definition(&entry.path) {
            let Some(crd) = self.current(entry).await? else { return Ok(()) };
            self.defines_only_ours(&crd).await?;
        }
        let deleted = self.delete(entry).await;
        deleted.and(self.remove_added_finalizers(entry).await)
    }

    async fn delete(&self, entry: &Entry) -> Result<(), String> {
        // By default a Job waits for the garbage collector, and a scheduled Pod for its kubelet.
        let options = json!({
            "preconditions": {"uid": entry.uid},
            "propagationPolicy": "Background",
            "gracePeriodSeconds": 0,
        });
        let url = entry.path.object_url();
        let reply = self.remote.send(wire::request(Method::DELETE, &url, &options)).await;
        let Err(why) = object_in(reply, &Method::DELETE, &url) else { return Ok(()) };
        // Its name may have gone to another object, or only the reply may be lost.
        match self.current(entry).await {
            Ok(None) => Ok(()),
            Ok(Some(object)) if !metadata(&object, "deletionTimestamp").is_empty() => Ok(()),
            Ok(Some(_)) | Err(_) => Err(why),
        }
    }

    /// Retries on a conflict, so that it never undoes what another does to the list meanwhile.
    async fn remove_added_finalizers(&self, entry: &Entry) -> Result<(), String> {
        let (added, url) = (&entry.added_finalizers, entry.path.object_url());
        if added.is_empty() {
            return Ok(());
        }
        for _ in 0..MOST_CONFLICTS {
            let Some(object) = self.current(entry).await? else { return Ok(()) };
            let (ours, kept): (Vec<_>, Vec<_>) =
                finalizers(&object).partition(|it| added.contains(*it));
            if ours.is_empty() {
                return Ok(());
            }
            let version = metadata(&object, "resourceVersion");
            let patch = json!({"metadata": {"resourceVersion": version, "finalizers": kept}});
            let reply = self.remote.send(wire::request(Method::PATCH, &url, &patch)).await;
            if !reply.as_ref().is_ok_and(|it| it.status() == StatusCode::CONFLICT) {
                return object_in(reply, &Method::PATCH, &url).map(drop);
            }
        }
        Err(format!("removing the check's finalizers met {MOST_CONFLICTS} conflicts in a row"))
    }

    /// Finalizes it if it is an empty namespace. An error says why it is still there.
    async fn see_gone(&self, entry: &Entry) -> Result<(), String> {
        let mut object = self.current(entry).await?;
        if let Some(namespace) = object.take_if(|_| is_namespace(&entry.path)) {
            finalize_if_empty(self.remote, namespace).await?;
            object = self.current(entry).await?;
        }
        let Some(object) = object else { return Ok(()) };
        let in_spec = items(&object["spec"]["finalizers"]).iter().filter_map(Value::as_str);
        let held: Vec<_> = finalizers(&object).chain(in_spec).collect();
        Err(format!(
            "it was deleted, and no controller has removed its finalizers {held:?}. The kit \
             removes only those that the check added to its metadata"
        ))
    }

    /// `None` if it has gone, even if another object has its name.
    async fn current(&self, entry: &Entry) -> Result<Option<Value>, String> {
        let object = self.remote.get(&entry.path.object_url()).await?;
        Ok(object.filter(|it| metadata(it, "uid") == entry.uid))
    }
}
