//! Named policies, the builders and the budget.

use std::panic::catch_unwind;
use std::time::Duration;

use retry_runtime::{Class, Policy, policy, retry, retry_on_conflict};
use test_cluster::replies;

use crate::flaky::{called, fails, lands, ms, refuse, write};

const TEAM: Policy = policy!(steps = 7, base = "20ms", on = [conflict, already_exists]);
const _: () = assert!(TEAM.max_total_wait().as_millis() < 200);

#[test]
fn the_budget_is_the_sum_of_the_longest_waits() {
    const ENDLESS: Duration =
        policy!(steps = u32::MAX, base = "1ns", factor = 1.000_000_001).max_total_wait();
    assert_eq!(Policy::DEFAULT.max_total_wait(), ms(44));
    assert_eq!(Policy::BACKOFF.max_total_wait(), ms(341));
    assert_eq!(TEAM.max_total_wait(), ms(132));
    assert_eq!(policy!().max_total_wait(), ms(44));
    assert_eq!(policy!(steps = 1).max_total_wait(), ms(0));
    assert_eq!(policy!(steps = 1001, jitter = full).max_total_wait(), ms(10_000));
    assert_eq!(policy!(base = adaptive, cap = "1s", jitter = 0).max_total_wait(), ms(4000));
    assert_eq!(policy!(steps = unlimited, timeout = "2min").max_total_wait(), ms(120_000));
    assert_eq!(policy!(policy = TEAM, timeout = "50ms").max_total_wait(), ms(50));
    assert!(ENDLESS > ms(60_000));
}

#[test]
fn the_budget_of_contended_never_grows() {
    assert!(Policy::CONTENDED.max_total_wait() <= ms(60_000));
}

#[tokio::test(start_paused = true)]
async fn options_override_the_policy_in_any_order() {
    const DERIVED: Policy = policy!(jitter = 0, policy = TEAM, steps = 3);
    assert_eq!(fails(retry!(policy = DERIVED, async { refuse() })).await, (3, 40));
    assert_eq!(
        fails(retry!(steps = 2, policy = TEAM, jitter = 0, async { refuse() })).await,
        (2, 20)
    );
    assert_eq!(fails(retry!(policy = TEAM, on = [not_found], async { refuse() })).await, (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_policy_may_come_from_self_or_an_argument_and_is_evaluated_once() {
    struct Reconciler {
        policy: Policy,
    }

    impl Reconciler {
        #[retry_on_conflict(policy = self.policy)]
        async fn own(&mut self) -> kube::Result<()> {
            self.policy = self.policy.steps(1);
            write().await
        }
    }

    #[retry_on_conflict(policy = Policy::DEFAULT.steps(steps + called()).base(base).factor(2.0).cap(ms(3)).jitter(0.0))]
    async fn built(steps: u32, base: Duration) -> kube::Result<()> {
        refuse()
    }

    lands(async { Reconciler { policy: TEAM }.own().await }).await;
    assert_eq!(fails(built(3, ms(1))).await, (1 + 4, 1 + 2 + 3));
}

#[test]
fn a_builder_names_the_option_that_is_out_of_range() {
    let message =
        |build: fn() -> Policy| *catch_unwind(build).unwrap_err().downcast::<&str>().unwrap();
    assert!(message(|| Policy::DEFAULT.steps(0)).contains("`steps`"));
    assert!(message(|| Policy::DEFAULT.factor(0.5)).contains("`factor`"));
    assert!(message(|| Policy::DEFAULT.factor(f64::NAN)).contains("`factor`"));
    assert!(message(|| Policy::DEFAULT.factor(f64::INFINITY)).contains("`factor`"));
    assert!(message(|| Policy::DEFAULT.jitter(1.1)).contains("`jitter`"));
    assert!(message(|| Policy::DEFAULT.jitter(-0.1)).contains("`jitter`"));
    assert!(message(|| Policy::DEFAULT.jitter(f64::NAN)).contains("`jitter`"));
    assert!(message(|| Policy::DEFAULT.on(&[Class::Other])).contains("`on`"));
}

#[tokio::test(start_paused = true)]
async fn steps_may_be_a_constant_of_any_integer_type() {
    const RETRIES: usize = 3;
    const SMALL: i8 = 2;
    assert_eq!(fails(retry!(steps = RETRIES, async { refuse() })).await.0, 3);
    assert_eq!(fails(retry!(steps = SMALL + 2, async { refuse() })).await.0, 4);
}

#[tokio::test(start_paused = true)]
async fn a_constant_policys_timeout_bounds_unlimited_steps() {
    const TIMED: Policy = policy!(timeout = "95ms", jitter = 0);
    let call = retry!(policy = TIMED, steps = unlimited, async { refuse() });
    assert_eq!(fails(call).await, (10, 90));
    assert_eq!(policy!(policy = TIMED, steps = unlimited).max_total_wait(), ms(95));
}

#[tokio::test(start_paused = true)]
async fn also_on_keeps_the_classes_of_the_policy() {
    const ADDED: Policy = policy!(also_on = [not_found], policy = TEAM);

    #[retry_on_conflict(policy = policy, also_on = [already_exists])]
    async fn library(policy: Policy, reply: &str) -> kube::Result<()> {
        called();
        Err(replies::error(reply))
    }

    let callers = Policy::DEFAULT.on(&[Class::NotFound]);
    for (reply, attempts) in [("already-exists", 5), ("not-found", 5), ("stale-replace", 1)] {
        assert_eq!(fails(library(callers, reply)).await.0, attempts, "{reply}");
    }
    assert_eq!(fails(retry!(also_on = [conflict], on = [], async { refuse() })).await.0, 5);
    assert!(ADDED.to_string().ends_with("on = [conflict, already_exists, not_found]"));
    let parsed: Policy = "also_on = [not_found], on = [forbidden]".parse().unwrap();
    assert!(parsed.to_string().ends_with("on = [not_found, forbidden]"));
}
