//! `Check::reconcile`, on reconcilers of the thing "a".

mod chance;
mod limits;
pub mod parts;
mod restless;
mod rules;
mod sound;
mod story;
mod wrong;

use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt, Result};
use retry_testkit::{Check, FailureKind};
use serde_json::json;

use super::{Verdict, fails, merge, repeats, things};
use crate::thing::{self, Thing};

const SCREEN: usize = 40;

/// It starts with a thing that no pass has seen.
fn new<'a>() -> Check<'a, Client> {
    Check::new(Client::new).setup(async |client| {
        let thing = thing::new("a", json!({"version": 1, "size": 2}));
        things(client).create(&PostParams::default(), &thing).await
    })
}

/// It starts with a thing that `pass` has had its way with.
fn settled<'a, E: Debug>(
    pass: impl AsyncFn(Arc<Thing>, Client) -> Result<(), E> + 'a,
) -> Check<'a, Client> {
    new().setup(async move |client: Client| {
        for _ in 0..5 {
            let thing = read(client.clone()).await.unwrap().unwrap();
            pass(Arc::new(thing), client.clone()).await?;
        }
        Ok::<_, E>(())
    })
}

/// The same, and then its spec has changed.
fn updated<'a, E: Debug>(
    pass: impl AsyncFn(Arc<Thing>, Client) -> Result<(), E> + 'a,
) -> Check<'a, Client> {
    settled(pass).setup(update)
}

async fn update(client: Client) -> Result<Thing> {
    merge(&things(client), json!({"spec": {"version": 2, "size": 1}})).await
}

async fn change_spec(client: Client) -> Result<Thing> {
    merge(&things(client), json!({"spec": {"version": 3, "size": 3}})).await
}

async fn delete(client: Client) -> Result<()> {
    things(client).delete("a", &DeleteParams::default()).await.map(drop)
}

async fn cached(client: Client) -> Result<Option<Thing>> {
    things(client).get_opt("a").await
}

/// It also plays the cluster.
async fn read(client: Client) -> Result<Option<Thing>> {
    make_ready(client.clone()).await?;
    cached(client).await
}

async fn make_ready(client: Client) -> Result<()> {
    let api = Api::<Deployment>::default_namespaced(client);
    for child in api.list(&ListParams::default()).await? {
        if !parts::is_ready(&child) {
            let status = json!({"observedGeneration": child.metadata.generation, "replicas": 1, "readyReplicas": 1});
            let patch = Patch::Merge(json!({"status": status}));
            api.patch_status(&child.name_any(), &PatchParams::default(), &patch).await?;
        }
    }
    Ok(())
}

fn kind(verdict: &Verdict) -> Option<FailureKind> {
    verdict.as_ref().err().map(retry_testkit::Failure::kind)
}

/// As `fails`, for a failure that must fit on a screen.
#[track_caller]
fn fails_briefly(verdict: Verdict, kind: FailureKind, report: &str) {
    let text = format!("{verdict:?}");
    assert!(text.lines().count() <= SCREEN, "{text}");
    fails(verdict, kind, &format!("reconcile/{report}"));
}

/// The verdict in memory, once its kind is seen to be the same in each round, and on the real server.
async fn verdict<'a>(
    check: impl Fn() -> Check<'a, Client>,
    pass: impl AsyncFn(Arc<Thing>, Client) -> Result<()>,
) -> Verdict {
    let first = check().reconcile(cached, &pass).await;
    for check in repeats(&check).await {
        let again = check.reconcile(cached, &pass).await;
        assert_eq!(kind(&again), kind(&first), "{first:?}\n\n{again:?}");
    }
    first
}

async fn fails_as(
    kind: FailureKind,
    report: &str,
    pass: impl AsyncFn(Arc<Thing>, Client) -> Result<()>,
) {
    fails_briefly(verdict(new, pass).await, kind, report);
}

async fn passes(pass: impl AsyncFn(Arc<Thing>, Client) -> Result<()>) {
    new().reconcile(cached, pass).await.unwrap();
}
