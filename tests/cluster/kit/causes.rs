//! A likely cause is one that the requests show, and code that follows its advice passes.
//! The mistakes in `wrong`, `built_in`, `rivals` and `replicas` have their fixes there or in `sound`.

use std::convert::identity;

use anyhow::Context;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Class, Policy, classify, retry, retry_on_conflict, retrying};
use retry_testkit::FailureKind::{NotRetried, NothingToCheck, Undisturbed, WrongState};
use retry_testkit::{Check, FailureKind};
use serde_json::json;
use test_cluster::{Cluster, counter};

use super::built_in::{MINE, with_finalizer, with_thing};
use super::replicas::{acquire_or_give_way, expired_lease, replicas};
use super::sound::increment;
use super::wrong::{get_then_create, increment_by_test, put, record_event};
use super::{Verdict, check, maps, merge, things, verdict};
use crate::thing::{Thing, set_status};

/// The cause must hold `advice`, and none of `wrong_advice`.
#[track_caller]
pub fn advises(verdict: Verdict, kind: FailureKind, advice: &str, wrong_advice: &[&str]) {
    let failure = verdict.unwrap_err();
    let text = failure.to_string();
    let cause = text.split_once("Likely cause: ").map_or("", |it| it.1);
    assert!(failure.kind() == kind && cause.contains(advice), "{failure}");
    assert!(!wrong_advice.iter().any(|it| cause.contains(it)), "{failure}");
}

const ON: &[&str] = &["`on`", "on = ["];

fn done_if<T>(class: Class, result: Result<T>) -> Result<()> {
    result.map(drop).or_else(|error| if classify!(&error) == class { Ok(()) } else { Err(error) })
}

async fn delete(client: Client) -> Result<()> {
    maps(client).delete("a", &DeleteParams::default()).await.map(drop)
}

#[tokio::test]
async fn an_object_that_is_gone_counts_as_done() {
    let call = async |client| increment(client, "a").await;
    advises(verdict(|it| it.rival(delete), call).await, NotRetried, "Count \"gone\" as done", ON);
    let advised = async |client| done_if(Class::NotFound, call(client).await);
    verdict(|check| check.rival(delete), advised).await.unwrap();

    advises(verdict(Check::lose_replies, delete).await, NotRetried, "Count that reply as done", ON);
    let advised = async |client| done_if(Class::NotFound, delete(client).await);
    verdict(Check::lose_replies, advised).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a real API server, for apply: run it under scripts/with-apiserver"]
async fn a_field_of_another_manager_is_forced_or_dropped() {
    let real = Cluster::real().await.unwrap().client();
    let apply = async |client, params: PatchParams, data| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        maps(client).patch("a", &params, &Patch::Apply(map)).await
    };
    let run = async |params: PatchParams, data: serde_json::Value| {
        Check::new(Client::new)
            .against(async |request| real.send(request).await)
            .setup(async |client| counter::create(&maps(client), "a").await)
            .rival(async |it| apply(it, PatchParams::apply("other"), json!({"x": "theirs"})).await)
            .run(async |client| apply(client, params.clone(), data.clone()).await)
            .await
    };
    let (mine, both) = (PatchParams::apply("mine"), json!({"x": "mine", "y": "mine"}));
    advises(run(mine.clone(), both.clone()).await, NotRetried, "Force the apply", ON);
    run(mine.clone().force(), both).await.unwrap();
    run(mine, json!({"y": "mine"})).await.unwrap();
}

#[tokio::test]
async fn kubes_finalizer_is_run_again_as_the_controller_would() {
    let rival = async |client| {
        let add = |live: &mut Thing| live.finalizers_mut().push("example.com/other".into());
        retrying!(things(client), Policy::DEFAULT).modify("a", add).await
    };
    let failed = verdict(|check| check.rival(rival), with_finalizer).await;
    advises(failed, NotRetried, "kube's `finalizer()`", &["`on`", "patch_rejected"]);
    let advised = async |client: Client| match with_finalizer(client.clone()).await {
        Err(_) => with_finalizer(client).await,
        done => done,
    };
    verdict(|check| check.rival(rival), advised).await.unwrap();
    let read = async |client| things(client).get_opt("a").await;
    check()
        .rival(rival)
        .reconcile(read, async |_, client| with_finalizer(client).await)
        .await
        .unwrap();
}

#[tokio::test]
async fn on_is_named_only_to_code_that_has_it() {
    advises(verdict(identity, increment_by_test).await, NotRetried, "`retrying!`", ON);
    let helper =
        async |it| retrying!(maps(it), Policy::DEFAULT).modify("a", counter::add_one).await;
    verdict(identity, helper).await.unwrap();

    let twins = verdict(|check| check.rival(get_then_create), get_then_create).await;
    advises(twins, NotRetried, "`ensure_created`", ON);
    let new = counter::new("new");
    let helper = async |it| retrying!(maps(it), Policy::DEFAULT).ensure_created(&new).await;
    verdict(|check| check.rival(helper), helper).await.unwrap();

    let call = async |it: Client| retry!(async { get_then_create(it.clone()).await }).await;
    let twins = verdict(|check| check.rival(call), call).await;
    advises(twins, NotRetried, "`on = [conflict, already_exists]`", &[]);

    // With no read before it, a second create would fail as the first did.
    let blind =
        async |it: Client| retry!(async { counter::create(&maps(it.clone()), "new").await }).await;
    advises(verdict(|check| check.rival(blind), blind).await, NotRetried, "`ensure_created`", ON);
}

#[tokio::test]
async fn a_policy_that_leaves_out_conflicts_or_has_one_step() {
    let once = async |client: &Client| counter::increment(&maps(client.clone()), "a").await;
    let call = async |it| retry!(on = [throttled], async { once(&it).await }).await;
    advises(verdict(identity, call).await, NotRetried, "Add `conflict` to `on`", &["Put"]);
    let advised = async |it| retry!(on = [throttled, conflict], async { once(&it).await }).await;
    verdict(identity, advised).await.unwrap();

    let call = async |it| retry!(steps = 1, async { once(&it).await }).await;
    advises(verdict(identity, call).await, NotRetried, "`steps`", &["Put"]);
    verdict(identity, async |it| retry!(steps = 2, async { once(&it).await }).await).await.unwrap();
}

#[tokio::test]
async fn a_fallback_patch_is_dropped_for_a_retry() {
    let call = async |client| {
        let api = maps(client);
        let mut live = api.get("a").await?;
        counter::add_one(&mut live);
        match put(&api, &live).await {
            Err(_) => merge(&api, json!({"data": live.data})).await,
            written => written,
        }
    };
    let advised = async |client| increment(client, "a").await;
    let failed = verdict(|check| check.rival(advised), call).await;
    advises(failed, WrongState, "Drop that fallback", &["thrown away"]);
    verdict(|check| check.rival(advised), advised).await.unwrap();
}

#[tokio::test]
async fn a_retry_that_skips_the_second_write_gets_one_for_each() {
    #[retry_on_conflict]
    async fn mark(client: Client, names: &[&str]) -> Result<()> {
        let api = maps(client);
        for name in names {
            let mut live = api.get(name).await?;
            if live.labels_mut().insert("done".into(), "yes".into()).is_some() {
                break;
            }
            put(&api, &live).await?;
        }
        Ok(())
    }
    #[retry_on_conflict]
    async fn spec_and_status(client: Client) -> Result<Thing> {
        let api = things(client);
        let mut live = api.get("a").await?;
        if live.spec["n"].is_null() {
            live.spec["n"] = json!(1);
            live = api.replace("a", &PostParams::default(), &live).await?;
            live.status = Some(json!({"n": 1}));
            live = api.replace_status("a", &PostParams::default(), &live).await?;
        }
        Ok(live)
    }
    let both = verdict(identity, async |client| mark(client, &["a", "b"]).await).await;
    for failed in [both, verdict(identity, spec_and_status).await] {
        advises(failed, WrongState, "the retry skipped", &["thrown away", "`drain`"]);
    }
    let advised = async |client: Client| {
        mark(client.clone(), &["a"]).await?;
        mark(client, &["b"]).await
    };
    verdict(identity, advised).await.unwrap();
}

#[tokio::test]
async fn a_value_from_before_the_retry_is_computed_inside_it() {
    let call = async |client| {
        let api = maps(client);
        let next = counter::read(&api, "a").await? + 1;
        let call = retry!(async {
            let mut live = api.get("a").await?;
            live.data.get_or_insert_default().insert("count".into(), next.to_string());
            put(&api, &live).await
        });
        call.await
    };
    let labels_too = async |client: Client| {
        merge(&maps(client.clone()), json!({"metadata": {"labels": {"a": "b"}}})).await?;
        increment(client, "a").await
    };
    let advised = async |client| increment(client, "a").await;
    let (twins, other) =
        (verdict(|it| it.rival(call), call), verdict(|it| it.rival(labels_too), call));
    for failed in [twins.await, other.await] {
        advises(failed, WrongState, "Compute it inside", &["`drain`", "old copy"]);
    }
    verdict(|check| check.rival(labels_too), advised).await.unwrap();
}

#[tokio::test]
async fn a_patch_that_the_server_finds_invalid_gets_a_version() {
    let deleting = |check| {
        let held =
            json!({"metadata": {"finalizers": [MINE, "example.com/other", "example.com/last"]}});
        with_thing(held)(check)
            .setup(async |client| things(client).delete("a", &DeleteParams::default()).await)
            .rival(async |client| release(client, "example.com/other").await)
    };
    let call = async |client| {
        let api = things(client);
        let call = retry!(async {
            let mut finalizers = api.get("a").await?.finalizers().to_vec();
            finalizers.retain(|it| it != MINE);
            merge(&api, json!({"metadata": {"finalizers": finalizers}})).await
        });
        call.await
    };
    advises(verdict(deleting, call).await, NotRetried, "has no resourceVersion", &["`when`"]);
    verdict(deleting, async |client| release(client, MINE).await).await.unwrap();
}

async fn release(client: Client, finalizer: &str) -> Result<()> {
    let remove = |live: &mut Thing| live.finalizers_mut().retain(|it| it != finalizer);
    retrying!(things(client), Policy::DEFAULT).modify("a", remove).await.map(drop)
}

#[tokio::test]
async fn a_call_that_gives_way_on_purpose_is_checked_as_replicas() {
    #[retry_on_conflict]
    async fn claim(client: Client, index: usize) -> anyhow::Result<()> {
        let api = maps(client);
        let mut live = api.get("a").await?;
        let held = live.labels_mut().insert("owner".into(), index.to_string());
        anyhow::ensure!(held.is_none(), "it is held");
        put(&api, &live).await.map(drop).context("can't claim")
    }
    let call = async |client| acquire_or_give_way(client, 0).await;
    advises(verdict(|it| it.setup(expired_lease), call).await, WrongState, "`run_replicas`", &[]);
    replicas(acquire_or_give_way).await.unwrap();

    let twins =
        verdict(|it| it.rival(async |it| claim(it, 1).await), async |it| claim(it, 0).await);
    advises(twins.await, NotRetried, "`run_replicas`", &[]);
    replicas(claim).await.unwrap();
}

#[tokio::test]
async fn an_event_for_a_failed_attempt_is_recorded_after_the_retry() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<ConfigMap> {
        let written = counter::increment(&maps(client.clone()), "a").await;
        record_event(client).await?;
        written
    }
    advises(verdict(identity, call).await, WrongState, "each attempt creates an object", &[]);
    let advised = async |client: Client| {
        increment(client.clone(), "a").await?;
        record_event(client).await
    };
    verdict(identity, advised).await.unwrap();
}

#[tokio::test]
async fn an_old_copy_after_a_new_read_gives_way_to_the_new_one() {
    let call = async |client| {
        let api = maps(client);
        let mut old = api.get("a").await?;
        counter::add_one(&mut old);
        let call = retry!(allow = [stale_write], async {
            api.get("a").await?;
            put(&api, &old).await
        });
        call.await
    };
    advises(verdict(identity, call).await, NotRetried, "writes the old copy", &[]);
    verdict(identity, async |client| increment(client, "a").await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_check_that_lacks_an_object_or_a_rival_gets_one() {
    let call = async |client| increment(client, "new").await;
    advises(check().run(call).await, Undisturbed, "`setup`", &[]);
    let create = async |client| counter::create(&maps(client), "new").await;
    check().setup(create).run(call).await.unwrap();

    let new = counter::new("new");
    let call = async |it| retrying!(maps(it), Policy::DEFAULT).ensure_created(&new).await;
    advises(check().run(call).await, NothingToCheck, "add `.rival`", &[]);
    check().rival(call).run(call).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn where_the_requests_show_no_cause_none_is_given() {
    let fails_by_itself = async |client| increment(client, "a").await.map_or(Ok(()), |_| Err("no"));
    let fails_after_a_retry = async |client| {
        let api = maps(client);
        let call = retry!(attempt = attempt, async {
            counter::increment(&api, "a").await?;
            anyhow::ensure!(attempt == 1, "not again");
            Ok(())
        });
        call.await
    };
    for failed in [check().run(fails_by_itself).await, check().run(fails_after_a_retry).await] {
        let text = failed.unwrap_err().to_string();
        assert!(text.contains("Requests:") && !text.contains("Likely cause"), "{text}");
    }
}

#[tokio::test]
async fn a_bystander_that_sets_a_field_of_the_calls_becomes_a_rival() {
    let [other, call] = ["Pending", "Ready"].map(|phase| {
        async move |client| set_status(&things(client), json!({"phase": phase})).await
    });
    advises(verdict(|it| it.bystander(other), call).await, WrongState, "`.rival`", &["whole"]);
    verdict(|check| check.rival(other), call).await.unwrap();
    verdict(|check| check.setup(other).bystander(other), call).await.unwrap();
}

#[tokio::test]
async fn a_helpers_closure_clones_what_it_took() {
    let call = async |client, takes: bool| {
        let wanted = std::cell::RefCell::new(Some(("key".to_owned(), "value".to_owned())));
        let add = |live: &mut ConfigMap| {
            live.labels_mut().extend(if takes { wanted.take() } else { wanted.borrow().clone() });
        };
        retrying!(maps(client), Policy::DEFAULT).modify("a", add).await
    };
    advises(verdict(identity, async |it| call(it, true).await).await, WrongState, "`take`", &[]);
    verdict(identity, async |client| call(client, false).await).await.unwrap();
}

#[tokio::test]
async fn a_rejected_patch_is_added_to_on() {
    let call = async |it: Client| retry!(async { increment_by_test(it.clone()).await }).await;
    advises(verdict(identity, call).await, NotRetried, "`on = [conflict, patch_rejected]`", &[]);
    let advised = async |it: Client| {
        retry!(on = [conflict, patch_rejected], async { increment_by_test(it.clone()).await }).await
    };
    verdict(identity, advised).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_call_with_nothing_to_do_or_replicas_with_one_lock_get_what_they_lack() {
    let clear = async |client| {
        let clear = |live: &mut ConfigMap| live.metadata.labels = None;
        retrying!(maps(client), Policy::DEFAULT).modify("a", clear).await
    };
    advises(check().run(clear).await, NothingToCheck, "`setup` leaves the object", &[]);
    let label = async |it| merge(&maps(it), json!({"metadata": {"labels": {"a": "b"}}})).await;
    check().setup(label).run(clear).await.unwrap();

    let locks = [(), ()].map(tokio::sync::Mutex::new);
    let replica = async |client, index, lock: usize| {
        let _held = locks[lock].lock().await;
        acquire_or_give_way(client, index).await
    };
    let shared =
        check().setup(expired_lease).run_replicas(async |it, index| replica(it, index, 0).await);
    advises(shared.await, NothingToCheck, "a lock of its own", &[]);
    let own = check()
        .setup(expired_lease)
        .run_replicas(async |it, index| replica(it, index, index).await);
    own.await.unwrap();
}

#[tokio::test]
async fn verify_allows_the_annotations_of_others() {
    let call = async |client| increment(client, "a").await;
    let lacks = async |client, prefix| {
        let live = maps(client).get("a").await?;
        anyhow::ensure!(!live.annotations().keys().any(|it| it.starts_with(prefix)), "it has one");
        Ok(())
    };
    let failed = verdict(|it| it.verify(async |it| lacks(it, "").await), call).await;
    advises(failed, WrongState, "annotations that it doesn't know", &[]);
    verdict(|it| it.verify(async |it| lacks(it, "example.com").await), call).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_gives_way_is_not_told_to_retry() {
    let locks = async |client, gives_error: bool| {
        let api = maps(client);
        if let Err(error) = counter::create(&api, "lock").await {
            return if gives_error { Err(error) } else { Ok(false) };
        }
        counter::increment(&api, "a").await?;
        api.delete("lock", &DeleteParams::default()).await.map(|_| true)
    };
    let takes_jobs = async |client, _| {
        let (api, mut taken) = (maps(client), 0);
        for name in ["a", "b"] {
            let mut job = api.get(name).await?;
            let is_free = job.labels_mut().insert("taken".into(), "yes".into()).is_none();
            taken += u32::from(is_free && put(&api, &job).await.is_ok());
        }
        anyhow::Ok(taken)
    };
    for failed in [
        check().run_replicas(async |client, _| locks(client, true).await).await,
        check().run_replicas(async |client, _| locks(client, false).await).await,
        check().run_replicas(takes_jobs).await,
    ] {
        let text = failed.unwrap_err().to_string();
        assert!(text.starts_with("WrongState") && !text.contains("Likely cause"), "{text}");
    }
    // The steps that take the claim pass by themselves.
    check()
        .run_replicas(async |it, _| counter::create(&maps(it), "lock").await.map(drop))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_replica_that_ignores_its_conflict_returns_it() {
    let replica = async |client, index: usize, returns_it: bool| {
        let api = maps(client);
        let mut live = api.get("a").await?;
        if live.labels_mut().insert("owner".into(), index.to_string()).is_some() {
            return Ok(false);
        }
        match put(&api, &live).await {
            Err(error) if returns_it => Err(error),
            _ => Ok(true),
        }
    };
    let failed = replicas(async |client, index| replica(client, index, false).await).await;
    advises(failed, WrongState, "thrown away", &["`run_replicas`"]);
    replicas(async |client, index| replica(client, index, true).await).await.unwrap();
}
