//! A pass says what it didn't cover.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};
use retry_runtime::{Policy, retrying};

use super::wrong::record_event;
use super::{maps, snapshot, verdict};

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
