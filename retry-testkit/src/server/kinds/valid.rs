//! Why the server refuses an object with a 422.

use std::collections::BTreeSet;

use serde_json::Value;

use super::defaults::pod_spec;
use super::{Kind, Origin, immutable, service};
use crate::json::{at, entries, finalizers, items, meta, text};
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
    if let Some(field) = old.and_then(|old| immutable::changed(kind, old, new)) {
        return Err(format!("{field}: Invalid value: field is immutable"));
    }
    let is_excused = |why: &String| match old {
        Some(old) => faults(kind, old).contains(why),
        None => may_be_sketch && (why.contains(": Required value") || why.ends_with(": Not found")),
    };
    faults(kind, new).into_iter().find(|why| !is_excused(why)).map_or(Ok(()), Err)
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

/// Those that a patch or an apply can make of two sound objects: a part is gone, or is there twice.
fn faults(kind: &Kind, object: &Value) -> BTreeSet<String> {
    let (mut all, spec) = (BTreeSet::new(), &object["spec"]);
    let mut fault = |is_so: bool, why: &str| all.extend(is_so.then(|| why.to_owned()));
    let owners = items(&object["metadata"]["ownerReferences"]);
    let lacks_part = |owner: &Value| entries(owner).any(|it| it.1 == "");
    fault(
        owners.iter().any(lacks_part),
        "metadata.ownerReferences: Required value: an apiVersion, a kind, a name and a uid",
    );
    if let Some(path) = pod_spec(kind) {
        let pod = at(object, path);
        let (containers, volumes) = (items(&pod["containers"]), items(&pod["volumes"]));
        let mounts = || containers.iter().flat_map(|it| items(&it["volumeMounts"]));
        let mut mistake = |is_so, why| fault(is_so, &format!("{path}.{why}"));
        mistake(containers.is_empty(), "containers: Required value");
        mistake(
            containers.iter().any(|it| it["image"].is_null()),
            "containers.image: Required value",
        );
        for (list, why) in [
            (containers, "containers.name: Duplicate value"),
            (volumes, "volumes.name: Duplicate value"),
        ] {
            mistake(
                list.iter().map(|it| text(&it["name"])).collect::<BTreeSet<_>>().len() < list.len(),
                why,
            );
        }
        mistake(
            volumes.iter().any(|it| entries(it).count() > 2),
            "volumes: Forbidden: may not specify more than 1 volume type",
        );
        let is_unnamed =
            |it: &Value| it["secret"].is_object() && it["secret"]["secretName"].is_null();
        mistake(volumes.iter().any(is_unnamed), "volumes.secret.secretName: Required value");
        mistake(
            mounts().any(|mount| volumes.iter().all(|it| it["name"] != mount["name"]))
                && kind.built_in() != "statefulsets",
            "containers.volumeMounts.name: Not found",
        );
    }
    match kind.built_in() {
        "daemonsets" | "deployments" | "replicasets" | "statefulsets" | "jobs" => {
            let labels = &spec["template"]["metadata"]["labels"];
            fault(spec["selector"].is_null(), "spec.selector: Required value");
            let is_unmatched =
                entries(&spec["selector"]["matchLabels"]).any(|(key, it)| labels[key] != *it);
            fault(
                is_unmatched && labels.is_null(),
                "spec.template.metadata.labels: Required value",
            );
            fault(
                is_unmatched && !labels.is_null(),
                "spec.template.metadata.labels: Invalid value: `selector` does not match template `labels`",
            );
            fault(
                spec["replicas"].as_i64() < Some(0) && spec["replicas"].is_i64(),
                "spec.replicas: Invalid value: must be greater than or equal to 0",
            );
            fault(
                spec["strategy"]["type"] == "Recreate"
                    && !spec["strategy"]["rollingUpdate"].is_null(),
                "spec.strategy.rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'",
            );
            fault(
                kind.built_in() == "jobs" && spec["template"]["spec"]["restartPolicy"] == "Always",
                "spec.template.spec.restartPolicy: Required value: valid values: \"OnFailure\", \"Never\"",
            );
        }
        "services" => service::faults(spec).for_each(|why| fault(true, why)),
        _ => {}
    }
    all
}
