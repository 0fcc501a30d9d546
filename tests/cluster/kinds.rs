//! Ordinary edits to built-in kinds. None is refused, and each stores what `replace` would.

use std::fmt::Debug;

use anyhow::{Context, Result};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, Service, ServiceAccount};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::{Ingress, NetworkPolicy};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::PostParams;
use kube::{Resource, ResourceExt};
use retry_runtime::{Policy, retrying};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};
use test_cluster::Cluster;

/// Creates `object`, and sets each JSON pointer to its value in turn. A `null` removes a field.
async fn edits<K>(mut object: Value, edits: &[(&str, Value)]) -> Result<()>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    let contents = |object: K| {
        let mut json = json!(object);
        let metadata = json["metadata"].take();
        json["metadata"] = json!([metadata["labels"], metadata["finalizers"]]);
        json
    };
    let cluster = Cluster::start().await?;
    let (api, dry_run) = (cluster.api::<K>(), PostParams { dry_run: true, ..Default::default() });
    for (name, is_cached) in [("read", false), ("cached", true)] {
        object["metadata"]["name"] = name.into();
        let mut copy = api.create(&PostParams::default(), &from_value(object.clone())?).await?;
        if is_cached {
            let (tap, note) = (cluster.tap(), |live: &mut K| {
                live.annotations_mut().extend([("k".into(), "v".into())]);
            });
            copy = retrying!(tap.api(), Policy::DEFAULT)
                .cached(&copy)
                .modify(name, note)
                .await?
                .into_inner();
            assert_eq!(tap.summary(), ["PATCH 200"], "a full copy of a {}", K::kind(&()));
        }
        for (path, value) in edits {
            let edit = |live: &mut K| {
                let (mut json, (parent, key)) = (json!(live), path.rsplit_once('/').unwrap());
                let fields = json.pointer_mut(parent).and_then(Value::as_object_mut).unwrap();
                fields.insert(key.into(), value.clone());
                fields.retain(|_, it| !it.is_null());
                *live = from_value(json).unwrap();
            };
            let helper = retrying!(api, Policy::DEFAULT);
            let helper = if is_cached { helper.cached(&copy) } else { helper };
            edit(&mut copy);
            let replaced = api.replace(name, &dry_run, &copy).await?;
            let what = format!("{path} of a {}, {name}", K::kind(&()));
            assert!(helper.modify(name, edit).await.context(what.clone())?.is_changed(), "{what}");
            copy = api.get(name).await?;
            assert_eq!(contents(copy.clone()), contents(replaced), "{what}");
        }
    }
    Ok(())
}

fn pod_spec() -> Value {
    let container = json!({
        "name": "a", "image": "a:1", "args": ["-v", "-v", "a && b"],
        "ports": [{"containerPort": 80}, {"containerPort": 81}],
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "resources": {"limits": {"cpu": "500m"}},
    });
    json!({"containers": [container], "tolerations": [{"operator": "Exists"}]})
}

#[tokio::test]
async fn workloads() -> Result<()> {
    let labels = json!({"app": "a"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec()});
    let workload = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}});
    let changes = [
        ("/spec/template/spec/containers/0/image", json!("a:2")),
        ("/spec/template/spec/containers/0/args", json!(["a && b", "-v", "-q"])),
        (
            "/spec/template/spec/containers/0/ports",
            json!([{"containerPort": 81}, {"containerPort": 82}]),
        ),
        ("/spec/template/spec/containers/0/env", json!([{"name": "B"}, {"name": "C"}])),
        ("/spec/template/spec/containers/0/resources/limits/cpu", json!("1000m")),
        ("/spec/template/spec/tolerations", Value::Null),
        ("/spec/template/metadata/annotations", json!({"restartedAt": "now"})),
        (
            "/spec/template/spec/containers",
            json!([{"name": "b", "image": "b"}, {"name": "a", "image": "a"}]),
        ),
    ];
    edits::<Deployment>(workload.clone(), &changes).await?;
    edits::<StatefulSet>(workload.clone(), &changes).await?;
    edits::<DaemonSet>(workload.clone(), &changes).await?;
    let strategies = [
        ("/spec/strategy", json!({"type": "Recreate"})),
        ("/spec/strategy", json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}})),
        ("/spec/strategy/rollingUpdate/maxSurge", json!("50%")),
    ];
    edits::<Deployment>(workload, &strategies).await?;
    let changes =
        [("/spec/containers/0/image", json!("a:2")), ("/spec/activeDeadlineSeconds", json!(9))];
    edits::<Pod>(json!({"spec": pod_spec()}), &changes).await?;

    let mut spec = pod_spec();
    spec["restartPolicy"] = "Never".into();
    let job = json!({"spec": {"template": {"spec": spec}}});
    let changes = [
        ("/spec/suspend", json!(true)),
        ("/spec/jobTemplate/spec/template/spec/containers/0/args", json!(["-v"])),
    ];
    let cron_job = json!({"spec": {"schedule": "* * * * *", "jobTemplate": job}});
    Box::pin(edits::<CronJob>(cron_job, &changes)).await
}

#[tokio::test]
async fn networking() -> Result<()> {
    let ports = |[a, b]: [u16; 2]| json!([{"name": "a", "port": a}, {"name": "b", "port": b}]);
    let changes = [
        ("/spec/ports", ports([81, 80])),
        ("/spec/ports", json!([{"port": 1}])),
        ("/spec/ports/0/port", json!(2)),
    ];
    let headless = json!({"spec": {"clusterIP": "None", "ports": ports([80, 81])}});
    edits::<Service>(headless, &changes).await?;

    let backend = json!({"service": {"name": "a", "port": {"number": 80}}});
    let path = |path| json!({"path": path, "pathType": "Prefix", "backend": backend});
    let rule =
        |host, paths: [&'static str; 2]| json!({"host": host, "http": {"paths": paths.map(path)}});
    let changes = [
        ("/spec/rules/0/http/paths/0/path", json!("/c")),
        ("/spec/rules/0/http/paths/1/backend/service/port", json!({"name": "http"})),
        ("/spec/rules", json!([rule("b.test", ["/b", "/a"]), rule("c.test", ["/c", "/"])])),
    ];
    edits::<Ingress>(json!({"spec": {"rules": [rule("a.test", ["/a", "/b"])]}}), &changes).await?;

    let allow = |port: u16| json!({"from": [{"podSelector": {}}], "ports": [{"port": port}]});
    let policy = json!({"spec": {"podSelector": {}, "ingress": [allow(1), allow(2), {}]}});
    edits::<NetworkPolicy>(policy, &[("/spec/ingress", json!([allow(2), allow(3)]))]).await?;

    let endpoint = |ip, ready| json!({"addresses": [ip], "conditions": {"ready": ready}});
    let endpoints = [endpoint("10.1.0.1", true), endpoint("10.1.0.2", false)];
    let changes = [
        ("/endpoints", json!([endpoint("10.1.0.2", true), endpoint("10.1.0.3", false)])),
        ("/ports", ports([80, 81])),
    ];
    edits::<EndpointSlice>(json!({"addressType": "IPv4", "endpoints": endpoints}), &changes).await
}

#[tokio::test]
async fn configuration_and_access() -> Result<()> {
    let changes = [("/data/b", json!("<b>")), ("/data/a", Value::Null), ("/data/b", Value::Null)];
    edits::<ConfigMap>(json!({"data": {"a": "1"}}), &changes).await?;
    let held = json!({"metadata": {"labels": {"k": "a"}, "finalizers": ["a.test/a", "a.test/b"]}});
    let changes = [
        ("/metadata/labels/k", json!("b")),
        ("/metadata/finalizers", json!(["a.test/c", "a.test/b"])),
    ];
    edits::<ConfigMap>(held, &changes).await?;
    let changes = [("/data/b", json!("Yg==")), ("/stringData", json!({"a": "new"}))];
    edits::<Secret>(json!({"data": {"a": "YQ=="}}), &changes).await?;
    let secrets = json!({"imagePullSecrets": [{"name": "a"}]});
    edits::<ServiceAccount>(secrets, &[("/imagePullSecrets/0/name", json!("b"))]).await?;

    let grant =
        |kind, verb| json!({"apiGroups": [""], "resources": [kind], "verbs": ["get", verb]});
    let role = json!({"rules": [grant("pods", "list"), grant("secrets", "list")]});
    let changes = [("/rules", json!([grant("secrets", "watch"), grant("events", "list")]))];
    edits::<Role>(role, &changes).await?;
    let subject = |kind, name| json!({"kind": kind, "name": name});
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "a"},
        "subjects": [subject("User", "a"), subject("Group", "a")],
    });
    let changes = [("/subjects", json!([subject("Group", "a"), subject("ServiceAccount", "a")]))];
    edits::<RoleBinding>(binding, &changes).await?;

    let metric = |name, percent: u8| {
        let target = json!({"type": "Utilization", "averageUtilization": percent});
        json!({"type": "Resource", "resource": {"name": name, "target": target}})
    };
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"});
    let metrics = [metric("cpu", 50), metric("memory", 80)];
    let scaler = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 3, "metrics": metrics}});
    let changes = [("/spec/metrics", json!([metric("cpu", 80), metric("memory", 50)]))];
    edits::<HorizontalPodAutoscaler>(scaler, &changes).await
}
