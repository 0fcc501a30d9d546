//! The lost updates that the kit's own rivals find, each beside its sound form.

use std::convert::identity;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
    PatchParams, PostParams,
};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::finalizer;
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Policy, retry, retry_on_conflict, retrying};
use retry_testkit::Check;
use retry_testkit::FailureKind::{NotRetried, Undisturbed, WrongState};
use serde_json::{Value, json};
use test_cluster::counter;

use super::causes::advises;
use super::sound::increment;
use super::wrong::{append, put};
use super::{check, fails, maps, merge, things, verdict};
use crate::thing::Thing;

pub const MINE: &str = "example.com/mine";

#[retry_on_conflict]
async fn overwrite(api: &Api<ConfigMap>, desired: &ConfigMap) -> Result<ConfigMap> {
    let mut desired = desired.clone();
    desired.metadata.resource_version = api.get("a").await?.resource_version();
    put(api, &desired).await
}

/// kube's `finalizer()`, on a fresh copy of the thing "a".
pub async fn with_finalizer(client: Client) -> anyhow::Result<Action> {
    let api = things(client);
    let done = async |_| Result::<_>::Ok(Action::await_change());
    Ok(finalizer(&api, MINE, Arc::new(api.get("a").await?), done).await?)
}

/// Merges `patch` into the thing "a" before each run.
pub fn with_thing<'a>(patch: Value) -> impl Fn(Check<'a, Client>) -> Check<'a, Client> {
    move |check| {
        let patch = patch.clone();
        check.setup(async move |client| merge(&things(client), patch.clone()).await)
    }
}

#[tokio::test]
async fn a_fresh_version_on_a_literal_or_on_a_copy_from_setup() {
    let mut desired = counter::new("a");
    counter::add_one(&mut desired);
    let literal = async |client| overwrite(&maps(client), &desired).await;
    fails(verdict(identity, literal).await, WrongState, "literal");

    let copy = Mutex::new(ConfigMap::default());
    let keep = async |client| maps(client).get("a").await.map(|it| *copy.lock().unwrap() = it);
    let copied = async |client| {
        let mut desired = copy.lock().unwrap().clone();
        counter::add_one(&mut desired);
        overwrite(&maps(client), &desired).await
    };
    fails(verdict(|check| check.setup(keep), copied).await, WrongState, "literal");

    let sound = async |client| {
        let set = |live: &mut ConfigMap| live.data.clone_from(&desired.data);
        retrying!(maps(client), Policy::DEFAULT).modify("a", set).await
    };
    verdict(identity, sound).await.unwrap();
}

#[tokio::test]
async fn a_fresh_version_on_the_pod_of_the_references_example() {
    #[retry_on_conflict(allow = [stale_write])]
    async fn save_status(api: &Api<Pod>, name: &str, desired: &Pod) -> Result<Pod> {
        let mut desired = desired.clone();
        desired.metadata.resource_version = api.get(name).await?.resource_version();
        api.replace_status(name, &PostParams::default(), &desired).await
    }
    let pod: Pod = serde_json::from_value(json!({
        "metadata": {"name": "a"},
        "spec": {"containers": [{"name": "web", "image": "web"}]},
        "status": {"message": "saved", "qosClass": "BestEffort"},
    }))
    .unwrap();
    let create =
        async |client| Api::default_namespaced(client).create(&PostParams::default(), &pod).await;
    let call = async |client| save_status(&Api::default_namespaced(client), "a", &pod).await;
    fails(verdict(|check| check.setup(create), call).await, WrongState, "pod-status");
}

#[tokio::test]
async fn a_merge_patch_of_the_finalizers() {
    let call =
        async |client| merge(&things(client), json!({"metadata": {"finalizers": [MINE]}})).await;
    fails(verdict(identity, call).await, WrongState, "own-finalizer");
    for pointer in ["/metadata/finalizers", "/metadata"] {
        let report = verdict(|check| check.ignore(pointer), call).await.unwrap().to_string();
        assert!(!report.contains("a finalizer"), "{report}");
    }
    let sound = async |client| {
        let add = |live: &mut Thing| live.finalizers_mut().push(MINE.into());
        retrying!(things(client), Policy::DEFAULT).modify("a", add).await
    };
    verdict(identity, sound).await.unwrap();
}

#[tokio::test]
async fn a_rival_is_left_out_if_the_call_or_verify_also_fails_when_it_runs_first() {
    let call = async |client: Client| {
        let written = increment(client, "a").await?;
        anyhow::ensure!(written.finalizers().is_empty(), "it is held");
        Ok(())
    };
    let report = verdict(identity, call).await.unwrap().to_string();
    assert!(report.contains("a finalizer before write 1: the call also fails"), "{report}");

    let is_free = async |client| {
        anyhow::ensure!(maps(client).get("a").await?.finalizers().is_empty(), "it is held");
        Ok(())
    };
    let call = async |client| increment(client, "a").await;
    let report = verdict(|check| check.verify(is_free), call).await.unwrap().to_string();
    assert!(report.contains("`verify` after a finalizer"), "{report}");
}

#[tokio::test]
async fn kubes_finalizer_may_leave_a_race_with_the_kits_finalizer_to_the_controller() {
    super::snapshot(
        "kubes-finalizer",
        &verdict(identity, with_finalizer).await.unwrap().to_string(),
    );

    // The same patch, in code that means to retry and doesn't.
    let by_hand = async |client| {
        let api = things(client);
        let call = retry!(async {
            let patch = json!([
                {"op": "test", "path": "/metadata/finalizers", "value": api.get("a").await?.metadata.finalizers},
                {"op": "add", "path": "/metadata/finalizers", "value": [MINE]},
            ]);
            let patch = Patch::<()>::Json(serde_json::from_value(patch).unwrap());
            api.patch("a", &PatchParams::default(), &patch).await
        });
        call.await
    };
    fails(verdict(identity, by_hand).await, NotRetried, "finalizer-by-hand");
}

#[tokio::test]
async fn all_the_labels_sent_back_with_no_version() {
    let labelled = with_thing(json!({"metadata": {"labels": {"team": "search"}}}));
    let call = async |client| {
        let api = things(client);
        let mut labels = api.get("a").await?.labels().clone();
        labels.insert("tier".into(), "web".into());
        merge(&api, json!({"metadata": {"labels": labels}})).await
    };
    fails(verdict(&labelled, call).await, WrongState, "all-labels");
    verdict(|check| labelled(check).ignore("/metadata/labels/team"), call).await.unwrap();

    let sound = async |client| {
        let api = things(client);
        api.get("a").await?;
        merge(&api, json!({"metadata": {"labels": {"tier": "web"}}})).await
    };
    verdict(&labelled, sound).await.unwrap();
}

#[tokio::test]
async fn a_whole_list_sent_back_with_no_version() {
    let (wrong, sound) = (
        async |client| append(client, false).await,
        async |client: Client| retry!(async { append(client.clone(), true).await }).await,
    );
    let listed = |list| with_thing(json!({"spec": {"list": list}}));
    fails(verdict(listed(json!(["first"])), wrong).await, WrongState, "whole-list");
    for list in [json!([1, 2]), json!([{"name": "a"}]), json!([{"ports": [80]}]), json!([[true]])] {
        assert_eq!(verdict(listed(list.clone()), wrong).await.unwrap_err().kind(), WrongState);
        verdict(listed(list), sound).await.unwrap();
    }

    let changes_the_only_item = async |client| {
        let api = things(client);
        let mut spec = api.get("a").await?.spec;
        spec["list"][0]["image"] = json!("new");
        merge(&api, json!({"spec": spec})).await
    };
    let verdict = verdict(listed(json!([{"name": "web", "image": "old"}])), changes_the_only_item);
    assert_eq!(verdict.await.unwrap_err().kind(), WrongState);
}

#[tokio::test]
async fn values_sent_back_from_a_list_of_objects_in_a_json_patch_and_in_base64() {
    let listed = async |client| {
        let api = maps(client);
        let mut data = api.list(&ListParams::default()).await?.items[0].data.clone();
        data.get_or_insert_default().insert("key".into(), "value".into());
        let patch = json!([{"op": "replace", "path": "/data", "value": data}]);
        let patch = Patch::<()>::Json(serde_json::from_value(patch).unwrap());
        api.patch("a", &PatchParams::default(), &patch).await
    };
    assert_eq!(verdict(identity, listed).await.unwrap_err().kind(), WrongState);

    let secret = json!({"metadata": {"name": "a"}, "data": {"user": "YWRtaW4="}});
    let secret: Secret = serde_json::from_value(secret).unwrap();
    let create = async |client| {
        Api::default_namespaced(client).create(&PostParams::default(), &secret).await
    };
    let call = async |client| {
        let api = Api::<Secret>::default_namespaced(client);
        let mut data = api.get("a").await?.data.unwrap();
        data.insert("key".into(), k8s_openapi::ByteString(vec![1]));
        merge(&api, json!({"data": data})).await
    };
    assert_eq!(verdict(|check| check.setup(create), call).await.unwrap_err().kind(), WrongState);
}

#[tokio::test]
async fn a_constant_that_equals_what_was_read_is_no_lost_update() {
    let wanted = json!({"spec": {"list": ["first"], "mode": "on", "n": 1, "paused": false}});
    let call = async |client| {
        let api = things(client);
        api.get("a").await?;
        merge(&api, wanted.clone()).await
    };
    let report = verdict(with_thing(wanted.clone()), call).await.unwrap();
    super::snapshot("constants", &report.to_string());
}

#[tokio::test(start_paused = true)]
async fn the_status_is_left_to_a_bystander() {
    let counted = async |client| crate::thing::set_status(&things(client), json!({"n": 1})).await;
    let call = async |client| {
        let api = things(client);
        let mut status = api.get("a").await?.status.unwrap();
        status["ready"] = json!(true);
        crate::thing::set_status(&api, status).await
    };
    let report = check().setup(counted).run(call).await.unwrap().to_string();
    assert!(report.contains("a change to /status before write 1: only `.bystander`"), "{report}");
}

#[tokio::test]
async fn a_list_that_is_filtered_to_nothing_or_gets_the_item_that_the_kit_would_add() {
    let edits: [fn(&mut Vec<Value>); 3] = [
        |list| list.retain(|it| it != "a"),
        |list| list.iter_mut().filter(|it| *it == "a").for_each(|it| *it = json!("a=2")),
        |list| list.push(json!("b")),
    ];
    for edit in edits {
        let call = async |client| {
            let api = things(client);
            let mut spec = api.get("a").await?.spec;
            edit(spec["list"].as_array_mut().unwrap());
            merge(&api, json!({"spec": spec})).await
        };
        let verdict = verdict(with_thing(json!({"spec": {"list": ["a"]}})), call).await;
        assert_eq!(verdict.unwrap_err().kind(), WrongState);
    }
}

#[tokio::test]
async fn a_changed_value_is_judged_by_its_own_field() {
    let call = async |client| {
        let api = things(client);
        let generation = api.get("a").await?.metadata.generation;
        merge(&api, json!({"spec": {"size": 1, "list": ["new"], "paused": true}})).await?;
        crate::thing::set_status(&api, json!({"observedGeneration": generation})).await
    };
    verdict(with_thing(json!({"spec": {"size": 1, "list": ["old"]}})), call).await.unwrap();
}

#[tokio::test]
async fn a_field_that_the_real_server_keeps_fixed_may_be_sent_back() {
    let (labels, spec) =
        (json!({"app": "web"}), json!({"containers": [{"name": "a", "image": "a"}]}));
    let workload = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}});
    let mut set = workload.clone();
    (set["serviceName"], set["podManagementPolicy"]) = (json!("web"), json!("Parallel"));
    let mut job = json!({"template": {"spec": spec}, "completionMode": "NonIndexed"});
    job["template"]["spec"]["restartPolicy"] = json!("Never");
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": {"requests": {"storage": "1Gi"}}});
    set["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "web"});
    let pod = json!({"containers": spec["containers"], "nodeSelector": labels, "hostname": "web"});

    for (api_version, kind, fields, sent_back) in [
        (
            "apps/v1",
            "Deployment",
            json!({"spec": workload}),
            &["/spec/selector", "/spec/template/metadata/labels"][..],
        ),
        ("apps/v1", "DaemonSet", json!({"spec": workload}), &["/spec/selector"]),
        ("apps/v1", "ReplicaSet", json!({"spec": workload}), &["/spec/selector"]),
        (
            "apps/v1",
            "StatefulSet",
            json!({"spec": set}),
            &[
                "/spec/selector",
                "/spec/serviceName",
                "/spec/podManagementPolicy",
                "/spec/volumeClaimTemplates/0/metadata/name",
            ],
        ),
        (
            "batch/v1",
            "Job",
            json!({"spec": job}),
            &["/spec/template/spec/restartPolicy", "/spec/completionMode"],
        ),
        ("v1", "Secret", json!({"type": "Opaque"}), &["/type"]),
        ("v1", "ResourceQuota", json!({"spec": {"scopes": ["BestEffort"]}}), &["/spec/scopes"]),
        (
            "discovery.k8s.io/v1",
            "EndpointSlice",
            json!({"addressType": "IPv4", "endpoints": []}),
            &["/addressType"],
        ),
        ("v1", "ConfigMap", json!({"immutable": true, "data": labels}), &["/immutable", "/data"]),
        ("v1", "Service", json!({"spec": {"clusterIP": "None"}}), &["/spec/clusterIP"]),
        (
            "v1",
            "PersistentVolumeClaim",
            json!({"spec": claim}),
            &["/spec/accessModes", "/spec/storageClassName"],
        ),
        ("v1", "Pod", json!({"spec": pod}), &["/spec/nodeSelector", "/spec/hostname"]),
        ("rbac.authorization.k8s.io/v1", "RoleBinding", json!({"roleRef": role}), &["/roleRef"]),
    ] {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let api = |client| Api::<DynamicObject>::default_namespaced_with(client, &resource);
        let mut new = DynamicObject::new("fixed", &resource);
        new.data = fields;
        let create = async |client| api(client).create(&PostParams::default(), &new).await;
        let call = async |client| {
            let api = api(client);
            let read = api.get("fixed").await?.data;
            let add = |path| json!({"op": "add", "path": path, "value": read.pointer(path)});
            let patch =
                serde_json::from_value(sent_back.iter().copied().map(add).collect()).unwrap();
            api.patch("fixed", &PatchParams::default(), &Patch::<()>::Json(patch)).await
        };
        let report =
            verdict(|check| check.setup(create).ignore("/metadata/finalizers"), call).await;
        let report = report.unwrap().to_string();
        assert!(report.matches("the server refuses it").count() >= sent_back.len(), "{report}");
    }
}

#[tokio::test]
async fn finalizers_that_are_cleared_from_a_deleted_object_take_verify() {
    let deleting = |check| {
        with_thing(json!({"metadata": {"finalizers": [MINE, "example.com/other"]}}))(check)
            .setup(async |client| things(client).delete("a", &DeleteParams::default()).await)
    };
    let clears = async |it| merge(&things(it), json!({"metadata": {"finalizers": null}})).await;
    let report = verdict(deleting, clears).await.unwrap().to_string();
    assert!(report.contains("a finalizer before write 1: the object goes in the end"), "{report}");

    let is_held = async |client| things(client).get("a").await;
    let verified = |check| deleting(check).verify(is_held);
    assert_eq!(verdict(verified, clears).await.unwrap_err().kind(), Undisturbed);
    let report = verdict(verified, with_finalizer).await.unwrap().to_string();
    assert!(report.contains("a finalizer before write 1: the server refuses it"), "{report}");
}

#[tokio::test]
async fn a_fallback_that_sends_the_old_list_with_no_version() {
    let call = async |client| {
        let api = things(client);
        let mut live = api.get("a").await?;
        live.spec["list"].as_array_mut().unwrap().push(json!("new"));
        let version = json!({"resourceVersion": live.resource_version()});
        match merge(&api, json!({"metadata": version, "spec": live.spec})).await {
            Err(_) => merge(&api, json!({"spec": live.spec})).await,
            done => done,
        }
    };
    let failed = verdict(with_thing(json!({"spec": {"list": ["old"]}})), call).await;
    advises(failed, WrongState, "Drop that fallback", &[]);
}

#[derive(Clone, serde::Deserialize, serde::Serialize)]
enum Feature {
    Metrics,
    Tracing,
}

fn features(live: &Thing) -> serde_json::Result<Vec<Feature>> {
    serde_json::from_value(live.spec["list"].clone())
}

#[tokio::test]
async fn a_list_that_takes_no_new_item_loses_one() {
    let call = async |client, has_version: bool| {
        retry!(async {
            let api = things(Client::clone(&client));
            let live = api.get("a").await?;
            let list = [features(&live)?, vec![Feature::Tracing]].concat();
            let version = json!({"resourceVersion": live.resource_version()});
            let metadata = if has_version { version } else { json!({}) };
            anyhow::Ok(merge(&api, json!({"metadata": metadata, "spec": {"list": list}})).await?)
        })
        .await
    };
    let setup = || with_thing(json!({"spec": {"list": ["Metrics"]}}));
    let failed = verdict(setup(), async |client| call(client, false).await).await;
    advises(failed, WrongState, "no resourceVersion", &[]);
    verdict(setup(), async |client| call(client, true).await).await.unwrap();
}

#[tokio::test]
async fn a_call_may_fail_to_read_the_kits_own_value() {
    let call = async |client| {
        let api = things(client);
        api.get("a").await?;
        merge(&api, json!({"spec": {"list": ["Metrics"]}})).await?;
        let append = retry!(on = [patch_rejected], async {
            let old = features(&api.get("a").await?)?;
            let new = [old.clone(), vec![Feature::Tracing]].concat();
            let patch = json!([
                {"op": "test", "path": "/spec/list", "value": old},
                {"op": "replace", "path": "/spec/list", "value": new},
            ]);
            let patch = Patch::<()>::Json(serde_json::from_value(patch)?);
            anyhow::Ok(api.patch("a", &PatchParams::default(), &patch).await?)
        });
        append.await
    };
    let report = verdict(identity, call).await.unwrap().to_string();
    assert!(report.contains("before write 2: the call fails once it has read that"), "{report}");
}

#[tokio::test]
async fn a_changed_address_or_number_stays_valid() {
    fn is<T: serde::de::DeserializeOwned>(value: &Value) -> bool {
        T::deserialize(value).is_ok()
    }
    let is_network = |it: &Value| {
        let address = it.as_str().and_then(|it| it.strip_suffix("/24"));
        address.is_some_and(|it| it.ends_with(".0") && is::<IpAddr>(&it.into()))
    };
    let values = [
        (json!("192.0.2.1"), is::<IpAddr> as fn(&Value) -> bool),
        (json!("fd00::1"), is::<IpAddr>),
        (json!("192.0.2.0/24"), is_network),
        (json!(u8::MAX), is::<u8>),
        (json!(u16::MAX), is::<u16>),
    ];
    for (value, is_valid) in values {
        let call = async |client| {
            let api = things(client);
            let spec = api.get("a").await?.spec;
            anyhow::ensure!(is_valid(&spec["value"]));
            Ok(merge(&api, json!({"spec": spec})).await?)
        };
        let failed = verdict(with_thing(json!({"spec": {"value": value}})), call).await;
        assert_eq!(failed.unwrap_err().kind(), WrongState, "{value}");
    }
}
