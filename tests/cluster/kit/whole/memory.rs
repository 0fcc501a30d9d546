//! What a restart or an order of work does to an operator with several objects or with a memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::watcher::{Config, watcher};
use kube::runtime::{WatchStreamExt, predicates, reflector};
use kube::{Client, ResourceExt};
use retry_runtime::Class;
use retry_testkit::FailureKind::{NothingToCheck, Stalled, WrongState};
use serde_json::json;

use super::rows::{filtered, finalized};
use super::{controller, created, delete, deploy, fails_with, owning, run, story, update, verdict};
use crate::kit::reconcilers::parts::{
    api, apply, config, create, deployment, done_if, is_ready, merge_status, status, version,
};
use crate::kit::{merge, things};
use crate::thing::{self, Thing};

#[tokio::test(start_paused = true)]
async fn what_a_restart_breaks_is_not_taken_for_chance() {
    let start = async |client: Client| {
        let has_created = Arc::new(AtomicBool::new(false));
        let pass = |thing: Arc<Thing>, client: Client| {
            let has_created = Arc::clone(&has_created);
            async move {
                let (maps, mut entry) = (api::<ConfigMap>(&client), config(&thing, "entry"));
                entry.owner_references_mut().clear();
                let work = async {
                    if maps.get_opt("entry").await?.is_none() {
                        has_created.store(true, Ordering::Relaxed);
                        create(&client, &entry).await?;
                    }
                    Ok(())
                };
                let clean_up = async {
                    if !has_created.load(Ordering::Relaxed) {
                        return Ok(());
                    }
                    done_if(Class::NotFound, maps.delete("entry", &DeleteParams::default()).await)
                };
                finalized(thing.clone(), &client, work, clean_up).await
            }
        };
        run(controller(&client), client, pass).await
    };
    fails_with(
        verdict(|| created().then(delete), start).await,
        WrongState,
        "configmaps/entry: expected 0 objects",
    );
}

#[tokio::test(start_paused = true)]
async fn a_restart_gets_as_long_as_the_first_start_took() {
    let start = async |client| {
        tokio::time::sleep(Duration::from_mins(8)).await;
        run(controller(&client), client, deploy).await
    };
    fails_with(verdict(story, start).await, Stalled, "Add `.owns`");
}

#[tokio::test(start_paused = true)]
async fn a_store_is_empty_for_a_moment_after_a_crash() {
    let start = async |client: Client, waits| {
        let (sources, writer) = reflector::store::<ConfigMap>();
        let reflected = watcher(api(&client), Config::default()).default_backoff().reflect(writer);
        tokio::spawn(reflected.for_each(async |_| ()));
        if waits {
            sources.wait_until_ready().await.unwrap();
        }
        let pass = |thing: Arc<Thing>, client: Client| {
            let is_lost = sources.find(|it| it.name_any() == "a").is_none()
                && status(&thing)["phase"] == "Ready";
            async move {
                if is_lost {
                    merge_status(&client, json!({"phase": "Lost"})).await?;
                } else if status(&thing).is_null() {
                    apply(&client, &config(&thing, "a")).await?;
                    // The store has a minute to show it.
                    tokio::time::sleep(Duration::from_mins(1)).await;
                    merge_status(&client, json!({"phase": "Ready"})).await?;
                }
                Ok(Action::await_change())
            }
        };
        run(controller(&client), client, pass).await
    };
    let check = || {
        created().setup(async |client| test_cluster::counter::create(&api(&client), "other").await)
    };
    fails_with(
        verdict(check, async |client| start(client, false).await).await,
        WrongState,
        "crashed",
    );
    verdict(created, async |client| start(client, true).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn two_objects_may_take_their_slots_in_either_order() {
    let pass = async |own: Arc<Thing>, client: Client| {
        let (api, name) = (things(client), own.name_any());
        let all = api.list(&ListParams::default()).await?.items;
        if all.iter().any(|it| it.name_any() == name && status(it).is_null()) {
            let taken = all.iter().filter(|it| !status(it).is_null()).count();
            api.patch_status(
                &name,
                &PatchParams::default(),
                &Patch::Merge(
                    json!({"status": {"url": format!("http://{name}:{}", 8000 + taken)}}),
                ),
            )
            .await?;
        }
        Ok(Action::await_change())
    };
    let second = thing::new("b", json!({}));
    let check = || {
        created()
            .setup(async |client| things(client).create(&PostParams::default(), &second).await)
            .then(delete)
    };
    let one_at_a_time = || kube::runtime::Config::default().concurrency(1);
    verdict(check, async |client| {
        run(controller(&client).with_config(one_at_a_time()), client, pass).await
    })
    .await
    .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_rival_that_pauses_it_leaves_the_work_halfway_in_later_steps_too() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        if thing.spec["paused"] != true {
            let is_ready = is_ready(&apply(&client, &deployment(&thing, "a")).await?);
            let (phase, ready) =
                if is_ready { ("Ready", version(&thing)) } else { ("Progressing", 0) };
            merge_status(&client, json!({"phase": phase, "ready": ready})).await?;
        }
        Ok(Action::await_change())
    };
    let pause = async |client| merge(&things(client), json!({"spec": {"paused": true}})).await;
    let check = || created().then(update).cluster(super::make_ready).rival(pause);
    verdict(check, async |client| run(owning::<Deployment>(&client), client, pass).await)
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_random_number_of_the_process_is_no_work_and_invalid_writes_are_none() {
    let start = async |client: Client| {
        let own = thing::new("own", json!({"port": fastrand::u16(..)}));
        things(client).patch("own", &PatchParams::apply("operator"), &Patch::Apply(own)).await?;
        std::future::pending::<kube::Result<()>>().await
    };
    verdict(created, start).await.unwrap();

    let invalid = async |thing: Arc<Thing>, client| {
        create(&client, &config(&thing, "A!")).await.map(|_| Action::await_change())
    };
    fails_with(
        verdict(created, async |client| run(controller(&client), client, invalid).await).await,
        NothingToCheck,
        "invalid",
    );
}

#[tokio::test(start_paused = true)]
async fn a_restart_gets_its_hour_too() {
    let start = async |client: Client| {
        let maps = api::<ConfigMap>(&client);
        if maps.get_opt("a").await?.is_none() {
            create(&client, &config(&things(client.clone()).get("a").await?, "a")).await?;
        } else {
            tokio::time::sleep(Duration::from_mins(30)).await;
            maps.delete("a", &DeleteParams::default()).await?;
        }
        std::future::pending::<kube::Result<()>>().await
    };
    fails_with(verdict(created, start).await, Stalled, "configmaps/a: from 1 object to 0 objects");
}

#[tokio::test(start_paused = true)]
async fn only_a_reason_that_waits_for_a_missed_event_is_work() {
    let pass = async |thing: Arc<Thing>, client: Client, reasons: [&str; 2]| {
        let is_there = api::<Deployment>(&client).get_opt("a").await?.is_some();
        let is_ready = is_ready(&apply(&client, &deployment(&thing, "a")).await?);
        let reason =
            reasons[usize::from(if reasons[0] == "Created" { is_there } else { is_ready })];
        let condition = json!({"type": "Done", "status": "False", "reason": reason});
        merge_status(&client, json!({"conditions": [condition]}))
            .await
            .map(|()| Action::await_change())
    };
    let start = async |client: Client, reasons| {
        run(filtered(&client, predicates::generation), client, |thing, client| {
            pass(thing, client, reasons)
        })
        .await
    };
    let missed = verdict(
        || created().cluster(super::make_ready),
        async |client| start(client, ["Running", "Failed"]).await,
    );
    fails_with(missed.await, Stalled, r#"/reason: from "Running" to "Failed""#);
    verdict(created, async |client| start(client, ["Created", "Unchanged"]).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_object_of_a_later_step_is_younger() {
    let second = thing::new("b", json!({"version": 1}));
    let is_younger = async |client| {
        let all = things(client).list(&ListParams::default()).await;
        all.map(|all| {
            assert!(all.items[0].creation_timestamp() < all.items[1].creation_timestamp());
        })
    };
    let pass = async |_, client| {
        merge_status(&client, json!({"done": true})).await.map(|()| Action::await_change())
    };
    let check = || {
        created()
            .then(async |client| things(client).create(&PostParams::default(), &second).await)
            .verify(is_younger)
    };
    verdict(check, async |client| run(controller(&client), client, pass).await).await.unwrap();
}
