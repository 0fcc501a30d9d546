//! Requests that chance would seldom send. Each has its answer in memory, and the same on the real
//! server if there is one.

use http::Method;
use serde_json::{Value, json};

use super::pair::Ask;
use super::requests::json_merge;
use super::script::{Script, version};

fn pod(node: Option<&str>) -> Value {
    json!({"nodeName": node, "restartPolicy": "Never", "containers": [{"name": "c", "image": "i:1"}]})
}

#[test]
fn string_data_is_folded_into_data() {
    let mut script = Script::new();
    let secret = script.post(&script.url("v1", "secrets"), json!({"stringData": {"k": "x"}}), 201);
    assert_eq!((&secret["data"]["k"], &secret["stringData"]), (&json!("eA=="), &Value::Null));
}

#[test]
fn what_a_cluster_keeps_after_a_delete_cannot_be_created_again() {
    let mut script = Script::new();
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let name = format!("{}-other", script.namespace);
    for (url, object) in [
        (script.url("batch/v1", "jobs"), json!({"spec": {"template": {"spec": pod(None)}}})),
        (script.url("v1", "persistentvolumeclaims"), json!({"spec": claim})),
        (script.url("v1", "pods"), json!({"spec": pod(Some("node"))})),
        ("/api/v1/namespaces".to_owned(), json!({"metadata": {"name": name}})),
    ] {
        let created = script.post(&url, object.clone(), 201);
        let one = format!("{url}/{}", created["metadata"]["name"].as_str().unwrap());
        script.send(&Ask::new(Method::DELETE, one, json!({})), 200);
        assert!(script.post(&url, object, 409).to_string().contains("object is being deleted"));
    }
    script.post(&format!("/api/v1/namespaces/{name}/configmaps"), json!({}), 403);
}

#[test]
fn a_new_object_has_a_status_and_a_node_keeps_its_own() {
    let mut script = Script::new();
    let status = json!({"phase": "Running"});
    let pod =
        script.post(&script.url("v1", "pods"), json!({"spec": pod(None), "status": status}), 201);
    assert_eq!(pod["status"], json!({"phase": "Pending", "qosClass": "BestEffort"}));
    let node = json!({"metadata": {"name": script.namespace}, "status": status});
    assert_eq!(script.post("/api/v1/nodes?dryRun=All", node, 201)["status"]["phase"], "Running");
}

#[test]
fn a_field_that_cannot_change_is_refused() {
    let mut script = Script::new();
    let labels = |value| json!({"selector": {"matchLabels": {"k": value}}, "template": {"metadata": {"labels": {"k": value}}}});
    let mut workload = labels("x");
    workload["template"]["spec"]["containers"] = pod(None)["containers"].take();
    let job = |node| json!({"spec": {"template": {"spec": pod(node)}}});
    let binding = |name| json!({"roleRef": {"kind": "Role", "name": name}});
    let sealed = |value| json!({"immutable": true, "data": {"k": value}});
    for (url, object, change) in [
        (script.url("batch/v1", "jobs"), job(None), job(Some("node"))),
        (
            script.url("apps/v1", "deployments"),
            json!({"spec": workload}),
            json!({"spec": labels("y")}),
        ),
        (script.url("rbac.authorization.k8s.io/v1", "rolebindings"), binding("x"), binding("y")),
        (script.url("v1", "configmaps"), sealed("x"), sealed("y")),
        (script.url("v1", "secrets"), sealed("eA=="), sealed("eQ==")),
    ] {
        script.post(&url, object, 201);
        let message = script.merge(&format!("{url}/a"), change, 422).to_string();
        assert!(
            message.contains("field is immutable") || message.contains("cannot change roleRef"),
            "{message}"
        );
    }
}

#[test]
fn a_test_compares_texts_and_numbers_as_go_spells_them() {
    let mut script = Script::new();
    let url = script.url("coordination.k8s.io/v1", "leases");
    script.post(&url, json!({"spec": {"holderIdentity": "a<b", "leaseTransitions": 1}}), 201);
    for (field, value, code) in [
        ("holderIdentity", json!("a<b"), 422),
        ("leaseTransitions", json!(1.0), 422),
        ("leaseTransitions", json!(1), 200),
    ] {
        let test = json!([{"op": "test", "path": format!("/spec/{field}"), "value": value}]);
        script.send(&Ask::patch("json", format!("{url}/a"), test), code);
    }
}

#[test]
fn a_put_creates_a_lease_unless_it_is_a_copy_of_a_deleted_one() {
    let mut script = Script::new();
    let url = script.url("coordination.k8s.io/v1", "leases/a");
    script
        .send(&Ask::new(Method::PUT, &url, json!({"metadata": {"name": "a", "uid": "gone"}})), 409);
    script.send(&Ask::new(Method::PUT, &url, json!({"metadata": {"name": "a"}})), 201);
}

#[test]
fn a_crd_in_a_group_of_kubernetes_gives_a_custom_resource_with_a_scope() {
    let mut script = Script::new();
    let group = script.define("k8s.io", "Namespaced", &json!([version("v1", &json!({}))]));
    let (api_version, metadata) =
        (format!("{group}/v1"), json!({"name": "a", "resourceVersion": "0"}));
    let (url, gear) =
        (script.url(&api_version, "gears"), json!({"apiVersion": api_version, "kind": "Gear"}));
    script.post(&format!("/apis/{api_version}/gears"), gear.clone(), 404);
    script.post("/api/v1/configmaps", json!({}), 405);
    script.post(&url, json!({"apiVersion": api_version}), 400);
    assert_eq!(script.post(&url, gear, 201)["metadata"]["generation"], 1);
    script.merge(&format!("{url}/a/status"), json!({}), 404);
    script.merge(&format!("{url}/a"), json!({"metadata": metadata}), 422);
    script.post(&script.url("v1", "configmaps"), json!({}), 201);
    script.merge(
        &script.url("v1", "configmaps/a"),
        json!({"metadata": metadata, "data": {"k": "x"}}),
        200,
    );
}

#[test]
fn a_crd_prunes_defaults_and_validates_in_each_of_its_versions() {
    let mut script = Script::new();
    let spec = json!({
        "size": {"type": "integer", "default": 3, "minimum": 1},
        "mode": {"type": "string", "enum": ["x", "y"], "x-kubernetes-validations": [{"rule": "self == oldSelf"}]},
        "host": {"type": "string", "pattern": "^[a-z]+$", "maxLength": 3},
        "port": {"x-kubernetes-int-or-string": true},
        "phase": {"type": "string", "nullable": true, "enum": ["x", null]},
        "zones": {
            "type": "array", "maxItems": 2, "items": {"type": "string", "maxLength": 1}, "x-kubernetes-list-type": "set",
            "x-kubernetes-validations": [{"rule": "self == oldSelf"}],
        },
    });
    let group = script.define(
        "example.com",
        "Cluster",
        &json!([version("v1", &spec), version("v2", &spec)]),
    );
    let [old, new] = ["v1", "v2"].map(|version| format!("/apis/{group}/{version}/gears"));
    let gear = json!({"apiVersion": format!("{group}/v1"), "kind": "Gear", "spec": {"mode": "x", "size": null, "other": 1}});
    script.post(&script.url(&format!("{group}/v1"), "gears"), gear.clone(), 404);
    script.post(&format!("{old}?fieldValidation=Strict"), gear.clone(), 400);
    assert_eq!(script.post(&old, gear, 201)["spec"], json!({"mode": "x", "size": 3}));
    assert_eq!(
        script.send(&Ask::get(format!("{new}/a")), 200)["apiVersion"],
        format!("{group}/v2")
    );
    script.send(&Ask::get(format!("/apis/{group}/v3/gears/a")), 404);
    let wrong = json!([{"size": 0}, {"size": "1"}, {"mode": "y"}, {"host": "A"}, {"host": "long"}, {"port": true}]);
    for spec in wrong.as_array().unwrap() {
        script.merge(&format!("{old}/a"), json!({"spec": spec}), 422);
    }
    script.merge(
        &format!("{old}/a"),
        json!({"spec": {"host": "web", "port": "http", "zones": ["a", "b"]}}),
        200,
    );
    let before = script.merge(&format!("{old}/a"), json!({"spec": {"zones": ["b", "a"]}}), 200);
    let after = script.merge(&format!("{old}/a"), json!({"spec": {"size": 3.0}}), 200);
    assert!(
        after["spec"] == before["spec"]
            && after["metadata"]["generation"] != before["metadata"]["generation"]
    );
    let none = json!([{"op": "add", "path": "/spec/phase", "value": null}]);
    script.send(&Ask::patch("json", format!("{old}/a"), none), 422);
}

#[test]
fn a_bad_name_label_or_type_is_refused() {
    let mut script = Script::new();
    let url = script.url("v1", "configmaps");
    script.post(&url, json!({"metadata": {"name": "Web"}}), 422);
    script.post(&url, json!({"metadata": {"name": "a", "labels": {"k": "x".repeat(64)}}}), 422);
    script.post(&url, json!({"metadata": {"name": "a", "annotations": {"a b": ""}}}), 422);
    script.post(&url, json!({"data": {"k": 1}}), 400);
    let service = json!({"metadata": {"name": "1a"}, "spec": {"clusterIP": "None"}});
    script.post(&script.url("v1", "services"), service, 422);
    script.post(&url, json!({"binaryData": {"k": "not base64"}}), 400);
}

#[test]
fn a_patch_or_an_apply_may_not_leave_an_object_invalid() {
    let mut script = Script::new();
    let container = |more: Value| {
        let mut container = json!({"name": "c", "image": "i:1"});
        json_merge(&mut container, &more);
        json!({"template": {"spec": {"containers": [container]}}})
    };
    let first =
        json!({"env": [{"name": "A", "value": "x"}], "livenessProbe": {"tcpSocket": {"port": 1}}});
    let url = script.url("v1", "podtemplates");
    script.post(&url, container(first), 201);
    let from_field =
        json!({"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]});
    for second in [from_field, json!({"livenessProbe": {"httpGet": {"port": 1}}})] {
        script.send(&Ask::patch("strategic-merge", format!("{url}/a"), container(second)), 422);
    }
    let url = script.url("policy/v1", "poddisruptionbudgets");
    script.post(&url, json!({"spec": {"minAvailable": 1}}), 201);
    script.merge(&format!("{url}/a"), json!({"spec": {"maxUnavailable": 1}}), 422);

    let url = script.url("networking.k8s.io/v1", "ingresses/a?fieldManager=m");
    let mut ingress =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "a"}});
    let path = json!({"path": "/", "backend": {"service": {"name": "a", "port": {"number": 1}}}});
    for (spec, code) in [
        (json!({"rules": [{"http": {"paths": [path]}}]}), 422),
        (json!({"rules": [{"host": "a.b"}]}), 201),
        (json!({}), 422),
    ] {
        ingress["spec"] = spec;
        script.send(&Ask::patch("apply", &url, ingress.clone()), code);
    }
}

#[test]
fn the_server_gives_its_version() {
    let script = Script::new();
    for side in script.real.iter().chain([&script.ours]) {
        let (code, version) = side.raw(&Ask::get("/version")).unwrap();
        let version: k8s_openapi::apimachinery::pkg::version::Info =
            serde_json::from_value(version).unwrap();
        assert_eq!((code, &*version.minor, &*version.git_version), (200, "34", "v1.34.3"));
    }
}

#[test]
fn a_quantity_is_stored_in_one_form() {
    let mut script = Script::new();
    let sent = json!([
        "1024Mi", "1.5Gi", "0.5", 2, "1000m", "1500", "2000", "0.5Ki", "1e3", "100M", "0Gi"
    ]);
    let stored =
        json!(["1Gi", "1536Mi", "500m", "2", "1", "1500", "2k", "512", "1e3", "100M", "0"]);
    for (sent, stored) in sent.as_array().unwrap().iter().zip(stored.as_array().unwrap()) {
        let quota = json!({"spec": {"hard": {"memory": sent}}});
        assert_eq!(
            script.post(&script.url("v1", "resourcequotas?dryRun=All"), quota, 201)["spec"]["hard"]
                ["memory"],
            *stored
        );
    }
}

#[test]
fn the_pages_of_a_list_show_it_as_the_first_found_it() {
    let mut script = Script::new();
    let url = script.url("v1", "configmaps");
    for name in ["c", "a", "b"] {
        script.post(&url, json!({"metadata": {"name": name}}), 201);
    }
    for side in script.real.iter().chain([&script.ours]) {
        let first = side.raw(&Ask::get(format!("{url}?limit=2"))).unwrap().1;
        side.raw(&Ask::new(Method::DELETE, format!("{url}/c"), json!({}))).unwrap();
        let token = first["metadata"]["continue"].as_str().unwrap();
        let last = side.raw(&Ask::get(format!("{url}?limit=2&continue={token}"))).unwrap().1;
        let names = [&first["items"][0], &first["items"][1], &last["items"][0]]
            .map(|it| &it["metadata"]["name"]);
        assert_eq!(names, ["a", "b", "c"]);
        assert_eq!(
            (&first["metadata"]["remainingItemCount"], &last["metadata"]["continue"]),
            (&json!(1), &Value::Null)
        );
    }
    script.send(&Ask::get(format!("{url}?limit=2&continue=other")), 400);
    script.send(&Ask::get(format!("{url}?fieldSelector=data.k=x")), 400);
}

#[test]
fn applying_the_same_again_keeps_the_version_and_a_second_owner_does_not() {
    let mut script = Script::new();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": "x"}});
    let url = script.url("v1", "configmaps/a");
    let mut apply = |manager, code| {
        let ask = Ask::patch("apply", format!("{url}?fieldManager={manager}"), map.clone());
        script.send(&ask, code)["metadata"]["resourceVersion"].take()
    };
    let first = apply("one", 201);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(apply("one", 200), first);
    assert_ne!(apply("two", 200), first);
}

#[test]
fn a_node_takes_each_taint_once_and_whole() {
    let mut script = Script::new();
    let taint = |effect| json!({"key": "k", "effect": effect});
    let node =
        json!({"metadata": {"name": script.namespace}, "spec": {"taints": [taint("NoSchedule")]}});
    script.post("/api/v1/nodes", node, 201);
    let url = format!("/api/v1/nodes/{}", script.namespace);
    for (taint, code) in [
        (taint("NoSchedule"), 422),
        (json!({"key": "l"}), 422),
        (json!({"effect": "NoExecute"}), 422),
        (taint("NoExecute"), 200),
    ] {
        let add = json!([{"op": "add", "path": "/spec/taints/-", "value": taint}]);
        script.send(&Ask::patch("json", &url, add), code);
    }
    script.send(&Ask::new(Method::DELETE, url, json!({})), 200);
}

#[test]
fn a_strategic_merge_leaves_each_finalizer_once() {
    let mut script = Script::new();
    let url = script.url("v1", "configmaps");
    let metadata = json!({"name": "a", "finalizers": ["a.b/c", "a.b/d", "a.b/c"]});
    script.post(&url, json!({"metadata": metadata}), 201);
    let patch = json!({"metadata": {"finalizers": ["a.b/e"]}});
    let merged = script.send(&Ask::patch("strategic-merge", format!("{url}/a"), patch), 200);
    assert_eq!(merged["metadata"]["finalizers"], json!(["a.b/e", "a.b/c", "a.b/d"]));
}

#[test]
fn a_delete_that_takes_a_stopped_pods_last_finalizer_replies_with_it() {
    let mut script = Script::new();
    let url = script.url("v1", "pods/a");
    script.post(&script.url("v1", "pods"), json!({"spec": pod(None)}), 201);
    for policy in ["Orphan", "Background"] {
        let delete = Ask::new(Method::DELETE, &url, json!({"propagationPolicy": policy}));
        assert_eq!(script.send(&delete, 200)["metadata"]["finalizers"], json!(["orphan"]));
    }
    script.send(&Ask::get(url), 404);
}

#[test]
fn a_custom_resource_with_no_replicas_has_no_scale_until_a_write_gives_them() {
    let mut script = Script::new();
    let mut version = version("v1", &json!({"replicas": {"type": "integer"}}));
    version["subresources"]["scale"] =
        json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
    let api_version = script.define("example.com", "Namespaced", &json!([version])) + "/v1";
    let url = script.url(&api_version, "gears");
    for (name, replicas) in [("a", 0), ("b", 2)] {
        let gear = json!({"apiVersion": api_version, "kind": "Gear", "metadata": {"name": name}});
        script.post(&url, gear, 201);
        let scale = format!("{url}/{name}/scale");
        script.send(&Ask::get(&scale), 500);
        script.merge(&scale, json!({}), 400);
        script.merge(&scale, json!({"spec": {"replicas": replicas}}), 200);
        script.send(&Ask::get(&scale), 200);
        let stored = script.send(&Ask::get(format!("{url}/{name}")), 200);
        assert_eq!(stored["spec"]["replicas"], replicas);
    }
}

#[test]
fn a_strategic_merge_puts_items_of_one_key_together() {
    let mut script = Script::new();
    let url = script.url("v1", "configmaps");
    let owner = |name, uid| json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": uid});
    let [a, b, c] = [owner("a", "1"), owner("b", "2"), owner("c", "1")];
    script.post(&url, json!({"metadata": {"name": "a", "ownerReferences": [a, b, c]}}), 201);
    let patch = json!({"metadata": {"ownerReferences": []}});
    let merged = script.send(&Ask::patch("strategic-merge", format!("{url}/a"), patch), 200);
    assert_eq!(merged["metadata"]["ownerReferences"], json!([a, c, b]));
}

#[test]
fn two_ports_of_a_service_cannot_share_a_node_port() {
    let mut script = Script::new();
    let url = script.url("v1", "services");
    let ports = |ports| json!({"spec": {"type": "NodePort", "ports": ports}});
    // A real server gives out the lowest node ports last.
    let port = |name, port| json!({"name": name, "port": port, "nodePort": 30007});
    let shared = ports(json!([port("a", 80), port("b", 90)]));
    script.post(&url, shared.clone(), 422);
    script.post(&url, ports(json!([{"port": 80}])), 201);
    let url = format!("{url}/a");
    script.merge(&url, shared, 500);
    // A port keeps the node port of the old one with its name, here none.
    script.merge(&url, ports(json!([{"port": 80}, {"port": 90}])), 500);
    script.send(&Ask::new(Method::DELETE, url, json!({})), 200);
}

#[test]
fn what_is_too_large_is_refused() {
    let mut script = Script::new();
    let text = |bytes: usize| "a".repeat(bytes);
    let (maps, secrets) = (script.url("v1", "configmaps"), script.url("v1", "secrets"));
    for (over, code) in [(1, 422), (0, 201)] {
        let data = json!({"k": text((1 << 20) - 3 + over)});
        script.post(&maps, json!({"data": data, "binaryData": {"b": "YWJj"}}), code);
        script.post(&secrets, json!({"stringData": {"k": text((1 << 20) + over)}}), code);
        let metadata = json!({"name": "b", "annotations": {"k": text((256 << 10) - 1 + over)}});
        script.post(&maps, json!({"metadata": metadata}), code);
    }

    let group = script.define(
        "example.com",
        "Namespaced",
        &json!([version("v1", &json!({"text": {"type": "string"}}))]),
    );
    let gears = script.url(&format!("{group}/v1"), "gears");
    let gear = |bytes| json!({"apiVersion": format!("{group}/v1"), "kind": "Gear", "spec": {"text": text(bytes)}});
    script.post(&format!("{gears}?dryRun=All"), gear(3 << 19), 201);
    for (bytes, code) in [(3 << 20, 413), (3 << 19, 500), ((3 << 19) - 2000, 201)] {
        script.post(&gears, gear(bytes), code);
    }
    script.merge(&format!("{gears}/a"), gear(3 << 19), 500);
}
