//! Operators as people write them, none of which may get a false alarm.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, channel::mpsc, future::join};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ListParams, PartialObjectMeta, Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::wait::await_condition;
use kube::runtime::watcher::{Config, watcher};
use kube::runtime::{WatchStreamExt, predicates};
use kube::{Client, CustomResourceExt, Discovery, Resource, ResourceExt, Result};
use serde_json::json;
use tokio::time::{interval, sleep, timeout};

use super::rows::{filtered, finalized};
use super::{
    controller, created, delete, deploy, make_ready, owning, passes, report, run, story, update,
    verdict,
};
use crate::kit::reconcilers::parts::{
    api, apply, apply_configs, config, deployment, is_ready, merge_status, status, version,
};
use crate::kit::{merge, things};
use crate::thing::Thing;

#[tokio::test(start_paused = true)]
async fn a_finalizer_children_a_recorder_and_a_status_with_rivals() {
    let start = async |client: Client| {
        let recorder = Recorder::new(client.clone(), "operator".into());
        let pass = |thing: Arc<Thing>, client: Client| {
            let recorder = recorder.clone();
            async move {
                let publish = async |reason: &str| {
                    let (reason, action) = (reason.into(), "Reconcile".into());
                    let event = Event {
                        type_: EventType::Normal,
                        reason,
                        note: None,
                        action,
                        secondary: None,
                    };
                    recorder.publish(&event, &thing.object_ref(&())).await
                };
                let work = async {
                    deploy(thing.clone(), client.clone()).await?;
                    publish("Applied").await
                };
                finalized(thing.clone(), &client, Box::pin(work), Box::pin(publish("Deleted")))
                    .await
            }
        };
        let to_thing = |_| Some(ObjectRef::new("a").within("default"));
        let all = owning::<Deployment>(&client).watches(
            api::<Secret>(&client),
            Config::default(),
            to_thing,
        );
        run(all.shutdown_on_signal(), client, pass).await
    };
    let label =
        async |client| merge(&things(client), json!({"metadata": {"labels": {"team": "a"}}})).await;
    verdict(|| story().lose_replies().bystander(label).rival(delete), start).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn streaming_lists_and_a_watcher_of_metadata() {
    let start = async |client: Client| {
        let streaming = || Config::default().streaming_lists();
        let children = Api::<PartialObjectMeta<Deployment>>::default_namespaced(client.clone());
        let children = watcher(children, streaming()).touched_objects();
        run(
            Controller::new(things(client.clone()), streaming()).owns_stream(children),
            client,
            deploy,
        )
        .await
    };
    assert!(passes(start).await.contains("it watches deployments.apps, things"));
}

#[tokio::test(start_paused = true)]
async fn two_controllers_that_share_a_store() {
    let start = async |client: Client| {
        let (store, writer) = reflector::store_shared(16);
        let [first, second] = [(); 2]
            .map(|()| Controller::for_shared_stream(writer.subscribe().unwrap(), store.clone()));
        let configure = async |thing: Arc<Thing>, client| {
            apply_configs(&thing, &client).await.map(|()| Action::await_change())
        };
        tokio::spawn(run(first, client.clone(), configure));
        tokio::spawn(run(
            second.owns(api::<Deployment>(&client), Config::default()),
            client.clone(),
            deploy,
        ));
        watcher(things(client), Config::default())
            .default_backoff()
            .reflect_shared(writer)
            .for_each(async |_| ())
            .await;
        Ok::<_, ()>(())
    };
    passes(start).await;
}

#[tokio::test(start_paused = true)]
async fn two_controllers_that_wake_each_other() {
    let start = async |client: Client| {
        let (wake, woken) = mpsc::unbounded();
        let mark = |map: Arc<ConfigMap>, _| {
            let (client, wake) = (client.clone(), wake.clone());
            async move {
                let seen = json!({"metadata": {"labels": {"seen": map.data.as_ref().unwrap()["version"]}}});
                merge(&api::<ConfigMap>(&client), seen).await?;
                _ = wake.unbounded_send(ObjectRef::new("a").within("default"));
                Ok::<_, kube::Error>(Action::await_change())
            }
        };
        let requeue = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
        let of_maps =
            Controller::new(api(&client), Config::default()).run(mark, requeue, Arc::new(()));
        let pass = async |thing: Arc<Thing>, client: Client| {
            let child = apply(&client, &config(&thing, "a")).await?;
            merge_status(&client, json!({"seen": child.labels().get("seen")}))
                .await
                .map(|()| Action::await_change())
        };
        join(
            of_maps.for_each(async |_| ()),
            run(controller(&client).reconcile_on(woken), client.clone(), pass),
        )
        .await
        .1
    };
    passes(start).await;
}

#[tokio::test(start_paused = true)]
async fn a_requeue_after_twenty_minutes() {
    let pass = async |thing, client| {
        deploy(thing, client).await.map(|_| Action::requeue(Duration::from_mins(20)))
    };
    let is_current =
        async |client| things(client).get("a").await.map(|it| assert_eq!(status(&it)["ready"], 2));
    let check = || created().then(update).then(is_current).then(delete).cluster(make_ready);
    verdict(check, async |client| run(controller(&client), client, pass).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_on_a_timer_and_a_lease_with_a_random_holder() {
    let start = async |client: Client| {
        let (own, id) = (client.clone(), format!("pod-{:x}", fastrand::u64(..)));
        tokio::spawn(async move {
            let (mut beats, params) =
                (interval(Duration::from_mins(2)), PatchParams::apply("beat").force());
            loop {
                beats.tick().await;
                let spec =
                    json!({"holderIdentity": id, "renewTime": format!("{:.6}", Timestamp::now())});
                let lease = Patch::Apply(
                    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "leader"}, "spec": spec}),
                );
                _ = Api::<Lease>::default_namespaced(own.clone())
                    .patch("leader", &params, &lease)
                    .await;
                let beat = json!({"metadata": {"name": "beat"}, "data": {"by": id, "at": Timestamp::now()}});
                _ = apply::<ConfigMap>(&own, &serde_json::from_value(beat).unwrap()).await;
            }
        });
        run(owning::<Deployment>(&client), client, deploy).await
    };
    assert!(passes(start).await.contains("leases.coordination.k8s.io/leader"));
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_in_the_status_whose_events_a_predicate_hides() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        merge_status(&client, json!({"version": version(&thing), "checked": Timestamp::now()}))
            .await?;
        Ok(Action::requeue(Duration::from_mins(1)))
    };
    passes(async |client| run(filtered(&client, predicates::generation), client, pass).await).await;
}

#[tokio::test(start_paused = true)]
async fn an_error_as_the_steady_state() {
    let pass = async |_, client: Client| {
        api::<Secret>(&client).get("absent").await.map(|_| Action::await_change())
    };
    passes(async |client| run(controller(&client), client, pass).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_waits_for_its_child_in_a_watch() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        apply(&client, &deployment(&thing, "a")).await?;
        let wait = await_condition(api(&client), "a", |child: Option<&Deployment>| {
            child.is_some_and(is_ready)
        });
        let child = timeout(Duration::from_secs(30), wait)
            .await
            .map_err(|it| kube::Error::Service(it.into()))?;
        report(&thing, &client, &child.map_err(|it| kube::Error::Service(it.into()))?.unwrap())
            .await
    };
    passes(async |client| run(controller(&client), client, pass).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_start_up_that_runs_discovery_and_exits_if_its_first_list_fails() {
    let start = async |client: Client| {
        let found = Discovery::new(client.clone()).filter(&["retry.example.com"]).run().await?;
        assert!(found.has_group("retry.example.com"));
        things(client.clone())
            .list(&ListParams::default().limit(1))
            .await
            .expect("the CRD is installed");
        run(owning::<Deployment>(&client), client, deploy).await
    };
    let check = || {
        story().install(async |client| {
            Api::all(client).create(&PostParams::default(), &Thing::crd()).await
        })
    };
    let report = verdict(check, start).await.unwrap().to_string();
    assert!(
        report.contains("It exited, and was started again, after:\n  a failed request, GET /apis"),
        "{report}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_loop_by_hand_that_exits_at_any_error() {
    let start = async |client: Client| {
        let mut objects =
            watcher(things(client.clone()), Config::default()).applied_objects().boxed();
        while let Some(thing) = objects.try_next().await? {
            apply_configs(&thing, &client).await?;
        }
        anyhow::Ok(())
    };
    passes(start).await;
}

#[tokio::test(start_paused = true)]
async fn a_step_may_wait_for_the_operator() {
    let updates_and_waits = async |client: Client| {
        update(client.clone()).await?;
        let is_current = |thing: Option<&Thing>| thing.is_some_and(|it| status(it)["ready"] == 2);
        timeout(Duration::from_secs(3), await_condition(things(client), "a", is_current)).await??;
        anyhow::Ok(())
    };
    let check = || created().then(updates_and_waits).then(delete).cluster(make_ready);
    let report =
        verdict(check, async |client| run(owning::<Deployment>(&client), client, deploy).await)
            .await;
    assert!(report.unwrap().to_string().contains("the `then` was still waiting for the operator"));
}

#[tokio::test(start_paused = true)]
async fn verify_sees_what_a_timer_does_to_a_fake() {
    let reports = Cell::new(0);
    let start = async |client: Client| {
        let timer = async {
            sleep(Duration::from_mins(30)).await;
            reports.set(reports.get() + 1);
        };
        join(timer, run(owning::<Deployment>(&client), client, deploy)).await.1
    };
    let check = || {
        let check = created().setup(async |_| anyhow::Ok(reports.take()));
        check.verify(async |_| if reports.get() > 0 { Ok(()) } else { Err("no report") })
    };
    verdict(check, start).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_waits_for_the_last_ones_lease_to_run_out() {
    async fn acquire(leases: &Api<Lease>, id: &str) -> Result<bool> {
        let old = leases.get_opt("leader").await?.and_then(|it| it.spec).unwrap_or_default();
        let is_fresh =
            old.renew_time.is_some_and(|it| Timestamp::now().duration_since(it.0).as_secs() < 15);
        if is_fresh && old.holder_identity.as_deref() != Some(id) {
            return Ok(false);
        }
        let spec = json!({"holderIdentity": id, "renewTime": format!("{:.6}", Timestamp::now())});
        let lease = Patch::Apply(
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "leader"}, "spec": spec}),
        );
        leases.patch("leader", &PatchParams::apply("leader"), &lease).await.map(|_| true)
    }
    let start = async |client: Client| {
        let (leases, id) =
            (Api::default_namespaced(client.clone()), format!("pod-{:x}", fastrand::u64(..)));
        while !acquire(&leases, &id).await? {
            sleep(Duration::from_secs(5)).await;
        }
        run(owning::<Deployment>(&client), client, deploy).await
    };
    passes(start).await;
}
