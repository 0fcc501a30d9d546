//! The examples' own code, with their races made to happen.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::events::v1::Event;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use retry_runtime::{Class, Outcome, classify};
use test_cluster::{Cluster, Verdict, Webhook, counter};
use tokio::time::timeout;

use crate::{conditions, fairness, scale, startup, status};
use conditions::{AppSet, AppSetSpec, clear_error, conditions_of, mark_generated, mark_up_to_date};
use status::{Model, ModelSpec};

async fn with_model() -> Result<(Cluster, Model)> {
    let mut cluster = Cluster::start().await?;
    cluster.install::<Model>().await?;
    let model = Model::new("a", ModelSpec { source: "first".into() });
    let model = cluster.api().create(&PostParams::default(), &model).await?;
    Ok((cluster, model))
}

/// Each Event's type and reason, in the order that they were recorded.
async fn events(cluster: &Cluster) -> Result<Vec<String>> {
    let mut events = cluster.api::<Event>().list(&ListParams::default()).await?.items;
    events.sort_by_key(|event| event.event_time.clone());
    Ok(events
        .into_iter()
        .map(|event| format!("{} {}", event.type_.unwrap(), event.reason.unwrap()))
        .collect())
}

#[tokio::test]
async fn status_records_one_event_for_each_transition() -> Result<()> {
    let (cluster, mut model) = with_model().await?;
    for (ready, conflicts) in [(true, 2), (true, 0), (false, 2)] {
        let tap = cluster.tap();
        tap.lose_races("a", 2);
        status::reconcile(tap.client(), &model, ready).await?;
        let writes = tap.log().iter().filter(|request| request.method == Method::PUT).count();
        assert_eq!((tap.count(409), writes > 0), (conflicts, conflicts > 0));
        assert_eq!(cluster.api::<Model>().get("a").await?.status.unwrap().ready, ready);
    }
    assert_eq!(events(&cluster).await?, ["Normal Ready", "Normal NotReady"]);

    let tap = cluster.tap();
    tap.lose_races("a-config", 1);
    model.spec.source = "second".into();
    status::reconcile(tap.client(), &model, false).await?;
    let child = cluster.api::<ConfigMap>().get("a-config").await?;
    assert_eq!((&*child.owner_references()[0].name, tap.count(409)), ("a", 1));
    assert_eq!(child.data.unwrap()["source"], "second");
    Ok(())
}

#[tokio::test]
async fn status_warns_only_of_a_failure_that_is_no_conflict() -> Result<()> {
    let (cluster, model) = with_model().await?;
    let tap = cluster.tap();
    tap.lose_races("a", 5);
    let error = status::reconcile(tap.client(), &model, true).await.unwrap_err();
    assert_eq!((classify!(&error), events(&cluster).await?), (Class::Conflict, vec![]));

    cluster.api::<Model>().delete("a", &DeleteParams::default()).await?;
    let error = status::reconcile(tap.client(), &model, true).await.unwrap_err();
    assert_eq!(
        (classify!(&error), events(&cluster).await?),
        (Class::NotFound, vec!["Warning UpdateFailed".into()])
    );
    Ok(())
}

#[tokio::test]
async fn no_condition_is_lost_and_a_deleted_object_is_done() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    cluster.install::<AppSet>().await?;
    let tap = cluster.tap();
    let api = &tap.api();
    for name in ["a", "doomed"] {
        api.create(&PostParams::default(), &AppSet::new(name, AppSetSpec {})).await?;
    }

    // Every helper has read the object before any of them writes.
    let all_have_read = std::sync::Arc::new(tokio::sync::Barrier::new(3));
    for barrier in std::iter::repeat_n(all_have_read, 3) {
        tap.before(Method::PUT, async move { _ = barrier.wait().await });
    }
    tokio::try_join!(mark_generated(api, "a"), mark_up_to_date(api, "a"), clear_error(api, "a"))?;
    let expected = [
        ("ErrorOccurred", "False"),
        ("ParametersGenerated", "True"),
        ("ResourcesUpToDate", "True"),
    ];
    assert_eq!(conditions_of(api, "a").await?, expected.map(|(k, v)| (k.into(), v.into())).into());
    assert!(tap.count(409) >= 2);

    let rival = cluster.api::<AppSet>();
    tap.before(Method::PUT, async move {
        drop(rival.delete("doomed", &DeleteParams::default()).await.unwrap());
    });
    mark_generated(api, "doomed").await?;
    clear_error(api, "doomed").await?;
    assert!(tap.summary().ends_with(&["PUT 404".into(), "GET 404".into()]));
    Ok(())
}

#[tokio::test]
async fn a_condition_keeps_its_time_until_its_status_changes() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    cluster.install::<AppSet>().await?;
    let api = &cluster.api();
    api.create(&PostParams::default(), &AppSet::new("a", AppSetSpec {})).await?;
    let mut times = Vec::new();
    for holds in [true, true, false] {
        conditions::set_condition(api, "a", "Ready", holds).await?;
        times.push(api.get("a").await?.status.unwrap().conditions.remove(0).last_transition_time);
    }
    assert!(times[0] == times[1] && times[1] != times[2], "{times:?}");
    Ok(())
}

#[tokio::test]
async fn status_keeps_a_second_writers_field() -> Result<()> {
    let (cluster, model) = with_model().await?;
    let (api, url) = (cluster.api::<Model>(), serde_json::json!({"status": {"url": "here"}}));
    api.patch_status("a", &PatchParams::default(), &Patch::Merge(url)).await?;
    status::reconcile(cluster.client(), &model, true).await?;
    let status = api.get("a").await?.status.unwrap();
    assert_eq!((status.ready, status.url.as_deref()), (true, Some("here")));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server, for admission: run it under scripts/with-apiserver"]
async fn startup_waits_for_the_webhook_and_takes_its_answer() -> Result<()> {
    static HAS_ONE: AtomicBool = AtomicBool::new(false);
    let cluster = Cluster::real().await?;
    let webhook = Webhook::register(&cluster).await?;
    let create = async |name, minutes| {
        let tap = cluster.tap();
        (startup::create_defaults(&tap.api(), name, minutes).await, tap.summary().join(", "))
    };

    let (out_of_time, requests) = create("a", 0).await;
    assert_eq!(
        (classify!(&out_of_time.unwrap_err()), &*requests),
        (Class::WebhookUnavailable, "GET 404, POST 500")
    );

    webhook.serve_after(Duration::from_secs(3), |name| match name {
        "taken" => Verdict::Deny(409, "that name is taken"),
        _ if HAS_ONE.swap(true, Relaxed) => Verdict::Deny(403, "only one is allowed"),
        _ => Verdict::Allow,
    });
    let (late, requests) = create("a", 1).await;
    assert!(
        matches!(late?, Outcome::Created(_)) && requests == "GET 404, POST 500, POST 201",
        "{requests}"
    );

    let (exists, requests) = create("a", 1).await;
    assert!(matches!(exists?, Outcome::Unchanged(_)) && requests == "GET 200", "{requests}");

    for (name, expected) in
        [("b", "GET 404, POST 403, GET 404"), ("taken", "GET 404, POST 409, GET 404")]
    {
        let (denied, requests) = create(name, 1).await;
        assert_eq!((classify!(&denied.unwrap_err()), &*requests), (Class::Forbidden, expected));
    }
    Ok(())
}

#[tokio::test]
async fn an_object_that_always_fails_does_not_hold_up_the_others() -> Result<()> {
    let cluster = Cluster::start().await?;
    for name in ["busy", "x", "y", "z"] {
        counter::create(&cluster.api(), name).await?;
    }
    let tap = cluster.tap();
    tap.lose_races("busy", u32::MAX);

    let (mut done, mut failures) = (BTreeSet::new(), 0);
    let mut outcomes = pin!(fairness::run(tap.api()));
    while failures < 4 {
        match timeout(Duration::from_mins(1), outcomes.next()).await?.unwrap() {
            (name, true) => _ = done.insert(name),
            (name, false) => failures += usize::from(name == "busy"),
        }
    }
    assert!(done.iter().eq(["x", "y", "z"]), "{done:?}");
    assert_eq!(tap.count(409), 3 * failures);
    Ok(())
}

#[tokio::test]
async fn scaling_keeps_the_other_writers_change() -> Result<()> {
    let cluster = Cluster::start().await?;
    scale::create(&cluster.api(), "a").await?;
    let tap = cluster.tap();
    tap.lose_races("a", 1);
    let stored = scale::scale(&tap.api(), "a", 3).await?.into_inner();
    assert!(stored.annotations().contains_key("rival"));
    assert_eq!((stored.spec.unwrap().replicas, tap.count(409)), (Some(3), 1));
    Ok(())
}
