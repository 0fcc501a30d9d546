//! Stores the object that a write asks for, if the server's rules let it.

use http::StatusCode;
use serde_json::{Value, json};

use super::apply::Managers;
use super::delete::is_released;
use super::kinds::{Kind, allocate, check, prepare_create, prepare_update};
use super::propose::{Proposal, Verb, Write};
use super::refusal::Refusal;
use super::size;
use super::store::{Store, next_generation};
use crate::clock::timestamp;
use crate::json::{copy, entries, fill, meta, set};
use crate::path::{ObjectId, Path};

/// The metadata that no update changes.
#[rustfmt::skip]
const SERVERS_METADATA: [&str; 7] = [
    "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
    "deletionGracePeriodSeconds", "selfLink",
];

pub(super) fn write(store: &mut Store, write: &Write<'_>) -> Result<(StatusCode, Value), Refusal> {
    let old = store.find(write.id, write.kind)?;
    let is_whole = matches!(write.verb, Verb::Replace | Verb::Apply);
    if old.is_none() && is_whole && write.is_to_status() && write.kind.is_created_by_put() {
        // A real server then stores a Service that has no address.
        return Err(Refusal::Unsupported(format!("creating {} through its status", write.id)));
    }
    let proposal = write.propose(old.as_ref())?;
    match old {
        Some(old) => Ok((StatusCode::OK, update(store, write, &old, proposal)?)),
        None if write.may_create() => Ok((StatusCode::CREATED, create(store, write, proposal)?)),
        None => Err(Refusal::NotFound(write.id.clone())),
    }
}

fn create(store: &mut Store, write: &Write<'_>, proposal: Proposal) -> Result<Value, Refusal> {
    let (kind, mut new) = (write.kind, proposal.object);
    if let Some(uid) = meta(&new, "uid").filter(|_| write.verb == Verb::Replace) {
        return Err(other_uid(write.id, uid, ""));
    }
    if let Some(namespace) = &write.id.namespace {
        let id = Path::of_namespace(namespace).id;
        let namespace = store.objects.get(&id).ok_or(Refusal::NotFound(id))?;
        if meta(namespace, "deletionTimestamp").is_some() {
            let name = meta(&new, "name").unwrap_or_default().to_owned();
            return Err(Refusal::NamespaceTerminating(ObjectId { name, ..write.id.clone() }));
        }
    }
    let id = &ObjectId { name: name(store, write.id, &new)?, ..write.id.clone() };
    let has_version = write.verb == Verb::Create && version(&new).is_some();

    let uid = format!("{:032x}", store.rng.u128(..));
    let own = json!({
        "name": id.name,
        "uid": ([&uid[..8], &uid[8..12], &uid[12..16], &uid[16..20], &uid[20..]].join("-")),
        "resourceVersion": meta(&new, "resourceVersion").filter(|_| write.options.dry_run),
        "creationTimestamp": timestamp(store.creation_time(id)),
        "generation": kind.has_generation().then_some(1),
    });
    copy(&mut new["metadata"], &own, &SERVERS_METADATA);
    copy(&mut new["metadata"], &own, &["name"]);
    prepare_create(kind, &mut new, proposal.has_own_labels);
    finish(store, &Write { id, ..*write }, None, &mut new)?;

    match store.objects.get(id) {
        _ if has_version && !write.options.dry_run => Err(Refusal::Internal(
            "resourceVersion should not be set on objects to be created".to_owned(),
        )),
        Some(old) if meta(old, "deletionTimestamp").is_some() => {
            Err(Refusal::BeingDeleted(id.clone()))
        }
        Some(_) => Err(Refusal::AlreadyExists(id.clone())),
        None if write.options.dry_run => Ok(new),
        None => size::check_stored(&new).map(|()| store.save(id, new)),
    }
}

fn name(store: &mut Store, collection: &ObjectId, new: &Value) -> Result<String, Refusal> {
    match (meta(new, "name"), meta(new, "generateName")) {
        (Some(name), _) => Ok(name.to_owned()),
        (None, Some(prefix)) => {
            let letters: Vec<_> = "bcdfghjklmnpqrstvwxz2456789".chars().collect();
            let suffix = std::iter::from_fn(|| store.rng.choice(&letters).copied()).take(5);
            Ok(prefix.chars().take(58).chain(suffix).collect())
        }
        (None, None) => {
            let why = "metadata.name: Required value: name or generateName is required";
            Err(Refusal::Invalid(collection.clone(), why.to_owned()))
        }
    }
}

pub(super) fn update(
    store: &mut Store,
    write: &Write<'_>,
    old: &Value,
    proposal: Proposal,
) -> Result<Value, Refusal> {
    let (id, kind, sent) = (write.id, write.kind, proposal.object);
    check_preconditions(write, old, &sent)?;
    let mut new = taken(write, old, sent);
    prepare_update(kind, old, &mut new, write.is_to_status());
    finish(store, write, Some(old), &mut new)?;
    if proposal.has_whole_float || (!write.is_to_status() && is_new_generation(kind, old, &new)) {
        fill(&mut new, "metadata.generation", (kind.built_in() == "csidrivers").then_some(0));
        next_generation(&mut new);
    }

    if is_unchanged(old, &new) {
        Ok(old.clone())
    } else if write.options.dry_run {
        Ok(new)
    } else if is_released(&new) {
        store.remove(id);
        Ok(new)
    } else {
        size::check_stored(&new).map(|()| store.save(id, new))
    }
}

/// A manager's time says when it last changed something, so it is no change by itself.
fn is_unchanged(old: &Value, new: &Value) -> bool {
    let is_same_without = |old: &Value, new: &Value, left_out: &str| {
        let mut keys = entries(old).chain(entries(new)).map(|it| it.0);
        keys.all(|key| key == left_out || old.get(key) == new.get(key))
    };
    is_same_without(old, new, "metadata")
        && is_same_without(&old["metadata"], &new["metadata"], "managedFields")
        && Managers::of(old).own_as(&Managers::of(new))
}

/// In a `PUT`, a UID is a precondition. In a patch it is only a field that can't change.
fn check_preconditions(write: &Write<'_>, old: &Value, sent: &Value) -> Result<(), Refusal> {
    let invalid = |why: String| Err(Refusal::Invalid(write.id.clone(), why));
    let changed = |field| meta(sent, field).filter(|&it| old["metadata"][field] != it);
    if let Some(uid) = changed("uid").filter(|_| write.verb == Verb::Replace) {
        return Err(other_uid(write.id, uid, meta(old, "uid").unwrap_or_default()));
    }
    match version(sent) {
        None if write.kind.needs_version() => {
            return invalid(
                "metadata.resourceVersion: Invalid value: 0: must be specified for an update"
                    .into(),
            );
        }
        Some(version) if old["metadata"]["resourceVersion"] != version => {
            return Err(Refusal::stale(write.id));
        }
        _ => {}
    }
    let is_deleted = meta(old, "deletionTimestamp").is_some();
    let fixed = ["uid", "deletionTimestamp"].into_iter().take(if is_deleted { 1 } else { 2 });
    let takes_metadata = !(write.is_to_status() && write.kind.is_custom());
    match fixed.filter(|_| takes_metadata).find(|field| changed(field).is_some()) {
        Some(field) => invalid(format!("metadata.{field}: Invalid value: field is immutable")),
        None => Ok(()),
    }
}

fn version(object: &Value) -> Option<&str> {
    meta(object, "resourceVersion").filter(|&it| it != "0")
}

fn other_uid(id: &ObjectId, sent: &str, stored: &str) -> Refusal {
    let why = format!(
        "StorageError: invalid object, Code: 4, AdditionalErrorMsg: Precondition failed: \
         UID in precondition: {sent}, UID in object meta: {stored}"
    );
    Refusal::Conflict(id.clone(), why)
}

/// `old`, with the parts of `sent` that this endpoint takes.
fn taken(write: &Write<'_>, old: &Value, mut sent: Value) -> Value {
    if write.is_to_status() {
        let mut new = old.clone();
        copy_status(&mut new, &sent);
        copy(&mut new, &sent, &["metadata.managedFields"]);
        copy(&mut new["metadata"], &sent["metadata"], write.kind.metadata_through_status());
        return new;
    }
    copy(&mut sent["metadata"], &old["metadata"], &SERVERS_METADATA);
    if write.kind.has_status {
        copy_status(&mut sent, old);
    }
    sent
}

/// A `null` is copied too. An apply that drops its last field leaves one, for validation to refuse.
fn copy_status(target: &mut Value, source: &Value) {
    match source.get("status") {
        Some(status) => target["status"] = status.clone(),
        None => set(target, "status", Value::Null),
    }
}

/// Gives a Service its address and ports, and validates any object.
fn finish(
    store: &mut Store,
    write: &Write<'_>,
    old: Option<&Value>,
    new: &mut Value,
) -> Result<(), Refusal> {
    let invalid = |why| Refusal::Invalid(write.id.clone(), why);
    if write.kind.built_in() == "services" && !write.is_to_status() {
        let others =
            store.objects.iter().filter(|(id, _)| id.resource() == "services" && *id != write.id);
        allocate(write.id, old, new, others.map(|it| &**it.1), &mut store.rng)?;
    }
    check(write.kind, old, new, write.verb != Verb::Apply).map_err(invalid)?;
    size::check_parts(write.id, write.kind, new)
}

fn is_new_generation(kind: &Kind, old: &Value, new: &Value) -> bool {
    let mut keys = entries(old).chain(entries(new)).map(|it| it.0).filter(|&it| it != "metadata");
    keys.any(|key| old.get(key) != new.get(key) && kind.built_in() != "priorityclasses")
        || kind
            .metadata_in_generation()
            .is_some_and(|key| old["metadata"][key] != new["metadata"][key])
}
