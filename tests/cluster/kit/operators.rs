//! Verdicts on code that applies, selects and deletes many objects at once.

use std::convert::identity;

use k8s_openapi::api::core::v1::{ConfigMap, ResourceQuota, Secret, Service};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Client, CustomResourceExt, Resource, ResourceExt, Result};
use retry_runtime::{Policy, retry, retrying};
use retry_testkit::FailureKind::{NotRetried, WrongState};
use serde_json::{Value, json};
use test_cluster::counter;

use super::{check, fails, maps, merge, things, verdict};
use crate::thing::{self, Thing};

async fn apply(client: Client, params: PatchParams, mut map: Value) -> Result<ConfigMap> {
    (map["apiVersion"], map["kind"]) = ("v1".into(), "ConfigMap".into());
    map["metadata"]["name"] = "a".into();
    maps(client).patch("a", &params, &Patch::Apply(map)).await
}

fn forced(manager: &str) -> PatchParams {
    PatchParams::apply(manager).force()
}

#[tokio::test]
async fn managers_that_apply_their_own_fields_pass_and_one_name_for_two_does_not() {
    let call = async |client| apply(client, forced("one"), json!({"data": {"x": "1"}})).await;
    let other = |manager| {
        async move |client| apply(client, forced(manager), json!({"data": {"y": "1"}})).await
    };
    verdict(|check| check.bystander(other("two")).rival(call).lose_replies(), call).await.unwrap();
    fails(verdict(|check| check.bystander(other("one")), call).await, WrongState, "one-manager");
}

#[tokio::test(start_paused = true)]
async fn two_managers_share_a_list_only_if_its_crd_gives_it_keys() {
    let apply = |name| {
        async move |client| {
            let mut applied = thing::new("a", json!({}));
            applied.status = Some(json!({"conditions": [{"type": name}]}));
            things(client).patch_status("a", &forced(name), &Patch::Apply(applied)).await
        }
    };
    let shared = || check().bystander(apply("Other"));
    fails(shared().run(apply("Ready")).await, WrongState, "atomic-list");

    let mut crd = json!(Thing::crd());
    let item =
        json!({"type": "object", "required": ["type"], "properties": {"type": {"type": "string"}}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"] = json!({
        "conditions": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    });
    let crd: CustomResourceDefinition = serde_json::from_value(crd).unwrap();
    let define = async |client| Api::all(client).create(&PostParams::default(), &crd).await;
    shared().setup(define).run(apply("Ready")).await.unwrap();
}

#[tokio::test]
async fn who_owns_a_field_is_no_difference() {
    let call = async |client| {
        let api = maps(client);
        let call = retry!(attempt = attempt, async {
            let mut live = api.get("a").await?;
            counter::add_one(&mut live);
            let field_manager = Some(format!("attempt-{attempt}"));
            api.replace("a", &PostParams { field_manager, dry_run: false }, &live).await
        });
        call.await
    };
    verdict(identity, call).await.unwrap();
}

#[tokio::test]
async fn a_count_that_is_applied_needs_a_version_and_a_retry() {
    let add = async |client: Client, is_versioned: bool| {
        let live = maps(client.clone()).get("a").await?;
        let mut map = json!({"data": {"count": (counter::value(&live) + 1).to_string()}});
        if is_versioned {
            map["metadata"] = json!({"resourceVersion": live.resource_version()});
        }
        apply(client, forced("one"), map).await
    };
    let blind = async |client| add(client, false).await;
    assert_eq!(verdict(|check| check.rival(blind), blind).await.unwrap_err().kind(), WrongState);
    let once = async |client| add(client, true).await;
    assert_eq!(verdict(identity, once).await.unwrap_err().kind(), NotRetried);
    let sound = async |client: Client| retry!(async { add(client.clone(), true).await }).await;
    verdict(|check| check.rival(sound), sound).await.unwrap();
}

#[tokio::test]
async fn an_apply_that_is_not_forced_is_told_of_the_other_manager() {
    let call =
        async |client| apply(client, PatchParams::apply("one"), json!({"data": {"x": "1"}})).await;
    let rival = async |client| merge(&maps(client), json!({"data": {"x": "2"}})).await;
    let failure = verdict(|check| check.rival(rival), call).await.unwrap_err();
    assert!(failure.to_string().contains("another manager owns a field"), "{failure}");
}

fn secrets(client: Client) -> Api<Secret> {
    Api::default_namespaced(client)
}

async fn create_secret(client: Client) -> Result<Secret> {
    let secret = json!({"metadata": {"name": "a"}, "stringData": {"k": "word"}});
    secrets(client).create(&PostParams::default(), &serde_json::from_value(secret).unwrap()).await
}

/// Reads the secret, and sends it back as text with no version.
async fn append(client: Client, more: &str) -> Result<Secret> {
    let api = secrets(client);
    let old = api.get("a").await?.data.unwrap()["k"].0.clone();
    merge(&api, json!({"stringData": {"k": String::from_utf8_lossy(&old) + more}})).await
}

#[tokio::test]
async fn a_secret_that_is_sent_back_as_text_is_raced() {
    let keeps = async |client| append(client, "").await;
    let failure = verdict(|check| check.setup(create_secret), keeps).await.unwrap_err();
    assert_eq!(failure.kind(), WrongState, "{failure}");
}

#[tokio::test]
async fn the_namespace_in_a_secret_hides_no_lost_update() {
    let adds_host = async |client: Client| {
        let host = format!(",db.{}", client.default_namespace());
        append(client, &host).await
    };
    let failure =
        verdict(|check| check.setup(create_secret).rival(adds_host), adds_host).await.unwrap_err();
    assert_eq!(failure.kind(), WrongState, "{failure}");
}

#[tokio::test]
async fn no_rival_changes_the_values_of_an_event() {
    let publish_twice = async |client| {
        let recorder = Recorder::new(client, "a.b/c".into());
        let event = Event {
            type_: EventType::Normal,
            reason: "A".into(),
            note: None,
            action: "A".into(),
            secondary: None,
        };
        recorder.publish(&event, &counter::new("a").object_ref(&())).await?;
        recorder.publish(&event, &counter::new("a").object_ref(&())).await
    };
    let report = check().run(publish_twice).await.unwrap().to_string();
    assert!(report.contains("write 2") && !report.contains("a change to"), "{report}");
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_status_that_only_the_clusters_controllers_write_is_no_difference() -> anyhow::Result<()>
{
    let (real, runs) = (test_cluster::Cluster::real().await?.client(), std::cell::Cell::new(0));
    let setup = async |client: Client| {
        let quota = serde_json::from_value(json!({"metadata": {"name": "a"}})).unwrap();
        Api::<ResourceQuota>::default_namespaced(client)
            .create(&PostParams::default(), &quota)
            .await
    };
    let call = async |client: Client| {
        // The controller happens to be quick in the first raced run alone.
        if runs.replace(runs.get() + 1) == 2 {
            let api = Api::<ResourceQuota>::namespaced(real.clone(), client.default_namespace());
            let status = Patch::Merge(json!({"status": {"used": {"pods": "0"}}}));
            api.patch_status("a", &PatchParams::default(), &status).await?;
        }
        merge(
            &Api::<ResourceQuota>::default_namespaced(client),
            json!({"metadata": {"labels": {"k": "x"}}}),
        )
        .await
    };
    let check =
        retry_testkit::Check::new(Client::new).against(async |request| real.send(request).await);
    check.setup(setup).run(call).await?;
    assert!(runs.get() > 2);
    Ok(())
}

#[tokio::test]
async fn a_secret_that_is_written_as_text_is_read_as_data() {
    let double = |live: &mut Secret| live.data.as_mut().unwrap().get_mut("k").unwrap().0.push(b'x');
    let call = async |client| retrying!(secrets(client), Policy::DEFAULT).modify("a", double).await;
    verdict(|check| check.setup(create_secret).rival(call), call).await.unwrap();
}

#[tokio::test]
async fn the_kits_rival_makes_no_change_that_the_server_refuses() {
    let services = Api::<Service>::default_namespaced;
    let setup = async |client| {
        let service = json!({"metadata": {"name": "a"}, "spec": {"clusterIP": "None", "selector": {"k": "x"}, "ports": [{"port": 80}]}});
        services(client)
            .create(&PostParams::default(), &serde_json::from_value(service).unwrap())
            .await
    };
    let call = async |client| {
        let api = services(client);
        api.get("a").await?;
        merge(&api, json!({"spec": {"ports": [{"port": 81}]}})).await
    };
    let report = verdict(|check| check.setup(setup), call).await.unwrap();
    assert!(report.to_string().contains("the server refuses it"), "{report}");
}

async fn delete_b(client: Client) -> Result<()> {
    let selected = ListParams::default().fields("metadata.name=b");
    maps(client).delete_collection(&DeleteParams::default(), &selected).await.map(drop)
}

#[tokio::test]
async fn a_delete_of_a_collection_is_raced_as_one_of_an_object_is() {
    verdict(identity, delete_b).await.unwrap();

    let increment =
        async |client| retrying!(maps(client), Policy::DEFAULT).modify("b", counter::add_one).await;
    let again = async |client: Client| {
        delete_b(client.clone()).await?;
        counter::create(&maps(client), "b").await
    };
    verdict(|check| check.rival(increment), again).await.unwrap();
}

#[tokio::test]
async fn a_bystanders_delete_of_a_collection_must_stay() {
    let revives = async |client| {
        let api = maps(client);
        retrying!(api, Policy::DEFAULT).upsert(&counter::new("b"), counter::add_one).await
    };
    let failure = verdict(|check| check.bystander(delete_b), revives).await.unwrap_err();
    assert_eq!(failure.kind(), WrongState, "{failure}");
}
