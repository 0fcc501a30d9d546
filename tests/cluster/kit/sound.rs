//! Sound code passes. A false alarm is as bad as a miss.

use std::convert::identity;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Class, Policy, classify, retry, retry_on_conflict, retrying};
use retry_testkit::Check;
use serde_json::json;
use test_cluster::counter;

use super::wrong::{append, get_then_create, increment_by_test, put, record_event};
use super::{maps, snapshot, things, verdict};
use crate::thing::Thing;

/// Also against itself as the rival, which must get the first write refused with `refusal`.
async fn passes_after<T, E: std::fmt::Debug>(
    refusal: Class,
    call: impl AsyncFn(Client) -> Result<T, E>,
) -> String {
    let report = verdict(|check| check.rival(&call), &call).await.unwrap().to_string();
    let first = report.lines().next().unwrap();
    assert!(first.contains(&format!("your rival ({refusal})")), "{report}");
    report
}

/// The kit's own rivals must cause a conflict too.
async fn passes<T, E: std::fmt::Debug>(call: impl AsyncFn(Client) -> Result<T, E>) -> String {
    let report = passes_after(Class::Conflict, call).await;
    assert!(report.contains("an annotation (conflict)"), "{report}");
    assert!(report.contains("a finalizer (conflict)"), "{report}");
    report
}

#[retry_on_conflict]
pub async fn increment(client: Client, name: &str) -> Result<ConfigMap> {
    counter::increment(&maps(client), name).await
}

#[tokio::test]
async fn the_attribute_with_an_error_that_keeps_its_source() {
    #[retry_on_conflict(key = "in the rival too")]
    async fn call(client: Client) -> anyhow::Result<ConfigMap> {
        anyhow::Context::context(counter::increment(&maps(client), "a").await, "can't save")
    }
    passes(call).await;
}

#[tokio::test]
async fn a_loop_written_by_hand() {
    passes(async |client| {
        let api = maps(client);
        loop {
            match counter::increment(&api, "a").await {
                Err(error) if classify!(&error) == Class::Conflict => {}
                result => return result,
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_cached_copy_on_the_first_attempt_and_a_cloned_capture() {
    async fn call(client: Client) -> Result<ConfigMap> {
        let (api, wanted) = (maps(client), Some(("key".to_owned(), "value".to_owned())));
        let cached = api.get("a").await?;
        let call = retry!(attempt = attempt, async {
            let mut live = if attempt == 1 { cached.clone() } else { api.get("a").await? };
            live.data.get_or_insert_default().extend(wanted.clone());
            put(&api, &live).await
        });
        call.await
    }
    passes(call).await;
}

#[tokio::test]
async fn a_json_patch_test_with_patch_rejected() {
    passes_after(Class::PatchRejected, async |it: Client| {
        retry!(on = [patch_rejected], async { increment_by_test(it.clone()).await }).await
    })
    .await;
}

#[tokio::test]
async fn a_retry_for_each_write_and_an_event_after_them() {
    let report = passes(async |client: Client| {
        increment(client.clone(), "a").await?;
        increment(client.clone(), "b").await?;
        record_event(client).await
    });
    snapshot("passed", &report.await);
}

#[tokio::test]
async fn writes_that_run_side_by_side() {
    passes(async |client: Client| {
        let both = ["a", "b", "a"].map(|name| increment(client.clone(), name));
        futures::future::try_join_all(both).await
    })
    .await;
}

#[tokio::test]
async fn replace_status_of_the_reply_to_replace() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<Thing> {
        let api = things(client);
        let mut live = api.get("a").await?;
        live.spec["n"] = json!(1);
        live = api.replace("a", &PostParams::default(), &live).await?;
        live.status = Some(json!({"observedGeneration": live.metadata.generation}));
        api.replace_status("a", &PostParams::default(), &live).await
    }
    passes(call).await;
}

#[tokio::test]
async fn a_patch_of_a_list_with_its_version() {
    passes(async |client: Client| retry!(async { append(client.clone(), true).await }).await).await;
}

#[tokio::test]
async fn get_then_create_that_retries_already_exists() {
    passes_after(Class::AlreadyExists, async |it: Client| {
        retry!(on = [already_exists], async { get_then_create(it.clone()).await }).await
    })
    .await;
}

#[tokio::test]
async fn every_helper_also_when_replies_are_lost() {
    let set = |live: &mut ConfigMap| _ = live.labels_mut().insert("set".into(), "yes".into());
    let call = async |client: Client| {
        let (maps, things) = (maps(client.clone()), things(client));
        let (on_maps, on_things) =
            (retrying!(maps, Policy::DEFAULT), retrying!(things, Policy::DEFAULT));
        let ready = |live: &mut Thing| live.status = Some(json!({"ready": true}));
        on_maps.modify("a", set).await?;
        on_things.modify_status("a", ready).await?;
        on_maps.upsert(&counter::new("new"), set).await?;
        on_maps.try_upsert(&counter::new("new"), |live| Result::<_>::Ok(live.data.take())).await?;
        on_maps.ensure_created(&counter::new("other")).await?;
        on_maps.try_modify("other", |live| Result::<_>::Ok(live.data.take())).await?;
        on_things
            .try_modify_status("a", |live| Result::<_>::Ok(live.status.replace(json!({"n": 1}))))
            .await?;
        let cached = maps.get("b").await?;
        on_maps.in_turn().cached(&cached).modify("b", set).await
    };
    let report = verdict(|check| check.rival(&call).lose_replies(), &call).await.unwrap();
    assert_eq!(report.to_string().lines().count(), 8, "{report}");
}

#[tokio::test]
async fn a_call_that_deletes_its_object_or_makes_it_anew() {
    #[retry_on_conflict]
    async fn delete(client: Client) -> Result<()> {
        let api = maps(client);
        let Some(live) = api.get_opt("a").await? else { return Ok(()) };
        let preconditions = Preconditions { resource_version: live.resource_version(), uid: None };
        match api.delete("a", &DeleteParams::default().preconditions(preconditions)).await {
            Err(error) if classify!(&error) != Class::NotFound => Err(error),
            _ => Ok(()),
        }
    }
    assert!(passes_after(Class::NotFound, delete).await.contains("an annotation (conflict)"));
    verdict(Check::lose_replies, delete).await.unwrap();
    let anew = async |client: Client| {
        delete(client.clone()).await?;
        counter::create(&maps(client), "a").await
    };
    verdict(identity, anew).await.unwrap();
}

#[tokio::test]
async fn a_status_that_holds_the_time_of_day_and_other_noise() {
    let call = async |client| {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let note = |live: &mut Thing| {
            live.status = Some(json!({
                "at": k8s_openapi::jiff::Timestamp::now().to_string(),
                // It moves on every few runs, as the second does now and then.
                "message": format!("checked at {}", now.as_millis() / 5),
                "seen": [{"uid": live.uid()}, {"version": live.resource_version(), "kind": "fixed"}],
                format!("token-{}", fastrand::u64(..)): true,
            }));
        };
        retrying!(things(client), Policy::DEFAULT).modify_status("a", note).await
    };
    verdict(identity, call).await.unwrap();
}

#[tokio::test]
async fn a_call_that_means_to_replace_the_annotations() {
    let call = async |client| {
        let own = |live: &mut ConfigMap| {
            live.metadata.annotations = Some([("a".into(), "b".into())].into());
        };
        retrying!(maps(client), Policy::DEFAULT).modify("a", own).await
    };
    passes(call).await;
}

#[tokio::test]
async fn a_change_to_an_object_whose_name_is_generated() {
    let call = async |client: Client| {
        let mut new = counter::new("");
        (new.metadata.name, new.metadata.generate_name) = (None, Some("job-".into()));
        let name = maps(client.clone()).create(&PostParams::default(), &new).await?.name_any();
        increment(client, &name).await
    };
    let report = verdict(|check| check.rival(&call), &call).await.unwrap().to_string();
    assert!(report.contains("an annotation (conflict)"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_rival_that_needs_a_lock_which_the_call_holds() {
    let lock = tokio::sync::Mutex::new(());
    let call = async |client| {
        let _held = lock.lock().await;
        tokio::time::sleep(Duration::from_mins(10)).await;
        increment(client, "a").await
    };
    super::check().rival(&call).run(&call).await.unwrap();
}
