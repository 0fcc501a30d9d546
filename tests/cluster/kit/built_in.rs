//! The lost updates that the kit's own rivals find, each beside its sound form.

use std::convert::identity;
use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::api::{Api, DeleteParams, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::finalizer;
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Policy, retry, retry_on_conflict, retrying};
use retry_testkit::Check;
use retry_testkit::FailureKind::{NotRetried, WrongState};
use serde_json::{Value, json};
use test_cluster::counter;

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
    #[retry_on_conflict]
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
async fn no_finalizer_is_added_to_an_object_that_goes_or_is_being_deleted() {
    let deleting = |check| {
        with_thing(json!({"metadata": {"finalizers": [MINE, "example.com/other"]}}))(check)
            .setup(async |client| things(client).delete("a", &DeleteParams::default()).await)
    };
    let clears =
        async |client| merge(&things(client), json!({"metadata": {"finalizers": null}})).await;
    let report = verdict(deleting, clears).await.unwrap().to_string();
    assert!(!report.contains("a finalizer"), "{report}");
    let report = verdict(deleting, with_finalizer).await.unwrap().to_string();
    assert!(report.contains("a finalizer before write 1: the server refuses it"), "{report}");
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
            let patch = kube::api::Patch::<()>::Json(serde_json::from_value(patch).unwrap());
            api.patch("a", &kube::api::PatchParams::default(), &patch).await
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
        let mut data = api.list(&kube::api::ListParams::default()).await?.items[0].data.clone();
        data.get_or_insert_default().insert("key".into(), "value".into());
        let patch = json!([{"op": "replace", "path": "/data", "value": data}]);
        let patch = kube::api::Patch::<()>::Json(serde_json::from_value(patch).unwrap());
        api.patch("a", &kube::api::PatchParams::default(), &patch).await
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
    assert!(!report.contains("/status/n"), "{report}");
}
