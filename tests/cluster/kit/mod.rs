//! The test kit's verdicts. Each check runs in memory, and again on the real server if there is one.
//! `TRYBUILD=overwrite` accepts new reports.

mod examples;
mod limits;
mod sound;
mod wrong;

use std::fmt::Debug;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams};
use kube::{Client, Result};
use retry_testkit::{Check, Failure, FailureKind, Report};
use serde_json::json;
use test_cluster::counter;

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

/// The verdict in memory, once it is seen to be the same every time, and on the real server.
async fn verdict<'a, T, E: Debug>(
    extend: impl Fn(Check<'a, Client>) -> Check<'a, Client>,
    call: impl AsyncFn(Client) -> Result<T, E>,
) -> Verdict {
    let gist = |verdict: &Verdict| match verdict {
        Ok(report) => format!("passed {} writes", report.to_string().lines().count()),
        Err(failure) => {
            let text = failure.to_string().replace(|c: char| c.is_ascii_digit(), "");
            format!("{:?} {:?}", failure.kind(), text.split_once("Likely cause").map(|it| it.1))
        }
    };
    let first = extend(check()).run(&call).await;
    for _ in 0..3 {
        assert_eq!(gist(&extend(check()).run(&call).await), gist(&first));
    }
    let cluster = thing::cluster().await.unwrap();
    if !cluster.is_in_memory() {
        let client = cluster.client();
        let check = extend(check()).against(async move |request| client.send(request).await);
        let real = check.run(&call).await;
        assert_eq!(gist(&real), gist(&first), "{real:?}");
    }
    first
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
