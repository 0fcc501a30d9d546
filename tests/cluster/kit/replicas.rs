//! `run_replicas`: a loser may give way, and two may not win.

use std::fmt::Debug;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Class, classify, retry};
use retry_testkit::FailureKind::{NotRetried, NothingToCheck, Undisturbed, WrongState};
use serde_json::json;
use test_cluster::counter;

use super::sound::increment;
use super::{Verdict, check, fails, maps, merge, on_both_servers, snapshot};

pub async fn expired_lease(client: Client) -> Result<Lease> {
    let lease = json!({
        "metadata": {"name": "a"},
        "spec": {"holderIdentity": "gone", "renewTime": "2020-01-01T00:00:00.000000Z"},
    });
    let lease = serde_json::from_value(lease).unwrap();
    Api::default_namespaced(client).create(&PostParams::default(), &lease).await
}

/// Whether this replica took the lease.
async fn acquire(client: Client, index: usize, with_version: bool) -> Result<bool> {
    let api = Api::<Lease>::default_namespaced(client);
    let (live, now) = (api.get("a").await?, Timestamp::now());
    if live.spec.as_ref().unwrap().renew_time.as_ref().unwrap().0 + Duration::from_mins(1) > now {
        return Ok(false);
    }
    let spec = json!({"holderIdentity": format!("pod-{index}"), "renewTime": format!("{now:.6}")});
    let mut patch = json!({"spec": spec});
    if with_version {
        patch["metadata"] = json!({"resourceVersion": live.resource_version()});
    }
    merge(&api, patch).await.map(|_| true)
}

pub async fn acquire_or_give_way(client: Client, index: usize) -> Result<bool> {
    match acquire(client, index, true).await {
        Err(error) if classify!(&error) == Class::Conflict => Ok(false),
        result => result,
    }
}

pub async fn replicas<T: Debug, E: Debug>(
    replica: impl AsyncFn(Client, usize) -> Result<T, E>,
) -> Verdict {
    on_both_servers(async |check| check.setup(expired_lease).run_replicas(&replica).await).await
}

#[tokio::test]
async fn an_expired_lease_that_is_taken_with_no_version_has_two_leaders() {
    let wrong = async |client, index| acquire(client, index, false).await;
    fails(replicas(wrong).await, WrongState, "two-leaders");
    let sound =
        async |it: Client, index| retry!(async { acquire(it.clone(), index, true).await }).await;
    replicas(sound).await.unwrap();
}

#[tokio::test]
async fn a_loser_may_return_false_or_an_error() {
    snapshot("one-leader", &replicas(acquire_or_give_way).await.unwrap().to_string());
    replicas(async |client, index| acquire(client, index, true).await).await.unwrap();
    let errs_if_held = async |client, index| match acquire(client, index, true).await {
        Ok(false) => Err("it is held"),
        result => Ok(result.is_ok()),
    };
    replicas(errs_if_held).await.unwrap();
}

#[tokio::test]
async fn two_that_succeed_are_two_leaders_where_one_fails_in_each_order() {
    let claim = async |client, index, with_version| {
        anyhow::ensure!(acquire(client, index, with_version).await?, "it is held");
        Ok(())
    };
    let wrong = replicas(async |client, index| claim(client, index, false).await).await;
    assert_eq!(wrong.unwrap_err().kind(), WrongState);
    replicas(async |client, index| claim(client, index, true).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn each_replica_is_raced() {
    for careless in 0..2 {
        let replica = async |client, index| acquire(client, index, index != careless).await;
        let failure = check().setup(expired_lease).run_replicas(replica).await.unwrap_err();
        assert_eq!(failure.kind(), WrongState, "{failure}");
    }
}

#[tokio::test]
async fn a_loser_must_leave_the_objects_as_a_serial_order_does() {
    let unretried = async |client, _| counter::increment(&maps(client), "a").await.map(drop);
    fails(replicas(unretried).await, WrongState, "gave-way-too-soon");
    let ticket = async |client, _| increment(client, "a").await.map(|it| counter::value(&it));
    replicas(ticket).await.unwrap();
}

#[tokio::test]
async fn a_value_may_hold_a_time_and_no_other_noise() {
    let timed = async |client, index| {
        acquire_or_give_way(client, index).await.map(|leads| leads.then(Timestamp::now))
    };
    replicas(timed).await.unwrap();
    let whole =
        async |client, _| increment(client, "a").await.map(|it| it.metadata.resource_version);
    fails(check().run_replicas(whole).await, NothingToCheck, "noisy-value");
}

#[tokio::test(start_paused = true)]
async fn replicas_that_fail_only_read_panic_or_always_wait() {
    fails(check().run_replicas(acquire_or_give_way).await, Undisturbed, "both-fail");
    let reads = async |client, _| counter::read(&maps(client), "a").await;
    assert_eq!(check().run_replicas(reads).await.unwrap_err().kind(), NothingToCheck);

    let panics = async |client, index| {
        assert!(acquire(client, index, true).await.is_ok(), "it must land");
        anyhow::Ok(())
    };
    let failure = check().setup(expired_lease).run_replicas(panics).await.unwrap_err();
    assert_eq!(failure.kind(), NotRetried, "{failure}");

    let lock = tokio::sync::Mutex::new(());
    let locks = async |client, index| {
        let _held = lock.lock().await;
        acquire(client, index, false).await
    };
    fails(check().setup(expired_lease).run_replicas(locks).await, NothingToCheck, "shared-lock");
}

#[tokio::test(start_paused = true)]
async fn a_replica_may_poll_for_a_lock_that_the_other_holds() {
    let replica = async |client, _| {
        let api = maps(client);
        while counter::create(&api, "lock").await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        counter::increment(&api, "a").await?;
        api.delete("lock", &kube::api::DeleteParams::default()).await.map(drop)
    };
    check().run_replicas(replica).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn verify_and_ignore_count_and_other_rivals_do_not() {
    let is_one = async |client| {
        anyhow::ensure!(counter::read(&maps(client), "a").await? == 1, "it isn't 1");
        Ok(())
    };
    let counts = async |client, _| increment(client, "a").await.map(drop);
    assert_eq!(check().verify(is_one).run_replicas(counts).await.unwrap_err().kind(), Undisturbed);

    let unretried = async |client, _| counter::increment(&maps(client), "a").await.map(drop);
    check().ignore("/data").run_replicas(unretried).await.unwrap();
    let is_two = async |client| counter::read(&maps(client), "a").await.map(|it| assert_eq!(it, 2));
    let failure = check().ignore("/data").verify(is_two).run_replicas(unretried).await.unwrap_err();
    assert_eq!(failure.kind(), WrongState, "{failure}");

    let report = check().rival(is_one).lose_replies().run_replicas(counts).await.unwrap();
    assert!(report.to_string().contains("`run_replicas` doesn't use"), "{report}");
}
