//! From a write's body to the object that it asks for, with its defaults and its managers.

use std::collections::HashSet;

use std::time::SystemTime;

use bytes::Bytes;
use serde_json::{Value, json};

use super::apply::{Fields, Writer};
use super::kinds::{Kind, Origin, fill_defaults};
use super::options::Options;
use super::patch::{Format, patched};
use super::refusal::Refusal;
use super::schema::{ANY, Fault, decode, decode_with_nulls};
use crate::json::{copy, entries, fill, is_empty, items, meta, set};
use crate::path::ObjectId;

#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub id: &'a ObjectId,
    pub kind: &'a Kind,
    pub subresource: Option<&'a str>,
    pub options: &'a Options,
    pub manager: &'a str,
    pub verb: Verb,
    pub body: &'a Bytes,
    pub time: SystemTime,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Create,
    Replace,
    Patch(Format),
    Apply,
}

pub(super) struct Proposal {
    pub object: Value,
    /// Whether it had labels before its defaults.
    pub has_own_labels: bool,
    /// Whether a custom resource's spec had a number such as `1.0`. The server stores that as `1`, and
    /// so takes it for a change every time.
    pub has_whole_float: bool,
}

impl Write<'_> {
    pub(super) fn is_to_status(&self) -> bool {
        self.subresource == Some("status")
    }

    /// Whether it creates an object that is absent.
    pub(super) fn may_create(&self) -> bool {
        let creates = match self.verb {
            Verb::Create | Verb::Apply => true,
            Verb::Replace => self.kind.is_created_by_put(),
            Verb::Patch(_) => false,
        };
        creates && self.subresource.is_none()
    }

    pub(super) fn propose(&self, old: Option<&Value>) -> Result<Proposal, Refusal> {
        let (schema, absent) = (&self.kind.schema, || Refusal::NotFound(self.id.clone()));
        let ignored: &[_] = match self.subresource {
            Some("status") => self.kind.ignored_by_status(),
            _ if self.kind.built_in() == "certificatesigningrequests" => &["spec", "status"],
            _ if self.kind.has_status => &["status"],
            _ => &[],
        };
        let writer = Writer {
            time: self.time,
            name: self.manager,
            subresource: self.subresource,
            api_version: &self.kind.api_version,
            schema,
            ignored: Fields::at(ignored),
        };
        let mut object = match self.verb {
            Verb::Create | Verb::Replace => serde_json::from_slice(self.body).unwrap_or_default(),
            Verb::Patch(format) => {
                patched(old.ok_or_else(absent)?.clone(), format, self.body, schema)?
            }
            Verb::Apply if old.is_none() && !self.may_create() => return Err(absent()),
            Verb::Apply => writer.apply(old, &self.applied()?, self.options.force == Some(true))?,
        };
        if let Some(uid) =
            meta(&object, "uid").filter(|_| self.verb == Verb::Apply && old.is_none())
        {
            let why = format!(
                "uid mismatch: the provided object specified uid {uid}, and no existing object was found"
            );
            return Err(Refusal::Conflict(self.id.clone(), why));
        }
        let has_own_labels = !is_empty(&object["metadata"]["labels"]);
        let is_spec =
            |key: &str| !ignored.contains(&key) && key != "metadata" && self.subresource.is_none();
        let has_whole_float = self.kind.is_custom()
            && entries(&object).any(|(key, it)| is_spec(key) && has_whole_float(it));
        self.decode(&mut object, old)?;
        self.check_address(&mut object)?;
        if self.verb != Verb::Apply {
            writer.update(old, &mut object);
        }
        if let Some(Value::Array(owners)) = object.pointer_mut("/metadata/ownerReferences") {
            let mut seen = HashSet::new();
            owners.retain(|owner| seen.insert(owner.clone()));
        }
        Ok(Proposal { object, has_own_labels, has_whole_float })
    }

    fn applied(&self) -> Result<Value, Refusal> {
        let Ok(mut applied) = serde_json::from_slice::<Value>(self.body) else {
            return Err(Refusal::Unsupported("an apply in YAML that isn't JSON".to_owned()));
        };
        let name = applied["kind"].as_str();
        let is_own = name.is_some() && self.kind.name.as_deref().is_none_or(|it| Some(it) == name);
        if !is_own || applied["apiVersion"] != self.kind.api_version {
            let (api_version, name) = (&applied["apiVersion"], &applied["kind"]);
            return Err(Refusal::BadRequest(format!(
                "invalid object type: apiVersion {api_version}, kind {name}"
            )));
        }
        // So that 1.0 is no change from 1.
        decode(&mut applied, &ANY);
        Ok(applied)
    }

    fn decode(&self, object: &mut Value, old: Option<&Value>) -> Result<(), Refusal> {
        let kind = self.kind;
        let refusal = |why: String| match self.verb {
            Verb::Create | Verb::Replace => Refusal::BadRequest(why),
            Verb::Patch(_) => {
                Refusal::Invalid(self.id.clone(), format!("patch: Invalid value: {why}"))
            }
            Verb::Apply => {
                Refusal::Internal(format!("failed to convert new object to proper version: {why}"))
            }
        };
        let Some(fields) = object.as_object_mut() else {
            return Err(refusal("the body must be a JSON object".to_owned()));
        };
        // A CRD would almost always prune a `"status": null`.
        if matches!(kind.origin, Origin::Undefined) && self.verb != Verb::Apply {
            fields
                .retain(|key, it| !it.is_null() || old.is_some_and(|old| old.get(key) == Some(it)));
        }
        fill(object, "metadata", json!({}));
        for (field, own) in [("apiVersion", Some(&kind.api_version)), ("kind", kind.name.as_ref())]
        {
            let is_stored = old.is_some_and(|old| old[field] == object[field]);
            match object[field].as_str().filter(|it| !it.is_empty()) {
                None if kind.is_custom() => {
                    return Err(refusal(format!("the object's {field} is missing")));
                }
                None => set(object, field, own.cloned().into()),
                // A custom resource's kind is left to validation.
                Some(sent)
                    if is_stored
                        || own.is_none_or(|it| it == sent)
                        || (kind.is_custom() && field == "kind") => {}
                Some(sent) => {
                    return Err(Refusal::BadRequest(format!(
                        "the {field} in the data ({sent}) does not match the URL"
                    )));
                }
            }
        }
        let decode =
            if self.verb == Verb::Apply && kind.is_custom() { decode_with_nulls } else { decode };
        for fault in decode(object, &kind.schema) {
            match fault {
                Fault::Mistyped(path, wanted)
                    if !kind.is_custom() || path.starts_with("metadata") =>
                {
                    return Err(refusal(format!(
                        "cannot unmarshal {path}, which must be of type {wanted}"
                    )));
                }
                Fault::Unknown(path) if self.options.is_strict && self.verb != Verb::Apply => {
                    return Err(refusal(format!("strict decoding error: unknown field {path:?}")));
                }
                Fault::Mistyped(..) | Fault::Unknown(_) => {}
            }
        }
        fill_defaults(kind, object);
        if let (Origin::Undefined, Some(old)) = (&kind.origin, old) {
            copy(object, old, &["apiVersion", "kind"]);
        }
        Ok(())
    }

    /// The name and namespace in the body must be those in the URL.
    fn check_address(&self, object: &mut Value) -> Result<(), Refusal> {
        let ObjectId { namespace, name, .. } = self.id;
        if meta(object, "namespace").zip(namespace.as_ref()).is_some_and(|(sent, own)| sent != own)
        {
            let why = "the namespace of the provided object does not match the namespace sent on the request";
            return Err(Refusal::BadRequest(why.to_owned()));
        }
        set(object, "metadata.namespace", namespace.clone().into());
        match meta(object, "name").unwrap_or_default() {
            sent if sent == name || self.verb == Verb::Create => Ok(()),
            sent => Err(Refusal::BadRequest(format!(
                "the name of the object ({sent}) does not match the name on the URL ({name})"
            ))),
        }
    }
}

fn has_whole_float(value: &Value) -> bool {
    (value.is_f64() && value.as_f64().is_some_and(|it| it.fract() == 0.0))
        || entries(value).map(|it| it.1).chain(items(value)).any(has_whole_float)
}
