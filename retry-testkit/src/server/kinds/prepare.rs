//! What the server and its default admission plugins add to an object. No manager owns any of it.

use serde_json::{Value, json};

use super::Kind;
use super::defaults::TEMPLATE_GENERATION;
use crate::clock::{now, timestamp};
use crate::json::{at, copy, fill, fill_key, items, set, text};
use crate::server::schema::{decode, zero};

/// `has_own_labels` is whether the request gave the object any.
pub(in crate::server) fn prepare_create(kind: &Kind, new: &mut Value, has_own_labels: bool) {
    if kind.has_status && kind.built_in() != "nodes" {
        let schema = kind.schema.field("status");
        let mut status = if kind.is_custom() {
            schema.default.clone().unwrap_or_default()
        } else {
            zero(schema)
        };
        decode(&mut status, schema);
        set(new, "status", status);
    }
    match kind.built_in() {
        "pods" => {
            tolerate_lost_nodes(new);
            if new["spec"]["priorityClassName"].is_null() {
                fill(new, "spec.priority", 0);
                fill(new, "spec.preemptionPolicy", "PreemptLowerPriority");
            }
            new["status"] =
                json!({"phase": "Pending", "qosClass": quality_of_service(&new["spec"])});
        }
        "jobs" if new["spec"]["manualSelector"] != true => select_own_pods(new, has_own_labels),
        "nodes" if !items(&new["spec"]["taints"]).iter().any(|it| it["key"] == NOT_READY) => {
            add(new, "spec.taints", json!({"key": NOT_READY, "effect": "NoSchedule"}));
        }
        "namespaces" => add(new, "spec.finalizers", json!("kubernetes")),
        "persistentvolumeclaims" => {
            add(new, "metadata.finalizers", json!("kubernetes.io/pvc-protection"));
        }
        "persistentvolumes" => {
            add(new, "metadata.finalizers", json!("kubernetes.io/pv-protection"));
            set(new, "status.lastPhaseTransitionTime", timestamp(now()).into());
        }
        "volumeattributesclasses" => {
            add(new, "metadata.finalizers", json!("kubernetes.io/vac-protection"));
        }
        "daemonsets" if new["metadata"]["annotations"][TEMPLATE_GENERATION] == "0" => {
            new["metadata"]["annotations"][TEMPLATE_GENERATION] = "1".into();
        }
        "customresourcedefinitions" => establish(new),
        _ => {}
    }
}

pub(in crate::server) fn prepare_update(
    kind: &Kind,
    old: &Value,
    new: &mut Value,
    to_status: bool,
) {
    match kind.built_in() {
        "pods" if to_status => fill(new, "status.qosClass", old["status"]["qosClass"].clone()),
        "pods" => {
            tolerate_lost_nodes(new);
            for path in ["spec.priority", "spec.preemptionPolicy"] {
                fill(new, path, at(old, path).clone());
            }
        }
        "daemonsets" => {
            let last: u64 = text(&old["metadata"]["annotations"][TEMPLATE_GENERATION])
                .parse()
                .unwrap_or_default();
            let next = last + u64::from(old["spec"]["template"] != new["spec"]["template"]);
            new["metadata"]["annotations"][TEMPLATE_GENERATION] = next.to_string().into();
        }
        "jobs" => fill(new, "metadata.labels", at(old, "spec.template.metadata.labels").clone()),
        "namespaces" => copy(new, old, &["spec.finalizers"]),
        "certificatesigningrequests" => copy(new, old, &["spec"]),
        _ => {}
    }
}

const NOT_READY: &str = "node.kubernetes.io/not-ready";

fn add(object: &mut Value, path: &str, item: Value) {
    let list = items(at(object, path));
    if !list.contains(&item) {
        set(object, path, list.iter().cloned().chain([item]).collect());
    }
}

fn tolerate_lost_nodes(pod: &mut Value) {
    for key in [NOT_READY, "node.kubernetes.io/unreachable"] {
        let covers = |it: &Value| {
            [key, ""].contains(&text(&it["key"]))
                && ["NoExecute", ""].contains(&text(&it["effect"]))
        };
        if !items(&pod["spec"]["tolerations"]).iter().any(covers) {
            let toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            add(pod, "spec.tolerations", toleration);
        }
    }
}

fn quality_of_service(spec: &Value) -> &'static str {
    let containers = items(&spec["containers"]).iter().chain(items(&spec["initContainers"]));
    let amounts = containers.flat_map(|it| {
        ["cpu", "memory"].map(|resource| {
            ["requests", "limits"]
                .map(|key| it["resources"][key][resource].as_str().filter(|it| *it != "0"))
        })
    });
    let amounts: Vec<_> = amounts.collect();
    if amounts.iter().all(|it| *it == [None, None]) {
        "BestEffort"
    } else if amounts.iter().all(|[request, limit]| limit.is_some() && request == limit) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

fn select_own_pods(job: &mut Value, has_own_labels: bool) {
    let [name, uid] = ["name", "uid"].map(|key| job["metadata"][key].clone());
    let mut labels = at(job, "spec.template.metadata.labels").clone();
    for prefix in ["", "batch.kubernetes.io/"] {
        for (key, value) in [("job-name", &name), ("controller-uid", &uid)] {
            fill_key(&mut labels, &format!("{prefix}{key}"), value.clone());
        }
    }
    if !has_own_labels {
        set(job, "metadata.labels", labels.clone());
    }
    set(job, "spec.template.metadata.labels", labels);
    fill_key(
        &mut job["spec"]["selector"]["matchLabels"],
        "batch.kubernetes.io/controller-uid",
        uid,
    );
}

/// A real server takes a moment over this.
fn establish(crd: &mut Value) {
    let condition = |name, reason, message| json!({"type": name, "status": "True", "lastTransitionTime": timestamp(now()), "reason": reason, "message": message});
    let stored = items(&crd["spec"]["versions"]).iter().filter(|it| it["storage"] == true);
    crd["status"] = json!({
        "acceptedNames": crd["spec"]["names"],
        "conditions": [
            condition("NamesAccepted", "NoConflicts", "no conflicts found"),
            condition("Established", "InitialNamesAccepted", "the initial names have been accepted"),
        ],
        "storedVersions": stored.map(|it| it["name"].clone()).collect::<Value>(),
    });
}
