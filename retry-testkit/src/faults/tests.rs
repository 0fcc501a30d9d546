use serde_json::{Value, json};

use super::{Catalogue, Options, Part, Script, Shuffle, of_call, of_reconciler};
use crate::compare::{Ignored, Rules};
use crate::field;
use crate::trace::sample::map;
use crate::trace::{Outcome, Trace};

/// Each fault's name, and the requests that it comes at.
fn listed(
    catalogue: Catalogue,
    run: &Trace,
    options: &Options,
    ignored: Vec<Ignored>,
) -> Vec<String> {
    let script = Script::of(run, &[run]);
    let each = catalogue(&script, options, &Rules::new(ignored)).into_iter().map(|fault| {
        let triggers: Vec<_> = fault.triggers.iter().map(ToString::to_string).collect();
        format!("{}: {}", fault.name, triggers.join(", "))
    });
    each.collect()
}

/// It reads "a", and sends that patch.
fn updates(start: Trace, patch: &Value) -> Trace {
    let old = map("a", 1, &json!({"old": "1"}));
    start.get(&old).patch(patch, &map("a", 2, &json!({"old": "1", "new": "1"})))
}

/// It writes the objects with those names, each with its part.
fn writes(objects: &[(&str, &str)]) -> Trace {
    objects.iter().fold(Trace::sample(), |trace, (name, part)| {
        trace.patch(&json!({"data": {"part": part}}), &map(name, 1, &json!({})))
    })
}

#[test]
fn a_call_meets_the_kits_rivals_at_writes_and_the_users_at_reads_too() {
    let run = updates(Trace::sample(), &json!({"data": {"new": "1"}}));
    let options = Options { rivals: vec![Part::Bystander], loses_replies: true };
    assert_eq!(
        listed(of_call, &run, &options, Vec::new()),
        [
            "an annotation: write 1",
            "your bystander: write 1, read 1",
            "a lost reply: write 1",
            "a finalizer: write 1"
        ]
    );
}

#[test]
fn a_value_that_is_sent_back_is_changed_unless_the_write_has_a_version_or_it_is_ignored() {
    let changes = |metadata: Value, ignored| {
        let run = updates(
            Trace::sample(),
            &json!({"metadata": metadata, "data": {"old": "1", "new": "1"}}),
        );
        listed(of_call, &run, &Options::default(), ignored)
            .contains(&"a change to /data/old: write 1".into())
    };
    assert!(changes(json!({}), Vec::new()));
    assert!(!changes(json!({"resourceVersion": "1"}), Vec::new()));
    assert!(!changes(json!({}), vec![Ignored { kind: None, keys: field::owned(&["data"]) }]));
}

#[test]
fn a_reconciler_has_its_cache_lag_only_after_a_pass_that_changed_something() {
    let (ok, patch) = (|| Outcome::Returned(String::new()), json!({"data": {"new": "1"}}));
    let run = updates(updates(Trace::sample().pass(ok()), &patch).pass(ok()), &patch);
    assert_eq!(
        listed(of_reconciler, &run, &Options::default(), Vec::new())[..4],
        [
            "a failed request: read 1 of pass 1, write 1 of pass 1, read 1 of pass 2, write 1 of pass 2",
            "a crash: write 1 of pass 1, write 1 of pass 2",
            "a lagging cache: write 1 of pass 1",
            "a write that landed and got an error: write 1 of pass 1, write 1 of pass 2",
        ]
    );
}

#[test]
fn an_address_finds_its_request_in_another_order_and_under_another_name() {
    let run = writes(&[("fixed", ""), ("job-1", ""), ("fixed", "")]);
    let other = writes(&[("job-2", ""), ("fixed", ""), ("fixed", "")]);
    let script = Script::of(&run, &[&other]);
    let found = script.requests.iter().map(|trigger| {
        let address = &trigger.address;
        (0..3).filter(|&at| address.counts(&other.log[at].route)).nth(address.nth)
    });
    assert_eq!(found.collect::<Vec<_>>(), [Some(1), Some(0), Some(2)]);
}

#[test]
fn only_a_request_among_shuffled_ones_has_several_ways_to_it() {
    let runs =
        [["x", "y", "last"], ["y", "x", "last"]].map(|it| writes(&it.map(|name| (name, ""))));
    let runs = runs.each_ref();
    let (shuffle, script) = (Shuffle::of(&runs), Script::of(runs[0], &runs));
    let ways: Vec<_> = script.requests.iter().map(|it| shuffle.ways_to(&it.address)).collect();
    assert_eq!(ways, [2, 2, 1]);
}

#[test]
fn objects_with_random_names_are_told_apart_by_what_is_sent() {
    let first = writes(&[("a1", "web"), ("b2", "db")]);
    assert!(!Shuffle::of(&[&first, &writes(&[("c3", "web"), ("d4", "db")])]).varies());
    assert!(Shuffle::of(&[&first, &writes(&[("c3", "db"), ("d4", "web")])]).varies());
}
