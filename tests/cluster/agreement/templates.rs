//! The kinds of the seeded test, each with the objects that it may be sent.
//!
//! A key that ends with `?` is there half the time, and one with `!` also in a partial object.
//! `{"|": [a, b]}` is one of those. A list has some of its items, in any order.

use fastrand::Rng;
use serde_json::{Value, json};

pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    /// A field selector that it takes.
    pub selector: &'static str,
    template: Value,
}

impl Kind {
    pub fn url(&self, namespace: &str) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        let scope =
            if self.plural == "nodes" { String::new() } else { format!("/namespaces/{namespace}") };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }

    /// With no name or kind. One that isn't `whole` may lack any field.
    pub fn object(&self, rng: &mut Rng, whole: bool) -> Value {
        let mut object = vary(&self.template, rng, whole);
        object["metadata"] = vary(&metadata(), rng, whole);
        object
    }
}

fn vary(template: &Value, rng: &mut Rng, whole: bool) -> Value {
    match template {
        Value::Object(_) if template["|"].is_array() => {
            let choices = template["|"].as_array().unwrap();
            vary(&choices[rng.usize(..choices.len())], rng, whole)
        }
        Value::Object(fields) => {
            let each = fields.iter().filter_map(|(key, it)| {
                let is_there = if key.ends_with('?') {
                    rng.bool()
                } else {
                    whole || key.ends_with('!') || rng.u8(..3) > 0
                };
                is_there.then(|| (key.trim_end_matches(['?', '!']), vary(it, rng, whole)))
            });
            each.collect()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|it| vary(it, rng, whole)).collect();
            rng.shuffle(&mut items);
            items.truncate(rng.usize(usize::from(whole)..=items.len().max(1)));
            items.into()
        }
        scalar => scalar.clone(),
    }
}

fn one_of(choices: Value) -> Value {
    Value::Object([("|".to_owned(), choices)].into_iter().collect())
}

fn text() -> Value {
    one_of(json!(["x", "y"]))
}

fn map() -> Value {
    one_of(json!([{"k?": text(), "l?": text()}, {"k": text()}, {"k": text(), "l": null}, null]))
}

fn metadata() -> Value {
    let owner = |uid| json!({"apiVersion!": "v1", "kind!": "ConfigMap", "name!": text(), "uid!": uid, "controller?": one_of(json!([true, false, false, false]))});
    json!({
        "labels?": map(),
        "annotations?": {"n?": one_of(json!(["x", "a&b", ""]))},
        "finalizers?": one_of(json!([["a.b/c", "a.b/d"], [], null])),
        "ownerReferences?": [owner("1"), owner("2")],
    })
}

fn pod() -> Value {
    let container = |name, port| {
        json!({
            "name!": name,
            "image": one_of(json!(["web:1", "web:1", "web"])),
            "args?": ["x", "y"],
            "env?": [{"name!": "A", "value": text()}, {"name!": "B", "value?": one_of(json!(["x", ""]))}],
            "ports?": [{"containerPort!": port, "protocol?": "TCP"}, {"containerPort!": port + 1}],
            "resources?": {"limits?": {"cpu": one_of(json!(["0.5", "500m", 2])), "memory?": "1024Mi"}},
            "tty?": false,
        })
    };
    json!({
        "containers": [container("a", 80), container("b", 90)],
        "nodeSelector?": map(),
        "volumes?": [{"name!": "v", "emptyDir?": {}}, {"name!": "w", "secret!": {"secretName!": text()}}],
    })
}

fn conditions() -> Value {
    let condition = |name| json!({"type!": name, "status!": one_of(json!(["True", "False"])), "reason?": text()});
    json!([condition("A"), condition("B")])
}

fn kind(
    api_version: &'static str,
    name: &'static str,
    plural: &'static str,
    selector: &'static str,
    template: Value,
) -> Kind {
    Kind { api_version, name, plural, selector, template }
}

pub fn all() -> Vec<Kind> {
    built_in().into_iter().chain(custom()).collect()
}

fn built_in() -> Vec<Kind> {
    let (number, sealed) = (one_of(json!([0, 1, 2])), one_of(json!([false, false, false, true])));
    let [mut scheduled, mut batch] = [pod(), pod()];
    scheduled["nodeName?"] = "node".into();
    scheduled["tolerations?"] = json!([{"key!": "k", "operator!": "Exists"}]);
    batch["restartPolicy"] = "Never".into();
    let labels = json!({"app": one_of(json!(["x", "x", "x", "x", "x", "x", "y"]))});
    let port = |name, port| json!({"name": name, "port!": port, "targetPort?": one_of(json!([8080, "http"]))});
    vec![
        kind(
            "v1",
            "ConfigMap",
            "configmaps",
            "metadata.name!=z",
            json!({"data?": map(), "immutable?": sealed}),
        ),
        kind(
            "v1",
            "Secret",
            "secrets",
            "type=Opaque",
            json!({
                "data?": {"k!": "eA==", "m?": "eQ=="}, "stringData?": map(), "immutable?": sealed,
                "type?": one_of(json!(["Opaque", "Opaque", "a.b/c"])),
            }),
        ),
        kind(
            "apps/v1",
            "Deployment",
            "deployments",
            "metadata.namespace!=z",
            json!({
                "spec": {
                    "replicas?": number, "paused?": one_of(json!([true, false])),
                    "strategy?": {"type": one_of(json!(["RollingUpdate", "Recreate"]))},
                    "selector": {"matchLabels!": {"app!": labels["app"]}},
                    "template": {"metadata": {"labels": labels}, "spec": pod()},
                },
                "status?": {"observedGeneration?": number, "conditions?": conditions()},
            }),
        ),
        kind(
            "v1",
            "Service",
            "services",
            "spec.type=ClusterIP",
            json!({
                "spec": {
                    "type?": one_of(json!(["ClusterIP", "NodePort", "LoadBalancer"])),
                    "selector?": map(), "ports": [port("a", 80), port("b", 90)],
                    "sessionAffinity?": one_of(json!(["None", "ClientIP"])),
                },
                "status?": {"loadBalancer?": {}},
            }),
        ),
        kind(
            "v1",
            "Pod",
            "pods",
            "spec.nodeName=node,status.phase!=Failed",
            json!({
                "spec": scheduled,
                "status?": {"phase?": one_of(json!(["Running", "Failed"])), "conditions?": conditions()},
            }),
        ),
        kind(
            "batch/v1",
            "Job",
            "jobs",
            "status.successful=0",
            json!({
                "spec": {
                    "parallelism?": number, "suspend?": one_of(json!([true, false])),
                    "template": {"metadata?": {"labels": map()}, "spec": batch},
                },
                "status?": {"conditions?": conditions()},
            }),
        ),
        kind(
            "coordination.k8s.io/v1",
            "Lease",
            "leases",
            "metadata.name!=z",
            json!({
                "spec?": {"holderIdentity?": one_of(json!(["x", "y", "", null])), "leaseTransitions?": number},
            }),
        ),
        kind(
            "v1",
            "Node",
            "nodes",
            "spec.unschedulable=false",
            json!({
                "spec?": {
                    "unschedulable?": one_of(json!([true, false])), "providerID?": text(),
                    "taints?": [{"key!": "a", "effect!": "NoSchedule"}, {"key!": "b", "effect!": "NoExecute"}],
                },
                "status?": {"capacity?": {"cpu": one_of(json!(["1000m", "2"]))}, "conditions?": conditions()},
            }),
        ),
    ]
}

fn custom() -> Vec<Kind> {
    let number = one_of(json!([0, 1, 2]));
    let item = |name| json!({"name!": name, "size?": number, "tags?": ["x", "y"], "mode?": text()});
    let loose = json!({"k?": one_of(json!(["x", 1.0, null, {"k": text()}])), "list?": [{"k": text()}, text()]});
    vec![
        kind(
            "agree.example.com/v1",
            "Widget",
            "widgets",
            "spec.mode=x",
            json!({
                "spec": {
                    "replicas?": one_of(json!([0, 1, 2, 2, 2, 9])), "mode?": one_of(json!(["x", "y", "y", null])),
                    "note?": one_of(json!(["x", null])), "items?": [item("a"), item("b"), item("c")],
                    "set?": ["x", "y", "z"], "list?": [{"k?": text()}, {"k": "z"}],
                    "map?": map(), "whole?": map(), "nested?": {"k?": text(), "tier?": number}, "loose?": loose,
                },
                "status?": {"replicas?": number, "conditions?": conditions()},
            }),
        ),
        // The in-memory server gets no CRD for this one.
        kind(
            "agree.example.com/v1",
            "Blob",
            "blobs",
            "metadata.name!=z",
            json!({"spec?": loose, "status?": loose}),
        ),
    ]
}

/// Those of `Widget` and `Blob`.
pub fn crds() -> [Value; 2] {
    let (string, open) = (
        json!({"type": "string"}),
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    );
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let set = json!({"type": "array", "items": string, "x-kubernetes-list-type": "set"});
    let keyed = |key, fields| {
        let mut item = object(fields);
        item["required"] = json!([key]);
        json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]})
    };
    let spec = object(json!({
        "replicas": {"type": "integer", "maximum": 5, "default": 1},
        "mode": string,
        "note": {"type": "string", "nullable": true},
        "items": keyed("name", json!({"name": string, "size": {"type": "integer", "default": 1}, "tags": set, "mode": string})),
        "set": set,
        "list": {"type": "array", "items": object(json!({"k": string}))},
        "map": {"type": "object", "additionalProperties": string},
        "whole": {"type": "object", "additionalProperties": string, "x-kubernetes-map-type": "atomic"},
        "nested": object(json!({"k": string, "tier": {"type": "integer", "default": 1}})),
        "loose": open,
    }));
    let conditions = keyed("type", json!({"type": string, "status": string, "reason": string}));
    let status = object(json!({"replicas": {"type": "integer"}, "conditions": conditions}));
    let scale =
        json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
    let widget = json!({
        "schema": {"openAPIV3Schema": object(json!({"spec": spec, "status": status}))},
        "subresources": {"status": {}, "scale": scale},
        "selectableFields": [{"jsonPath": ".spec.mode"}],
    });
    let blob = json!({"schema": {"openAPIV3Schema": open}, "subresources": {"status": {}}});
    [("Widget", "widgets", widget), ("Blob", "blobs", blob)].map(|(kind, plural, mut version)| {
        (version["name"], version["served"], version["storage"]) =
            ("v1".into(), true.into(), true.into());
        json!({
            "metadata": {"name": format!("{plural}.agree.example.com")},
            "spec": {
                "group": "agree.example.com", "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural}, "versions": [version],
            },
        })
    })
}
