//! Defaults that differ between parses: random ones, and the time.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use retry_merge::{Items, Part};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::{stores, stores_as, write_as};

#[test]
fn a_default_that_differs_in_each_parse_is_neither_a_change_nor_a_refusal() {
    #[derive(Serialize, Deserialize)]
    struct Task {
        host: String,
        #[serde(default = "next")]
        serial: u32,
    }
    fn next() -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(100);
        LAST.fetch_add(1, Ordering::Relaxed)
    }
    let [a, b, c] =
        [json!({"host": "a", "x": 1}), json!({"host": "b", "serial": 1}), json!({"host": "c"})];
    let stored = json!([a, b, c]);
    assert_eq!(stores(&stored, |_: &mut Vec<Task>| {}), Ok(stored.clone()));
    assert_eq!(stores(&stored, |it: &mut Vec<Task>| it.reverse()), Ok(json!([c, b, a])));
    let set = json!([{"host": "a", "x": 1, "serial": 7}, b, c]);
    assert_eq!(stores_as(Items::InPlace, &stored, |it: &mut Vec<Task>| it[0].serial = 7), Ok(set));
}

thread_local! {
    /// How often the clock is read before it ticks.
    static UNTIL_TICK: Cell<i32> = const { Cell::new(0) };
}

fn now() -> u8 {
    if UNTIL_TICK.replace(UNTIL_TICK.get() - 1) > 0 { 1 } else { 2 }
}

#[derive(Serialize, Deserialize)]
struct Job {
    #[serde(default = "now")]
    since: u8,
    steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    count: u8,
    #[serde(default = "now")]
    since: u8,
}

/// What `change` stores with a tick at each moment in turn.
fn with_ticks(
    meaning: Option<Items>,
    stored: &Value,
    change: impl Fn(&mut Job),
) -> Vec<Result<Value, String>> {
    let with_tick = |moment| {
        UNTIL_TICK.set(moment);
        write_as(meaning, stored, Part::Object, false, &change).result
    };
    let mut results: Vec<_> = (0..200).map(with_tick).collect();
    assert!(UNTIL_TICK.get() > 0, "later moments are left out");
    results.dedup();
    results
}

#[test]
fn a_tick_of_the_clock_is_neither_stored_nor_a_refusal() {
    let with = |count| json!({"steps": [{"count": count, "x": 1}, {"count": 5, "since": 1}]});
    assert_eq!(
        with_ticks(Some(Items::InPlace), &with(1), |it| it.steps[0].count = 2),
        [Ok(with(2))]
    );
    let mut set = with(1);
    set["since"] = 7.into();
    assert_eq!(with_ticks(None, &with(1), |it| it.since = 7), [Ok(set)]);
}

#[test]
fn a_tick_does_not_make_an_unknown_field_look_known() {
    let stored = json!({"steps": [{"count": 3, "x": 1}, {"count": 0}]});
    let results = with_ticks(None, &stored, |it| (it.steps[0].count, it.steps[1].count) = (0, 3));
    assert!(matches!(&*results, [Err(why)] if why.contains("`x`")), "{results:?}");
}
