//! The fields of built-in kinds that a real server lets nobody change.
//!
//! The in-memory server has no such rules, so the kit's rivals keep to them by themselves.

use serde_json::Value;

use crate::path::ObjectId;

/// `field` is the keys that lead to a value in `object`.
pub(super) fn is_fixed(id: &ObjectId, object: &Value, field: &[String]) -> bool {
    let keys: Vec<_> = field.iter().map(String::as_str).collect();
    match (&*id.group, &*id.plural, &keys[..]) {
        (_, _, ["metadata", ..]) => false,
        ("", "configmaps" | "secrets", _) if object["immutable"] == true => true,
        ("", "pods", ["spec", rest @ ..]) => {
            !matches!(rest, [_, _, "image"] | ["tolerations" | "activeDeadlineSeconds"])
        }
        ("apps", _, ["spec", "template", "metadata", "labels", key]) => {
            object["spec"]["selector"]["matchLabels"].get(key).is_some()
        }
        (
            "apps",
            "statefulsets",
            ["spec", "serviceName" | "podManagementPolicy" | "volumeClaimTemplates", ..],
        )
        | ("apps", _, ["spec", "selector", ..])
        | ("batch", "jobs", ["spec", "template" | "completionMode", ..])
        | ("discovery.k8s.io", "endpointslices", ["addressType"])
        | ("", "resourcequotas", ["spec", "scopes"])
        | ("", "secrets", ["type"])
        | ("", "services", ["spec", "clusterIP"])
        | ("", "persistentvolumeclaims", ["spec", "accessModes" | "storageClassName"])
        | ("rbac.authorization.k8s.io", "rolebindings", ["roleRef", ..]) => true,
        _ => false,
    }
}
