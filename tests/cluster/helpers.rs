//! `modify`, `modify_status`, `upsert` and `ensure_created`: their requests, races and errors.

use anyhow::Result;
use futures::future::try_join_all;
use http::Method;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, ObjectMeta, PostParams};
use kube::{Client, Resource, ResourceExt};
use retry_runtime::{Class, Outcome, Policy, classify, policy, retrying};
use serde::{Deserialize, Serialize};
use serde_json::json;
use test_cluster::{Cluster, Tap, counter};

/// A cluster that holds the counter "a", and a tap that has seen nothing yet.
async fn with_counter() -> Result<(Api<ConfigMap>, Tap)> {
    let cluster = Cluster::start().await?;
    counter::create(&cluster.api(), "a").await?;
    Ok((cluster.api(), cluster.tap()))
}

async fn delete(api: Api<ConfigMap>) {
    api.delete("a", &DeleteParams::default()).await.unwrap();
}

#[tokio::test]
async fn modify_reads_again_after_a_conflict() -> Result<()> {
    let (api, tap) = with_counter().await?;
    tap.before(Method::PATCH, async move { drop(counter::increment(&api, "a").await.unwrap()) });
    let tapped = tap.api();
    let outcome = tokio::spawn(async move {
        retrying!(tapped, Policy::DEFAULT).modify("a", counter::add_one).await
    });
    assert!(matches!(outcome.await??, Outcome::Updated(stored) if counter::value(&stored) == 2));
    assert_eq!(tap.summary(), ["GET 200", "PATCH 409", "GET 200", "PATCH 200"]);
    Ok(())
}

#[tokio::test]
async fn modify_sends_no_write_when_nothing_changed() -> Result<()> {
    let (_, tap) = with_counter().await?;
    let same = |live: &mut ConfigMap| live.data = counter::new("a").data;
    assert!(matches!(
        retrying!(tap.api(), Policy::DEFAULT).modify("a", same).await?,
        Outcome::Unchanged(_)
    ));
    assert_eq!(tap.summary(), ["GET 200"]);
    Ok(())
}

#[tokio::test]
async fn modify_removes_a_key_that_the_closure_removed() -> Result<()> {
    let (api, _) = with_counter().await?;
    let swap = |live: &mut ConfigMap| live.data = Some([("other".into(), "1".into())].into());
    retrying!(api, Policy::DEFAULT).modify("a", swap).await?;
    assert_eq!(api.get("a").await?.data.unwrap().into_keys().collect::<Vec<_>>(), ["other"]);
    Ok(())
}

#[tokio::test]
async fn modify_keeps_a_field_that_the_type_does_not_know() -> Result<()> {
    #[derive(Resource, Clone, Debug, Serialize, Deserialize)]
    #[resource(inherit = ConfigMap)]
    struct WithNoData {
        metadata: ObjectMeta,
    }

    fn narrow<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(
        api: Api<ConfigMap>,
    ) -> Api<K> {
        Api::default_namespaced(api.into_client())
    }

    let (api, _) = with_counter().await?;
    let label = |live: &mut WithNoData| drop(live.labels_mut().insert("k".into(), "v".into()));
    retrying!(narrow(api.clone()), Policy::DEFAULT).modify("a", label).await?;
    let stored = api.get("a").await?;
    assert_eq!((counter::value(&stored), &*stored.labels()["k"]), (0, "v"));
    Ok(())
}

#[tokio::test]
async fn a_closure_cannot_switch_off_the_version_check() -> Result<()> {
    let (_, tap) = with_counter().await?;
    tap.lose_races("a", 1);
    let overwrite = |live: &mut ConfigMap| {
        live.metadata.resource_version = None;
        counter::add_one(live);
    };
    retrying!(tap.api(), Policy::DEFAULT).modify("a", overwrite).await?;
    assert_eq!(tap.count(409), 1);
    Ok(())
}

#[tokio::test]
async fn modify_takes_dynamic_objects() -> Result<()> {
    let (api, tap) = with_counter().await?;
    tap.lose_races("a", 1);
    let dynamic = Api::<DynamicObject>::default_namespaced_with(
        tap.client(),
        &ApiResource::erase::<ConfigMap>(&()),
    );
    retrying!(dynamic, Policy::DEFAULT)
        .modify("a", |live| live.data["data"]["count"] = "7".into())
        .await?;
    assert_eq!((counter::read(&api, "a").await?, tap.count(409)), (7, 1));
    Ok(())
}

#[tokio::test]
async fn status_is_written_only_through_its_subresource() -> Result<()> {
    let tap = Cluster::start().await?.tap();
    let api = tap.api::<Pod>();
    let pod = json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "pause"}]}});
    api.create(&PostParams::default(), &serde_json::from_value(pod)?).await?;
    let note = |live: &mut Pod| live.status.get_or_insert_default().message = Some("noted".into());

    assert!(retrying!(api, Policy::DEFAULT).modify("a", note).await.is_err());
    tap.lose_races("a", 1);
    assert!(matches!(
        retrying!(api, Policy::DEFAULT).modify_status("a", note).await?,
        Outcome::Updated(_)
    ));
    assert_eq!(
        (api.get("a").await?.status.unwrap().message, tap.count(409)),
        (Some("noted".into()), 1)
    );
    Ok(())
}

#[tokio::test]
async fn twenty_upserts_of_an_absent_object_leave_one_with_every_change() -> Result<()> {
    let tap = Cluster::start().await?.tap();
    let (api, new) = (tap.api(), counter::new("a"));
    let helper = retrying!(api, policy!(steps = 21, jitter = full));
    let upsert = |index: u8| {
        helper.upsert(&new, move |live| {
            drop(live.labels_mut().insert(format!("k{index}"), "v".into()));
        })
    };
    let outcomes = try_join_all((0..20).map(upsert)).await?;
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Created(_))).count(), 1);
    assert_eq!(api.get("a").await?.labels().len(), 20);
    assert!(tap.count(409) > 0);
    Ok(())
}

#[tokio::test]
async fn upsert_retries_the_race_in_both_directions_whatever_the_policy() -> Result<()> {
    let (api, tap) = with_counter().await?;
    tap.before(Method::PATCH, delete(api.clone()));
    tap.before(Method::POST, async move { drop(counter::create(&api, "a").await.unwrap()) });
    let outcome =
        retrying!(tap.api(), policy!(on = [])).upsert(&counter::new("a"), counter::add_one).await?;
    assert!(matches!(outcome, Outcome::Updated(stored) if counter::value(&stored) == 1));
    assert_eq!(
        tap.summary(),
        ["GET 200", "PATCH 404", "GET 404", "POST 409", "GET 200", "PATCH 200"]
    );
    Ok(())
}

#[tokio::test]
async fn ensure_created_leaves_an_existing_object_as_it_is() -> Result<()> {
    let api = Cluster::start().await?.api();
    let (helper, new) = (retrying!(api, Policy::DEFAULT), counter::new("a"));
    assert!(matches!(helper.ensure_created(&new).await?, Outcome::Created(_)));
    let changed = counter::increment(&api, "a").await?;
    assert_eq!(helper.ensure_created(&new).await?, Outcome::Unchanged(changed));
    Ok(())
}

#[tokio::test]
async fn ensure_created_tries_again_if_the_object_vanishes() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (api, rival, tap) = (cluster.api(), cluster.api(), cluster.tap());
    tap.before(Method::POST, async move { drop(counter::create(&rival, "a").await.unwrap()) });
    tap.before(Method::GET, delete(api));
    assert!(matches!(
        retrying!(tap.api(), Policy::DEFAULT).ensure_created(&counter::new("a")).await?,
        Outcome::Created(_)
    ));
    assert_eq!(tap.summary(), ["GET 404", "POST 409", "GET 404", "GET 404", "POST 201"]);
    Ok(())
}

#[tokio::test]
async fn an_object_being_deleted_already_exists_until_it_is_gone() -> Result<()> {
    let (api, tap) = with_counter().await?;
    retrying!(api, Policy::DEFAULT)
        .modify("a", |live| live.finalizers_mut().push("example.com/hold".into()))
        .await?;
    delete(api.clone()).await;
    let new = counter::new("a");

    let error = retrying!(tap.api(), Policy::DEFAULT).ensure_created(&new).await.unwrap_err();
    assert!(
        classify!(&error) == Class::AlreadyExists && error.to_string().contains("being deleted")
    );
    assert_eq!(tap.summary(), ["GET 200"]);

    tap.before(Method::GET, async {});
    tap.before(Method::GET, async move {
        retrying!(api, Policy::DEFAULT)
            .modify("a", |live| live.finalizers_mut().clear())
            .await
            .unwrap();
    });
    let outcome = retrying!(tap.api(), policy!(on = [already_exists])).ensure_created(&new).await?;
    assert!(matches!(outcome, Outcome::Created(_)));
    Ok(())
}

#[tokio::test]
async fn a_missing_object_or_namespace_is_an_error_with_no_retry() -> Result<()> {
    let tap = Cluster::start().await?.tap();
    let error =
        retrying!(tap.api(), Policy::DEFAULT).modify("a", counter::add_one).await.unwrap_err();
    assert!(error.to_string().contains(r#"configmaps "a" not found"#), "{error}");

    let nowhere = Api::namespaced(tap.client(), "nowhere");
    let error = retrying!(nowhere, Policy::DEFAULT)
        .upsert(&counter::new("a"), counter::add_one)
        .await
        .unwrap_err();
    assert!(error.to_string().contains(r#"namespaces "nowhere" not found"#), "{error}");
    assert_eq!(tap.summary(), ["GET 404", "GET 404", "POST 404"]);
    Ok(())
}

#[tokio::test]
async fn a_missing_or_changed_name_is_an_error_with_no_write() -> Result<()> {
    let (_, tap) = with_counter().await?;
    let api = tap.api::<ConfigMap>();
    let helper = retrying!(api, Policy::DEFAULT);
    let rename = |live: &mut ConfigMap| live.metadata.name = Some("other".into());
    let errors = [
        (helper.upsert(&ConfigMap::default(), |_| {}).await, "the object has no name"),
        (helper.ensure_created(&counter::new("")).await, "the object has no name"),
        (helper.modify("", |_| {}).await, "name is required"),
        (helper.modify("a", rename).await, "changed metadata.name"),
        (helper.upsert(&counter::new("b"), rename).await, "changed metadata.name"),
    ];
    for (result, cause) in errors {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(tap.summary(), ["GET 200", "GET 404"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server, for RBAC: run it under scripts/with-apiserver"]
async fn a_forbidden_request_is_an_error_with_no_retry() -> Result<()> {
    let tap = Tap::new(Client::try_from(test_cluster::config("nobody").await?)?);
    let (api, new) = (tap.api(), counter::new("a"));
    let helper = retrying!(api, Policy::DEFAULT);
    let errors = [
        (helper.modify("a", counter::add_one).await, "cannot get"),
        (helper.upsert(&new, counter::add_one).await, "cannot get"),
        (helper.ensure_created(&new).await, "cannot create"),
    ];
    for (result, cause) in errors {
        let error = result.unwrap_err();
        assert!(
            classify!(&error) == Class::Forbidden && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert_eq!(tap.summary(), ["GET 403", "GET 403", "GET 403", "POST 403"]);
    Ok(())
}
