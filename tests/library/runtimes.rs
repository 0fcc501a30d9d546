//! One `key` on two runtimes, where the one that watches over its queue stops.

use std::pin::pin;

use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::flaky::ms;
use crate::key::hold;

const FOR_GOOD: u64 = 1_000_000;

/// Two runtimes, each with a paused clock of its own.
struct Pair {
    ours: Runtime,
    other: Runtime,
}

impl Pair {
    fn new() -> Self {
        let paused = || Builder::new_current_thread().enable_time().start_paused(true).build();
        Self { ours: paused().unwrap(), other: paused().unwrap() }
    }

    /// Runs both for that long, in step.
    fn run(&self, millis: u64) {
        for _ in 0..millis / 50 {
            self.ours.block_on(async { sleep(ms(50)).await });
            self.other.block_on(async { sleep(ms(50)).await });
        }
    }

    /// The first call to wait has the queue watched from its runtime.
    fn watch_from_other(&self, key: &'static str) {
        self.run(50);
        self.other.spawn(hold(key, 0));
        self.run(50);
    }
}

fn assert_near(waited: u128, expected: u128) {
    assert!(waited.abs_diff(expected) <= 500, "waited {waited} ms, not {expected}");
}

#[test]
fn a_waiter_goes_ahead_after_eleven_seconds_if_the_other_runtime_ends_or_idles() {
    for (key, ends) in [("ends", true), ("idles", false)] {
        for after in [0, 1000, 10_000] {
            let pair = Pair::new();
            pair.ours.spawn(hold(key, FOR_GOOD));
            pair.watch_from_other(key);
            let waiter = pair.ours.spawn(hold(key, 0));
            pair.run(after);
            let _idle = (!ends).then_some(pair.other);
            assert_near(pair.ours.block_on(waiter).unwrap(), 11_000);
        }
    }
}

#[test]
fn the_eleven_seconds_are_still_for_each_attempt() {
    for (key, ends) in [("each ends", true), ("each idles", false)] {
        let pair = Pair::new();
        pair.ours.spawn(hold(key, 9000));
        pair.watch_from_other(key);
        let waiters = [9000, 9000, FOR_GOOD, 0].map(|millis| pair.ours.spawn(hold(key, millis)));
        pair.run(500);
        let _idle = (!ends).then_some(pair.other);
        let [.., last] = waiters;
        // On an idle runtime, the first waiter takes the turn and never runs.
        assert_near(pair.ours.block_on(last).unwrap(), if ends { 38_000 } else { 20_000 });
    }
}

#[test]
fn a_call_that_nobody_polls_still_loses_its_turn_after_the_other_runtime_ends() {
    let pair = Pair::new();
    let mut unpolled = pin!(hold("handed over", 2000));
    assert!(pair.ours.block_on(async { futures::poll!(&mut unpolled) }).is_pending());
    pair.watch_from_other("handed over");
    let waiter = pair.ours.spawn(hold("handed over", 0));
    pair.run(500);
    drop(pair.other);
    assert_near(pair.ours.block_on(waiter).unwrap(), 2250);
}

#[test]
fn a_call_that_nobody_polls_keeps_its_turn_for_eleven_seconds_while_the_other_runtime_idles() {
    let pair = Pair::new();
    let mut unpolled = pin!(hold("unwatched", 2000));
    assert!(pair.ours.block_on(async { futures::poll!(&mut unpolled) }).is_pending());
    pair.watch_from_other("unwatched");
    assert_near(pair.ours.block_on(hold("unwatched", 0)), 11_000);
}

#[test]
fn the_eleven_seconds_hold_for_a_long_queue_on_an_idle_runtime() {
    let pair = Pair::new();
    pair.ours.spawn(hold("idle crowd", FOR_GOOD));
    pair.watch_from_other("idle crowd");
    for _ in 0..3000 {
        pair.other.spawn(hold("idle crowd", 0));
    }
    pair.run(50);
    assert_near(pair.ours.block_on(hold("idle crowd", 0)), 11_000);
}
