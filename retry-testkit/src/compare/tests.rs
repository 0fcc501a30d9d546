use serde_json::{Value, json};

use super::{Difference, Ignored, Nature, Rules, differences, lost, regenerated};
use crate::trace::sample::map;
use crate::trace::{Change, Outcome, State, Trace};

fn state(objects: &[Value]) -> State {
    Trace::storing(objects).state
}

/// Where `raced` differs from the `sound` runs, if each has one object with these fields.
fn places(rules: &Rules, sound: &[Value], raced: &Value) -> Vec<String> {
    let with = |fields: &Value, version| {
        let mut object = map("a", version, &json!({}));
        json_patch::merge(&mut object, fields);
        state(&[object])
    };
    let sound: Vec<_> =
        sound.iter().zip(1..).map(|(fields, version)| with(fields, version)).collect();
    let found = differences(&sound.iter().collect::<Vec<_>>(), &with(raced, 0), rules);
    found.iter().map(|it| it.keys().join(".")).collect()
}

fn plain() -> Rules {
    Rules::new(Vec::new())
}

fn text_fits(sound: &[&str], raced: &str) -> bool {
    let sound: Vec<_> = sound.iter().map(|it| json!({"text": it})).collect();
    places(&plain(), &sound, &json!({"text": raced})).is_empty()
}

#[test]
fn only_a_value_on_which_sound_runs_agree_is_compared() {
    let sound = [json!({"count": 1, "token": "x7"}), json!({"count": 1, "token": "k2"})];
    assert_eq!(places(&plain(), &sound, &json!({"count": 2, "token": "p9"})), ["count"]);
    assert_eq!(places(&plain(), &sound, &json!({"count": 1})), ["token"]);
    assert_eq!(places(&plain(), &sound, &json!({"count": 1, "token": false})), ["token"]);
}

#[test]
fn the_order_of_a_list_is_no_difference_and_its_length_is() {
    let sound = [json!({"list": [{"name": "x"}, {"name": "y"}]})];
    assert!(places(&plain(), &sound, &json!({"list": [{"name": "y"}, {"name": "x"}]})).is_empty());
    assert_eq!(places(&plain(), &sound, &json!({"list": [{"name": "x"}]})), ["list"]);
}

#[test]
fn a_time_is_no_difference_and_the_words_beside_it_are() {
    assert!(text_fits(&["up since 2020-01-01T00:00:00Z"], "up since 2024-05-06T07:08:09Z"));
    assert!(!text_fits(&["up since 2020-01-01T00:00:00Z"], "down since 2020-01-01T00:00:00Z"));
}

#[test]
fn a_text_that_varies_keeps_its_other_words_and_its_form() {
    let sound = ["token 3f9a of version 1004", "token c07e of version 2004"];
    assert!(text_fits(&sound, "token 81bd of version 4"));
    for wrong in ["unknown", "", "token none of version 4", "token 81bd of version 4 twice"] {
        assert!(!text_fits(&sound, wrong), "{wrong}");
    }
    assert!(text_fits(&["key: x+Z/q end", "key: Pw9 end"], "key: a/b/c/d end"));
}

#[test]
fn a_map_in_a_text_is_compared_by_its_entries() {
    let sound = [r#"{"x":1,"y":2}"#, r#"{"y":2,"x":1}"#];
    assert!(text_fits(&sound, r#"{"y": 2, "x": 1}"#));
    assert!(!text_fits(&sound, r#"{"x":2,"y":1}"#));
    assert!(text_fits(&["x,y,z", "y,x,z"], "z,y,x") && !text_fits(&["x,y,z", "y,x,z"], "x,y,y,z"));
}

#[test]
fn objects_whose_names_vary_are_counted() {
    let run =
        |names: &[&str]| state(&names.iter().map(|it| map(it, 1, &json!({}))).collect::<Vec<_>>());
    let sound = [&run(&["job-1"]), &run(&["job-2"])];
    assert!(differences(&sound, &run(&["job-3"]), &plain()).is_empty());
    let doubled = differences(&sound, &run(&["job-3", "job-4"]), &plain());
    assert!(matches!(&doubled[..], [only] if only.is_extra_object() && only.is_unnamed()));
}

#[test]
fn a_field_is_ignored_only_in_its_kind() {
    for (kind, left) in [(None, 0), (Some("configmaps"), 0), (Some("secrets"), 1)] {
        let rules =
            Rules::new(vec![Ignored { kind: kind.map(Into::into), keys: vec!["n".into()] }]);
        assert_eq!(places(&rules, &[json!({"n": 1})], &json!({"n": 2})).len(), left);
    }
}

#[test]
fn only_the_rules_of_history_let_a_status_record_it() {
    let condition = |name, status, why| json!({"type": name, "status": status, "reason": why});
    let sound = [json!({"status": {"conditions": [condition("Ready", "True", "Applied")]}})];
    let raced = |degraded| {
        let conditions =
            [condition("Ready", "True", "Recovered"), condition("Degraded", degraded, "")];
        json!({"status": {"conditions": conditions, "failures": 0}})
    };
    let history = Rules::with_history(Vec::new());
    assert!(places(&history, &sound, &raced("False")).is_empty());
    assert_eq!(places(&history, &sound, &raced("True")), ["status.conditions.Degraded"]);
    assert_eq!(places(&plain(), &sound, &raced("False")), ["status.conditions", "status.failures"]);
}

#[test]
fn a_rivals_change_is_lost_if_the_end_lacks_it() {
    let lost_in = |end: Value| {
        let end = state(&[map("a", 3, &end)]);
        let [before, after] = [json!({}), json!({"theirs": "1"})].map(|it| map("a", 1, &it).into());
        let changes = [Change { path: end.written[0].clone(), before, after }];
        lost(&changes, &end, &plain()).iter().map(|it| it.1.place()).collect::<Vec<_>>()
    };
    assert!(lost_in(json!({"theirs": "1", "ours": "1"})).is_empty());
    assert_eq!(lost_in(json!({"ours": "1"})), ["configmaps/a /data/theirs"]);
}

#[test]
fn a_random_value_must_stay_after_a_failed_read() {
    let (old, ok) = (map("a", 1, &json!({"token": "x7"})), || Outcome::Returned(String::new()));
    let start = || Trace::storing(std::slice::from_ref(&old)).pass(ok());
    let raced = start()
        .get(&old)
        .with_error(false)
        .patch(&json!({}), &map("a", 2, &json!({"token": "k2"})));
    let found = regenerated(&[&start().get(&old)], &raced, &plain());
    assert!(matches!(&found[..], [Difference { nature: Nature::Replaced, .. }]));
    assert_eq!(found[0].place(), "configmaps/a /data/token");
}
