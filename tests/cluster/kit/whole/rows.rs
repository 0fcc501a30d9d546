//! What only a real controller can get wrong. Each wrong operator fails, and passes once it is fixed.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::finalizer::{self, finalizer};
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::watcher::{self, Config, watcher};
use kube::runtime::{Predicate, PredicateConfig, WatchStreamExt, predicates};
use kube::{Client, ResourceExt, Result};
use retry_runtime::Class;
use retry_testkit::FailureKind::{NeverSettles, Stalled, WrongState};
use serde_json::{Value, json};

use super::{
    controller, created, delete, deploy, fails_briefly, fails_with, owning, passes, report, run,
    story, update, verdict,
};
use crate::kit::reconcilers::parts::{
    api, apply, apply_configs, config, create, deployment, done_if, merge_status, version,
};
use crate::kit::{merge, things};
use crate::thing::Thing;

#[tokio::test(start_paused = true)]
async fn a_child_that_is_waited_for_needs_owns_and_an_owner() {
    let no_owns = async |client| run(controller(&client), client, deploy).await;
    fails_briefly(verdict(story, no_owns).await, Stalled, "no-owns");

    let orphan = async |thing: Arc<Thing>, client| {
        let mut child = deployment(&thing, "a");
        child.owner_references_mut().clear();
        report(&thing, &client, &apply(&client, &child).await?).await
    };
    let no_owner = async |client| run(owning::<Deployment>(&client), client, orphan).await;
    fails_briefly(verdict(story, no_owner).await, Stalled, "no-owner");

    let report =
        passes(async |client| run(owning::<Deployment>(&client), client, deploy).await).await;
    crate::kit::snapshot("operator/passed", &report);
}

/// kube's `finalizer()`, around one function for the work and one for the clean-up.
pub async fn finalized(
    thing: Arc<Thing>,
    client: &Client,
    work: impl Future<Output = Result<()>>,
    clean_up: impl Future<Output = Result<()>>,
) -> Result<Action> {
    let on_event = |event| async move {
        match event {
            finalizer::Event::Apply(_) => work.await,
            finalizer::Event::Cleanup(_) => clean_up.await,
        }
        .map(|()| Action::await_change())
    };
    let done = finalizer(&things(client.clone()), "example.com/a", thing, on_event).await;
    done.map_err(|error| kube::Error::Service(error.into()))
}

pub fn filtered(
    client: &Client,
    predicate: impl Predicate<Thing> + Send + 'static,
) -> Controller<Thing> {
    let (store, writer) = reflector::store();
    let objects =
        watcher(things(client.clone()), Config::default()).default_backoff().reflect(writer);
    Controller::for_stream(
        objects.applied_objects().predicate_filter(predicate, PredicateConfig::default()),
        store,
    )
}

#[tokio::test(start_paused = true)]
async fn a_filter_by_generation_hides_the_finalizer() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        finalized(thing.clone(), &client, apply_configs(&thing, &client), async { Ok(()) }).await
    };
    let wrong = async |client| run(filtered(&client, predicates::generation), client, pass).await;
    fails_briefly(verdict(story, wrong).await, Stalled, "generation");

    let both = || predicates::generation.combine(predicates::finalizers);
    passes(async |client| run(filtered(&client, both()), client, pass).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_is_read_must_be_watched_or_polled() {
    let set = async |client, value: &str| {
        let secret = json!({"metadata": {"name": "key"}, "stringData": {"key": value}});
        apply::<Secret>(&client, &serde_json::from_value(secret).unwrap()).await
    };
    let check = || {
        let check = created().setup(async |client| set(client, "old").await).then(update);
        check.then(async |client| set(client, "new").await).then(delete)
    };
    let pass = |then: Action| {
        move |_, client: Client| {
            let then = then.clone();
            async move {
                let key = api::<Secret>(&client).get("key").await?.data;
                merge_status(&client, json!({"seen": key})).await.map(|()| then)
            }
        }
    };
    let waits = || pass(Action::await_change());
    let wrong = async |client| run(controller(&client), client, waits()).await;
    fails_briefly(verdict(check, wrong).await, Stalled, "unwatched-secret");

    let watches = async |client| {
        let to_thing = |_| Some(ObjectRef::new("a").within("default"));
        run(
            controller(&client).watches(api::<Secret>(&client), Config::default(), to_thing),
            client,
            waits(),
        )
        .await
    };
    verdict(check, watches).await.unwrap();
    for minutes in [20, 60] {
        let polls = || pass(Action::requeue(Duration::from_mins(minutes)));
        verdict(check, async |client| run(controller(&client), client, polls()).await)
            .await
            .unwrap();
    }
}

async fn configure(thing: Arc<Thing>, client: Client) -> Result<Action> {
    apply_configs(&thing, &client).await.map(|()| Action::await_change())
}

#[tokio::test(start_paused = true)]
async fn an_error_must_bring_a_requeue() {
    let swallows =
        async |thing, client| configure(thing, client).await.or(Ok(Action::await_change()));
    let wrong = async |client| run(controller(&client), client, swallows).await;
    fails_briefly(verdict(story, wrong).await, Stalled, "swallowed");

    let gives_up = async |client: Client| {
        let pass = |thing, _| configure(thing, client.clone());
        controller(&client)
            .run(pass, |_, _, _| Action::await_change(), Arc::new(()))
            .for_each(async |_| ())
            .await;
        Ok::<_, ()>(())
    };
    fails_briefly(verdict(story, gives_up).await, Stalled, "swallowed");

    passes(async |client| run(controller(&client), client, configure).await).await;
}

#[tokio::test(start_paused = true)]
async fn work_is_noted_in_the_context_only_once_it_is_done() {
    let start = async |client, is_early| {
        let done = Arc::new(Mutex::new(HashSet::new()));
        let pass = |thing: Arc<Thing>, client| {
            let (done, version) = (Arc::clone(&done), version(&thing));
            async move {
                if !done.lock().unwrap().contains(&version) {
                    done.lock().unwrap().extend(Some(version).filter(|_| is_early));
                    configure(thing, client).await?;
                    done.lock().unwrap().insert(version);
                }
                Ok(Action::await_change())
            }
        };
        run(controller(&client), client, pass).await
    };
    fails_briefly(
        verdict(story, async |client| start(client, true).await).await,
        Stalled,
        "swallowed",
    );
    passes(async |client| start(client, false).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_store_of_children_may_lag() {
    let start = async |client: Client, is_generated| {
        let (children, writer) = reflector::store::<ConfigMap>();
        let reflected = watcher(api(&client), Config::default()).default_backoff().reflect(writer);
        tokio::spawn(reflected.for_each(async |_| ()));
        children.wait_until_ready().await.unwrap();
        let pass = |thing: Arc<Thing>, client: Client| {
            let is_absent = children.is_empty();
            async move {
                let mut child = config(&thing, "a");
                if is_generated {
                    (child.metadata.name, child.metadata.generate_name) = (None, Some("a-".into()));
                }
                if is_absent {
                    done_if(Class::AlreadyExists, create(&client, &child).await)?;
                }
                merge_status(&client, json!({"created": true}))
                    .await
                    .map(|()| Action::await_change())
            }
        };
        run(controller(&client), client, pass).await
    };
    fails_briefly(
        verdict(story, async |client| start(client, true).await).await,
        WrongState,
        "lagging-store",
    );
    passes(async |client| start(client, false).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_clean_up_needs_a_finalizer_and_not_an_event() {
    async fn register(thing: &Thing, client: &Client) -> Result<()> {
        let mut entry = config(thing, "entry");
        entry.owner_references_mut().clear();
        apply(client, &entry).await.map(drop)
    }
    async fn unregister(client: &Client) -> Result<()> {
        done_if(
            Class::NotFound,
            api::<ConfigMap>(client).delete("entry", &DeleteParams::default()).await,
        )
    }
    let wrong = async |client: Client| {
        let mut events =
            watcher(things(client.clone()), Config::default()).default_backoff().boxed();
        while let Some(event) = events.next().await {
            let act = async || match &event {
                Ok(watcher::Event::Apply(thing) | watcher::Event::InitApply(thing)) => {
                    register(thing, &client).await
                }
                Ok(watcher::Event::Delete(_)) => unregister(&client).await,
                _ => Ok(()),
            };
            while act().await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        Ok::<_, ()>(())
    };
    fails_briefly(verdict(story, wrong).await, WrongState, "down");

    let pass = async |thing: Arc<Thing>, client: Client| {
        finalized(thing.clone(), &client, register(&thing, &client), unregister(&client)).await
    };
    passes(async |client| run(controller(&client), client, pass).await).await;
}

#[tokio::test(start_paused = true)]
async fn the_time_in_a_watched_child_is_a_loop() {
    let stamp = async |thing: Arc<Thing>, client: Client, digits: usize| {
        let mut child = config(&thing, "a");
        child.annotations_mut().insert("at".into(), format!("{:.digits$}", Timestamp::now()));
        apply(&client, &child).await.map(|_| Action::await_change())
    };
    for (digits, debounce) in [(9, 0), (3, 0), (9, 2)] {
        let wrong = async |client| {
            let config = kube::runtime::Config::default().debounce(Duration::from_secs(debounce));
            run(owning::<ConfigMap>(&client).with_config(config), client, |thing, client| {
                stamp(thing, client, digits)
            })
            .await
        };
        fails_with(
            verdict(story, wrong).await,
            NeverSettles,
            "configmaps/a /metadata/annotations/at: a new time",
        );
    }

    let keeps = async |thing: Arc<Thing>, client: Client| {
        let child = apply(&client, &config(&thing, "a")).await?;
        if !child.annotations().contains_key("at") {
            merge(
                &api::<ConfigMap>(&client),
                json!({"metadata": {"annotations": {"at": Timestamp::now()}}}),
            )
            .await?;
        }
        Ok(Action::await_change())
    };
    passes(async |client| run(owning::<ConfigMap>(&client), client, keeps).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_a_write_that_landed_is_waited_for() {
    let appends = async |thing: Arc<Thing>, client: Client| {
        let add = json!([{"op": "add", "path": "/spec/list/-", "value": 1}]);
        let add = Patch::Json::<Value>(serde_json::from_value(add).unwrap());
        things(client).patch("log", &PatchParams::default(), &add).await.map(|_| drop(thing))
    };
    let start = async |client: Client| {
        let mut is_done = things(client.clone()).get("log").await?.spec["list"] != json!([]);
        while !is_done {
            is_done = appends(things(client.clone()).get("a").await?.into(), client.clone())
                .await
                .is_ok();
            tokio::time::sleep(Duration::from_mins(5)).await;
        }
        std::future::pending::<Result<()>>().await
    };
    let log = crate::thing::new("log", json!({"list": []}));
    let check = || {
        created().setup(async |client| {
            things(client).create(&kube::api::PostParams::default(), &log).await
        })
    };
    fails_with(verdict(check, start).await, WrongState, "expected [1], found [1,1]");
}
