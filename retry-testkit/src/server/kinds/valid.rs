//! Why the server refuses an object with a 422.

use std::cell::LazyCell;

use serde_json::Value;

use super::faults::Faults;
use super::{Kind, Origin, immutable};
use crate::json::{entries, finalizers, items, meta, text};
use crate::server::schema::validate;

/// Tests often create a built-in object with only the fields that they need. So with `may_be_sketch`
/// a new one may lack parts, and an update is refused only for a fault that it brings.
pub(in crate::server) fn check(
    kind: &Kind,
    old: Option<&Value>,
    new: &Value,
    may_be_sketch: bool,
) -> Result<(), String> {
    metadata(kind, old, new)?;
    if let Origin::Defined { version, .. } = &kind.origin {
        if kind.name.as_deref() != new["kind"].as_str() {
            return Err(format!("kind: Invalid value: {}: must be that of the CRD", new["kind"]));
        }
        validate(new, old, (&kind.schema, &version["schema"]["openAPIV3Schema"]), "")?;
    }
    if let Some(why) = old.and_then(|old| immutable::refusal(kind, old, new)) {
        return Err(why);
    }
    let Faults { mut missing, wrong } = Faults::of(kind, new);
    missing.retain(|_| old.is_some() || !may_be_sketch);
    let known = LazyCell::new(|| old.map(|old| Faults::of(kind, old)).unwrap_or_default());
    let is_new = |why: &String| !known.missing.contains(why) && !known.wrong.contains(why);
    missing.into_iter().chain(wrong).find(is_new).map_or(Ok(()), Err)
}

fn metadata(kind: &Kind, old: Option<&Value>, new: &Value) -> Result<(), String> {
    let (metadata, name) = (&new["metadata"], meta(new, "name").unwrap_or_default());
    let invalid = |field, value: &str| Err(format!("metadata.{field}: Invalid value: {value:?}"));
    if !is_name(kind, name, &new["spec"]) {
        return invalid("name", name);
    }
    for (key, value) in entries(&metadata["labels"]) {
        if let Some(wrong) =
            [(is_label_key(key), &**key), (is_label_value(text(value)), text(value))]
                .iter()
                .find(|it| !it.0)
        {
            return invalid("labels", wrong.1);
        }
    }
    if let Some((key, _)) =
        entries(&metadata["annotations"]).find(|it| !is_label_key(&it.0.to_lowercase()))
    {
        return invalid("annotations", key);
    }
    if items(&metadata["ownerReferences"]).iter().filter(|it| it["controller"] == true).count() > 1
    {
        return invalid("ownerReferences", "Only one reference can have Controller set to true");
    }
    let is_deleted = |old: &&Value| meta(old, "deletionTimestamp").is_some();
    if old
        .filter(is_deleted)
        .is_some_and(|old| finalizers(new).iter().any(|it| !finalizers(old).contains(it)))
    {
        return Err("metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted".into());
    }
    Ok(())
}

fn is_name(kind: &Kind, name: &str, spec: &Value) -> bool {
    match kind.built_in() {
        "certificatesigningrequests"
        | "clusterrolebindings"
        | "clusterroles"
        | "csidrivers"
        | "events"
        | "ipaddresses"
        | "poddisruptionbudgets"
        | "rolebindings"
        | "roles"
        | "apiservices" => !name.contains(['/', '%']),
        "cronjobs" => is_domain(name) && name.len() <= 52,
        "jobs" => is_domain(name) && name.len() <= 63,
        "services" if name.starts_with(|c: char| c.is_ascii_digit()) => false,
        "namespaces" | "services" | "statefulsets" => {
            is_domain(name) && name.len() <= 63 && !name.contains('.')
        }
        "customresourcedefinitions" => {
            name == format!("{}.{}", text(&spec["names"]["plural"]), text(&spec["group"]))
        }
        _ => is_domain(name),
    }
}

fn is_domain(text: &str) -> bool {
    let is_part =
        |part: &str| is_word(part, "-") && !part.contains(|c: char| c.is_ascii_uppercase());
    text.len() <= 253 && text.split('.').all(is_part)
}

/// Letters and digits, with those `marks` only between them.
fn is_word(text: &str, marks: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || marks.contains(c))
}

pub(in crate::server) fn is_label_key(key: &str) -> bool {
    let (domain, name) = key.split_once('/').map_or((None, key), |it| (Some(it.0), it.1));
    domain.is_none_or(is_domain) && !name.is_empty() && is_label_value(name)
}

pub(in crate::server) fn is_label_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, "-_."))
}
