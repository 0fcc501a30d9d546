//! Timers in the operator and in `cluster`, none of which keeps a run from settling.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::runtime::controller::Action;
use kube::runtime::predicates;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher::Config;
use kube::{Client, ResourceExt, Result};
use retry_testkit::FailureKind::NeverSettles;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::rows::filtered;
use super::{controller, created, deploy, fails_with, make_ready, owning, run, update, verdict};
use crate::kit::reconcilers::parts::{api, apply, merge_status, status};
use crate::kit::{merge, things};
use crate::thing::Thing;

/// Ends a run that would go on for ever.
async fn bounded(operator: impl Future<Output = Result<()>>) -> anyhow::Result<()> {
    Ok(timeout(Duration::from_hours(3), operator).await??)
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_sleeps_for_longer_than_the_requeue() {
    let slow = async |client| {
        sleep(Duration::from_mins(4)).await;
        make_ready(client).await
    };
    let polls = async |thing, client| {
        deploy(thing, client).await.map(|_| Action::requeue(Duration::from_mins(2)))
    };
    let start = async |client| bounded(run(controller(&client), client, polls)).await;
    verdict(|| created().cluster(slow), start).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_writes_the_time_in_each_turn() {
    let stamp = async |client| {
        let now =
            json!({"metadata": {"labels": {"a": "b"}, "annotations": {"seen": Timestamp::now()}}});
        merge(&things(client), now).await
    };
    let pass = async |_, client| {
        merge_status(&client, json!({"done": true})).await.map(|()| Action::await_change())
    };
    let start = async |client| bounded(run(owning::<Deployment>(&client), client, pass)).await;
    verdict(|| created().cluster(stamp), start).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_status_that_mirrors_two_heartbeats() {
    let start = async |client: Client| {
        for (name, offset) in [("one", 0), ("two", 1)] {
            let client = client.clone();
            tokio::spawn(async move {
                sleep(Duration::from_mins(offset)).await;
                loop {
                    let beat =
                        json!({"metadata": {"name": name}, "data": {"at": Timestamp::now()}});
                    _ = apply::<ConfigMap>(&client, &serde_json::from_value(beat).unwrap()).await;
                    sleep(Duration::from_mins(2)).await;
                }
            });
        }
        let pass = async |_, client: Client| {
            let beats = api::<ConfigMap>(&client).list(&ListParams::default()).await?;
            let latest = beats.into_iter().filter_map(|it| it.data?.remove("at")).max();
            merge_status(&client, json!({"latest": latest})).await.map(|()| Action::await_change())
        };
        let to_thing = |_| Some(ObjectRef::new("a").within("default"));
        run(
            controller(&client).watches(api::<ConfigMap>(&client), Config::default(), to_thing),
            client,
            pass,
        )
        .await
    };
    verdict(created, start).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_phase_may_flip_within_each_pass_but_not_from_pass_to_pass() {
    let requeue = |()| Action::requeue(Duration::from_mins(5));
    let within = move |_, client: Client| async move {
        merge_status(&client, json!({"phase": "Reconciling"})).await?;
        sleep(Duration::from_secs(2)).await;
        merge_status(&client, json!({"phase": "Ready"})).await.map(requeue)
    };
    let report = verdict(created, async |client| {
        run(filtered(&client, predicates::generation), client, within).await
    })
    .await;
    assert!(
        report
            .unwrap()
            .to_string()
            .contains("/status/phase: a timer changes it, and it soon changes back")
    );

    let between = move |thing: Arc<Thing>, client: Client| async move {
        merge_status(&client, json!({"ready": status(&thing)["ready"] != true})).await.map(requeue)
    };
    let flaps =
        async |client| run(filtered(&client, predicates::generation), client, between).await;
    fails_with(verdict(created, flaps).await, NeverSettles, "/status/ready");
}

#[tokio::test(start_paused = true)]
async fn the_managers_times_tell_who_wrote_last() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        let last = thing
            .managed_fields()
            .iter()
            .max_by_key(|it| (it.time.clone(), it.subresource.is_some()));
        if last.is_some_and(|it| it.subresource.is_none()) {
            merge_status(&client, json!({"version": thing.spec["version"]})).await?;
        }
        Ok(Action::await_change())
    };
    let is_current = async |client| {
        things(client).get("a").await.map(|it| assert_eq!(status(&it)["version"], 2))
    };
    let check = || created().then(update).verify(is_current).ignore("/metadata/finalizers");
    verdict(check, async |client| run(controller(&client), client, pass).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_report_says_what_waited_for_a_timer() {
    let polls = async |thing, client| {
        deploy(thing, client).await.map(|_| Action::requeue(Duration::from_hours(1)))
    };
    let check = || created().cluster(make_ready);
    let report =
        verdict(check, async |client| run(controller(&client), client, polls).await).await.unwrap();
    let note = "whether an event wakes it for deployments.apps/a: it went on 60 min after `cluster` changed that";
    assert!(report.to_string().contains(note), "{report}");
}
