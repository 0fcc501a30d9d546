//! A change is stored whole, or it is an error and none of it is.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use kube::api::{Api, ApiResource, DynamicObject, PostParams};
use kube::{CustomResource, Resource, ResourceExt};
use retry_runtime::{Outcome, Policy, retrying};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};
use test_cluster::{Cluster, counter};

use crate::thing::{self, Thing};

#[tokio::test]
async fn a_change_that_the_server_would_ignore_is_an_error_that_names_the_method() -> Result<()> {
    let (api, _) = thing::stored(json!({})).await?;
    let first = api.get("a").await?;
    let status = |live: &mut Thing| live.status = Some(json!({"n": 1}));
    let both = |live: &mut Thing| (status(live), live.spec["n"] = 1.into()).0;
    let hold = |live: &mut Thing| (status(live), live.finalizers_mut().push("a.b/c".into())).0;
    for is_cached in [false, true] {
        let helper = retrying!(api, Policy::DEFAULT);
        let helper = if is_cached { helper.cached(&first) } else { helper };
        let errors = [
            (helper.modify("a", status).await, "status: make it with `modify_status`"),
            (helper.modify("a", both).await, "status: make it with `modify_status`"),
            (helper.upsert(&first, both).await, "status: make it with `modify_status`"),
            (helper.modify_status("a", both).await, "spec: make it with `modify`"),
            (helper.modify_status("a", |it| it.spec["tls"] = json!({})).await, "spec: make it"),
            (helper.modify_status("a", |it| it.spec["a"] = json!([])).await, "spec: make it"),
            (helper.modify_status("a", |it| it.spec["a"] = json!(null)).await, "spec: make it"),
            (helper.modify_status("a", hold).await, "metadata.finalizers: make it with `modify`"),
        ];
        for (result, why) in errors {
            let error = result.unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }
    let created = retrying!(api, Policy::DEFAULT).upsert(&thing::new("b", json!({})), both).await;
    assert!(created.unwrap_err().to_string().contains("`modify_status`"));
    assert_eq!((api.get("a").await?, api.get_opt("b").await?), (first, None));
    Ok(())
}

#[tokio::test]
async fn a_pods_labels_can_change_with_its_status_and_its_spec_cannot() -> Result<()> {
    let api = Cluster::start().await?.api::<Pod>();
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    let pod = from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    api.create(&PostParams::default(), &pod).await?;
    let helper = retrying!(api, Policy::DEFAULT);
    let label = |live: &mut Pod| drop(live.labels_mut().insert("k".into(), "v".into()));
    assert_eq!(helper.modify_status("a", label).await?.into_inner().labels().len(), 1);
    helper.modify("a", |live| live.finalizers_mut().push("a.b/c".into())).await?;
    let released = helper.modify_status("a", |live| live.finalizers_mut().clear()).await?;
    assert_eq!(released.into_inner().metadata.finalizers, None);
    // `modify` wouldn't store these either.
    let touch = |live: &mut Pod| {
        let spec = live.spec.as_mut().unwrap();
        (spec.node_selector, spec.host_pid) = (Some([].into()), Some(false));
    };
    assert!(!helper.modify_status("a", touch).await?.is_changed());
    let limit = |live: &mut Pod| live.spec.as_mut().unwrap().active_deadline_seconds = Some(9);
    assert!(helper.modify_status("a", limit).await.unwrap_err().to_string().contains("`modify`"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server, which clears a load balancer's status: run it under scripts/with-apiserver"]
async fn a_side_effect_on_the_status_does_not_hide_an_ignored_change_to_it() -> Result<()> {
    let api = Cluster::real().await?.api::<Service>();
    let spec = json!({"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": [{"port": 80}]});
    let helper = retrying!(api, Policy::DEFAULT);
    helper.ensure_created(&from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?).await?;
    let balanced = from_value(json!({"loadBalancer": {"ingress": [{"hostname": "a.test"}]}}))?;
    helper.modify_status("a", |live| live.status.clone_from(&balanced)).await?;

    let time = "2020-01-01T00:00:00Z";
    let condition = json!({"type": "A", "status": "True", "reason": "A", "message": "", "lastTransitionTime": time});
    let status = from_value(json!({"loadBalancer": {}, "conditions": [condition]}))?;
    let both = |live: &mut Service| {
        live.spec.as_mut().unwrap().type_ = Some("ClusterIP".into());
        live.status.clone_from(&status);
    };
    assert!(helper.modify("a", both).await.unwrap_err().to_string().contains("`modify_status`"));
    Ok(())
}

#[tokio::test]
async fn a_status_with_no_subresource_is_stored_by_modify_and_outlives_a_literal() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize, CustomResource, JsonSchema)]
    #[kube(
        group = "retry.example.com",
        version = "v1",
        kind = "Plain",
        namespaced,
        status = "Count"
    )]
    struct PlainSpec {
        size: u8,
    }
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    struct Count {
        count: u8,
        pruned: Option<u8>,
    }
    struct Definition;
    impl kube::CustomResourceExt for Definition {
        fn crd() -> k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition
        {
            let mut crd = Plain::crd();
            crd.spec.versions[0].subresources = None;
            let schema = crd.spec.versions[0].schema.as_mut().unwrap().open_api_v3_schema.as_mut();
            let status = schema.unwrap().properties.as_mut().unwrap().get_mut("status").unwrap();
            status.properties.as_mut().unwrap().remove("pruned");
            crd
        }
        fn crd_name() -> &'static str {
            Plain::crd_name()
        }
        fn api_resource() -> ApiResource {
            Plain::api_resource()
        }
        fn shortnames() -> &'static [&'static str] {
            &[]
        }
    }

    let mut cluster = Cluster::start().await?;
    cluster.install::<Definition>().await?;
    let (api, new) = (cluster.api::<Plain>(), |size| Plain::new("a", PlainSpec { size }));
    let helper = retrying!(api, Policy::DEFAULT);
    let status = |outcome: Outcome<Plain>| outcome.into_inner().status.map(|it| it.count);
    let set = |count, pruned| move |live: &mut Plain| live.status = Some(Count { count, pruned });
    assert_eq!(status(helper.upsert(&new(1), set(1, None)).await?), Some(1));
    assert_eq!(status(helper.modify("a", set(2, None)).await?), Some(2));
    let error = helper.modify_status("a", set(3, None)).await.unwrap_err().to_string();
    assert!(error.contains("no status subresource: make the change with `modify`"), "{error}");
    assert_eq!(status(helper.modify("a", set(2, Some(1))).await?), Some(2));
    assert_eq!(status(helper.modify("a", |live| *live = new(2)).await?), Some(2));
    assert_eq!(status(helper.modify("a", |live| live.status = None).await?), None);
    Ok(())
}

#[tokio::test]
async fn a_literal_that_leaves_the_status_out_asks_for_no_change_to_it() -> Result<()> {
    let (api, _) = thing::stored(json!({})).await?;
    let status = thing::set_status(&api, json!({"n": 1})).await?.status;
    let helper = retrying!(api, Policy::DEFAULT);
    helper.modify("a", |live| *live = thing::new("a", json!({"n": 1}))).await?;
    let empty = Thing { status: Some(json!({})), ..thing::new("a", json!({"n": 3})) };
    helper.modify("a", |live| *live = empty.clone()).await?;
    let keep_metadata = |live: &mut Thing| {
        *live = Thing { metadata: live.metadata.clone(), ..thing::new("a", json!({"n": 2})) };
    };
    let last = helper.modify("a", keep_metadata).await?.into_inner();
    assert_eq!((last.spec, last.status), (json!({"n": 2}), status));
    Ok(())
}

#[tokio::test]
async fn a_dynamic_object_with_no_kind_asks_for_no_change_to_it() -> Result<()> {
    let cluster = Cluster::start().await?;
    counter::create(&cluster.api(), "a").await?;
    let kind = ApiResource::erase::<ConfigMap>(&());
    let api = Api::<DynamicObject>::namespaced_with(cluster.client(), cluster.namespace(), &kind);
    let new: DynamicObject = from_value(json!({"metadata": {"name": "a"}, "data": {"k": "v"}}))?;
    retrying!(api, Policy::DEFAULT).modify("a", |live| live.clone_from(&new)).await?;
    assert_eq!(api.get("a").await?.data, new.data);
    Ok(())
}

#[tokio::test]
async fn a_create_starts_without_the_status_of_new() -> Result<()> {
    let api = thing::cluster().await?.api::<Thing>();
    let new = Thing { status: Some(json!({"n": 1})), ..thing::new("a", json!({})) };
    let outcome = retrying!(api, Policy::DEFAULT).upsert(&new, |_| {}).await?;
    assert!(matches!(outcome, Outcome::Created(it) if it.status.is_none()));
    Ok(())
}

#[tokio::test]
async fn a_literal_does_not_erase_a_finalizer_or_an_owner() -> Result<()> {
    let api = Cluster::start().await?.api::<ConfigMap>();
    let reference = counter::create(&api, "owner").await?.owner_ref(&()).unwrap();
    let (mut held, mut owned) = (counter::new("held"), counter::new("owned"));
    held.finalizers_mut().push("example.com/theirs".into());
    owned.owner_references_mut().push(reference);
    for (mut new, why) in [(held, "example.com/theirs"), (owned, "ConfigMap \"owner\"")] {
        let (first, name) = (api.create(&PostParams::default(), &new).await?, &new.name_any());
        let helper = || retrying!(api, Policy::DEFAULT);
        for helper in [helper(), helper().cached(&first)] {
            let error = helper.modify(name, |live| *live = counter::new(name)).await.unwrap_err();
            assert!(error.to_string().contains(why), "{error}");
        }
        assert_eq!(api.get(name).await?, first);
        counter::add_one(&mut new);
        assert!(helper().modify(name, |live| *live = new.clone()).await?.is_changed());
    }
    Ok(())
}

#[tokio::test]
async fn metadata_that_goes_from_absent_to_empty_sends_nothing() -> Result<()> {
    let (_, tap) = thing::stored(json!({})).await?;
    let touch = |live: &mut Thing| {
        live.finalizers_mut().retain(|it| it != "example.com/ours");
        live.annotations_mut().remove("paused");
    };
    assert!(!retrying!(tap.api(), Policy::DEFAULT).modify("a", touch).await?.is_changed());
    assert_eq!(tap.summary(), ["GET 200"]);
    Ok(())
}

#[tokio::test]
async fn an_api_for_all_namespaces_says_which_one_to_use() -> Result<()> {
    let cluster = Cluster::start().await?;
    let copy = counter::create(&cluster.api(), "a").await?;
    let (api, mut new) = (Api::all(cluster.client()), counter::new("b"));
    new.metadata.namespace = copy.namespace();
    let helper = || retrying!(api, Policy::DEFAULT);
    let errors = [
        helper().cached(&copy).modify("a", counter::add_one).await,
        helper().upsert(&new, counter::add_one).await,
        helper().ensure_created(&new).await,
    ];
    for error in errors.map(|result| result.unwrap_err().to_string()) {
        let fix = format!("Api::namespaced(client, {:?})", cluster.namespace());
        assert!(error.contains(&fix), "{error}");
    }
    let error = helper().ensure_created(&counter::new("b")).await.unwrap_err();
    assert!(error.to_string().contains("use Api::namespaced"), "{error}");
    Ok(())
}
