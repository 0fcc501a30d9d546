//! Deletes that a cluster takes a while over. The real server of these tests has no controllers to
//! finish them, so this is in memory only.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, PersistentVolumeClaim, Pod};
use kube::api::{Api, DeleteParams, PostParams};
use kube::{Client, CustomResourceExt, Resource, ResourceExt};
use retry_runtime::{Class, classify, retry};
use retry_testkit::FailureKind::Undisturbed;
use retry_testkit::Server;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use test_cluster::counter;
use tokio::time::sleep;

use super::{check, maps, things};
use crate::thing::{self, Thing};

const SECOND: Duration = Duration::from_secs(1);

async fn create<K>(api: &Api<K>, mut object: Value) -> kube::Result<K>
where
    K: Resource + Clone + std::fmt::Debug + Serialize + DeserializeOwned,
{
    object["metadata"]["name"] = "a".into();
    api.create(&PostParams::default(), &serde_json::from_value(object).unwrap()).await
}

async fn stays_for_a_second<K>(api: &Api<K>, object: Value) -> Result<()>
where
    K: Resource + Clone + std::fmt::Debug + Serialize + DeserializeOwned,
{
    create(api, object.clone()).await?;
    api.delete("a", &DeleteParams::default()).await?;
    sleep(Duration::from_millis(990)).await;
    assert_eq!(classify!(&create(api, object.clone()).await.unwrap_err()), Class::AlreadyExists);
    sleep(Duration::from_millis(10)).await;
    create(api, object).await?;
    Ok(())
}

fn jobs(client: Client) -> Api<Job> {
    Api::default_namespaced(client)
}

#[tokio::test(start_paused = true)]
async fn a_job_a_claim_a_scheduled_pod_and_a_namespace_stay_for_a_second() -> Result<()> {
    let client = Client::new(Server::new(), "default");
    stays_for_a_second(&jobs(client.clone()), json!({})).await?;
    stays_for_a_second::<PersistentVolumeClaim>(
        &Api::default_namespaced(client.clone()),
        json!({}),
    )
    .await?;
    let scheduled = json!({"spec": {"nodeName": "n", "containers": []}});
    stays_for_a_second::<Pod>(&Api::default_namespaced(client.clone()), scheduled).await?;
    stays_for_a_second::<Namespace>(&Api::all(client), json!({})).await
}

#[tokio::test(start_paused = true)]
async fn dependents_go_in_the_foreground_are_let_go_by_orphan_and_stay_otherwise() -> Result<()> {
    for (params, owners) in [
        (DeleteParams::foreground(), None),
        (DeleteParams::orphan(), Some(0)),
        (DeleteParams::background(), Some(1)),
    ] {
        let api = maps(Client::new(Server::new(), "default"));
        let mut child = counter::new("child");
        child.owner_references_mut().extend(counter::create(&api, "a").await?.owner_ref(&()));
        api.create(&PostParams::default(), &child).await?;
        api.delete("a", &params).await?;
        sleep(SECOND).await;
        assert!(api.get_opt("a").await?.is_none());
        assert_eq!(api.get_opt("child").await?.map(|it| it.owner_references().len()), owners);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_delete_in_the_foreground_waits_only_for_a_dependent_that_blocks_it() -> Result<()> {
    for (blocks, has_other_owner, waits) in
        [(false, false, false), (true, false, true), (true, true, false)]
    {
        let api = maps(Client::new(Server::new(), "default"));
        let mut child = counter::new("child");
        child.finalizers_mut().push("a.b/c".into());
        for name in ["a", "b"].into_iter().take(1 + usize::from(has_other_owner)) {
            let mut owner = counter::create(&api, name).await?.owner_ref(&()).unwrap();
            owner.block_owner_deletion = Some(blocks);
            child.owner_references_mut().push(owner);
        }
        api.create(&PostParams::default(), &child).await?;
        api.delete("a", &DeleteParams::foreground()).await?;
        sleep(SECOND).await;
        assert_eq!(api.get_opt("a").await?.is_some(), waits);
        assert_eq!(api.get("child").await?.metadata.deletion_timestamp.is_none(), has_other_owner);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_claim_stays_while_a_scheduled_pod_uses_it() -> Result<()> {
    let client = Client::new(Server::new(), "default");
    let claims = Api::<PersistentVolumeClaim>::default_namespaced(client.clone());
    let pods = Api::<Pod>::default_namespaced(client);
    let volume = json!({"name": "v", "persistentVolumeClaim": {"claimName": "a"}});
    create(&claims, json!({})).await?;
    create(&pods, json!({"spec": {"nodeName": "n", "containers": [], "volumes": [volume]}}))
        .await?;
    claims.delete("a", &DeleteParams::default()).await?;
    sleep(SECOND).await;
    assert!(claims.get_opt("a").await?.is_some());
    pods.delete("a", &DeleteParams::default().grace_period(0)).await?;
    assert!(claims.get_opt("a").await?.is_none());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_namespace_and_a_crd_wait_for_the_finalizers_of_what_they_hold() -> Result<()> {
    let client = Client::new(Server::new(), "a");
    let (namespaces, crds) = (Api::<Namespace>::all(client.clone()), Api::all(client.clone()));
    create(&namespaces, json!({})).await?;
    crds.create(&PostParams::default(), &Thing::crd()).await?;
    counter::create(&maps(client.clone()), "free").await?;
    let mut held = thing::new("a", json!({}));
    held.finalizers_mut().push("a.b/c".into());
    things(client.clone()).create(&PostParams::default(), &held).await?;

    namespaces.delete("a", &DeleteParams::default()).await?;
    crds.delete(Thing::crd_name(), &DeleteParams::default()).await?;
    sleep(SECOND).await;
    let are_left = async || {
        let free = Api::<ConfigMap>::default_namespaced(client.clone()).get_opt("free").await?;
        let (namespace, crd) =
            (namespaces.get_opt("a").await?, crds.get_opt(Thing::crd_name()).await?);
        anyhow::Ok([free.is_some(), namespace.is_some(), crd.is_some()])
    };
    assert_eq!(are_left().await?, [false, true, true]);
    super::merge(&things(client.clone()), json!({"metadata": {"finalizers": null}})).await?;
    assert_eq!(are_left().await?, [false; 3]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_call_must_wait_before_it_makes_a_job_again() {
    let check = || check().setup(async |client| create(&jobs(client), json!({})).await);
    let again = async |client, wait| {
        let api = jobs(client);
        api.delete("a", &DeleteParams::default()).await?;
        sleep(wait).await;
        create(&api, json!({})).await
    };
    let hasty = check().run(async |client| again(client, Duration::ZERO).await).await;
    assert_eq!(hasty.unwrap_err().kind(), Undisturbed);
    check().run(async |client| again(client, SECOND).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_made_again_too_soon_is_reported_and_fails_verify() {
    let check = || check().setup(async |client| create(&jobs(client), json!({})).await);
    let call = async |client| {
        let api = jobs(client);
        api.delete("a", &DeleteParams::default()).await?;
        _ = create(&api, json!({})).await;
        anyhow::Ok(())
    };
    let report = check().run(call).await.unwrap().to_string();
    assert!(report.contains("whether write 2 has a lasting effect"), "{report}");
    let verified = check().verify(async |client| jobs(client).get("a").await).run(call).await;
    assert_eq!(verified.unwrap_err().kind(), Undisturbed);
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_ends_while_a_retry_waits_is_no_difference() {
    let call = async |client: Client| {
        jobs(client.clone()).delete("a", &DeleteParams::default()).await?;
        retry!(base = "2s", async { counter::increment(&maps(client.clone()), "a").await }).await
    };
    check().setup(async |client| create(&jobs(client), json!({})).await).run(call).await.unwrap();
}
