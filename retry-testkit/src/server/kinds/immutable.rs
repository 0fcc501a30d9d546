//! The fields of built-in kinds that no update may change.

use serde_json::Value;

use super::Kind;
use crate::json::{at, copy, items, items_mut};
use crate::server::schema::amount;

/// In the server's own words, since operators tell this refusal from others by them.
pub(super) fn refusal(kind: &Kind, old: &Value, new: &Value) -> Option<String> {
    let field = changed(kind, old, new)?;
    let invalid = |why: &str| format!("{field}: Invalid value: {}: {why}", at(new, field));
    let forbidden = |field: &str, why: &str| format!("{field}: Forbidden: {why}");
    Some(match (kind.built_in(), field) {
        ("configmaps" | "secrets", "immutable" | "data" | "binaryData") => {
            forbidden(field, "field is immutable when `immutable` is set")
        }
        ("statefulsets", _) => forbidden(
            "spec",
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
             'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and \
             'minReadySeconds' are forbidden",
        ),
        ("pods", _) => forbidden(
            "spec",
            "pod updates may not change fields other than `spec.containers[*].image`,\
             `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions \
             to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was \
             previously negative)",
        ),
        ("persistentvolumeclaims", "spec.resources") if old["status"]["phase"] == "Bound" => {
            forbidden(
                "spec.resources.requests.storage",
                "field can not be less than status.capacity",
            )
        }
        ("persistentvolumeclaims", _) => forbidden(
            "spec",
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for \
             bound claims",
        ),
        ("persistentvolumes", "spec.csi" | "spec.hostPath" | "spec.local" | "spec.nfs") => {
            forbidden(
                "spec.persistentvolumesource",
                "spec.persistentvolumesource is immutable after creation",
            )
        }
        ("nodes", _) => {
            let name = field.trim_start_matches("spec.").trim_end_matches('s');
            forbidden(
                field,
                &format!("node updates may not change {name} except from \"\" to valid"),
            )
        }
        ("storageclasses" | "volumeattributesclasses", _) if field != "volumeBindingMode" => {
            forbidden(field, &format!("updates to {field} are forbidden."))
        }
        ("priorityclasses", "value") => forbidden(field, "may not be changed in an update."),
        ("services", _) => {
            invalid("may not change once set").replacen("clusterIP", "clusterIPs[0]", 1)
        }
        (_, "roleRef") => invalid("cannot change roleRef"),
        _ => invalid("field is immutable"),
    })
}

/// The first that differs.
fn changed(kind: &Kind, old: &Value, new: &Value) -> Option<&'static str> {
    let differs = |path: &&str| at(old, path) != at(new, path);
    let first = |paths: &[&'static str]| paths.iter().copied().find(differs);
    let once_set = |paths: &[&'static str]| {
        paths.iter().copied().filter(|it| !at(old, it).is_null()).find(differs)
    };
    let is_sealed = old["immutable"] == true;
    match kind.built_in() {
        "configmaps" if is_sealed => first(&["immutable", "data", "binaryData"]),
        "secrets" if is_sealed => first(&["type", "immutable", "data"]),
        "secrets" => first(&["type"]),
        // A sketch that was created with no selector may still get one.
        "daemonsets" | "deployments" | "replicasets" => once_set(&["spec.selector"]),
        "statefulsets" => once_set(&["spec.selector"]).or(first(&[
            "spec.serviceName",
            "spec.podManagementPolicy",
            "spec.volumeClaimTemplates",
        ])),
        "jobs" => first(&[
            "spec.selector",
            "spec.completionMode",
            "spec.podFailurePolicy",
            "spec.successPolicy",
            "spec.backoffLimitPerIndex",
            "spec.managedBy",
        ])
        .or_else(|| in_job(&old["spec"], &new["spec"], old["status"]["startTime"].is_null())),
        "pods" => in_pod(&old["spec"], &new["spec"]).then_some("spec"),
        "services" if new["spec"]["type"] != "ExternalName" => once_set(&["spec.clusterIP"]),
        "nodes" => once_set(&["spec.podCIDR", "spec.podCIDRs", "spec.providerID"]),
        "persistentvolumeclaims" => once_set(&["spec.volumeName", "spec.storageClassName"])
            .or(first(&["spec.accessModes", "spec.selector", "spec.volumeMode", "spec.dataSource"]))
            .or_else(|| (!may_resize(old, new)).then(|| first(&["spec.resources"]))?),
        "persistentvolumes" => once_set(&["spec.nodeAffinity"]).or(first(&[
            "spec.volumeMode",
            "spec.csi",
            "spec.hostPath",
            "spec.local",
            "spec.nfs",
        ])),
        "rolebindings" | "clusterrolebindings" => first(&["roleRef"]),
        "customresourcedefinitions" => {
            first(&["spec.group", "spec.scope", "spec.names.kind", "spec.names.plural"])
        }
        "servicecidrs" => first(&["spec.cidrs"]),
        "volumeattributesclasses" => first(&["driverName", "parameters"]),
        "controllerrevisions" => first(&["data"]),
        "endpointslices" => first(&["addressType"]),
        "ingressclasses" => first(&["spec.controller"]),
        "priorityclasses" => first(&["value", "preemptionPolicy"]),
        "resourcequotas" => first(&["spec.scopes"]),
        "runtimeclasses" => first(&["handler"]),
        "storageclasses" => {
            first(&["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"])
        }
        "ipaddresses" | "resourceclaims" | "resourceclaimtemplates" | "volumeattachments" => {
            first(&["spec"])
        }
        _ => None,
    }
}

const PLACEMENT: [&str; 4] = ["nodeSelector", "affinity", "tolerations", "schedulingGates"];

/// One that is suspended, and has never started, may still be told where to run.
fn in_job(old: &Value, new: &Value, is_unstarted: bool) -> Option<&'static str> {
    let mut template = new["template"].clone();
    if is_unstarted && old["suspend"] == true {
        copy(&mut template, &old["template"], &["metadata.labels", "metadata.annotations"]);
        copy(&mut template["spec"], &old["template"]["spec"], &PLACEMENT);
    }
    let is_elastic = new["completionMode"] == "Indexed" && new["completions"] == new["parallelism"];
    let completions =
        (old["completions"] != new["completions"] && !is_elastic).then_some("spec.completions");
    (template != old["template"]).then_some("spec.template").or(completions)
}

fn in_pod(old: &Value, new: &Value) -> bool {
    let mut rest = new.clone();
    for list in ["containers", "initContainers"] {
        for (container, old) in
            items_mut(&mut rest, &format!("/{list}")).iter_mut().zip(items(&old[list]))
        {
            copy(container, old, &["image"]);
        }
    }
    let free = if old["schedulingGates"].is_null() { &PLACEMENT[2..] } else { &PLACEMENT };
    copy(&mut rest, old, free);
    copy(&mut rest, old, &["activeDeadlineSeconds"]);

    let is_tolerated = |old: &Value| {
        let is_same = |it: &Value| {
            ["key", "operator", "value", "effect"].iter().all(|key| it[key] == old[key])
        };
        items(&new["tolerations"]).iter().any(is_same)
    };
    let deadline = |spec: &Value| spec["activeDeadlineSeconds"].as_u64().unwrap_or(u64::MAX);
    rest != *old
        || !items(&old["tolerations"]).iter().all(is_tolerated)
        || !items(&new["schedulingGates"])
            .iter()
            .all(|it| items(&old["schedulingGates"]).contains(it))
        || deadline(new) > deadline(old)
}

/// A bound claim may grow, or shrink to more than it has been given.
fn may_resize(old: &Value, new: &Value) -> bool {
    let wanted = |claim| amount(at(claim, "spec.resources.requests.storage"));
    let given = amount(at(old, "status.capacity.storage"));
    old["status"]["phase"] == "Bound" && (wanted(new) >= wanted(old) || wanted(new) > given)
}
