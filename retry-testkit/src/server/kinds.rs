//! Where the server's kinds differ from one another.

use crate::path::ObjectId;

/// Groups outside `k8s.io` that are built in, and groups inside it that are custom resources.
const BUILT_IN_GROUPS: [&str; 5] = ["", "apps", "autoscaling", "batch", "policy"];
const CUSTOM_GROUPS: [&str; 2] = ["gateway.networking.k8s.io", "snapshot.storage.k8s.io"];

#[rustfmt::skip]
const NO_STATUS: &[&str] = &[
    "clusterrolebindings", "clusterroles", "configmaps", "controllerrevisions", "endpoints", "endpointslices",
    "events", "leases", "limitranges", "networkpolicies", "rolebindings", "roles", "secrets",
    "serviceaccounts", "storageclasses",
];

#[rustfmt::skip]
const WITH_GENERATION: &[&str] = &[
    "cronjobs", "customresourcedefinitions", "daemonsets", "deployments", "ingresses", "jobs",
    "networkpolicies", "poddisruptionbudgets", "pods", "replicasets", "statefulsets",
];

const NEED_A_VERSION: &[&str] = &["customresourcedefinitions", "leases", "poddisruptionbudgets"];

const REPLY_WITH_DELETED: &[&str] =
    &["persistentvolumeclaims", "persistentvolumes", "pods", "serviceaccounts", "services"];

#[derive(Clone, Copy)]
pub(super) struct Kind<'a> {
    /// `None` for a custom resource.
    built_in: Option<&'a str>,
    pub has_status: bool,
}

impl<'a> Kind<'a> {
    pub(super) fn of(id: &'a ObjectId, without_status: &[String]) -> Self {
        let (group, plural) = (id.group.as_str(), id.plural.as_str());
        let is_built_in = BUILT_IN_GROUPS.contains(&group)
            || (group.ends_with(".k8s.io") && !CUSTOM_GROUPS.contains(&group));
        let lacks_status =
            without_status.contains(&id.plural) || (is_built_in && NO_STATUS.contains(&plural));
        Self { built_in: is_built_in.then_some(plural), has_status: !lacks_status }
    }

    pub(super) fn is_custom(self) -> bool {
        self.built_in.is_none()
    }

    pub(super) fn has_generation(self) -> bool {
        self.built_in.is_none_or(|plural| WITH_GENERATION.contains(&plural))
    }

    /// Whether a replace with no resourceVersion is refused.
    pub(super) fn needs_version(self) -> bool {
        self.built_in.is_none_or(|plural| NEED_A_VERSION.contains(&plural))
    }

    /// Whether a delete is answered with the object, and not with a `Status`.
    pub(super) fn replies_with_deleted(self) -> bool {
        self.built_in.is_some_and(|plural| REPLY_WITH_DELETED.contains(&plural))
    }

    /// The metadata that a write to `/status` changes too.
    pub(super) fn metadata_through_status(self) -> &'static [&'static str] {
        match self.built_in {
            None => &[],
            Some("deployments") => &["annotations", "finalizers", "ownerReferences"],
            Some("pods") => &["annotations", "finalizers", "labels"],
            Some(_) => &["annotations", "finalizers", "labels", "ownerReferences"],
        }
    }

    pub(super) fn counts_annotations_in_generation(self) -> bool {
        self.built_in == Some("deployments")
    }
}
