//! Taking turns. The table of keys is shared by the process, so each test has keys of its own.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use retry_runtime::GiveUpReason::Stopped;
use retry_runtime::{Class, classify, retry, retry_on_conflict};
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio::{join, spawn};

use crate::flaky::{measure, ms, refuse};

type Done<T> = Result<T, String>;

/// Holds `key` for `millis`, and returns how many milliseconds it had waited for its turn.
pub async fn hold(key: &str, millis: u64) -> u128 {
    let asked = Instant::now();
    let held = retry!(key = key, async {
        let waited = asked.elapsed().as_millis();
        sleep(ms(millis)).await;
        Done::Ok(waited)
    });
    held.await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn equal_keys_take_turns_in_order_and_others_do_not_wait() {
    let waits = join_all(["order", "order", "another", "order"].map(|key| hold(key, 600))).await;
    assert_eq!(waits, [0, 600, 0, 1200]);
}

#[tokio::test(start_paused = true)]
async fn keys_are_shared_across_functions_and_only_borrowed() {
    #[retry_on_conflict(key = ("pods", namespace, name))]
    async fn owned(namespace: String, name: String) -> Done<String> {
        sleep(ms(10)).await;
        Ok(namespace + &name)
    }

    #[retry_on_conflict(key = ("pods", "shared", name))]
    async fn borrowed(name: &str) -> Done<()> {
        sleep(ms(10)).await;
        Ok(())
    }

    let both = async { join!(spawn(owned("shared".into(), "a".into())), spawn(borrowed("a"))) };
    let ((first, _), _, took) = measure(both).await;
    assert_eq!((first.unwrap(), took), (Ok("shareda".into()), 20));
}

#[tokio::test(start_paused = true)]
async fn no_turn_is_held_during_a_wait_and_the_key_is_evaluated_once() {
    let evaluated = Cell::new(0);
    let key = || {
        evaluated.set(evaluated.get() + 1);
        "waiting"
    };
    let waiting = retry!(key = key(), steps = 2, base = "500ms", jitter = 0, async { refuse() });
    let ((_, waited), calls, took) = measure(async { join!(waiting, hold("waiting", 700)) }).await;
    assert_eq!((waited, calls, took, evaluated.get()), (0, 2, 700, 1));
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_goes_straight_in() {
    let nested = retry!(key = "outer", async {
        sleep(ms(10)).await;
        retry!(key = "between", async { Done::Ok(hold("outer", 10).await) }).await
    });
    assert_eq!(join!(nested, hold("outer", 0)), (Ok(0), 20));
}

#[tokio::test(start_paused = true)]
async fn two_keys_in_opposite_orders_block_for_a_second() {
    let both = |first: &'static str, second| {
        retry!(key = first, async move {
            sleep(ms(10)).await;
            Done::Ok(hold(second, 10).await)
        })
    };
    let (one, other) = join!(both("left", "right"), both("right", "left"));
    assert_eq!((one, other), (Ok(1000), Ok(1000)));
}

#[tokio::test(start_paused = true)]
async fn waiters_go_ahead_once_the_queue_has_stood_still_for_eleven_seconds() {
    let waits = join_all([800, 800, 60_000, 5000, 5000].map(|millis| hold("stuck", millis))).await;
    assert_eq!(waits, [0, 800, 1600, 12_500, 12_500]);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_goes_ahead_at_its_timeout_and_the_rest_keep_their_places() {
    let started = Instant::now();
    let hurried = retry!(key = "hurried", timeout = "100ms", async { Done::Ok(started.elapsed()) });
    assert_eq!(join!(hold("hurried", 500), hurried, hold("hurried", 0)), (0, Ok(ms(100)), 500));
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_nobody_polls_blocks_no_one_for_good() {
    let (mut holder, mut next) = (pin!(hold("unpolled", 10)), pin!(hold("unpolled", 10)));
    assert!(futures::poll!(&mut holder).is_pending() && futures::poll!(&mut next).is_pending());
    assert_eq!(hold("unpolled", 0).await, 1000);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_holder_or_a_waiter_passes_the_turn_on() {
    let cancelled = |after| timeout(ms(after), hold("cancelled", 900));
    let (holder, waiter, last) = join!(cancelled(100), cancelled(50), hold("cancelled", 0));
    assert!(holder.is_err() && waiter.is_err());
    assert_eq!(last, 100);
}

#[tokio::test(start_paused = true)]
async fn a_panic_passes_the_turn_on() {
    #[retry_on_conflict(key = "panicking")]
    async fn panics() -> Done<()> {
        sleep(ms(100)).await;
        panic!("on purpose")
    }
    let (holder, next) = join!(spawn(panics()), spawn(hold("panicking", 0)));
    assert!(holder.unwrap_err().is_panic());
    assert_eq!(next.unwrap(), 100);
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_waiters_are_served_in_order_for_a_few_polls_each() {
    const WAITERS: usize = 10_000;
    let (polls, order) = (Rc::new(Cell::new(0)), Rc::new(RefCell::new(Vec::new())));
    let tasks = LocalSet::new();
    let entered = tasks.enter();
    for index in 0..WAITERS {
        let (polls, order) = (Rc::clone(&polls), Rc::clone(&order));
        spawn_local(async move {
            let mut call = pin!(hold("crowd", 10));
            let waited = poll_fn(|context| {
                polls.set(polls.get() + 1);
                call.as_mut().poll(context)
            });
            let waited = waited.await;
            order.borrow_mut().push((index, waited));
        });
    }
    drop(entered);
    tasks.await;
    assert!(order.take().into_iter().eq((0..WAITERS).map(|index| (index, 10 * index as u128))));
    assert!(polls.get() <= 8 * WAITERS, "{} polls", polls.get());
}

/// Reads a version, takes a while, and writes if the version still holds. It has one attempt.
async fn increment(key: &str, version: &AtomicU32, pause: impl AsyncFn()) -> Done<u32> {
    retry!(key = key, steps = 1, async {
        let read = version.load(SeqCst);
        pause().await;
        version.compare_exchange(read, read + 1, SeqCst, SeqCst).map_err(|_| "lost".to_owned())
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn sixty_four_slow_writers_all_land_also_from_inside_other_turns() {
    for millis in [990, 1100, 3000, 10_000] {
        let version = &AtomicU32::new(0);
        let write = || increment("slow", version, async || sleep(ms(millis)).await);
        join_all((0..64).map(|_| write())).await;
        join_all((0..64).map(|own| retry!(key = ("own", own), async move { write().await }))).await;
        assert_eq!(version.load(SeqCst), 128, "at {millis} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_awaits_a_task_with_its_own_key_ends_by_itself() {
    let parent = retry!(key = "spawned", async { spawn(hold("spawned", 0)).await });
    assert_eq!(parent.await.unwrap(), 11_000);
}

#[tokio::test(start_paused = true)]
async fn a_slow_consumer_costs_others_little_at_any_length_of_queue() {
    for (ahead, buffered) in [(0, 2), (170, 2), (5000, 2), (170, 100)] {
        let crowd: Vec<_> = (0..ahead).map(|_| spawn(hold("consumer", 10))).collect();
        let consumer = spawn(async move {
            let calls = futures::stream::iter(0..=buffered).map(|_| hold("consumer", 10));
            calls.buffered(buffered).for_each(|_| sleep(ms(100_000))).await;
        });
        sleep(ms(1)).await;
        let waited = hold("consumer", 0).await;
        assert!(waited <= 10 * ahead + 3000, "{waited} ms behind {ahead} and {buffered}");
        join_all(crowd).await;
        consumer.await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_was_passed_over_still_waits_for_a_turn() {
    let mut late = pin!(hold("passed", 0));
    let first = spawn(hold("passed", 10));
    sleep(ms(1)).await;
    assert!(futures::poll!(&mut late).is_pending());
    let next = spawn(hold("passed", 5000));
    sleep(ms(2000)).await;
    assert_eq!((late.await, next.await.unwrap(), first.await.unwrap()), (5500, 500, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn writers_on_several_threads_never_overlap() {
    let version = Arc::new(AtomicU32::new(0));
    let writers = (0..64).map(|_| {
        let version = Arc::clone(&version);
        spawn(async move {
            for _ in 0..50 {
                increment("threads", &version, tokio::task::yield_now).await.unwrap();
            }
        })
    });
    join_all(writers).await.into_iter().for_each(Result::unwrap);
    assert_eq!(version.load(SeqCst), 64 * 50);
}

/// Has `hold` take the key for a minute, `after` that many milliseconds.
fn block(key: &'static str, after: u64) {
    spawn(async move {
        sleep(ms(after)).await;
        hold(key, 60_000).await
    });
}

#[tokio::test(start_paused = true)]
async fn until_ends_the_wait_for_a_turn_and_the_call_returns_the_last_error() {
    block("stopped", 5);
    let (evaluated, mut events) = (Cell::new(0), Vec::new());
    let shutdown = || {
        evaluated.set(evaluated.get() + 1);
        sleep(ms(300))
    };
    let call = retry!(
        key = "stopped",
        until = shutdown(),
        observe = |event| events.push((event.attempt(), event.reason())),
        async { refuse() }
    );
    let (result, calls, took) = measure(call).await;
    assert_eq!((classify!(&result.unwrap_err()), calls, took), (Class::Conflict, 1, 300));
    assert_eq!((evaluated.get(), events), (1, vec![(1, None), (1, Some(Stopped))]));
}

#[tokio::test(start_paused = true)]
async fn until_has_a_first_attempt_go_ahead_and_is_not_awaited_again() {
    #[retry_on_conflict(key = "first", until = &mut *stop, give_up = |_, made| format!("after {made}"))]
    async fn save(stop: &mut oneshot::Receiver<()>, lands: bool) -> Done<()> {
        let refused = refuse().map_err(|error| error.to_string());
        if lands { Ok(()) } else { refused }
    }

    block("first", 0);
    sleep(ms(1)).await;
    for (lands, expected) in [(true, Ok(())), (false, Err("after 1".to_owned()))] {
        // A second await of this receiver would panic.
        let (stop, mut stopping) = oneshot::channel();
        spawn(sleep(ms(300)).map(|()| stop.send(())));
        let call = spawn(async move { save(&mut stopping, lands).await });
        assert_eq!(measure(call.map(Result::unwrap)).await, (expected, 1, 300));
    }
}

#[tokio::test(start_paused = true)]
async fn calls_with_until_take_turns_and_evaluate_it_once_for_each_retry() {
    let (evaluated, inside) = (&Cell::new(0), &Cell::new(false));
    let never = || {
        evaluated.set(evaluated.get() + 1);
        pending::<()>()
    };
    let call = || {
        retry!(key = "patient", until = never(), attempt = attempt, jitter = 0, async {
            assert!(!inside.replace(true));
            sleep(ms(100)).await;
            inside.set(false);
            if attempt == 1 { refuse() } else { Ok(()) }
        })
    };
    let ((one, other), _, took) = measure(async { join!(call(), call()) }).await;
    assert_eq!((one.is_ok(), other.is_ok(), took, evaluated.get()), (true, true, 400, 2));
}

#[tokio::test(start_paused = true)]
async fn first_attempts_keep_their_turns_and_their_signals_in_a_short_queue() {
    let inside = &Cell::new(false);
    let writers = (0..32).map(|_| async move {
        let (stop, mut stopping) = oneshot::channel();
        stop.send(()).unwrap();
        let written = retry!(key = "moving", until = &mut stopping, async {
            let is_alone = !inside.replace(true);
            sleep(ms(8)).await;
            inside.set(false);
            Done::Ok(is_alone)
        });
        (written.await, stopping.try_recv())
    });
    assert_eq!(join_all(writers).await, vec![(Ok(true), Ok(())); 32]);
}

#[tokio::test(start_paused = true)]
async fn until_ends_a_long_queue_in_one_attempts_time_whether_it_moves_or_not() {
    for millis in [10, 180, 400, 5000] {
        for stop in [0, 1505] {
            let started = Instant::now();
            let writers = (0..200).map(|_| {
                retry!(key = "long", until = sleep_until(started + ms(stop)), async {
                    let waited = started.elapsed();
                    sleep(ms(millis)).await;
                    Done::Ok(waited)
                })
            });
            let longest = join_all(writers).await.into_iter().map(Result::unwrap).max();
            assert_eq!(longest, Some(ms(stop.max(250))), "attempts of {millis} ms");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_with_until_goes_ahead_at_its_timeout_or_behind_a_slow_one() {
    block("stalled", 0);
    sleep(ms(1)).await;
    let hurried =
        retry!(key = "stalled", timeout = "100ms", until = async {}, async { Done::Ok(()) });
    assert_eq!(measure(hurried).await.2, 100);
    let call = || retry!(key = "stalled", until = async {}, async { Done::Ok(()) });
    assert_eq!([measure(call()).await.2, measure(call()).await.2], [149, 0]);
}

#[tokio::test(start_paused = true)]
async fn until_may_use_a_variable_whose_type_the_body_gives() {
    let mut closing = None;
    let call = retry!(key = "typed", until = closing.as_ref().unwrap().closed(), async {
        closing = Some(tokio::sync::watch::channel(()).0);
        refuse()
    });
    assert_eq!(measure(call).await.1, 1);
}

#[tokio::test(start_paused = true)]
async fn behind_a_slow_attempt_a_call_that_succeeds_uses_up_a_signal_that_does_not_stay_set() {
    block("used up", 0);
    sleep(ms(1)).await;
    let (stop, mut stopping) = tokio::sync::mpsc::unbounded_channel();
    stop.send(()).unwrap();
    let written = retry!(key = "used up", until = stopping.recv(), async { Done::Ok(()) }).await;
    assert_eq!((written, stopping.is_empty()), (Ok(()), true));
}

#[tokio::test(start_paused = true)]
async fn a_lock_taken_in_until_is_held_through_the_wait_for_a_turn() {
    block("locked", 5);
    let limit = tokio::sync::Mutex::new(ms(300));
    let call = retry!(key = "locked", until = sleep(*limit.lock().await), async { refuse() });
    let other = async {
        sleep(ms(100)).await;
        measure(limit.lock()).await.2
    };
    let (result, waited) = join!(call, other);
    assert_eq!((result.is_err(), waited), (true, 200));
}
