//! A pass says what it didn't cover.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};
use retry_runtime::{Policy, retrying};
use serde_json::json;

use super::sound::increment;
use super::wrong::record_event;
use super::{check, maps, merge, snapshot, verdict};

#[tokio::test]
async fn it_lists_what_was_left_out_and_what_an_order_excused() {
    let call = async |client: Client| {
        let note = |live: &mut ConfigMap| {
            let notes = [
                ("synced".into(), format!("synced at {}", Timestamp::now())),
                ("token".into(), fastrand::u64(..).to_string()),
            ];
            *live.annotations_mut() = notes.into();
            live.labels_mut().insert("attempts".into(), "1".into());
        };
        retrying!(maps(client.clone()), Policy::DEFAULT).modify("a", note).await?;
        record_event(client).await
    };
    let extend = |check: retry_testkit::Check<'static, _>| {
        check.ignore("/metadata/labels/attempts").ignore_kind("events")
    };
    snapshot("left-out", &verdict(extend, call).await.unwrap().to_string());
}

#[tokio::test(start_paused = true)]
async fn it_says_when_the_replicas_values_show_no_winner() {
    let report =
        check().run_replicas(async |client, _| increment(client, "a").await.map(drop)).await;
    assert!(report.unwrap().to_string().contains("which replica won"));
}

#[tokio::test(start_paused = true)]
async fn no_order_is_said_to_excuse_a_random_value() {
    let call = async |client| {
        merge(&maps(client), json!({"data": {"token": fastrand::u64(..).to_string()}})).await
    };
    let report = check().rival(call).run(call).await.unwrap().to_string();
    assert!(report.contains("differs from run to run") && !report.contains("excused"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn long_values_are_shown_from_where_they_differ() {
    let call = async |client| {
        let api = maps(client);
        let old = api.get("a").await?.data.unwrap().remove("log").unwrap_or("old ".repeat(100));
        merge(&api, json!({"data": {"log": old + "new "}})).await
    };
    let failure = check().rival(call).run(call).await.unwrap_err().to_string();
    assert!(
        failure.contains("old new new \", found …") && failure.contains("old new \"\n"),
        "{failure}"
    );
}
