//! The defaults of built-in kinds that the generated table lacks: those that depend on other fields,
//! and those of the kinds that no webhook sees.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{Kind, service};
use crate::json::{at, copy, entries, fill, fill_key, items, items_mut, set, text};

pub(super) const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

/// `object` is decoded.
pub(in crate::server) fn fill_defaults(kind: &Kind, object: &mut Value) {
    if let Some(spec) =
        pod_spec(kind).and_then(|path| object.pointer_mut(&format!("/{}", path.replace('.', "/"))))
    {
        in_pod_spec(spec);
    }
    match kind.built_in() {
        "deployments" => {
            rolling(object, "strategy", json!({"maxSurge": "25%", "maxUnavailable": "25%"}));
        }
        "daemonsets" => {
            rolling(object, "updateStrategy", json!({"maxSurge": 0, "maxUnavailable": 1}));
            fill_key(&mut object["metadata"]["annotations"], TEMPLATE_GENERATION, "0");
        }
        "statefulsets" => {
            rolling(object, "updateStrategy", json!({"partition": 0}));
            for claim in items_mut(object, "/spec/volumeClaimTemplates") {
                copy(
                    claim,
                    &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}),
                    &["apiVersion", "kind"],
                );
            }
        }
        "replicationcontrollers" => {
            let labels = at(object, "spec.template.metadata.labels").clone();
            fill(object, "spec.selector", labels.clone());
            fill(object, "metadata.labels", labels);
        }
        "jobs" => job(object),
        "pods" => pod(object),
        "services" => service::fill_defaults(object),
        "secrets" => fold_string_data(object),
        "namespaces" => {
            if let Value::String(name) = object["metadata"]["name"].clone() {
                object["metadata"]["labels"]["kubernetes.io/metadata.name"] = name.into();
            }
        }
        "nodes" => fill(object, "status.allocatable", at(object, "status.capacity").clone()),
        "persistentvolumes" => {
            fill(object, "spec.persistentVolumeReclaimPolicy", "Retain");
            fill(object, "spec.volumeMode", "Filesystem");
        }
        "rolebindings" | "clusterrolebindings" => {
            let subjects = items_mut(object, "/subjects").iter_mut();
            for subject in subjects.filter(|it| it["kind"] != "ServiceAccount") {
                fill(subject, "apiGroup", "rbac.authorization.k8s.io");
            }
        }
        "mutatingwebhookconfigurations" | "validatingwebhookconfigurations" => {
            for webhook in items_mut(object, "/webhooks") {
                matching(webhook, "/rules");
                fill(webhook, "failurePolicy", "Fail");
                fill(webhook, "timeoutSeconds", 10);
                fill(
                    webhook,
                    "reinvocationPolicy",
                    kind.built_in().starts_with("mutating").then_some("Never"),
                );
                if let Some(service) = webhook.pointer_mut("/clientConfig/service") {
                    fill(service, "port", 443);
                }
            }
        }
        "validatingadmissionpolicies" | "validatingadmissionpolicybindings" => {
            fill(object, "spec.failurePolicy", kind.has_status.then_some("Fail"));
            for pointer in ["/spec/matchConstraints", "/spec/matchResources"] {
                if let Some(matches) = object.pointer_mut(pointer) {
                    matching(matches, "/resourceRules");
                }
            }
        }
        "networkpolicies" => {
            let types = ["Ingress", "Egress"];
            let count = if object["spec"]["egress"].is_null() { 1 } else { 2 };
            fill(object, "spec.policyTypes", &types[..count]);
        }
        "customresourcedefinitions" => {
            let name = text(at(object, "spec.names.kind")).to_owned();
            if object["spec"]["conversion"]["strategy"] == "" {
                set(object, "spec.conversion.strategy", "None".into());
            }
            fill(object, "spec.names.singular", name.to_lowercase());
            fill(object, "spec.names.listKind", format!("{name}List"));
        }
        _ => {}
    }
}

/// Where the kind has a pod's spec.
pub(super) fn pod_spec(kind: &Kind) -> Option<&'static str> {
    match kind.built_in() {
        "pods" => Some("spec"),
        "podtemplates" => Some("template.spec"),
        "cronjobs" => Some("spec.jobTemplate.spec.template.spec"),
        "daemonsets"
        | "deployments"
        | "jobs"
        | "replicasets"
        | "replicationcontrollers"
        | "statefulsets" => Some("spec.template.spec"),
        _ => None,
    }
}

fn each_container(spec: &mut Value, change: impl Fn(&mut Value)) {
    for list in ["/containers", "/initContainers"] {
        items_mut(spec, list).iter_mut().for_each(&change);
    }
}

fn in_pod_spec(spec: &mut Value) {
    fill(spec, "serviceAccountName", spec["serviceAccount"].clone());
    set(spec, "serviceAccount", spec["serviceAccountName"].clone());
    each_container(spec, |container| {
        let image = text(&container["image"]).rsplit('/').next().unwrap_or_default();
        let is_latest = !(image.is_empty() || image.contains([':', '@']))
            || image.split('@').next().is_some_and(|it| it.ends_with(":latest"));
        fill(container, "imagePullPolicy", if is_latest { "Always" } else { "IfNotPresent" });
    });
    for volume in items_mut(spec, "/volumes").iter_mut().filter(|it| entries(it).count() == 1) {
        fill(volume, "emptyDir", json!({}));
    }
}

fn pod(object: &mut Value) {
    fill(object, "spec.enableServiceLinks", true);
    let is_on_host = object["spec"]["hostNetwork"] == true;
    each_container(&mut object["spec"], |container| {
        let limits = container["resources"]["limits"].clone();
        for (resource, limit) in entries(&limits) {
            fill_key(&mut container["resources"]["requests"], resource, limit.clone());
        }
        for port in items_mut(container, "/ports").iter_mut().filter(|_| is_on_host) {
            fill(port, "hostPort", port["containerPort"].clone());
        }
    });
}

fn rolling(object: &mut Value, field: &str, default: Value) {
    if object["spec"][field]["type"] == "RollingUpdate" {
        fill(object, &format!("spec.{field}.rollingUpdate"), default);
    }
}

fn job(object: &mut Value) {
    fill(object, "metadata.labels", at(object, "spec.template.metadata.labels").clone());
    let spec = &mut object["spec"];
    if spec["parallelism"].is_null() {
        fill(spec, "completions", 1);
    }
    let has_rules = !items(&spec["podFailurePolicy"]["rules"]).is_empty();
    fill(spec, "parallelism", 1);
    fill(spec, "backoffLimit", if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX });
    fill(spec, "completionMode", "NonIndexed");
    fill(spec, "suspend", false);
    fill(spec, "manualSelector", false);
    fill(spec, "podReplacementPolicy", if has_rules { "Failed" } else { "TerminatingOrFailed" });
}

/// What an admission webhook or policy applies to.
fn matching(matches: &mut Value, rules: &str) {
    fill(matches, "matchPolicy", "Equivalent");
    fill(matches, "namespaceSelector", json!({}));
    fill(matches, "objectSelector", json!({}));
    for rule in items_mut(matches, rules) {
        fill(rule, "scope", "*");
    }
}

pub(crate) fn fold_string_data(object: &mut Value) {
    let plain = object["stringData"].clone();
    set(object, "stringData", Value::Null);
    let has_place = object["data"].is_object() || object["data"].is_null();
    for (key, value) in entries(&plain).filter(|it| has_place && it.1.is_string()) {
        object["data"][key] = BASE64_STANDARD.encode(text(value)).into();
    }
}
