//! A request that the runs of a check repeat gets the reply that is true when it is sent.

use std::cell::Cell;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, CustomResourceExt, ResourceExt};
use serde_json::json;
use test_cluster::counter;

use super::{check, maps, merge, things};
use crate::thing::Thing;

/// Runs `call` many times, since it ends with a write to race.
async fn in_each_run(call: impl AsyncFn(Client) -> anyhow::Result<()>) {
    let raced = async |client: Client| {
        call(client.clone()).await?;
        anyhow::Ok(merge(&maps(client), json!({"data": {"raced": "yes"}})).await?)
    };
    check().lose_replies().run(raced).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn after_its_object_or_its_collection_has_changed() {
    in_each_run(async |client| {
        let (api, page) = (things(client.clone()), ListParams::default().limit(1));
        for size in [1, 2, 1] {
            merge(&api, json!({"spec": {"size": size}})).await?;
            assert_eq!(api.get("a").await?.spec["size"], size);
            assert_eq!(api.get_metadata("a").await?.types.unwrap().kind, "PartialObjectMetadata");
            assert_eq!(api.list(&ListParams::default()).await?.items[0].spec["size"], size);
            let token = maps(client.clone()).list(&page).await?.metadata.continue_.unwrap();
            let rest = maps(client.clone()).list(&page.clone().continue_token(&token)).await?;
            assert_eq!(rest.items[0].name_any(), "b");
        }
        Ok(())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn after_its_crd_has_changed() {
    in_each_run(async |client| {
        let (crds, api) = (Api::<CustomResourceDefinition>::all(client.clone()), things(client));
        let params = PatchParams::apply("test").force();
        let mut crd = Thing::crd();
        crds.patch(Thing::crd_name(), &params, &Patch::Apply(&crd)).await?;
        api.get_status("a").await?;
        crd.spec.versions[0].subresources = None;
        crds.patch(Thing::crd_name(), &params, &Patch::Apply(&crd)).await?;
        assert!(api.get_status("a").await.is_err());
        Ok(())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn after_the_clock_has_moved_on() {
    let runs = Cell::new(0);
    in_each_run(async |client| {
        // The first two runs are undisturbed, and the later ones start alike.
        if runs.replace(runs.get() + 1) == 3 {
            std::thread::sleep(Duration::from_secs(1));
        }
        let (before, api) = (Timestamp::now().as_second(), maps(client));
        _ = api.create(&PostParams::default(), &counter::new("new")).await;
        assert!(api.get("new").await?.creation_timestamp().unwrap().0.as_second() >= before);
        Ok(())
    })
    .await;
    assert!(runs.get() > 3);
}
