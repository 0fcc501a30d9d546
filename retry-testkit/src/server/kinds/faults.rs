//! The faults that a patch or an apply can make of sound built-in objects: a part is missing, is
//! there twice, or is there beside one that rules it out.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Kind;
use super::defaults::pod_spec;
use super::service::{has_address, is_external, node_ports};
use crate::json::{at, entries, items};

/// The fields that each kind needs. `[]` is each item of a list, and `|` offers a choice.
#[rustfmt::skip]
const REQUIRED: &[(&str, &str)] = &[
    ("apiservices", "spec.version"),
    ("certificatesigningrequests", "spec.request spec.signerName spec.usages"),
    ("clusterrolebindings", "roleRef.kind roleRef.name subjects[]kind subjects[]name"),
    ("clusterroles", "rules[]verbs rules[]apiGroups|nonResourceURLs rules[]resources|nonResourceURLs"),
    ("controllerrevisions", "data"),
    ("cronjobs", "spec.schedule"),
    ("csistoragecapacities", "storageClassName"),
    ("daemonsets", "spec.selector"),
    ("deployments", "spec.selector"),
    ("endpointslices", "addressType endpoints[]addresses"),
    ("events", "involvedObject.namespace|involvedObject.name|eventTime"),
    ("flowschemas", "spec.priorityLevelConfiguration.name"),
    ("horizontalpodautoscalers", "spec.maxReplicas spec.scaleTargetRef.kind spec.scaleTargetRef.name"),
    ("ingressclasses", "spec.controller"),
    ("ingresses", "spec.rules|spec.defaultBackend spec.rules[]http.paths[]pathType"),
    ("ipaddresses", "spec.parentRef"),
    ("jobs", "spec.selector"),
    ("mutatingwebhookconfigurations", "webhooks[]clientConfig.url|clientConfig.service webhooks[]sideEffects"),
    ("nodes", "spec.taints[]key spec.taints[]effect"),
    ("persistentvolumeclaims", "spec.accessModes spec.resources.requests.storage"),
    ("persistentvolumes", "spec.accessModes spec.capacity.storage"),
    ("prioritylevelconfigurations", "spec.type"),
    ("replicasets", "spec.selector"),
    ("resourceslices", "spec.driver spec.pool.name"),
    ("rolebindings", "roleRef.kind roleRef.name subjects[]kind subjects[]name"),
    ("roles", "rules[]verbs rules[]apiGroups rules[]resources"),
    ("runtimeclasses", "handler"),
    ("servicecidrs", "spec.cidrs"),
    ("statefulsets", "spec.selector"),
    ("storageclasses", "provisioner"),
    ("validatingadmissionpolicies", "spec.matchConstraints"),
    ("validatingadmissionpolicybindings", "spec.policyName spec.validationActions"),
    ("validatingwebhookconfigurations", "webhooks[]clientConfig.url|clientConfig.service webhooks[]sideEffects"),
    ("volumeattachments", "spec.attacher spec.nodeName"),
    ("volumeattributesclasses", "driverName parameters"),
];

const IN_METADATA: &str = "metadata.ownerReferences[]apiVersion metadata.ownerReferences[]kind \
    metadata.ownerReferences[]name metadata.ownerReferences[]uid";

const IN_POD: &str = "containers containers[]name containers[]image";

#[derive(Default)]
pub(super) struct Faults {
    /// What a sketch of an object may have.
    pub missing: BTreeSet<String>,
    pub wrong: BTreeSet<String>,
}

impl Faults {
    pub(super) fn of(kind: &Kind, object: &Value) -> Self {
        let (mut all, spec) = (Self::default(), &object["spec"]);
        all.require(object, "", IN_METADATA);
        if let Some((_, paths)) = REQUIRED.iter().find(|it| it.0 == kind.built_in()) {
            all.require(object, "", paths);
        }
        if let Some(path) = pod_spec(kind) {
            all.in_pod(kind, at(object, path), &format!("{path}."));
        }
        match kind.built_in() {
            "daemonsets" | "deployments" | "replicasets" | "statefulsets" | "jobs" => {
                all.in_workload(spec);
            }
            "services" => all.in_service(spec),
            "nodes" => all.refuse(
                repeats(items(&spec["taints"]), &["key", "effect"]),
                "metadata.taints[]: Duplicate value: taints must be unique by key and effect pair",
            ),
            "poddisruptionbudgets" => all.refuse(
                !spec["minAvailable"].is_null() && !spec["maxUnavailable"].is_null(),
                "spec: Invalid value: minAvailable and maxUnavailable cannot be both set",
            ),
            "secrets" if object["type"] == "kubernetes.io/tls" => {
                for key in ["tls.crt", "tls.key"] {
                    all.lack(object["data"][key].is_null(), &format!("data[{key}]"));
                }
            }
            _ => {}
        }
        all
    }

    fn lack(&mut self, is_so: bool, field: &str) {
        self.missing.extend(is_so.then(|| format!("{field}: Required value")));
    }

    fn refuse(&mut self, is_so: bool, why: &str) {
        self.wrong.extend(is_so.then(|| why.to_owned()));
    }

    fn require(&mut self, value: &Value, prefix: &str, paths: &str) {
        for path in paths.split(' ').filter(|path| lacks(value, path)) {
            self.lack(true, &format!("{prefix}{}", path.replace("[]", "[].").replace('|', " or ")));
        }
    }

    fn in_pod(&mut self, kind: &Kind, pod: &Value, prefix: &str) {
        self.require(pod, prefix, IN_POD);
        let (containers, volumes) = (items(&pod["containers"]), items(&pod["volumes"]));
        let each = |list| containers.iter().flat_map(move |it| items(&it[list]));
        let is_unnamed = |it: &Value| it["secret"].is_object() && lacks(it, "secret.secretName");
        let is_unmet = |mount: &Value| volumes.iter().all(|it| it["name"] != mount["name"]);
        let runs_once = ["jobs", "cronjobs"].contains(&kind.built_in());
        for (is_so, field) in [
            (volumes.iter().any(is_unnamed), "volumes[].secret.secretName"),
            // Its claims are volumes too.
            (kind.built_in() != "statefulsets" && each("volumeMounts").any(is_unmet), "volumes"),
            (runs_once && pod["restartPolicy"] == "Always", "restartPolicy"),
        ] {
            self.lack(is_so, &format!("{prefix}{field}"));
        }

        let has_several =
            |it: &Value, keys: &[&str]| keys.iter().filter(|key| !it[key].is_null()).count() > 1;
        let mut probes = containers
            .iter()
            .flat_map(|it| ["livenessProbe", "readinessProbe", "startupProbe"].map(|key| &it[key]));
        for (is_so, why) in [
            (repeats(containers, &["name"]), "containers[].name: Duplicate value"),
            (repeats(volumes, &["name"]), "volumes[].name: Duplicate value"),
            (
                volumes.iter().any(|it| entries(it).count() > 2),
                "volumes[]: Forbidden: may not specify more than 1 volume type",
            ),
            (
                each("env").any(|it| has_several(it, &["value", "valueFrom"])),
                "containers[].env[].valueFrom: Invalid value: may not be specified when `value` is not empty",
            ),
            (
                probes.any(|it| has_several(it, &["exec", "httpGet", "tcpSocket", "grpc"])),
                "containers[]: Forbidden: may not specify more than 1 handler type",
            ),
        ] {
            self.refuse(is_so, &format!("{prefix}{why}"));
        }
    }

    fn in_service(&mut self, spec: &Value) {
        let ports = items(&spec["ports"]);
        let is_headless = spec["clusterIP"] == "None";
        let are_named = ports.iter().all(|it| it["name"].is_string());
        self.lack(ports.is_empty() && has_address(spec) && !is_headless, "spec.ports");
        self.lack(ports.len() > 1 && !are_named, "spec.ports[].name");
        self.lack(ports.iter().any(|it| it["port"] == 0), "spec.ports[].port");
        self.refuse(
            (are_named && repeats(ports, &["name"])) || repeats(ports, &["port", "protocol"]),
            "spec.ports: Duplicate value",
        );
        self.refuse(
            spec["type"] == "ClusterIP" && node_ports(spec).next().is_some(),
            "spec.ports[].nodePort: Forbidden: may not be used when `type` is 'ClusterIP'",
        );
        self.refuse(
        !is_external(spec) && !spec["externalTrafficPolicy"].is_null(),
        "spec.externalTrafficPolicy: Invalid value: may only be set for externally-accessible services",
    );
    }

    fn in_workload(&mut self, spec: &Value) {
        let labels = &spec["template"]["metadata"]["labels"];
        let is_unmatched =
            entries(&spec["selector"]["matchLabels"]).any(|(key, it)| labels[key] != *it);
        self.lack(is_unmatched && labels.is_null(), "spec.template.metadata.labels");
        self.refuse(
            is_unmatched && !labels.is_null(),
            "spec.template.metadata.labels: Invalid value: `selector` does not match template `labels`",
        );
        self.refuse(
            spec["replicas"].as_i64().is_some_and(i64::is_negative),
            "spec.replicas: Invalid value: must be greater than or equal to 0",
        );
        self.refuse(
            spec["strategy"]["type"] == "Recreate" && !spec["strategy"]["rollingUpdate"].is_null(),
            "spec.strategy.rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'",
        );
    }
}

/// Whether two items are alike in all of `keys`.
fn repeats(list: &[Value], keys: &[&str]) -> bool {
    let alike = |a: &Value, b: &Value| keys.iter().all(|key| a[key] == b[key]);
    list.iter().enumerate().any(|(index, item)| list[..index].iter().any(|it| alike(it, item)))
}

fn lacks(value: &Value, path: &str) -> bool {
    match path.split_once("[]") {
        Some((list, rest)) => items(at(value, list)).iter().any(|item| lacks(item, rest)),
        None => {
            path.split('|').map(|it| at(value, it)).all(|it| it.is_null() || it == "" || *it == 0)
        }
    }
}
