//! `Check::operator`, on operators of the thing "a", with kube's own `Controller`.

mod causes;
mod limits;
mod memory;
mod rows;
mod sound;
mod timers;
mod waiting;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher::Config;
use kube::{Client, ResourceExt, Result};
use retry_testkit::{Check, FailureKind};
use serde_json::json;

use super::reconcilers::parts::{Child, api, apply, deployment, is_ready, merge_status, version};
use super::{Verdict, fails, merge, rounds, things};
use crate::thing::{self, Thing};

const SCREEN: usize = 32;

/// A create alone.
fn created<'a>() -> Check<'a, Client> {
    Check::new(Client::new).setup(async |client| {
        let thing = thing::new("a", json!({"version": 1, "size": 1}));
        things(client).create(&PostParams::default(), &thing).await
    })
}

/// A create, an update and a delete, in a cluster that makes each deployment ready.
fn story<'a>() -> Check<'a, Client> {
    created().then(update).then(delete).cluster(make_ready)
}

async fn update(client: Client) -> Result<Thing> {
    merge(&things(client), json!({"spec": {"version": 2}})).await
}

async fn delete(client: Client) -> Result<()> {
    things(client).delete("a", &DeleteParams::default()).await.map(drop)
}

async fn make_ready(client: Client) -> Result<()> {
    let api = api::<Deployment>(&client);
    for child in api.list(&ListParams::default()).await?.iter().filter(|it| !is_ready(it)) {
        let patch =
            Patch::Merge(json!({"status": {"observedGeneration": child.metadata.generation}}));
        api.patch_status(&child.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}

fn controller(client: &Client) -> Controller<Thing> {
    Controller::new(things(client.clone()), Config::default())
}

fn owning<K: Child + Send + Sync + 'static>(client: &Client) -> Controller<Thing> {
    controller(client).owns(api::<K>(client), Config::default())
}

/// Runs it for ever. An error brings a requeue after 5 s.
async fn run<F: Future<Output = Result<Action>> + Send + 'static>(
    controller: Controller<Thing>,
    client: Client,
    mut pass: impl FnMut(Arc<Thing>, Client) -> F,
) -> Result<()> {
    let requeue = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
    let passes = controller.run(|thing, _| pass(thing, client.clone()), requeue, Arc::new(()));
    passes.for_each(async |_| ()).await;
    Ok(())
}

/// Applies a deployment, and says in the status which version of it is ready.
async fn deploy(thing: Arc<Thing>, client: Client) -> Result<Action> {
    report(&thing, &client, &apply(&client, &deployment(&thing, "a")).await?).await
}

async fn report(thing: &Thing, client: &Client, child: &Deployment) -> Result<Action> {
    if is_ready(child) {
        merge_status(client, json!({"ready": version(thing)})).await?;
    }
    Ok(Action::await_change())
}

/// The verdict, once its kind is seen to be the same in each round.
async fn verdict<'a, T, E: Debug>(
    check: impl Fn() -> Check<'a, Client>,
    start: impl AsyncFn(Client) -> Result<T, E>,
) -> Verdict {
    let kind = |verdict: &Verdict| verdict.as_ref().err().map(retry_testkit::Failure::kind);
    let first = check().operator(&start).await;
    for _ in 1..rounds() {
        let again = check().operator(&start).await;
        assert_eq!(kind(&again), kind(&first), "{first:?}\n\n{again:?}");
    }
    first
}

/// Through a create, an update and a delete. Gives the report.
async fn passes<T, E: Debug>(start: impl AsyncFn(Client) -> Result<T, E>) -> String {
    verdict(story, start).await.unwrap().to_string()
}

/// As `fails`, for a failure that must fit on a screen.
#[track_caller]
fn fails_briefly(verdict: Verdict, kind: FailureKind, report: &str) {
    let text = format!("{verdict:?}");
    assert!(text.lines().count() <= SCREEN, "{text}");
    fails(verdict, kind, &format!("operator/{report}"));
}

/// For one whose words depend on chance or on the wall's clock.
#[track_caller]
fn fails_with(verdict: Verdict, kind: FailureKind, words: &str) {
    let failure = verdict.unwrap_err();
    let text = failure.to_string();
    assert!(
        failure.kind() == kind && text.contains(words) && text.lines().count() <= SCREEN,
        "{text}"
    );
}
