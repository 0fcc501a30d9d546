//! What only the user's own closures find: `rival`, `bystander` and `verify`.

use std::convert::identity;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Class, Policy, classify, retry, retry_on_conflict, retrying};
use retry_testkit::FailureKind::{NotRetried, Undisturbed, WrongState};
use serde_json::{Value, json};
use test_cluster::counter;

use super::sound::increment;
use super::wrong::{put, record_event};
use super::{check, fails, maps, merge, things, verdict};
use crate::thing::{Thing, set_status};

async fn set_condition(client: Client, kind: &str, status: &str) -> Result<()> {
    let set = |live: &mut Thing| {
        let conditions = &mut live.status.get_or_insert_default()["conditions"];
        let mut list = conditions.as_array().cloned().unwrap_or_default();
        list.retain(|it| it["type"] != kind);
        list.push(json!({"type": kind, "status": status, "at": Timestamp::now().to_string()}));
        *conditions = list.into();
    };
    retrying!(things(client), Policy::DEFAULT).modify_status("a", set).await.map(drop)
}

#[retry_on_conflict]
async fn replace_status(client: Client, status: &Value) -> Result<Thing> {
    let api = things(client);
    let mut live = api.get("a").await?;
    live.status = Some(status.clone());
    api.replace_status("a", &PostParams::default(), &live).await
}

#[tokio::test]
async fn a_whole_status_erases_a_second_controllers_condition() {
    let second = async |client| set_condition(client, "Scanned", "True").await;
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let call = async |client| replace_status(client, &ready).await;
    let report = verdict(|check| check.rival(second), call).await.unwrap().to_string();
    assert!(report.contains("/status/conditions, from your rival"), "{report}");
    fails(verdict(|check| check.bystander(second), call).await, WrongState, "bystander");

    let sound = async |client| set_condition(client, "Ready", "True").await;
    verdict(|check| check.bystander(second), sound).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_bystanders_change_to_an_item_and_its_removals_must_stay() {
    let before = json!({"old": 1, "conditions": [{"type": "Scanned", "status": "False"}]});
    let changes = async |patch: Value, call: &Value| {
        let check = check().setup(async |client| set_status(&things(client), before.clone()).await);
        let check =
            check.bystander(async |client| set_status(&things(client), patch.clone()).await);
        check
            .run(async |client| replace_status(client, call).await)
            .await
            .map_err(|it| it.kind())
            .err()
    };
    let [ready, scanned] = ["Ready", "Scanned"].map(|it| json!({"type": it, "status": "True"}));
    let only = |item: &Value| json!({"conditions": [item]});
    assert_eq!(changes(only(&scanned), &only(&ready)).await, Some(WrongState));
    assert_eq!(changes(only(&scanned), &json!({"conditions": [ready, scanned]})).await, None);
    assert_eq!(changes(json!({"old": null}), &before).await, Some(WrongState));
    assert_eq!(changes(json!({"conditions": []}), &before).await, Some(WrongState));
    assert_eq!(changes(json!({"conditions": []}), &only(&ready)).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_bystander_may_share_an_item_with_the_call_and_change_its_mind() {
    let set = async |client, key: &str, value: &str| {
        let set = |live: &mut Thing| live.spec["list"][0][key] = json!(value);
        retrying!(things(client), Policy::DEFAULT).modify("a", set).await
    };
    let second = async |client: Client| {
        set(client.clone(), "cpu", "pending").await?;
        tokio::time::sleep(Duration::from_mins(1)).await;
        set(client, "cpu", "2").await
    };
    for item in [json!({"name": "web", "image": "old"}), json!({"image": "old"})] {
        let check = super::built_in::with_thing(json!({"spec": {"list": [item]}}))(check());
        check
            .bystander(second)
            .run(async |client| set(client, "image", "new").await)
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn the_call_may_delete_an_object_that_a_bystander_changed_but_not_one_that_it_created() {
    let prune = async |client| {
        let api = maps(client);
        for map in api.list(&kube::api::ListParams::default()).await? {
            api.delete(&map.name_any(), &DeleteParams::default()).await?;
        }
        Result::<_>::Ok(())
    };
    let changes = async |client| increment(client, "a").await;
    verdict(|check| check.bystander(changes), prune).await.unwrap();
    let creates = async |client| counter::create(&maps(client), "new").await;
    fails(verdict(|check| check.bystander(creates), prune).await, WrongState, "pruned");
}

#[tokio::test]
async fn a_second_read_for_the_version_alone() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<ConfigMap> {
        let api = maps(client);
        let mut first = api.get("a").await?;
        counter::add_one(&mut first);
        first.metadata.resource_version = api.get("a").await?.resource_version();
        put(&api, &first).await
    }
    fails(verdict(|check| check.rival(call), call).await, WrongState, "second-read");

    let sound = async |client: Client| {
        maps(client.clone()).get("a").await?;
        increment(client, "a").await
    };
    verdict(|check| check.rival(sound), sound).await.unwrap();
}

#[tokio::test]
async fn a_source_that_is_read_before_its_target() {
    #[retry_on_conflict]
    async fn copy(client: Client, order: [&str; 2]) -> Result<ConfigMap> {
        let api = maps(client);
        let mut read = [api.get(order[0]).await?, api.get(order[1]).await?];
        read.sort_by_key(ResourceExt::name_any);
        let [source, target] = read;
        put(&api, &ConfigMap { data: source.data, ..target }).await
    }
    let rival = async |client: Client| {
        increment(client.clone(), "a").await?;
        copy(client, ["b", "a"]).await
    };
    let wrong = async |client| copy(client, ["a", "b"]).await;
    fails(verdict(|check| check.rival(rival), wrong).await, WrongState, "source-first");
    let sound = async |client| copy(client, ["b", "a"]).await;
    verdict(|check| check.rival(rival), sound).await.unwrap();
}

#[tokio::test]
async fn a_call_may_fail_on_a_read_as_it_does_when_the_rival_has_run_first() {
    let call = async |client| {
        let api = maps(client);
        api.get("a").await?;
        match api.delete("a", &DeleteParams::default()).await {
            Err(error) if classify!(&error) != Class::NotFound => Err(error),
            _ => Ok(()),
        }
    };
    let report = verdict(|check| check.rival(call), call).await.unwrap().to_string();
    assert!(report.contains("your rival before read 1: the call also fails"), "{report}");
}

async fn log_line(client: Client, time: fn() -> String, with_version: bool) -> Result<ConfigMap> {
    let api = maps(client);
    let live = api.get("a").await?;
    let old = live.annotations().get("log").map_or("", String::as_str);
    let mut patch =
        json!({"metadata": {"annotations": {"log": format!("{old}{} synced;", time())}}});
    if with_version {
        patch["metadata"]["resourceVersion"] = json!(live.resource_version());
    }
    merge(&api, patch).await
}

#[tokio::test]
async fn a_lost_update_to_a_text_that_holds_a_time() {
    let times: [fn() -> String; 5] = [
        || Timestamp::now().to_string(),
        || Timestamp::now().strftime("%F %T%.f UTC").to_string(),
        || Timestamp::now().strftime("[%a, %d %b %Y %T%.6f +0000]").to_string(),
        || Timestamp::now().as_microsecond().to_string(),
        || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64().to_string(),
    ];
    for time in times {
        let wrong = async |client| log_line(client, time, false).await;
        let failure = verdict(|check| check.rival(wrong), wrong).await.unwrap_err();
        assert_eq!(failure.kind(), WrongState, "{failure}");
        let sound =
            async |it: Client| retry!(async { log_line(it.clone(), time, true).await }).await;
        verdict(|check| check.rival(sound), sound).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn what_only_looks_like_a_time_is_compared() {
    for form in ["0?:00:00", "mac 00:11:22:33:44:5?", "mac aa:bb:00:11:2?:cc", "id 123456789?"] {
        let call = async |client| {
            let api = maps(client);
            let call = retry!(attempt = attempt, async {
                let mut live = api.get("a").await?;
                live.annotations_mut()
                    .insert("text".into(), form.replace('?', &attempt.to_string()));
                put(&api, &live).await
            });
            call.await
        };
        assert_eq!(check().run(call).await.unwrap_err().kind(), WrongState, "{form}");
    }
}

#[tokio::test]
async fn a_call_that_spawns_its_keyed_write_is_raced_by_its_twin() {
    #[retry_on_conflict(key = "spawned")]
    async fn keyed(client: Client) -> Result<ConfigMap> {
        log_line(client, String::new, false).await
    }
    let call = async |client| tokio::spawn(keyed(client)).await.unwrap();
    assert_eq!(verdict(|check| check.rival(call), call).await.unwrap_err().kind(), WrongState);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "waits on the real clock: run it with --include-ignored"]
async fn on_another_thread_such_a_twin_waits_and_the_report_says_so() {
    #[retry_on_conflict(key = "on a worker")]
    async fn keyed(client: Client) -> Result<ConfigMap> {
        counter::increment(&maps(client), "a").await
    }
    let call = async |client| tokio::spawn(keyed(client)).await.unwrap();
    let report = check().rival(call).run(call).await.unwrap().to_string();
    assert!(report.contains("your rival before write 1: it waited for the call"), "{report}");
}

#[retry_on_conflict]
async fn share_password(client: Client, keeps_the_stored_one: bool) -> Result<ConfigMap> {
    let (api, mut new) = (maps(client), counter::new("password"));
    new.data = Some([("password".into(), fastrand::u64(..).to_string())].into());
    retrying!(api, Policy::DEFAULT).ensure_created(&new).await?;
    let source = if keeps_the_stored_one { api.get("password").await? } else { new };
    put(&api, &ConfigMap { data: source.data, ..api.get("a").await? }).await
}

async fn passwords_agree(client: Client) -> anyhow::Result<()> {
    let api = maps(client);
    anyhow::ensure!(api.get("password").await?.data == api.get("a").await?.data, "they differ");
    Ok(())
}

#[tokio::test]
async fn two_random_values_that_must_agree() {
    let wrong = async |client| share_password(client, false).await;
    let report = verdict(identity, wrong).await.unwrap().to_string();
    assert!(report.contains("configmaps/a /data/password: it differs from run to run"), "{report}");
    fails(verdict(|check| check.verify(passwords_agree), wrong).await, WrongState, "verify");

    let sound = async |client| share_password(client, true).await;
    verdict(|check| check.verify(passwords_agree).rival(sound), sound).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn verify_runs_after_every_run_and_what_it_writes_is_not_compared() {
    let call = async |client| increment(client, "a").await;
    fails(check().verify(passwords_agree).run(call).await, Undisturbed, "verify-undisturbed");
    let asserts =
        async |client| counter::read(&maps(client), "a").await.map(|it| assert_eq!(it, 1));
    fails(check().verify(asserts).rival(call).run(call).await, WrongState, "verify-in-order");

    let (mut runs, mut verified) = (0, 0);
    let counting = check()
        .setup(async |_| {
            runs += 1;
            Result::<_>::Ok(())
        })
        .verify(async |client| {
            verified += 1;
            merge(&maps(client), json!({"data": {"raced": (verified > 2).to_string()}})).await
        });
    counting
        .lose_replies()
        .run(async |client| log_line(client, String::new, false).await)
        .await
        .unwrap();
    assert!(runs > 2 && verified == runs, "{verified} of {runs}");
}

#[tokio::test]
async fn ignore_kind_leaves_a_kind_out() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<ConfigMap> {
        record_event(client.clone()).await?;
        counter::increment(&maps(client), "a").await
    }
    verdict(|check| check.ignore_kind("events"), call).await.unwrap();
    let other = verdict(|check| check.ignore_kind("things.retry.example.com"), call).await;
    assert_eq!(other.unwrap_err().kind(), WrongState);
    for wrong in ["Event", "", "v1/events"] {
        assert!(std::panic::catch_unwind(|| drop(check().ignore_kind(wrong))).is_err());
    }
}

#[tokio::test]
async fn a_bystander_does_not_own_the_zeros_that_its_type_fills_in() {
    let scans = async |client| {
        set_status(&things(client), json!({"scanned": true, "ready": false, "n": 0, "note": ""}))
            .await
    };
    let sets =
        async |it| set_status(&things(it), json!({"ready": true, "n": 3, "note": "up"})).await;
    verdict(|check| check.bystander(scans), sets).await.unwrap();
    let erases = async |client| replace_status(client, &json!({"scanned": true})).await;
    assert_eq!(
        verdict(|check| check.bystander(scans), erases).await.unwrap_err().kind(),
        WrongState
    );
}

#[tokio::test]
async fn an_item_is_removed_by_an_index_that_has_moved() {
    let setup = async |it| merge(&things(it), json!({"spec": {"list": ["x", "y", "z"]}})).await;
    let removes = async |client, item: &str| {
        let remove =
            |it: &mut Thing| it.spec["list"].as_array_mut().unwrap().retain(|it| it != item);
        retrying!(things(client), Policy::DEFAULT).modify("a", remove).await
    };
    let by_index = async |client| {
        let api = things(client);
        let list = api.get("a").await?.spec["list"].take();
        let index = list.as_array().unwrap().iter().position(|it| it == "y").unwrap();
        let patch = json!([{"op": "remove", "path": format!("/spec/list/{index}")}]);
        let patch = Patch::<()>::Json(serde_json::from_value(patch).unwrap());
        api.patch("a", &PatchParams::default(), &patch).await
    };
    let rival = async |client| removes(client, "x").await;
    let failed = verdict(|it| it.setup(setup).rival(rival), by_index).await;
    assert_eq!(failed.unwrap_err().kind(), WrongState);
    verdict(|it| it.setup(setup).rival(rival), async |it| removes(it, "y").await).await.unwrap();
}

#[tokio::test]
async fn a_rival_that_panics_only_in_the_race_fails_the_check() {
    let call = async |client: Client| {
        increment(client.clone(), "a").await?;
        increment(client, "b").await
    };
    let expects_both = async |client| {
        let api = maps(client);
        let (a, b) = (counter::read(&api, "a").await?, counter::read(&api, "b").await?);
        assert!(a == b, "the counters differ");
        anyhow::Ok(())
    };
    fails(verdict(|check| check.rival(expects_both), call).await, NotRetried, "rival-panics");

    let only_first =
        async |client| counter::read(&maps(client), "a").await.map(|it| assert_eq!(it, 0));
    verdict(|check| check.rival(only_first), call).await.unwrap();
}
