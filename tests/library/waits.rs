//! How often a body runs, and how long the waits are.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use kube::core::Status;
use retry_runtime::{Class, Classify, Policy, Rules, retry, retry_on_conflict};
use test_cluster::replies::{self, conflict};
use tokio::time::{sleep, timeout};

use crate::flaky::{called, fails, measure, ms, refuse};

/// How many calls a body that always conflicts gets under these options, and in how long.
macro_rules! under {
    ($($options:tt)*) => {{
        #[retry_on_conflict($($options)*)]
        async fn refused() -> kube::Result<()> {
            refuse()
        }
        fails(refused()).await
    }};
}

#[tokio::test(start_paused = true)]
async fn the_default_is_client_gos_default_retry() {
    for _ in 0..50 {
        assert!(matches!(under!(), (5, 40..=44)));
        assert!(matches!(under!(steps = 5, base = "10ms"), (5, 40..=44)));
    }
}

#[tokio::test(start_paused = true)]
async fn four_steps_by_five_is_client_gos_default_backoff() {
    for _ in 0..50 {
        assert!(matches!(under!(steps = 4, base = "10ms", factor = 5), (4, 310..=341)));
        assert!(matches!(under!(policy = Policy::BACKOFF), (4, 310..=341)));
    }
}

#[tokio::test(start_paused = true)]
async fn reaching_the_cap_does_not_end_the_attempts() {
    assert_eq!(under!(steps = 6, factor = 2, cap = "25ms", jitter = 0), (6, 10 + 20 + 25 * 3));
    assert_eq!(under!(base = "1s", cap = "5ms", jitter = 0,), (5, 20));
}

#[tokio::test(start_paused = true)]
async fn the_body_always_runs() {
    assert_eq!(under!(steps = 1), (1, 0));
    assert_eq!(under!(timeout = "0s"), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn no_wait_follows_the_last_attempt() {
    assert_eq!(under!(steps = 2, base = "1s", jitter = 0), (2, 1000));
}

#[tokio::test(start_paused = true)]
async fn the_backoff_saturates_at_a_day() {
    const DAY: u128 = 24 * 60 * 60 * 1000;
    assert_eq!(under!(steps = 200, base = "24h", factor = 1e300, jitter = 1), (200, 199 * DAY));
    assert_eq!(under!(steps = 2, base = Duration::MAX, timeout = Duration::MAX), (2, DAY));
    assert_eq!(under!(steps = 200, base = "0s", factor = 1e300), (200, 0));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_never_cuts_a_write_short() {
    let slow_write = retry!(steps = 5, timeout = "1s", async {
        sleep(ms(5000)).await;
        Ok::<_, kube::Error>(called())
    });
    assert!(matches!(measure(slow_write).await, (Ok(1), 1, 5000)));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_returns_the_last_real_error() {
    #[retry_on_conflict(steps = unlimited, timeout = "35ms", jitter = 0)]
    async fn refused() -> Result<(), String> {
        Err(format!("{}: {}", called(), conflict()))
    }
    let (result, _, took) = measure(refused()).await;
    assert_eq!((result, took), (Err(format!("4: {}", conflict())), 30));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_counts_the_attempts_too_and_steps_still_apply() {
    let slow = retry!(steps = unlimited, timeout = "250ms", jitter = 0, async {
        sleep(ms(100)).await;
        refuse()
    });
    assert_eq!(fails(slow).await, (3, 320));
    assert_eq!(under!(steps = 3, timeout = "1h", jitter = 0), (3, 20));
    assert_eq!(under!(steps = unlimited, timeout = "30ms", jitter = 0), (4, 30));
}

#[tokio::test(start_paused = true)]
async fn durations_are_read_as_people_write_them() {
    const BASE: Duration = ms(7);
    const STEPS: u32 = 2;
    const FACTOR: u8 = 3;
    assert_eq!(under!(steps = 2, jitter = 0, base = "10 ms"), (2, 10));
    assert_eq!(under!(steps = 2, jitter = 0, base = "1.5s"), (2, 1500));
    assert_eq!(under!(steps = 2, jitter = 0, base = "2min"), (2, 120_000));
    assert_eq!(under!(steps = 2, jitter = 0, base = "1m 30s"), (2, 90_000));
    assert_eq!(under!(steps = STEPS + 1, jitter = 0.0, base = BASE, factor = FACTOR), (3, 28));
    assert_eq!(under!(steps = 3, jitter = 0, factor = 1.5), (3, 25));
}

#[tokio::test(start_paused = true)]
async fn jitter_spreads_the_waits() {
    let (mut added, mut full) = (BTreeSet::new(), BTreeSet::new());
    fastrand::seed(409);
    for _ in 0..300 {
        added.insert(under!(steps = 2, jitter = 0.5).1);
        full.insert(under!(steps = 2, jitter = full).1);
    }
    assert_eq!(added, (11..=15).collect());
    assert_eq!(full, (1..=10).collect());
}

#[tokio::test(start_paused = true)]
async fn an_adaptive_wait_follows_the_attempts_time_up_to_the_cap() {
    async fn wait_after(attempt: u64) -> u128 {
        let call = retry!(steps = 2, base = adaptive, cap = "10s", jitter = 0, async {
            sleep(ms(attempt)).await;
            refuse()
        });
        fails(call).await.1 - 2 * u128::from(attempt)
    }
    assert!(wait_after(0).await > 0);
    assert_eq!(wait_after(50).await, 10 * wait_after(5).await);
    assert_eq!(wait_after(60_000).await, 10_000);
}

#[tokio::test(start_paused = true)]
async fn an_adaptive_wait_goes_by_the_mean_of_the_failed_attempts() {
    let mut waits = Vec::new();
    let call = retry!(
        steps = 4,
        base = adaptive,
        cap = "10s",
        jitter = 0,
        attempt = attempt,
        observe = |event| waits.extend(event.wait()),
        async {
            sleep(ms(if attempt == 1 { 120 } else { 0 })).await;
            refuse()
        }
    );
    assert!(call.await.is_err());
    assert_eq!(waits, [waits[0], waits[0] / 2, waits[0] / 3]);
}

#[tokio::test(start_paused = true)]
async fn contended_keeps_trying_for_a_minute() {
    let (calls, took) = fails(retry!(policy = Policy::CONTENDED, async { refuse() })).await;
    assert!((58_000..=60_001).contains(&took), "{took}");
    assert!((30..200).contains(&calls), "{calls}");
}

#[tokio::test(start_paused = true)]
async fn a_zero_wait_still_lets_other_tasks_run() {
    let other = tokio::spawn(async {});
    let call = retry!(base = "0s", async { if other.is_finished() { Ok(()) } else { refuse() } });
    assert!(matches!(measure(call).await, (Ok(()), 1, 0)));
}

#[tokio::test(start_paused = true)]
async fn the_wait_is_as_long_as_the_server_asks_or_the_call_ends() {
    async fn asked(seconds: u32, policy: Policy) -> (u32, u128) {
        let call = retry!(policy = policy, steps = 2, jitter = 0, on = [throttled], async {
            called();
            let kube::Error::Api(mut status) = replies::error("eviction-blocked") else { panic!() };
            status.details.as_mut().unwrap().retry_after_seconds = seconds;
            Err::<(), _>(kube::Error::Api(status))
        });
        fails(call).await
    }
    let default = Policy::DEFAULT;
    assert_eq!(asked(60, default.cap(ms(1))).await, (2, 60_000));
    assert_eq!(asked(1, default.base(ms(3000))).await, (2, 3000));
    assert_eq!(asked(61, default).await, (1, 0));
    assert_eq!(asked(61, default.timeout(ms(61_000))).await, (2, 61_000));
    assert_eq!(asked(10, default.timeout(ms(9999))).await, (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_server_is_heard_through_a_type_that_classifies_itself() {
    #[derive(Debug, thiserror::Error)]
    #[error("evicting")]
    struct Busy(#[source] kube::Error);

    impl Classify for Busy {
        fn class(&self) -> Class {
            Class::Conflict
        }
    }

    let call = retry!(steps = 2, async { Err::<(), _>(Busy(replies::error("eviction-blocked"))) });
    assert_eq!(fails(call).await.1, 10_000);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_stops_the_retries() {
    let cancelled = async {
        assert!(timeout(ms(15), retry!(async { refuse() })).await.is_err());
        sleep(ms(1000)).await;
    };
    assert_eq!(measure(cancelled).await.1, 2);
}

#[tokio::test(start_paused = true)]
async fn a_panic_passes_through_unretried() {
    let call = retry!(async {
        assert!(called() > 1, "on purpose");
        refuse()
    });
    assert_eq!(fails(AssertUnwindSafe(call).catch_unwind()).await, (1, 0));
}

#[tokio::test(start_paused = true)]
async fn the_servers_waits_come_on_top_of_the_budget_and_a_timeout_bounds_them() {
    const THROTTLED: Policy = Policy::DEFAULT.on(&[Class::Throttled]);
    let throttled = |policy: Policy| {
        assert_eq!(Rules::new().max_total_wait(ms(44)).check(&policy), Ok(()));
        fails(retry!(policy = policy, async move {
            called();
            Err::<(), _>(kube::Error::Api(Status::failure("", "").with_code(429).boxed()))
        }))
    };
    assert_eq!(throttled(THROTTLED).await, (5, 4000));
    assert_eq!(throttled(THROTTLED.timeout(ms(2500))).await, (3, 2000));
}
