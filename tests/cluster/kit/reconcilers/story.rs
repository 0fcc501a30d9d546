//! `install`, `then`, `cluster`, `settles_on_error` and `ignore_in`.

use std::cell::Cell;
use std::panic::catch_unwind;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, DeleteParams};
use kube::{Client, CustomResourceExt, ResourceExt, Result};
use retry_runtime::Class;
use retry_testkit::Check;
use retry_testkit::FailureKind::{NeverSettles, Undisturbed, Unsupported, WrongState};
use serde_json::json;
use test_cluster::counter;

use super::parts::{
    api, apply, apply_configs, config, deployment, done_if, is_ready, merge_status, status, version,
};
use super::sound::with_finalizer;
use super::{
    cached, change_spec, delete, fails_briefly, kind, make_ready, merge, new, repeats, things,
    update, verdict,
};
use crate::kit::causes::advises;
use crate::kit::{maps, snapshot};
use crate::thing::Thing;

async fn sound(thing: Arc<Thing>, client: Client) -> Result<()> {
    apply_configs(&thing, &client).await
}

fn story<'a>() -> Check<'a, Client> {
    new().then(update).then(delete)
}

#[tokio::test]
async fn the_report_has_each_step() {
    let check = || story().rival(delete);
    let report = check().reconcile(cached, with_finalizer).await.unwrap().to_string();
    snapshot("reconcile/story", &report);
    for check in repeats(&story).await {
        check.reconcile(cached, with_finalizer).await.unwrap();
    }
}

#[tokio::test]
async fn a_fault_comes_in_each_step() {
    // Only an update notes the version before it applies that.
    let pass = async |thing: Arc<Thing>, client| {
        if status(&thing)["version"] != version(&thing) {
            let noted = json!({"version": version(&thing)});
            if thing.status.is_some() {
                merge_status(&client, noted.clone()).await?;
            }
            apply_configs(&thing, &client).await?;
            merge_status(&client, noted).await?;
        }
        Ok(())
    };
    new().reconcile(cached, pass).await.unwrap();
    // The delete takes all that is wrong with it, so the state before it must be compared.
    fails_briefly(verdict(story, pass).await, WrongState, "in-an-update");
}

#[tokio::test(start_paused = true)]
async fn harm_that_shows_only_after_a_later_step_is_found() {
    // No comparison sees a `False` condition, and the update heeds it.
    let pass = async |thing: Arc<Thing>, client| {
        if version(&thing) > 1 && !status(&thing)["conditions"].is_null() {
            return Ok(());
        }
        let applied = apply_configs(&thing, &client).await;
        if applied.is_err() {
            merge_status(&client, json!({"conditions": [{"type": "Sound", "status": "False"}]}))
                .await?;
        }
        applied
    };
    new().reconcile(cached, pass).await.unwrap();
    fails_briefly(new().then(update).reconcile(cached, pass).await, WrongState, "after-an-update");
}

#[tokio::test(start_paused = true)]
async fn a_step_that_starts_endless_writes_is_named() {
    let pass = async |thing: Arc<Thing>, client| {
        let passes = status(&thing)["passes"].as_u64().unwrap_or_default();
        merge_status(&client, json!({"passes": passes + version(&thing) - 1})).await
    };
    let failure = story().reconcile(cached, pass).await.unwrap_err();
    assert_eq!(failure.kind(), NeverSettles);
    assert!(
        failure.to_string().contains("after `then` 1 the reconciler still writes"),
        "{failure}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_step_may_assert_and_must_work() {
    let absent = async |client| maps(client).get("absent").await;
    fails_briefly(story().then(absent).reconcile(cached, sound).await, Undisturbed, "step-fails");

    let errors = Cell::new(0);
    let pass = async |thing, client| sound(thing, client).await.inspect_err(|_| errors.set(1));
    let check =
        new().then(async |_| if errors.take() == 0 { Ok(()) } else { Err("it met an error") });
    let failure = check.reconcile(cached, pass).await.unwrap_err();
    assert_eq!(failure.kind(), WrongState);
    assert!(failure.to_string().contains("with a 500, and `then` 1 failed"), "{failure}");
}

#[tokio::test(start_paused = true)]
async fn verify_sees_only_the_end_of_the_story() {
    let is_gone = async |client| {
        anyhow::ensure!(cached(client).await?.is_none());
        Ok(())
    };
    story()
        .rival(change_spec)
        .rival(delete)
        .verify(is_gone)
        .reconcile(cached, with_finalizer)
        .await
        .unwrap();
    assert_eq!(
        kind(&new().then(update).verify(is_gone).reconcile(cached, sound).await),
        Some(Undisturbed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_rival_must_work_in_some_step() {
    let creates = async |client| counter::create(&maps(client), "other").await;
    let check =
        new().then(async |it| done_if(Class::AlreadyExists, creates(it).await)).rival(creates);
    let report = check.reconcile(cached, sound).await.unwrap().to_string();
    assert!(report.contains("your rival after `then` 1: it fails there"), "{report}");

    let removes = async |client| maps(client).delete("other", &DeleteParams::default()).await;
    new().then(creates).rival(removes).reconcile(cached, sound).await.unwrap();
    assert_eq!(kind(&story().rival(removes).reconcile(cached, sound).await), Some(Undisturbed));
}

#[tokio::test(start_paused = true)]
async fn a_step_may_take_a_bystanders_change_back() {
    let label = async |it, value| {
        merge(&things(it), json!({"metadata": {"labels": {"team": value}}})).await
    };
    let check = new()
        .bystander(async |it| label(it, "search").await)
        .then(async |it| label(it, "shop").await);
    check.reconcile(cached, sound).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_object_may_be_made_again() {
    let again = async |client| {
        let thing = crate::thing::new("a", json!({"version": 5, "size": 1}));
        things(client).create(&kube::api::PostParams::default(), &thing).await
    };
    new().then(delete).then(again).rival(delete).reconcile(cached, with_finalizer).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn install_runs_once_and_each_run_starts_from_it() {
    let (installs, mut uids) = (Cell::new(0), Vec::new());
    let check = new()
        .install(async |it| {
            Api::all(it).create(&kube::api::PostParams::default(), &Thing::crd()).await
        })
        .install(async |client| {
            installs.set(installs.get() + 1);
            counter::create(&maps(client), "fixture").await
        })
        .setup(async |client: Client| {
            uids.push(things(client.clone()).get("a").await?.uid());
            counter::increment(&maps(client), "fixture")
                .await
                .map(|it| assert_eq!(counter::value(&it), 1))
        });
    check.reconcile(cached, sound).await.unwrap();
    assert_eq!(installs.get(), 1);
    assert_ne!(uids[0], uids[1]);

    let fails = new().install(async |client| maps(client).get("absent").await);
    let failure = fails.reconcile(cached, sound).await.unwrap_err().to_string();
    assert!(failure.starts_with("Undisturbed: `install` failed"), "{failure}");
}

#[tokio::test]
async fn harm_to_what_was_installed_is_found() {
    let check = || new().install(async |client| counter::create(&maps(client), "fixture").await);
    for deletes in [true, false] {
        let pass = async |thing, client: Client| {
            let (applied, api) = (sound(thing, client.clone()).await, maps(client));
            if applied.is_err() && deletes {
                api.delete("fixture", &DeleteParams::default()).await?;
            } else if applied.is_err() {
                counter::increment(&api, "fixture").await?;
            }
            applied
        };
        assert_eq!(kind(&verdict(check, pass).await), Some(WrongState));
    }
}

#[tokio::test(start_paused = true)]
async fn cluster_moves_the_children_on() {
    let pass = async |thing: Arc<Thing>, client| {
        let is_ready = is_ready(&apply(&client, &deployment(&thing, "a")).await?);
        merge_status(&client, json!({"ready": is_ready})).await
    };
    let is_ready =
        async |it| things(it).get("a").await.map(|it| assert_eq!(status(&it)["ready"], true));
    let check = new().cluster(make_ready).then(update).verify(is_ready);
    let report = check.reconcile(cached, pass).await.unwrap().to_string();
    assert!(report.contains("2: `cluster` changed deployments.apps/a."), "{report}");

    let strict = new().cluster(async |client| api::<Deployment>(&client).get("a").await);
    let failure = strict.reconcile(cached, pass).await;
    assert!(format!("{failure:?}").contains("`cluster` failed"), "{failure:?}");
    advises(failure, Undisturbed, "`get_opt`", &[]);
}

#[tokio::test(start_paused = true)]
async fn a_call_and_replicas_have_no_story() {
    let call = async |client| counter::create(&maps(client), "new").await;
    for (check, method) in
        [(new().then(update), "`.then`"), (new().cluster(make_ready), "`.cluster`")]
    {
        let failure = check.run(call).await.unwrap_err();
        assert!(failure.kind() == Unsupported && failure.to_string().contains(method), "{failure}");
    }
    assert_eq!(kind(&story().run_replicas(async |it, _| call(it).await).await), Some(Unsupported));
    let report = new().settles_on_error("absent").run(update).await.unwrap().to_string();
    assert!(report.contains("`settles_on_error`, which `run` doesn't use"), "{report}");
}

#[tokio::test]
async fn an_error_may_be_the_steady_state() {
    let pass = async |thing: Arc<Thing>, client| {
        apply_configs(&thing, &client).await?;
        api::<Secret>(&client).get("password").await?;
        apply(&client, &config(&thing, "connected")).await.map(drop)
    };
    let failure = verdict(new, pass).await.unwrap_err();
    assert!(failure.kind() == Undisturbed && failure.to_string().contains("`.settles_on_error("));
    for text in
        [r#"secrets "password" not found"#, r#"secrets \"password\" not found"#, " NotFound\n"]
    {
        new().settles_on_error(text).reconcile(cached, pass).await.unwrap();
    }
    let arrives = async |client| {
        let secret: Secret =
            serde_json::from_value(json!({"metadata": {"name": "password"}})).unwrap();
        super::parts::create(&client, &secret).await
    };
    let is_connected = async |client| api::<ConfigMap>(&client).get("connected").await;
    verdict(|| new().settles_on_error("not found").then(arrives).verify(is_connected), pass)
        .await
        .unwrap();
    assert_eq!(
        kind(&new().settles_on_error("other").reconcile(cached, pass).await),
        Some(Undisturbed)
    );
    assert!(catch_unwind(|| drop(new().settles_on_error(" "))).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_steady_error_excuses_no_endless_writes_and_no_panic() {
    let check = || new().settles_on_error("absent");
    let counts = async |thing: Arc<Thing>, client| {
        let errors = status(&thing)["errors"].as_u64().unwrap_or_default() + 1;
        merge_status(&client, json!({"errors": errors})).await?;
        maps(client).get("absent").await
    };
    assert_eq!(kind(&check().reconcile(cached, counts).await), Some(NeverSettles));
    let panics = async |_, client| Ok::<_, ()>(maps(client).get("absent").await.unwrap());
    assert_eq!(kind(&check().reconcile(cached, panics).await), Some(Undisturbed));
}

#[tokio::test(start_paused = true)]
async fn ignore_in_leaves_out_a_field_of_one_kind() {
    let pass = async |thing: Arc<Thing>, client| {
        let mut map = config(&thing, "a");
        map.labels_mut().insert("token".into(), fastrand::u64(..).to_string());
        apply(&client, &map).await
    };
    let pointer = "/metadata/labels/token";
    let report = new().ignore_in("configmaps", pointer).reconcile(cached, pass).await.unwrap();
    assert!(
        report.to_string().contains("configmaps /metadata/labels/token: you ignore it"),
        "{report}"
    );
    assert_eq!(
        kind(&new().ignore_in("secrets", pointer).reconcile(cached, pass).await),
        Some(NeverSettles)
    );
    for (plural, pointer) in [("ConfigMap", pointer), ("configmaps", "data"), ("configmaps", "")] {
        assert!(catch_unwind(|| drop(new().ignore_in(plural, pointer))).is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn verify_runs_though_a_rival_has_deleted_what_a_step_needs() {
    let has_bucket = Cell::new(false);
    // It makes the bucket before it has its finalizer.
    let pass = async |thing: Arc<Thing>, client| {
        has_bucket.set(thing.metadata.deletion_timestamp.is_none());
        with_finalizer(thing, client).await
    };
    let check = || {
        let check = story().setup(async |_| Ok::<_, ()>(has_bucket.take()));
        check.verify(async |_| if has_bucket.get() { Err("the bucket is left") } else { Ok(()) })
    };
    check().reconcile(cached, pass).await.unwrap();
    let failure = check().rival(delete).reconcile(cached, pass).await.unwrap_err();
    assert!(
        failure.kind() == WrongState && failure.to_string().contains("bucket is left"),
        "{failure}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_steps_assertion_must_hold_after_a_rival() {
    let is_current = async |client: Client| {
        let thing = things(client.clone()).get("a").await?;
        anyhow::ensure!(
            maps(client).get("a-0").await?.data == config(&thing, "a-0").data,
            "it is old"
        );
        Ok(())
    };
    let check = || new().then(is_current).then(delete).rival(change_spec).rival(delete);
    check().reconcile(cached, sound).await.unwrap();
    let only_creates = async |thing: Arc<Thing>, client| {
        done_if(Class::AlreadyExists, super::parts::create(&client, &config(&thing, "a-0")).await)
    };
    let failure = check().reconcile(cached, only_creates).await.unwrap_err();
    assert!(failure.kind() == WrongState && failure.to_string().contains("it is old"), "{failure}");
}

#[tokio::test(start_paused = true)]
async fn a_step_may_fail_on_an_object_that_a_rival_has_made() {
    let creates = async |client| counter::create(&maps(client), "other").await;
    let report = new().then(creates).rival(creates).reconcile(cached, sound).await.unwrap();
    assert!(report.to_string().contains("`then` 1 after your rival"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_step_that_only_reads_adds_no_faults() {
    let runs = async |check: Check<'_, Client>| {
        let report = check.reconcile(cached, sound).await.unwrap().to_string();
        report.split("\n\n").nth(1).unwrap().to_owned()
    };
    assert_eq!(runs(new().then(cached).then(update)).await, runs(new().then(update)).await);
}

#[tokio::test(start_paused = true)]
async fn a_report_says_what_never_came_to_an_end() {
    #[derive(Debug)]
    struct SecretNotFound;

    let never = async |_, client| cached(client).await.ok().and(None::<()>).ok_or(SecretNotFound);
    let check = new().settles_on_error("secret not found");
    let report = check.reconcile(cached, never).await.unwrap().to_string();
    assert!(
        report.contains("what comes after the error that it ends with: SecretNotFound"),
        "{report}"
    );

    let holds = async |it| merge(&things(it), json!({"metadata": {"finalizers": ["a.b/c"]}})).await;
    let report =
        new().setup(holds).then(delete).reconcile(cached, sound).await.unwrap().to_string();
    assert!(report.contains("the end of the delete of things.retry.example.com/a"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn verify_may_rely_on_a_step_that_a_rival_has_ruled_out() {
    let holds = async |client| {
        let (api, params) = (things(client), kube::api::PostParams::default());
        let mut thing = api.get("a").await?;
        thing.finalizers_mut().push("a.b/c".into());
        api.replace("a", &params, &thing).await
    };
    let check =
        new().then(holds).then(delete).rival(delete).verify(async |it| things(it).get("a").await);
    let report = check.reconcile(cached, with_finalizer).await.unwrap().to_string();
    assert!(report.contains("`verify` after your rival"), "{report}");
}
