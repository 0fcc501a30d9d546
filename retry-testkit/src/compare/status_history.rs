//! How a sound reconciler's status may differ for having been disturbed.

use serde_json::{Map, Value};

use super::difference::Difference;
use super::times::{TIME, replace_times};
use crate::json::{entries, items, text};
use crate::trace::{Revision, Trace, Who, compared};

/// Follows an `observedGeneration` that is the object's generation.
const CURRENT: &str = " (current)";

/// The generation itself depends on how many changes it took.
pub(super) fn mark_current_generation(object: &mut Value, stored: &Value) {
    let generation = &stored["metadata"]["generation"];
    let observed = object.pointer_mut("/status/observedGeneration");
    if let Some(observed) = observed.filter(|it| *it == generation) {
        *observed = format!("{generation}{CURRENT}").into();
    }
}

/// Leaves each condition only its type and its status.
pub(super) fn reduce_conditions(object: &mut Value, _: &Value) {
    if let Some(status) = object.get_mut("status") {
        simplify_conditions(status);
    }
}

/// Whether those keys lead to a part that [`reduce_conditions`] drops.
pub(super) fn is_detail_of_condition(keys: &[String]) -> bool {
    let is_detail =
        |keys: &[String]| keys[0] == "conditions" && !["type", "status"].contains(&&*keys[2]);
    keys[0] == "status" && keys.windows(3).any(is_detail)
}

fn simplify_conditions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(simplify_conditions),
        Value::Object(fields) => {
            for (key, value) in fields {
                let is_condition = |it: &Value| it["type"].is_string() && !it["status"].is_null();
                if key == "conditions" && value.is_array() && items(value).iter().all(is_condition)
                {
                    *value = by_type(items(value)).into();
                } else {
                    simplify_conditions(value);
                }
            }
        }
        _ => {}
    }
}

/// The status of each type, unless that is `False`. A type that is there twice has a list of them.
fn by_type(conditions: &[Value]) -> Map<String, Value> {
    let mut all = Map::new();
    for name in conditions.iter().map(|it| text(&it["type"])) {
        let alike = conditions.iter().filter(|it| it["type"] == name);
        match &alike.map(|it| it["status"].clone()).collect::<Vec<_>>()[..] {
            [status] if status == "False" || *status == false => None,
            [status] => all.insert(name.into(), status.clone()),
            several => all.insert(name.into(), several.into()),
        };
    }
    all
}

/// Whether only the faulted run has it in its status, and it only shows that something happened.
pub(super) fn is_blank_addition(difference: &Difference) -> bool {
    difference.is_in_status() && difference.expected.is_null() && is_blank(&difference.found)
}

/// Whether it is a time or a condition that `sound` recorded before the cluster moved on. The
/// `raced` run may have looked only after that, and have gone on to write its status without it.
pub(super) fn is_missed_moment(difference: &Difference, sound: &Trace, raced: &Trace) -> bool {
    let (label, keys) = (&difference.path[0], difference.keys());
    let Some(disturbed) = raced.history.disturbed else { return false };
    let is_own = |it: &&Revision| it.label == *label && it.who == Who::Subject;
    let moved_on = |trace: &Trace, after: usize| {
        trace.journal.since(after + 1).iter().find(|it| it.who.is_background()).map(|it| it.pass)
    };

    let recorded = sound.journal.revisions.iter().filter(is_own).rfind(|it| it.alters(keys));
    let last =
        moved_on(raced, disturbed).and_then(|pass| raced.journal.since(pass).iter().rfind(is_own));
    difference.is_in_status()
        && (difference.is_of_condition() || text(&difference.expected).contains(TIME))
        && recorded.is_some_and(|it| moved_on(sound, it.pass).is_some())
        && last.is_some_and(|it| compared(&it.after, keys).is_null())
}

/// Whether both are current, or are the same number.
pub(super) fn is_same_observation(difference: &Difference) -> bool {
    let values = [&difference.expected, &difference.found];
    difference.is_in_status()
        && match values.map(|it| text(it).strip_suffix(CURRENT)) {
            [Some(_), Some(_)] => true,
            [Some(number), None] | [None, Some(number)] => {
                values.iter().any(|it| it.as_u64() == number.parse().ok() && it.is_u64())
            }
            [None, None] => false,
        }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Bool(true) => false,
        Value::Number(number) => number.as_f64() == Some(0.0) || is_time(&number.to_string()),
        Value::String(text) => text.is_empty() || text.trim_end_matches(" UTC") == TIME,
        Value::Array(items) => items.is_empty(),
        Value::Object(_) => entries(value).all(|it| is_blank(it.1)),
    }
}

fn is_time(number: &str) -> bool {
    replace_times(number, |_| String::new()).is_empty()
}
