//! The test kit's verdicts. Each check runs in memory, and again on the real server if there is one.
//! `CHECK_ROUNDS` repeats it in memory, and `TRYBUILD=overwrite` accepts new reports.

mod built_in;
mod causes;
mod deletes;
mod examples;
mod limits;
mod lingering;
mod operators;
mod real;
mod reconcilers;
mod replicas;
mod report;
mod rivals;
mod sound;
mod waiting;
mod whole;
mod wrong;

use std::fmt::Debug;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::{Client, Result};
use retry_testkit::{Check, Failure, FailureKind, Report};
use serde_json::{Value, json};
use test_cluster::counter;

use crate::model::setting;
use crate::thing::{self, Thing};

type Verdict = Result<Report, Failure>;

fn maps(client: Client) -> Api<ConfigMap> {
    Api::default_namespaced(client)
}

fn things(client: Client) -> Api<Thing> {
    Api::default_namespaced(client)
}

/// It starts with the counters "a" and "b", and the thing "a".
fn check<'a>() -> Check<'a, Client> {
    Check::new(Client::new)
        .setup(async |client| counter::create(&maps(client), "a").await)
        .setup(async |client| counter::create(&maps(client), "b").await)
        .setup(async |client| {
            things(client)
                .create(&PostParams::default(), &thing::new("a", json!({"list": []})))
                .await
        })
}

/// A merge patch of the object "a".
async fn merge<K: Clone + Debug + serde::de::DeserializeOwned>(
    api: &Api<K>,
    patch: Value,
) -> Result<K> {
    api.patch("a", &PatchParams::default(), &Patch::Merge(patch)).await
}

async fn verdict<'a, T, E: Debug>(
    extend: impl Fn(Check<'a, Client>) -> Check<'a, Client>,
    call: impl AsyncFn(Client) -> Result<T, E>,
) -> Verdict {
    on_both_servers(async |check| extend(check).run(&call).await).await
}

/// The verdict in memory, once it is seen to be the same in each round, and on the real server.
async fn on_both_servers<'a>(run: impl AsyncFn(Check<'a, Client>) -> Verdict) -> Verdict {
    let first = run(check()).await;
    for check in repeats(&check).await {
        let again = run(check).await;
        assert_eq!(gist(&again), gist(&first), "{again:?}");
    }
    first
}

/// The checks that must agree with the first: one for each later round, and one on the real server.
async fn repeats<'a>(check: &dyn Fn() -> Check<'a, Client>) -> Vec<Check<'a, Client>> {
    let mut checks: Vec<_> = (1..rounds()).map(|_| check()).collect();
    let cluster = thing::cluster().await.unwrap();
    if !cluster.is_in_memory() {
        checks.push(against(check(), cluster.client()));
    }
    checks
}

fn against(check: Check<'_, Client>, server: Client) -> Check<'_, Client> {
    check.against(async move |request| server.send(request).await)
}

fn rounds() -> u64 {
    setting("CHECK_ROUNDS", 1)
}

/// Every word of a verdict, apart from versions, generated names, the server's own wording of an
/// error, and the values that chance decides.
fn gist(verdict: &Verdict) -> Vec<String> {
    let text = verdict.as_ref().map_or_else(ToString::to_string, ToString::to_string);
    let lines = text.lines().filter(|line| !line.ends_with("differs from run to run"));
    let lines = lines.map(|line| {
        let words: Vec<_> = line.split("Status {").next().unwrap().split(' ').collect();
        let before = std::iter::once(&"").chain(&words);
        let words = words.iter().zip(before).map(|(word, before)| {
            let is_version = before.ends_with("ersion");
            if is_version { "" } else { word.split("job-").next().unwrap() }
        });
        words.collect::<Vec<_>>().join(" ")
    });
    lines.collect()
}

#[track_caller]
fn snapshot(name: &str, text: &str) {
    let path = format!("{}/tests/cluster/kit/reports/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("TRYBUILD").is_some_and(|it| it == "overwrite") {
        std::fs::write(&path, format!("{text}\n")).unwrap();
    }
    assert_eq!(format!("{text}\n"), std::fs::read_to_string(path).unwrap());
}

#[track_caller]
fn fails(verdict: Verdict, kind: FailureKind, report: &str) {
    let failure = verdict.unwrap_err();
    assert_eq!(failure.kind(), kind, "{failure}");
    snapshot(report, &format!("{failure:?}"));
}
