//! Policies that are known only at run time, under a crate's rules. Those hold for a whole binary,
//! so these tests have their own.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use retry_runtime::{
    Class, GiveUpReason, Policy, RetryEvent, Rules, retry, retry_on_conflict, retrying,
};
use test_cluster::{Cluster, counter, logged, replies};
use tokio::time::Instant;

const RULES: Rules = Rules::new()
    .max_steps(10)
    .max_total_wait(Duration::from_millis(500))
    .only_on(&[Class::Conflict, Class::Throttled])
    .allow_run_time_policies();

retry_runtime::enforce!(RULES);

#[retry_on_conflict(policy = policy, observe = |event| reason.set(event.reason()))]
async fn refuse(
    policy: Policy,
    reply: &str,
    runs: &Cell<u32>,
    reason: &Cell<Option<GiveUpReason>>,
) -> kube::Result<()> {
    runs.set(runs.get() + 1);
    Err(replies::error(reply))
}

#[derive(Debug, PartialEq)]
struct Ending {
    runs: u32,
    millis: u128,
    reason: Option<GiveUpReason>,
    /// The one that was logged.
    rule: Option<String>,
}

fn ending(runs: u32, millis: u128, reason: Option<GiveUpReason>, rule: Option<&str>) -> Ending {
    Ending { runs, millis, reason, rule: rule.map(str::to_owned) }
}

fn rule_in(log: &[String]) -> Option<String> {
    let mut rules = log.iter().filter_map(|line| Some((line, line.split_once("rule=\"")?.1)));
    let (line, rule) = rules.next()?;
    assert!(line.starts_with("WARN") && rules.next().is_none(), "{log:#?}");
    Some(rule.split('"').next()?.to_owned())
}

async fn run(policy: &str, reply: &str) -> Ending {
    let (policy, runs, reason) = (policy.parse().unwrap(), Cell::new(0), Cell::new(None));
    let started = Instant::now();
    let log = logged(async { assert!(refuse(policy, reply, &runs, &reason).await.is_err()) }).await;
    let millis = started.elapsed().as_millis();
    Ending { runs: runs.get(), millis, reason: reason.get(), rule: rule_in(&log) }
}

#[tokio::test(start_paused = true)]
async fn a_call_ends_at_the_first_rule_that_it_reaches() {
    use GiveUpReason::{Steps, Timeout};
    for (policy, expected) in [
        ("steps = 50", ending(10, 90, Some(Steps), Some("max_steps"))),
        ("steps = 50, base = 100ms", ending(6, 500, Some(Timeout), Some("max_total_wait"))),
        ("steps = 50, factor = 2", ending(6, 310, Some(Timeout), Some("max_total_wait"))),
        ("base = 1h", ending(1, 0, Some(Timeout), Some("max_total_wait"))),
        ("steps = unlimited, timeout = 1h", ending(10, 90, Some(Steps), Some("max_steps"))),
        // Its own timeout comes first.
        ("steps = 50, timeout = 25ms", ending(3, 20, Some(Timeout), None)),
    ] {
        assert_eq!(run(&format!("{policy}, jitter = 0"), "stale-replace").await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_classes_that_the_rules_allow_are_retried() {
    let policy = "on = [conflict, already_exists], jitter = 0";
    assert_eq!(run(policy, "already-exists").await, ending(1, 0, None, Some("only_on")));
    assert_eq!(run(policy, "stale-replace").await, ending(5, 40, Some(GiveUpReason::Steps), None));
    assert_eq!(run("steps = 1, on = already_exists", "already-exists").await.rule, None);
    assert_eq!(run("", "already-exists").await, ending(1, 0, None, None));
}

#[tokio::test(start_paused = true)]
async fn a_class_that_is_barred_on_a_later_attempt_is_not_retryable() {
    let (policy, reason) = (Policy::DEFAULT.also_on(&[Class::AlreadyExists]), Cell::new(None));
    let call =
        retry!(policy = policy, attempt = attempt, observe = |it| reason.set(it.reason()), async {
            Err::<(), _>(if attempt == 1 { replies::conflict() } else { replies::already_exists() })
        });
    let log = logged(async { assert!(call.await.is_err()) }).await;
    assert_eq!(reason.get(), Some(GiveUpReason::NotRetryable));
    assert_eq!(rule_in(&log).as_deref(), Some("only_on"));
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_keeps_the_rules_is_never_cut_short() {
    let steps = Some(GiveUpReason::Steps);
    let throttled = replies::all().find(|reply| reply.http == 429).unwrap().name;
    assert_eq!(run("steps = 10, jitter = 0", "stale-replace").await, ending(10, 90, steps, None));
    let at_the_limit = "steps = 6, base = 100ms, jitter = 0";
    assert_eq!(run(at_the_limit, "stale-replace").await, ending(6, 500, steps, None));
    // The waits that the server asks for don't count.
    let asked = run("on = [throttled]", &throttled).await;
    assert!(asked.runs == 5 && asked.millis >= 4000 && asked.rule.is_none(), "{asked:?}");

    let (rng, mut kept) = (&mut fastrand::Rng::with_seed(409), 0);
    for _ in 0..500 {
        let (steps, base, factor) = (rng.u32(1..12), rng.u32(..150), 1.0 + rng.f64());
        let more = ["", "jitter = full", "jitter = 1", "timeout = 500ms"][rng.usize(..4)];
        let policy = format!("steps = {steps}, base = {base}ms, factor = {factor}, {more}");
        if RULES.check(&policy.parse().unwrap()).is_ok() {
            assert_eq!(run(&policy, "stale-replace").await.rule, None, "{policy}");
            kept += 1;
        }
    }
    assert!(kept > 200, "{kept}");
}

#[tokio::test(start_paused = true)]
async fn a_block_is_held_with_any_option_unless_it_is_waived() {
    let (policy, runs) = (Policy::DEFAULT.steps(50), Cell::new(0));
    let refuse = || (runs.set(runs.get() + 1), Err::<(), _>(replies::conflict().to_string())).1;
    let never = std::future::pending::<()>;
    let give_up = |_, attempts: u32| attempts.to_string();
    let held =
        retry!(policy = policy, key = 1, until = never(), give_up = give_up, async { refuse() });
    assert_eq!((held.await, runs.take()), (Err("10".to_owned()), 10));
    let waived = retry!(policy = policy, waive = "a test", give_up = give_up, async { refuse() });
    assert_eq!((waived.await, runs.take()), (Err("50".to_owned()), 50));
}

#[tokio::test]
async fn a_helper_is_held_unless_it_is_waived() -> anyhow::Result<()> {
    thread_local!(static ATTEMPTS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) });
    fn note(event: &RetryEvent<'_>) {
        ATTEMPTS.with_borrow_mut(|it| it.extend(event.reason().map(|_| event.attempt())));
    }
    let tap = Cluster::start().await?.tap();
    let api = tap.api::<ConfigMap>();
    counter::create(&api, "a").await?;
    tap.lose_races("a", u32::MAX);
    let policy = Policy::DEFAULT.steps(15).base(Duration::ZERO).observe(note);

    let log = logged(async {
        assert!(retrying!(api, policy).modify("a", counter::add_one).await.is_err());
        let waived = retrying!(api, policy, waive = "a test");
        assert!(waived.modify("a", counter::add_one).await.is_err());
    });
    assert_eq!(rule_in(&log.await).as_deref(), Some("max_steps"));
    assert_eq!(ATTEMPTS.take(), [10, 15]);
    Ok(())
}
