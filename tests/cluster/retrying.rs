//! `retrying!`: what it takes, the `try_` methods and the settings.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, PartialObjectMeta, Patch, PatchParams, PostParams};
use kube::client::Body;
use kube::{Client, Resource, ResourceExt};
use retry_runtime::{Outcome, Policy, policy, retrying};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use test_cluster::{Cluster, counter, replies};

use crate::thing::{self, Thing};

fn label(live: &mut impl Resource) {
    live.labels_mut().insert("k".into(), "v".into());
}

#[tokio::test]
async fn it_borrows_an_api_however_that_is_held() -> Result<()> {
    /// `K` need not be `Sync`.
    async fn spawned<K>(api: Api<K>) -> Result<()>
    where
        K: Resource + Clone + Debug + Serialize + DeserializeOwned + Send + 'static,
    {
        let task = tokio::spawn(async move {
            retrying!(api, Policy::DEFAULT).in_turn().modify("a", label).await.map(drop)
        });
        Ok(task.await??)
    }

    let cluster = Cluster::start().await?;
    let (client, new) = (cluster.client(), counter::new("a"));
    retrying!(Api::default_namespaced(client), Policy::DEFAULT).ensure_created(&new).await?;
    let api = cluster.api::<ConfigMap>();
    let (borrowed, shared) = (&api, Arc::new(api.clone()));
    let kept = retrying!(&api, Policy::DEFAULT,);
    kept.modify("a", counter::add_one).await?;
    retrying!(borrowed, Policy::DEFAULT).modify("a", counter::add_one).await?;
    retrying!(shared, Policy::DEFAULT).modify("a", counter::add_one).await?;
    assert_eq!(counter::read(&api, "a").await?, 3);
    spawned(api).await
}

#[tokio::test]
async fn it_works_on_the_kube_that_it_is_given() -> Result<()> {
    /// As with a second version of kube, its `Api` is not `kube::Api`.
    mod other {
        pub use kube::{Client, Error, Resource, api, core};

        #[derive(Clone)]
        pub struct Api<K>(pub kube::Api<K>);

        impl<K: Resource> Api<K> {
            pub fn resource_url(&self) -> &str {
                self.0.resource_url()
            }

            pub fn into_client(self) -> Client {
                self.0.into()
            }
        }
    }

    let (raw, tap) = thing::stored(json!({})).await?;
    let api = other::Api(tap.api::<Thing>());
    tap.lose_races("a", 2);
    retrying!(api, Policy::DEFAULT, kube = other).modify("a", label).await?;
    let stored = raw.get("a").await?;
    assert!(stored.labels().contains_key("k") && stored.annotations().contains_key("rival"));
    assert_eq!(tap.summary().iter().filter(|it| *it == "PATCH 409").count(), 2);
    Ok(())
}

#[tokio::test]
async fn it_works_through_re_exports() -> Result<()> {
    mod facade {
        pub use {kube, retry_runtime as retry};
    }

    let (_, tap) = thing::stored(json!({})).await?;
    let api = tap.api::<Thing>();
    retrying!(api, Policy::DEFAULT, kube = facade::kube, crate = facade::retry)
        .modify("a", label)
        .await?;
    assert!(api.get("a").await?.labels().contains_key("k"));
    Ok(())
}

#[tokio::test]
async fn a_try_method_returns_the_value_of_the_attempt_that_landed() -> Result<()> {
    let (raw, tap) = thing::stored(json!({})).await?;
    let api = tap.api::<Thing>();
    let task = tokio::spawn(async move {
        let helper = retrying!(api, Policy::DEFAULT);
        let saw_rival = |live: &mut Thing| {
            live.spec["n"] = 1.into();
            anyhow::Ok(live.annotations().contains_key("rival"))
        };
        let set_status = |live: &mut Thing| anyhow::Ok(live.status.replace(json!({"n": 1})));
        tap.lose_races("a", 1);
        let (updated, after_rival) = helper.try_modify("a", saw_rival).await?;
        let (status, _) = helper.try_modify_status("a", set_status).await?;
        let (created, alone) = helper.try_upsert(&thing::new("b", json!({})), saw_rival).await?;
        assert!(updated.is_changed() && status.is_changed() && after_rival && !alone);
        assert!(matches!(created, Outcome::Created(_)));
        anyhow::Ok(())
    });
    task.await??;
    assert_eq!(raw.get("a").await?.status, Some(json!({"n": 1})));
    Ok(())
}

#[tokio::test]
async fn a_closure_that_fails_writes_nothing_and_is_not_retried() -> Result<()> {
    let (_, tap) = thing::stored(json!({})).await?;
    let api = tap.api::<Thing>();
    let helper = retrying!(api, Policy::DEFAULT);
    let fail = |live: &mut Thing| {
        label(live);
        Err::<(), _>(replies::conflict())
    };
    assert!(helper.try_modify("a", fail).await.is_err());
    assert!(helper.try_modify_status("a", fail).await.is_err());
    assert!(helper.try_upsert(&thing::new("b", json!({})), fail).await.is_err());
    assert_eq!(tap.summary(), ["GET 200", "GET 200", "GET 404"]);
    Ok(())
}

#[tokio::test]
async fn writers_in_turn_take_one_attempt_each() -> Result<()> {
    let tap = Cluster::start().await?.tap();
    let api = tap.api();
    counter::create(&api, "a").await?;
    let helper = retrying!(api, policy!(steps = 1)).in_turn();
    try_join_all((0..64).map(|_| helper.modify("a", counter::add_one))).await?;
    assert_eq!((counter::read(&api, "a").await?, tap.count(409)), (64, 0));
    Ok(())
}

#[tokio::test]
async fn a_dry_run_stores_nothing_and_tells_what_would_happen() -> Result<()> {
    let (api, _) = thing::stored(json!({})).await?;
    let (before, absent) = (api.get("a").await?, thing::new("b", json!({})));
    let helper = || retrying!(api, Policy::DEFAULT).dry_run();
    let status = |live: &mut Thing| live.status = Some(json!({"n": 1}));
    assert!(
        matches!(helper().modify("a", label).await?, Outcome::Updated(it) if it.labels().len() == 1)
    );
    assert!(helper().cached(&before).modify("a", label).await?.is_changed());
    assert!(helper().modify_status("a", status).await?.is_changed());
    assert!(helper().modify("a", status).await.is_err());
    assert!(matches!(helper().upsert(&absent, label).await?, Outcome::Created(_)));
    assert!(matches!(helper().ensure_created(&absent).await?, Outcome::Created(_)));
    assert_eq!((api.get("a").await?, api.get_opt("b").await?), (before, None));
    Ok(())
}

#[tokio::test]
async fn a_dry_run_tells_of_a_change_that_the_server_stores_in_another_field() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (api, new) = (cluster.api::<Secret>(), json!({"metadata": {"name": "a"}}));
    let password = |text: &'static str| {
        move |live: &mut Secret| live.string_data = Some([("password".into(), text.into())].into())
    };
    let helper = || retrying!(api, Policy::DEFAULT);
    let copy = helper().upsert(&serde_json::from_value(new)?, password("old")).await?.into_inner();
    for helper in [helper().dry_run(), helper().dry_run().cached(&copy)] {
        assert!(matches!(helper.modify("a", password("new")).await?, Outcome::Updated(_)));
        assert!(matches!(helper.modify("a", password("old")).await?, Outcome::Unchanged(_)));
    }
    assert_eq!(api.get("a").await?, copy);
    Ok(())
}

#[tokio::test]
async fn a_dry_run_tells_of_a_change_to_empty_values() -> Result<()> {
    let (api, _) = thing::stored(json!({"source": {"emptyDir": {}}})).await?;
    let (helper, copy) = (|| retrying!(api, Policy::DEFAULT).dry_run(), api.get("a").await?);
    for helper in [helper(), helper().cached(&copy)] {
        let change = |live: &mut Thing| live.spec["source"] = json!({"memory": {}});
        assert!(matches!(helper.modify("a", change).await?, Outcome::Updated(_)));
    }
    Ok(())
}

#[tokio::test]
async fn a_dry_run_tells_of_a_null_that_would_be_stored() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(default = "thing::thirty")]
        ttl: Option<u32>,
    }
    let (_, tap) = thing::stored(json!({})).await?;
    let (api, clear) = (tap.api(), |live: &mut Thing<Spec>| live.spec.ttl = None);
    assert!(retrying!(api, Policy::DEFAULT).dry_run().modify("a", clear).await?.is_changed());
    Ok(())
}

#[tokio::test]
async fn its_requests_are_those_of_the_apis_own_methods() -> Result<()> {
    let (cluster, seen) = (thing::cluster().await?, Arc::new(Mutex::new(Vec::new())));
    let (inner, log) = (cluster.client(), Arc::clone(&seen));
    let spy = tower::service_fn(move |request: http::Request<Body>| {
        let (label, uri) = (request.extensions().get::<&str>(), request.uri());
        let line = format!("{} {uri} {label:?} {:?}", request.method(), request.headers());
        log.lock().unwrap().push(line);
        let inner = inner.clone();
        async move { inner.send(request).await }
    });
    let client = Client::new(spy, cluster.namespace());
    let api = Api::<Thing>::default_namespaced(client.clone());
    let metadata = Api::<PartialObjectMeta<Thing>>::default_namespaced(client);

    let helper = retrying!(api, Policy::DEFAULT).field_manager("me");
    helper.ensure_created(&thing::new("a", json!({}))).await?;
    helper.modify("a", |live| live.spec["n"] = 1.into()).await?;
    helper.modify_status("a", |live| live.status = Some(json!({"n": 1}))).await?;
    retrying!(metadata, Policy::DEFAULT).field_manager("me").modify("a", label).await?;
    let ours = std::mem::take(&mut *seen.lock().unwrap());

    let field_manager = Some("me".to_owned());
    let post = PostParams { field_manager: field_manager.clone(), ..Default::default() };
    let (params, patch) =
        (PatchParams { field_manager, ..Default::default() }, Patch::Merge(json!({})));
    let live = api.get("a").await?;
    api.create(&post, &thing::new("b", json!({}))).await?;
    api.get("a").await?;
    api.patch("a", &params, &patch).await?;
    api.get("a").await?;
    api.patch_status("a", &params, &patch).await?;
    metadata.get("a").await?;
    metadata.patch("a", &params, &patch).await?;
    assert_eq!(ours, *seen.lock().unwrap());
    assert_eq!((live.labels().len(), live.spec), (1, json!({"n": 1})));
    Ok(())
}
