use serde_json::{Value, json};

use super::{Explanation, Wrong, call, reconciler, side_by_side};
use crate::compare::{Rules, differences};
use crate::trace::sample::map;
use crate::trace::{Ending, Outcome, Trace, Who};

fn ok() -> Outcome {
    Outcome::Returned(String::new())
}

fn failed() -> Outcome {
    Outcome::Failed("Oops".into())
}

fn conflict() -> Value {
    json!({"status": "Failure", "code": 409, "reason": "Conflict", "message": "the object has been modified"})
}

fn wrong(sound: &Trace, raced: &Trace) -> Wrong {
    Wrong::fields(raced, differences(&[&sound.state], &raced.state, &Rules::new(Vec::new())))
}

#[track_caller]
fn says(explanation: &Explanation, parts: &[&str]) {
    let text = explanation.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn attempts_that_all_send_one_version_were_read_outside() {
    let old = map("a", 7, &json!({}));
    let run = Trace::sample().get(&old).refused(&old, 409, conflict()).with_race().refused(
        &old,
        409,
        conflict(),
    );
    let run = Trace { ending: Ending::Call(failed()), ..run };
    says(
        &call::not_retried("a race", &run, false),
        &["Oops", "all 2 attempts sent resourceVersion 7", "read outside"],
    );
}

#[test]
fn a_panic_is_known_by_its_kind_and_not_by_its_words() {
    let old = map("a", 7, &json!({}));
    let explained = |outcome| {
        let run = Trace::sample().get(&old).refused(&old, 409, conflict()).with_race();
        call::not_retried("a race", &Trace { ending: Ending::Call(outcome), ..run }, false)
            .to_string()
    };
    assert!(explained(Outcome::Panicked("no".into())).contains("the call panics on a conflict"));
    assert!(!explained(Outcome::Failed("it panicked: no".into())).contains("the call panics"));
}

#[test]
fn a_conflict_that_nothing_follows_was_thrown_away() {
    let (old, new) = (map("a", 1, &json!({"n": "0"})), map("a", 1, &json!({"n": "1"})));
    let run = Trace::storing(std::slice::from_ref(&old))
        .get(&old)
        .refused(&new, 409, conflict())
        .with_race();
    let run = Trace { ending: Ending::Call(ok()), ..run };
    let explanation = call::wrong_state("a race", &run, &wrong(&Trace::storing(&[new]), &run));
    says(&explanation, &[r#"configmaps/a /data/n: expected "1", found "0""#, "thrown away"]);
}

#[test]
fn a_missing_write_is_blamed_on_how_the_failed_pass_ended() {
    let (done, child) = (map("a", 1, &json!({"done": "yes"})), map("child", 1, &json!({})));
    let sound = Trace::storing(&[done.clone(), child.clone()]);
    for (outcome, cause) in [(failed(), "took the work for done"), (ok(), "thrown away")] {
        let run = Trace::sample().pass(outcome).patch(&json!({}), &done);
        let run = run.refused(&child, 500, json!({})).with_error(false).pass(ok());
        let explanation = reconciler::wrong_state("a 500", &run, &wrong(&sound, &run));
        says(
            &explanation,
            &["(failed by the kit)", "configmaps/child: expected 1 object, found 0", cause],
        );
    }
}

#[test]
fn endless_writes_are_told_by_what_is_new() {
    let explained = |values: [&str; 2]| {
        let [before, after] = [0, 1].map(|at| map("a", at, &json!({"x": values[at as usize]})));
        let run = Trace::storing(&[before]).pass(ok()).patch(&json!({}), &after);
        reconciler::unsettled(
            None,
            &Trace { ending: Ending::Unsettled, ..run },
            &Rules::new(Vec::new()),
        )
    };
    says(
        &explained(["2030-01-01T00:00:00Z", "2030-01-01T00:00:01Z"]),
        &["/data/x: a new time", "present time"],
    );
    says(&explained(["x y", "y x"]), &["/data/x: a new order", "`HashMap`"]);
    says(&explained(["1", "2"]), &[r#"/data/x: from "1" to "2""#]);
}

#[test]
fn a_refusal_keeps_its_field_and_its_reason_around_a_long_value() {
    let cause = json!({"field": "spec.template", "message": format!("Invalid value: {}: field is immutable", "x".repeat(9000))});
    let status = json!({"code": 422, "reason": "Invalid", "message": "Job is invalid", "details": {"causes": [cause]}});
    let run = Trace::sample().refused(&map("a", 1, &json!({})), 422, status);
    let explanation = Explanation::new("it failed").with_requests(&run);
    says(&explanation, &["spec.template: Invalid value", "field is immutable"]);
    assert!(explanation.to_string().len() < 600);
}

#[test]
fn a_long_list_of_requests_keeps_the_raced_one() {
    let reads = |trace: Trace| (0..50).fold(trace, |trace, _| trace.get(&map("a", 1, &json!({}))));
    let run = reads(
        reads(Trace::sample())
            .request(Who::Rival, "GET configmaps/b", &Value::Null, (404, json!({})))
            .with_race(),
    );
    let explanation = Explanation::new("it failed").with_requests(&run);
    says(&explanation, &["GET configmaps/b -> 404", "(raced)", " more)"]);
    assert!(explanation.to_string().lines().count() < 55);
}

#[test]
fn two_long_values_are_shown_where_they_differ() {
    let [one, other] = ["x", "y"].map(|end| format!("{}{end}", "a".repeat(500)));
    let shown = side_by_side([&one, &other], 40);
    assert!(shown[0].ends_with('x') && shown[1].ends_with('y') && shown[0].len() < 50);
}
