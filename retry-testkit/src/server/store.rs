//! The objects, and the rules for changing them.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fastrand::Rng;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::patch::drop_nulls;
use super::refusal::Refusal;
use crate::path::{ObjectId, Path};

/// The metadata that no update changes.
#[rustfmt::skip]
const SERVERS_METADATA: [&str; 7] = [
    "uid", "namespace", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

pub(crate) struct Store {
    objects: BTreeMap<ObjectId, Value>,
    version: u64,
    /// For UIDs and generated names.
    rng: Rng,
    without_status: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub id: &'a ObjectId,
    pub to_status: bool,
    pub dry_run: bool,
}

impl Store {
    /// Stores of one `seed` give out the same versions, UIDs and names, and others don't.
    pub(crate) fn new(seed: u64) -> Self {
        let (objects, without_status) = (BTreeMap::new(), Vec::new());
        let mut store =
            Self { objects, version: 1000 * seed, rng: Rng::with_seed(seed), without_status };
        let write = Write { id: &Path::of_namespace("").id, to_status: false, dry_run: false };
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}});
        assert!(store.create(write, namespace).is_ok());
        store
    }

    pub(crate) fn without_status(&mut self, plural: &str) {
        self.without_status.push(plural.to_owned());
    }

    pub(super) fn kind<'a>(&self, id: &'a ObjectId) -> Kind<'a> {
        Kind::of(id, &self.without_status)
    }

    pub(super) fn get(&self, id: &ObjectId) -> Result<Value, Refusal> {
        self.objects.get(id).cloned().ok_or_else(|| Refusal::NotFound(id.clone()))
    }

    pub(super) fn list(&self, collection: &ObjectId) -> Value {
        let is_listed = |id: &ObjectId| {
            (&id.group, &id.plural) == (&collection.group, &collection.plural)
                && (collection.namespace.is_none() || id.namespace == collection.namespace)
        };
        let items: Vec<_> =
            self.objects.iter().filter(|(id, _)| is_listed(id)).map(|it| it.1).collect();
        let metadata = json!({"resourceVersion": self.version.to_string()});
        json!({"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": items})
    }

    pub(super) fn create(&mut self, write: Write<'_>, mut new: Value) -> Result<Value, Refusal> {
        let kind = self.kind(write.id);
        tidy(&mut new, kind);
        check_namespace(write.id, &new)?;
        if let Some(namespace) = &write.id.namespace {
            self.get(&Path::of_namespace(namespace).id)?;
        }
        let name = match (meta(&new, "name"), meta(&new, "generateName")) {
            (Some(name), _) => name.to_owned(),
            (None, Some(prefix)) => (0..5).fold(prefix.to_owned(), |mut name, _| {
                name.extend(
                    self.rng.choice("bcdfghjklmnpqrstvwxz2456789".chars().collect::<Vec<_>>()),
                );
                name
            }),
            (None, None) => {
                let why = "metadata.name: Required value: name or generateName is required";
                return Err(Refusal::Invalid(write.id.clone(), why));
            }
        };
        let id = &ObjectId { name, ..write.id.clone() };
        if meta(&new, "resourceVersion").is_some() && !write.dry_run {
            return Err(Refusal::VersionOnCreate);
        }
        if self.objects.contains_key(id) {
            return Err(Refusal::AlreadyExists(id.clone()));
        }

        let uid = format!("{:032x}", self.rng.u128(..));
        let mut own = json!({
            "name": id.name,
            "namespace": id.namespace,
            "uid": ([&uid[..8], &uid[8..12], &uid[12..16], &uid[16..20], &uid[20..]].join("-")),
            "creationTimestamp": now(),
            "generation": kind.has_generation().then_some(1),
        });
        drop_nulls(&mut own);
        copy(&mut new["metadata"], &own, &SERVERS_METADATA);
        copy(&mut new["metadata"], &own, &["name"]);
        if kind.has_status {
            copy(&mut new, &Value::Null, &["status"]);
        }
        Ok(self.save(Write { id, ..write }, new))
    }

    /// A `PUT`, where a UID is a precondition. In a patch it is only a field that can't change.
    pub(super) fn replace(&mut self, write: Write<'_>, sent: Value) -> Result<Value, Refusal> {
        check_name(write.id, &sent)?;
        let old = self.get(write.id)?;
        if let Some(uid) = meta(&sent, "uid").filter(|&uid| old["metadata"]["uid"] != uid) {
            let why = format!(
                "StorageError: invalid object, Code: 4, AdditionalErrorMsg: Precondition failed: \
                 UID in precondition: {uid}, UID in object meta: {}",
                meta(&old, "uid").unwrap_or_default()
            );
            return Err(Refusal::Conflict(write.id.clone(), why));
        }
        self.update(write, sent)
    }

    pub(super) fn update(&mut self, write: Write<'_>, mut sent: Value) -> Result<Value, Refusal> {
        let (id, kind) = (write.id, self.kind(write.id));
        let invalid = |why| Err(Refusal::Invalid(id.clone(), why));
        tidy(&mut sent, kind);
        check_name(id, &sent)?;
        let old = self.get(id)?;
        match meta(&sent, "resourceVersion") {
            None if kind.needs_version() => {
                return invalid(
                    "metadata.resourceVersion: Invalid value: 0: must be specified for an update",
                );
            }
            Some(version) if old["metadata"]["resourceVersion"] != version => {
                return Err(Refusal::stale(id));
            }
            _ => {}
        }
        let changes = |field| meta(&sent, field).is_some_and(|it| old["metadata"][field] != it);
        if changes("uid") && !(write.to_status && kind.is_custom()) {
            return invalid("metadata.uid: Invalid value: field is immutable");
        }

        let mut new = updated(&old, sent, write.to_status, kind);
        if !write.to_status && generation_input(&new, kind) != generation_input(&old, kind) {
            next_generation(&mut new);
        }
        if meta(&old, "deletionTimestamp").is_some() {
            if finalizers(&new).iter().any(|it| !finalizers(&old).contains(it)) {
                return invalid(
                    "metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted",
                );
            }
            if finalizers(&new).is_empty() {
                self.remove(write);
                return Ok(new);
            }
        }
        Ok(if new == old { old } else { self.save(write, new) })
    }

    pub(super) fn delete(&mut self, write: Write<'_>, expected: &Value) -> Result<Value, Refusal> {
        let (id, mut object) = (write.id, self.get(write.id)?);
        for (field, label, cause) in [
            ("uid", "UID", "deleted and then recreated"),
            ("resourceVersion", "ResourceVersion", "modified"),
        ] {
            let held = meta(&object, field).unwrap_or_default();
            if let Some(wanted) = expected[field].as_str().filter(|&wanted| wanted != held) {
                let why = format!(
                    "the {label} in the precondition ({wanted}) does not match the {label} in record \
                     ({held}). The object might have been {cause}"
                );
                return Err(Refusal::Conflict(id.clone(), why));
            }
        }
        if finalizers(&object).is_empty() {
            self.remove(write);
            let uid = &object["metadata"]["uid"];
            let details =
                json!({"name": id.name, "group": id.group, "kind": id.plural, "uid": uid});
            let status = json!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details,
            });
            return Ok(if self.kind(id).replies_with_deleted() { object } else { status });
        }
        if meta(&object, "deletionTimestamp").is_some() {
            return Ok(object);
        }
        object["metadata"]["deletionTimestamp"] = now().into();
        object["metadata"]["deletionGracePeriodSeconds"] = 0.into();
        next_generation(&mut object);
        Ok(self.save(write, object))
    }

    fn save(&mut self, write: Write<'_>, mut object: Value) -> Value {
        if !write.dry_run {
            self.version += 1;
            object["metadata"]["resourceVersion"] = self.version.to_string().into();
            self.objects.insert(write.id.clone(), object.clone());
        }
        object
    }

    fn remove(&mut self, write: Write<'_>) {
        if !write.dry_run {
            self.version += 1;
            self.objects.remove(write.id);
        }
    }
}

/// `old`, with the parts of `sent` that this endpoint takes.
fn updated(old: &Value, mut sent: Value, to_status: bool, kind: Kind<'_>) -> Value {
    if to_status {
        let mut new = old.clone();
        copy(&mut new, &sent, &["status"]);
        copy(&mut new["metadata"], &sent["metadata"], kind.metadata_through_status());
        return new;
    }
    copy(&mut sent["metadata"], &old["metadata"], &SERVERS_METADATA);
    copy(
        &mut sent,
        old,
        if kind.has_status { &["apiVersion", "kind", "status"] } else { &["apiVersion", "kind"] },
    );
    sent
}

/// What counts as a new generation when it changes.
fn generation_input(object: &Value, kind: Kind<'_>) -> Value {
    let mut rest = object.clone();
    let annotations = &object["metadata"]["annotations"];
    rest["metadata"] = kind.counts_annotations_in_generation().then(|| annotations.clone()).into();
    rest
}

fn next_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"]["generation"].as_u64() {
        object["metadata"]["generation"] = (generation + 1).into();
    }
}

/// Drops what the server's Go types can't hold: `null`s, and empty maps and lists of metadata and data.
fn tidy(object: &mut Value, kind: Kind<'_>) {
    let is_empty = |value: &Value| *value == json!({}) || *value == json!([]) || value == "";
    drop_nulls(if kind.is_custom() { &mut object["metadata"] } else { object });
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| !is_empty(value));
    }
    if let Some(fields) = object.as_object_mut() {
        let is_data = |key: &str| !kind.is_custom() && ["data", "binaryData"].contains(&key);
        fields.retain(|key, value| !(value.is_null() || (is_data(key) && is_empty(value))));
    }
}

fn check_name(id: &ObjectId, object: &Value) -> Result<(), Refusal> {
    check_namespace(id, object)?;
    match meta(object, "name").unwrap_or_default() {
        name if name == id.name => Ok(()),
        name => Err(Refusal::BadRequest(format!(
            "the name of the object ({name}) does not match the name on the URL ({})",
            id.name
        ))),
    }
}

fn check_namespace(id: &ObjectId, object: &Value) -> Result<(), Refusal> {
    match (meta(object, "namespace"), &id.namespace) {
        (Some(sent), Some(own)) if sent != own => Err(Refusal::BadRequest(
            "the namespace of the provided object does not match the namespace sent on the request"
                .into(),
        )),
        _ => Ok(()),
    }
}

/// Makes each of `fields` as `source` has it or lacks it.
fn copy(target: &mut Value, source: &Value, fields: &[&str]) {
    let Some(target) = target.as_object_mut() else { return };
    for &field in fields {
        match source.get(field) {
            Some(value) => target.insert(field.to_owned(), value.clone()),
            None => target.remove(field),
        };
    }
}

fn meta<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object["metadata"][field].as_str().filter(|text| !text.is_empty())
}

fn finalizers(object: &Value) -> &[Value] {
    object["metadata"]["finalizers"].as_array().map_or(&[], Vec::as_slice)
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
