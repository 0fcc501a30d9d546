//! `.cached`. What it stores is tested beside the reads, in `stored`.

use std::sync::Arc;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod, ResourceRequirements, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, PostParams};
use kube::client::Body;
use retry_runtime::{Class, Outcome, Policy, classify, policy, retrying};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};
use test_cluster::{Cluster, Tap, counter};

use crate::stored::Items;
use crate::thing::{self, Thing};

/// Shows that a copy costs no step, wait or event.
const ONE_STEP: Policy = policy!(steps = 1, observe = |event| panic!("{event:?}"));

async fn with_copy() -> Result<(Api<ConfigMap>, Tap, Arc<ConfigMap>)> {
    let cluster = Cluster::start().await?;
    let copy = counter::create(&cluster.api(), "a").await?;
    Ok((cluster.api(), cluster.tap(), Arc::new(copy)))
}

#[tokio::test]
async fn a_current_copy_costs_one_request_even_with_no_managed_fields() -> Result<()> {
    let (api, tap, copy) = with_copy().await?;
    let tapped = tap.api::<ConfigMap>();
    let mut copy =
        retrying!(tapped, ONE_STEP).cached(&copy).modify("a", counter::add_one).await?.into_inner();
    copy.managed_fields_mut().clear();
    let label = |live: &mut ConfigMap| drop(live.labels_mut().insert("a.b/c".into(), "v".into()));
    let outcome =
        retrying!(tapped, ONE_STEP).cached(&copy).upsert(&counter::new("a"), label).await?;
    assert!(outcome.is_changed());
    assert_eq!(tap.summary(), ["PATCH 200", "PATCH 200"]);
    assert_eq!(counter::read(&api, "a").await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_partial_type_and_a_status_cost_one_request_too() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Counts {
        old: u8,
        new: Option<u8>,
    }
    let (raw, tap) = thing::stored(json!({"old": 1, "x": 1})).await?;
    let copy = json!(thing::set_status(&raw, json!({"old": 1, "x": 1})).await?);
    let api = tap.api::<Thing<Counts, Counts>>();
    let copy = retrying!(api, ONE_STEP)
        .cached(&from_value(copy)?)
        .modify("a", |live| live.spec = Counts { old: 2, new: Some(3) })
        .await?;
    retrying!(api, ONE_STEP)
        .cached(&copy.into_inner())
        .modify_status("a", |live| live.status = Some(live.spec.clone()))
        .await?;
    assert_eq!(tap.summary(), ["PATCH 200", "PATCH 200"]);
    let (live, both) = (raw.get("a").await?, json!({"old": 2, "new": 3, "x": 1}));
    assert_eq!((live.spec, live.status), (both.clone(), Some(both)));
    Ok(())
}

#[tokio::test]
async fn any_characters_and_numbers_cost_one_request() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        text: String,
        scale: f64,
    }
    let (raw, tap) = thing::stored(json!({"text": "a && b <\u{2028}>\n", "scale": 1.0})).await?;
    let change = |live: &mut Thing<Spec>| live.spec = Spec { text: "&".into(), scale: 0.5 };
    let copy = from_value(json!(raw.get("a").await?))?;
    retrying!(tap.api(), ONE_STEP).cached(&copy).modify("a", change).await?;
    assert_eq!(tap.summary(), ["PATCH 200"]);
    assert_eq!(raw.get("a").await?.spec, json!({"text": "&", "scale": 0.5}));
    Ok(())
}

#[tokio::test]
async fn a_quantity_that_is_stored_as_a_number_costs_one_request() -> Result<()> {
    let (raw, tap) = thing::stored(json!({"limits": {"cpu": 1, "memory": "1Gi"}})).await?;
    let copy: Thing<ResourceRequirements> = from_value(json!(raw.get("a").await?))?;
    let label = |live: &mut Thing<_>| drop(live.labels_mut().insert("k".into(), "v".into()));
    retrying!(tap.api(), ONE_STEP).cached(&copy).modify("a", label).await?;
    assert_eq!(tap.summary(), ["PATCH 200"]);
    Ok(())
}

#[tokio::test]
async fn one_key_of_a_large_map_costs_one_small_request() -> Result<()> {
    let (cluster, mut new) = (Cluster::start().await?, counter::new("a"));
    new.data.get_or_insert_default().insert("script".into(), "a && b\n".repeat(130_000));
    let copy = cluster.api().create(&PostParams::default(), &new).await?;
    let tap = cluster.tap();
    let inner = tap.client();
    let weighed = tower::service_fn(move |request: http::Request<Body>| {
        let (inner, (head, body)) = (inner.clone(), request.into_parts());
        async move {
            let body = body.collect_bytes().await?;
            assert!(body.len() < 2000, "{} bytes", body.len());
            inner.send(http::Request::from_parts(head, body.into())).await
        }
    });
    let api = Api::default_namespaced(kube::Client::new(weighed, cluster.namespace()));
    retrying!(api, ONE_STEP).cached(&copy).modify("a", counter::add_one).await?;
    assert_eq!(tap.summary(), ["PATCH 200"]);
    counter::add_one(&mut new);
    assert!(api.get("a").await?.data == new.data);
    Ok(())
}

#[tokio::test]
async fn a_field_beside_a_pods_conditions_costs_one_request_and_a_condition_can_change()
-> Result<()> {
    let cluster = Cluster::start().await?;
    let (api, tap) = (cluster.api::<Pod>(), cluster.tap());
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    let pod = from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    api.create(&PostParams::default(), &pod).await?;
    // The server adds `lastProbeTime: null`, which `Pod` doesn't write.
    let status = from_value(json!({"conditions": [{"type": "Ready", "status": "False"}]}))?;
    let set = |live: &mut Pod| live.status.clone_from(&status);
    let copy = retrying!(api, ONE_STEP).modify_status("a", set).await?.into_inner();

    let explain = |live: &mut Pod| live.status.get_or_insert_default().reason = Some("a".into());
    retrying!(tap.api(), ONE_STEP).cached(&copy).modify_status("a", explain).await?;
    assert_eq!(tap.summary(), ["PATCH 200"]);
    assert_eq!(api.get("a").await?.status.unwrap().reason.unwrap(), "a");

    let ready = |live: &mut Pod| {
        live.status.as_mut().unwrap().conditions.as_mut().unwrap()[0].status = "True".into();
    };
    let last = retrying!(api, ONE_STEP).modify_status("a", ready).await?.into_inner();
    assert_eq!(json!(last)["status"]["conditions"], json!([{"type": "Ready", "status": "True"}]));
    Ok(())
}

#[tokio::test]
async fn a_null_that_a_rival_put_in_a_list_costs_a_read() -> Result<()> {
    let (raw, tap) = thing::stored(json!({"items": [1, 2]})).await?;
    let mut live = raw.get("a").await?;
    let copy: Thing<Items<Vec<Option<u8>>>> = from_value(json!(live))?;
    live.spec["items"] = json!([1, null]);
    raw.replace("a", &PostParams::default(), &live).await?;
    let push = |live: &mut Thing<Items<Vec<_>>>| live.spec.items.push(Some(3));
    retrying!(tap.api(), ONE_STEP).cached(&copy).modify("a", push).await?;
    assert_eq!(tap.summary(), ["PATCH 422", "GET 200", "PATCH 200"]);
    assert_eq!(raw.get("a").await?.spec, json!({"items": [1, null, 3]}));
    Ok(())
}

#[tokio::test]
async fn what_was_trimmed_from_a_copy_is_not_erased() -> Result<()> {
    let (api, tap, copy) = with_copy().await?;
    let trimmed = ConfigMap { data: None, ..(*copy).clone() };
    let add = |live: &mut ConfigMap| {
        drop(live.data.get_or_insert_default().insert("k".into(), "v".into()));
    };
    retrying!(tap.api(), ONE_STEP).cached(&trimmed).modify("a", add).await?;
    assert_eq!(tap.summary(), ["PATCH 422", "GET 200", "PATCH 200"]);
    assert_eq!(api.get("a").await?.data.unwrap().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_copy_with_a_part_cleared_decides_as_a_read_does() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (api, name) = (Api::<Node>::all(cluster.client()), cluster.namespace());
    let node = json!({
        "metadata": {"name": name, "annotations": {"paused": "true"}},
        "spec": {"taints": [{"key": "paused", "effect": "NoSchedule"}]},
        "status": {"conditions": [{"type": "Paused", "status": "True"}]},
    });
    let first = api.create(&PostParams::default(), &from_value(node)?).await?;
    let clears: [(_, fn(&mut Node)); 6] = [
        ("/metadata/annotations/paused", |it| it.annotations_mut().clear()),
        ("/metadata/annotations/paused", |it| it.metadata.annotations = None),
        ("/status/conditions/0", |it| it.status = None),
        ("/status/conditions/0", |it| it.status = Some(<_>::default())),
        ("/status/conditions/0", |it| it.status.as_mut().unwrap().conditions = Some(vec![])),
        ("/spec/taints/0", |it| it.spec.as_mut().unwrap().taints = None),
    ];
    for (pause, clear) in clears {
        let mut copy = first.clone();
        clear(&mut copy);
        let cordon = |live: &mut Node| {
            if json!(live).pointer(pause).is_none() {
                live.spec.get_or_insert_default().unschedulable = Some(true);
            }
        };
        let outcome = retrying!(api, ONE_STEP).cached(&copy).modify(name, cordon).await?;
        assert_eq!(outcome, Outcome::Unchanged(first.clone()));
    }
    api.delete(name, &DeleteParams::default()).await?;
    Ok(())
}

#[tokio::test]
async fn an_annotation_that_was_trimmed_from_a_copy_can_be_removed() -> Result<()> {
    let (api, ..) = with_copy().await?;
    let annotate = |live: &mut ConfigMap| {
        live.annotations_mut().extend(["kept", "large"].map(|it| (it.into(), "v".into())));
    };
    let mut copy = retrying!(api, ONE_STEP).modify("a", annotate).await?.into_inner();
    copy.annotations_mut().remove("large");
    let remove =
        |live: &mut ConfigMap| (live.annotations_mut().remove("large"), counter::add_one(live)).1;
    retrying!(api, ONE_STEP).cached(&copy).modify("a", remove).await?;
    assert_eq!(json!(api.get("a").await?.annotations()), json!({"kept": "v"}));
    Ok(())
}

#[tokio::test]
async fn a_secrets_blanked_value_costs_a_read() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (api, tap) = (cluster.api::<Secret>(), cluster.tap());
    let new = from_value(json!({"metadata": {"name": "a"}, "data": {"k": "Zm9v"}}))?;
    let mut copy = api.create(&PostParams::default(), &new).await?;
    copy.data.iter_mut().flatten().for_each(|(_, value)| value.0.clear());
    let label = |live: &mut Secret| drop(live.labels_mut().insert("k".into(), "v".into()));
    retrying!(tap.api(), ONE_STEP).cached(&copy).modify("a", label).await?;
    assert_eq!(tap.summary(), ["PATCH 422", "GET 200", "PATCH 200"]);
    Ok(())
}

#[tokio::test]
async fn a_dynamic_copy_costs_one_request_if_it_is_whole_and_a_read_if_not() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (tap, kind) = (cluster.tap(), ApiResource::erase::<RoleBinding>(&()));
    let binding = from_value(json!({
        "metadata": {"name": "a"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "a"},
        "subjects": [{"kind": "User", "name": "ann"}, {"kind": "User", "name": "bob"}],
    }))?;
    let by_admin = PostParams { field_manager: Some("admin".into()), ..<_>::default() };
    let copy = from_value(json!(cluster.api::<RoleBinding>().create(&by_admin, &binding).await?))?;
    let api = Api::<DynamicObject>::namespaced_with(tap.client(), cluster.namespace(), &kind);
    let revoke = |user: &'static str| {
        move |live: &mut DynamicObject| {
            if let Some(subjects) = live.data.get_mut("subjects").and_then(|it| it.as_array_mut()) {
                subjects.retain(|it| it["name"] != user);
            }
            live.labels_mut().insert("revoked".into(), user.into());
        }
    };
    let mut copy =
        retrying!(api, ONE_STEP).cached(&copy).modify("a", revoke("ann")).await?.into_inner();
    assert_eq!(tap.summary(), ["PATCH 200"]);
    assert!(copy.managed_fields().iter().any(|it| it.manager == by_admin.field_manager));

    copy.data.as_object_mut().unwrap().remove("subjects");
    retrying!(api, ONE_STEP).cached(&copy).modify("a", revoke("bob")).await?;
    assert_eq!(tap.summary()[1..], ["PATCH 422", "GET 200", "PATCH 200"]);
    assert_eq!(cluster.api::<RoleBinding>().get("a").await?.subjects, None);
    Ok(())
}

#[tokio::test]
async fn a_stale_copy_costs_a_read_and_no_step() -> Result<()> {
    let (api, tap, copy) = with_copy().await?;
    let tapped = tap.api::<ConfigMap>();
    let helper = retrying!(tapped, ONE_STEP).cached(&copy);
    tap.lose_races("a", 1);
    helper.modify("a", counter::add_one).await?;
    helper.modify("a", counter::add_one).await?;
    let expected = ["PATCH 422", "GET 200", "PATCH 200", "PATCH 422", "GET 200", "PATCH 200"];
    assert_eq!(
        (tap.summary(), counter::read(&api, "a").await?),
        (expected.map(String::from).into(), 2)
    );

    // The copy is tried once for each call, not for each attempt.
    tap.lose_races("a", 3);
    retrying!(tapped, policy!(steps = 3)).cached(&copy).modify("a", counter::add_one).await?;
    assert_eq!((tap.log().len() - expected.len(), counter::read(&api, "a").await?), (7, 3));
    Ok(())
}

#[tokio::test]
async fn a_copy_never_decides_that_nothing_changes_or_that_the_closure_failed() -> Result<()> {
    let (api, tap, copy) = with_copy().await?;
    let tapped = tap.api::<ConfigMap>();
    let helper = retrying!(tapped, ONE_STEP).cached(&copy);
    let reset = |live: &mut ConfigMap| live.data = counter::new("a").data;
    let needs_one = |live: &mut ConfigMap| {
        ensure!(counter::value(live) == 1, "not yet");
        counter::add_one(live);
        Ok(())
    };
    assert!(!helper.modify("a", reset).await?.is_changed());
    assert_eq!(helper.try_modify("a", needs_one).await.unwrap_err().to_string(), "not yet");
    assert_eq!(tap.summary(), ["GET 200", "GET 200"]);

    counter::increment(&api, "a").await?;
    assert!(helper.try_modify("a", needs_one).await?.0.is_changed());
    assert!(helper.modify("a", reset).await?.is_changed());
    assert_eq!(counter::read(&api, "a").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_namesake_is_not_found_by_modify_and_is_taken_by_upsert() -> Result<()> {
    let (api, tap, copy) = with_copy().await?;
    let (tapped, new) = (tap.api::<ConfigMap>(), counter::new("a"));
    let helper = retrying!(tapped, Policy::DEFAULT).cached(&copy);
    api.delete("a", &DeleteParams::default()).await?;
    let gone = helper.modify("a", counter::add_one).await.unwrap_err();
    assert!(matches!(helper.upsert(&new, |_| {}).await?, Outcome::Created(_)));

    let errors = [
        gone,
        helper.modify("a", counter::add_one).await.unwrap_err(),
        helper.modify("a", |_| {}).await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| classify!(&error)), [Class::NotFound; 3]);
    assert_eq!(counter::read(&api, "a").await?, 0);
    assert!(matches!(helper.upsert(&new, counter::add_one).await?, Outcome::Updated(_)));
    Ok(())
}

#[tokio::test]
async fn a_copy_shows_a_none_that_its_json_would_not() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(default = "thing::thirty", skip_serializing_if = "Option::is_none")]
        ttl: Option<u32>,
        expires: Option<bool>,
    }
    let (raw, tap) = thing::stored(json!({"ttl": null})).await?;
    let (api, copy) = (tap.api::<Thing<Spec>>(), tap.api::<Thing<Spec>>().get("a").await?);
    let note = |live: &mut Thing<Spec>| live.spec.expires = Some(live.spec.ttl.is_some());
    retrying!(api, ONE_STEP).cached(&copy).modify("a", note).await?;
    assert_eq!(raw.get("a").await?.spec, json!({"ttl": null, "expires": false}));
    Ok(())
}

#[tokio::test]
async fn a_copy_shows_a_field_that_the_type_never_writes() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(default, skip_serializing)]
        hidden: u8,
        seen: u8,
    }
    let (raw, tap) = thing::stored(json!({"hidden": 5, "seen": 1})).await?;
    let (api, copy) = (tap.api::<Thing<Spec>>(), tap.api::<Thing<Spec>>().get("a").await?);
    let note = |live: &mut Thing<Spec>| live.spec.seen = live.spec.hidden;
    retrying!(api, ONE_STEP).cached(&copy).modify("a", note).await?;
    assert_eq!(raw.get("a").await?.spec, json!({"hidden": 5, "seen": 5}));
    Ok(())
}

#[tokio::test]
async fn a_copy_of_another_object_is_an_error() -> Result<()> {
    let (_, tap, copy) = with_copy().await?;
    let mut foreign = (*copy).clone();
    foreign.metadata.namespace = Some("elsewhere".into());
    for (copy, name, why) in [(&*copy, "b", r#"has the name "a""#), (&foreign, "a", "elsewhere")] {
        let api = tap.api();
        let helper = retrying!(api, Policy::DEFAULT).cached(copy);
        let errors = [
            helper.modify(name, counter::add_one).await,
            helper.upsert(&counter::new(name), counter::add_one).await,
            helper.ensure_created(&counter::new(name)).await,
        ];
        assert!(errors.into_iter().all(|it| it.unwrap_err().to_string().contains(why)));
    }
    assert!(tap.log().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_helpers_debug_form_leaves_out_the_copy() -> Result<()> {
    let (api, _, mut copy) = with_copy().await?;
    Arc::make_mut(&mut copy).data = Some([("password".into(), "hunter2".into())].into());
    let shown =
        format!("{:?}", retrying!(api, Policy::DEFAULT).cached(&copy).field_manager("ours"));
    assert!(shown.contains("ours") && !shown.contains("hunter2"), "{shown}");
    Ok(())
}
