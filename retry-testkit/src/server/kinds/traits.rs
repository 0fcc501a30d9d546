//! How the server treats each built-in kind, where it doesn't publish that.

use super::{Kind, Origin};
use crate::json::{items, text};
use crate::server::refusal::Refusal;

#[rustfmt::skip]
const WITH_GENERATION: &[&str] = &[
    "cronjobs", "customresourcedefinitions", "daemonsets", "deployments", "deviceclasses", "endpointslices",
    "flowschemas", "ingressclasses", "ingresses", "jobs", "mutatingwebhookconfigurations", "networkpolicies",
    "poddisruptionbudgets", "pods", "podtemplates", "prioritylevelconfigurations", "priorityclasses", "replicasets",
    "replicationcontrollers", "resourceslices", "statefulsets", "validatingadmissionpolicies",
    "validatingadmissionpolicybindings", "validatingwebhookconfigurations",
];

#[rustfmt::skip]
const NEED_A_VERSION: &[&str] = &[
    "apiservices", "csidrivers", "csinodes", "csistoragecapacities", "customresourcedefinitions", "leases",
    "mutatingwebhookconfigurations", "poddisruptionbudgets", "runtimeclasses", "validatingadmissionpolicies",
    "validatingadmissionpolicybindings", "validatingwebhookconfigurations", "volumeattachments",
];

#[rustfmt::skip]
const CREATED_BY_PUT: &[&str] = &[
    "clusterrolebindings", "clusterroles", "endpoints", "events", "leases", "limitranges", "rolebindings",
    "roles", "runtimeclasses", "services",
];

#[rustfmt::skip]
const REPLY_WITH_DELETED: &[&str] = &[
    "csidrivers", "csinodes", "deviceclasses", "persistentvolumeclaims", "persistentvolumes", "pods",
    "podtemplates", "resourceclaims", "resourceclaimtemplates", "resourcequotas", "resourceslices",
    "serviceaccounts", "services", "storageclasses", "volumeattachments", "volumeattributesclasses",
];

#[rustfmt::skip]
const STATUS_WITHOUT_METADATA: &[&str] = &[
    "apiservices", "flowschemas", "prioritylevelconfigurations", "resourceclaims",
    "servicecidrs", "validatingadmissionpolicies", "volumeattachments",
];

impl Kind {
    fn is_among(&self, plurals: &[&str]) -> bool {
        plurals.contains(&self.built_in())
    }

    pub(in crate::server) fn has_generation(&self) -> bool {
        self.is_custom() || self.is_among(WITH_GENERATION)
    }

    /// The metadata whose change is a new generation, as that of anything outside it is.
    pub(in crate::server) fn metadata_in_generation(&self) -> Option<&'static str> {
        match self.built_in() {
            "deployments" => Some("annotations"),
            "endpointslices" => Some("labels"),
            _ => None,
        }
    }

    /// Whether a replace with no resourceVersion is refused.
    pub(in crate::server) fn needs_version(&self) -> bool {
        self.is_custom() || self.is_among(NEED_A_VERSION)
    }

    pub(in crate::server) fn is_created_by_put(&self) -> bool {
        self.is_among(CREATED_BY_PUT)
    }

    /// Whether a delete is answered with the object, and not with a `Status`.
    pub(in crate::server) fn replies_with_deleted(&self) -> bool {
        self.is_among(REPLY_WITH_DELETED)
    }

    pub(in crate::server) fn orphans_by_default(&self) -> bool {
        self.is_among(&["jobs", "replicationcontrollers"])
    }

    /// The metadata that a write to `/status` changes too.
    pub(in crate::server) fn metadata_through_status(&self) -> &'static [&'static str] {
        match self.built_in() {
            _ if self.is_custom() || self.is_among(STATUS_WITHOUT_METADATA) => &[],
            "deployments" => &["annotations", "finalizers", "ownerReferences"],
            "pods" => &["annotations", "finalizers", "labels"],
            _ => &["annotations", "finalizers", "labels", "ownerReferences"],
        }
    }

    /// What a write to `/status` doesn't come to own.
    pub(in crate::server) fn ignored_by_status(&self) -> &'static [&'static str] {
        match self.built_in() {
            "resourceclaims" | "servicecidrs" => &["spec"],
            _ if self.is_among(STATUS_WITHOUT_METADATA) => &["spec", "metadata"],
            "customresourcedefinitions" => &["spec", "metadata"],
            "deployments" => &["spec", "metadata.labels"],
            "pods" => &["spec", "metadata.deletionTimestamp", "metadata.ownerReferences"],
            _ => &["spec"],
        }
    }

    /// The path of what a field selector calls `field`, and its text when it is absent.
    pub(in crate::server) fn selectable(
        &self,
        field: &str,
    ) -> Result<(String, &'static str), Refusal> {
        let in_event = field.strip_prefix(if self.api_version == "v1" {
            "involvedObject."
        } else {
            "regarding."
        });
        let own = |absent| Ok((field.to_owned(), absent));
        match (self.built_in(), field) {
            (_, "metadata.name")
            | (
                "pods",
                "spec.nodeName"
                | "spec.restartPolicy"
                | "spec.schedulerName"
                | "spec.serviceAccountName"
                | "status.podIP"
                | "status.nominatedNodeName",
            )
            | ("pods" | "namespaces", "status.phase")
            | ("services", "spec.clusterIP" | "spec.type")
            | ("secrets" | "events", "type")
            | ("events", "reason" | "reportingComponent" | "reportingController")
            | ("certificatesigningrequests", "spec.signerName")
            | ("resourceslices", "spec.nodeName" | "spec.driver") => own(""),
            (plural, "metadata.namespace") if !["nodes", "namespaces"].contains(&plural) => own(""),
            ("pods", "spec.hostNetwork") | ("nodes", "spec.unschedulable") => own("false"),
            ("replicationcontrollers", "status.replicas") => own("0"),
            ("jobs", "status.successful") => Ok(("status.succeeded".into(), "0")),
            ("events", "source") => Ok(("source.component".into(), "")),
            ("events", _) if in_event.is_some() => own(""),
            _ => match &self.origin {
                Origin::Undefined => Err(Refusal::Unsupported(format!(
                    "the field selector {field} on a kind whose CRD it hasn't been given"
                ))),
                Origin::Defined { version, .. }
                    if items(&version["selectableFields"])
                        .iter()
                        .any(|it| text(&it["jsonPath"]).strip_prefix('.') == Some(field)) =>
                {
                    own("")
                }
                Origin::BuiltIn(_) | Origin::Defined { .. } => {
                    Err(Refusal::BadRequest(format!("field label not supported: {field}")))
                }
            },
        }
    }
}
