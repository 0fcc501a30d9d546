//! Deletes, which remove an object or only mark it.

use std::time::Duration;

use serde_json::{Value, json};

use super::kinds::Kind;
use super::options::{Deletion, Preconditions};
use super::refusal::Refusal;
use super::store::{Store, next_generation};
use crate::clock::{now, timestamp};
use crate::json::{at, copy, finalizers, meta, set};
use crate::path::ObjectId;

pub(super) const ORPHAN: &str = "orphan";
pub(super) const FOREGROUND: &str = "foregroundDeletion";
pub(super) const CRD_CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";
pub(super) const GRACE: &str = "metadata.deletionGracePeriodSeconds";

/// Whether it is being deleted, and nothing holds it any more.
pub(super) fn is_released(object: &Value) -> bool {
    meta(object, "deletionTimestamp").is_some()
        && finalizers(object).is_empty()
        && at(object, GRACE).as_i64().is_none_or(|it| it == 0)
        && (object["kind"] != "Namespace" || object["spec"]["finalizers"].is_null())
}

pub(super) enum Deleted {
    /// The reply.
    Gone(Value),
    /// The object.
    Marked(Value),
}

pub(super) fn delete(
    store: &mut Store,
    (id, kind): (&ObjectId, &Kind),
    options: &Deletion,
    dry_run: bool,
) -> Result<Deleted, Refusal> {
    if kind.built_in() == "namespaces"
        && ["default", "kube-system", "kube-public"].contains(&&*id.name)
    {
        return Err(Refusal::Forbidden(id.clone(), "this namespace may not be deleted"));
    }
    let old = store.get(id, kind)?;
    options.preconditions.iter().try_for_each(|it| check_preconditions(id, &old, it))?;
    let new = marked(kind, &old, options);
    if !is_released(&new) {
        let is_stored = !dry_run && new != old;
        return Ok(Deleted::Marked(if is_stored { store.save(id, new) } else { new }));
    }
    // kube-apiserver loses the object's version when the same delete takes its last finalizer.
    let has_version =
        options.preconditions.as_ref().is_some_and(|it| it.resource_version.is_some());
    let is_graceful = kind.built_in() == "pods" && *at(&old, GRACE) != 0;
    if has_version && !finalizers(&old).is_empty() && !is_graceful {
        return Err(Refusal::stale(id));
    }
    if !dry_run {
        store.remove(id);
    }
    let details = json!({"name": id.name, "group": id.group, "kind": id.plural, "uid": old["metadata"]["uid"]});
    let mut last = match kind.built_in() {
        "pods" if is_graceful => new,
        _ if kind.replies_with_deleted() => old,
        _ => {
            return Ok(Deleted::Gone(json!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details,
            })));
        }
    };
    if !dry_run {
        last["metadata"]["resourceVersion"] = store.version.to_string().into();
    }
    Ok(Deleted::Gone(last))
}

fn check_preconditions(
    id: &ObjectId,
    object: &Value,
    expected: &Preconditions,
) -> Result<(), Refusal> {
    for (wanted, field, label, cause) in [
        (&expected.uid, "uid", "UID", "deleted and then recreated"),
        (&expected.resource_version, "resourceVersion", "ResourceVersion", "modified"),
    ] {
        let held = meta(object, field).unwrap_or_default();
        if let Some(wanted) = wanted.as_ref().filter(|&wanted| wanted != held) {
            let why = format!(
                "the {label} in the precondition ({wanted}) does not match the {label} in record \
                 ({held}). The object might have been {cause}"
            );
            return Err(Refusal::Conflict(id.clone(), why));
        }
    }
    Ok(())
}

/// With its deletion time, its grace period, and the finalizers that `options` ask for.
fn marked(kind: &Kind, old: &Value, options: &Deletion) -> Value {
    let (mut new, is_first) = (old.clone(), meta(old, "deletionTimestamp").is_none());
    let left = at(old, GRACE).as_i64().unwrap_or_default();
    let asked = options.grace_period_seconds.map(|it| if it < 0 { 1 } else { it });
    let grace = match (kind.built_in(), asked) {
        ("pods", _) if is_first => first_grace(old, asked),
        ("pods", Some(asked)) if asked < left => asked,
        ("pods", _) if left > 0 => return new,
        _ => 0,
    };
    set(&mut new, "metadata.finalizers", finalizers_for(kind, old, options));
    if is_first || grace < left {
        let end = now() + Duration::from_secs(grace.unsigned_abs().min(u32::MAX.into()));
        set(&mut new, "metadata.deletionTimestamp", timestamp(end).into());
    }
    match kind.built_in() {
        "namespaces" if is_first => set(&mut new, "status.phase", "Terminating".into()),
        "namespaces" => {}
        "customresourcedefinitions" if is_first => {
            copy(&mut new, old, &["metadata.finalizers"]);
            let all = finalizers(old).iter().cloned().chain([CRD_CLEANUP.into()]);
            set(&mut new, "metadata.finalizers", all.collect());
            let terminating = json!({
                "type": "Terminating", "status": "True", "lastTransitionTime": timestamp(now()), "reason": "InstanceDeletionPending",
                "message": "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
            });
            new["status"]["conditions"]
                .as_array_mut()
                .into_iter()
                .for_each(|it| it.push(terminating.clone()));
        }
        _ => {
            set(&mut new, GRACE, grace.into());
            if is_first {
                next_generation(&mut new);
            }
        }
    }
    new
}

/// Only a pod that runs on a node gets time to stop.
fn first_grace(pod: &Value, asked: Option<i64>) -> i64 {
    let has_ended = ["Failed", "Succeeded"].iter().any(|it| pod["status"]["phase"] == *it);
    let grace = asked.or(pod["spec"]["terminationGracePeriodSeconds"].as_i64()).unwrap_or_default();
    if has_ended || pod["spec"]["nodeName"].is_null() { 0 } else { grace }
}

/// With the garbage collector's finalizer for the delete's policy, and no other of its.
fn finalizers_for(kind: &Kind, object: &Value, options: &Deletion) -> Value {
    let own = finalizers(object);
    let held = own.iter().filter_map(Value::as_str).find(|it| [ORPHAN, FOREGROUND].contains(it));
    let wanted = match (options.propagation_policy.as_deref(), options.orphan_dependents) {
        _ if kind.built_in() == "events" => held,
        (Some("Orphan"), _) | (_, Some(true)) => Some(ORPHAN),
        (Some("Foreground"), _) => Some(FOREGROUND),
        (Some(_), _) | (_, Some(false)) => None,
        (None, None) => held.or(kind.orphans_by_default().then_some(ORPHAN)),
    };
    let mut all = own.to_vec();
    if wanted != held {
        all.retain(|it| it.as_str() != held);
        all.extend(wanted.map(Into::into));
    }
    if all.is_empty() { Value::Null } else { all.into() }
}
