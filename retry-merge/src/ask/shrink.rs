//! Cuts a value down to what the type needs of it, so that a sample's size doesn't grow with the object.

use std::mem::discriminant;

use serde_json::{Map, Value, json};

use crate::json::{fields, items};

/// About how many values are cheaper to parse than to shrink.
const LIGHT: usize = 24;
/// How many bytes of a string take as long to parse as one value.
const BYTES_A_VALUE: usize = 128;

type Parses<'a> = &'a dyn Fn(Value) -> bool;

pub(super) fn are_light<'a>(values: impl IntoIterator<Item = &'a Value>) -> bool {
    fn spend(left: usize, value: &Value) -> Option<usize> {
        let left = left.checked_sub(1 + value.as_str().map_or(0, str::len) / BYTES_A_VALUE)?;
        fields(value).map(|it| it.1).chain(items(value)).try_fold(left, spend)
    }
    values.into_iter().try_fold(LIGHT, spend).is_some()
}

/// A part of `value` that `parses`, or else all of it.
pub(super) fn least(value: &Value, parses: Parses<'_>) -> Value {
    let or_whole = |part: Value| if parses(part.clone()) { part } else { value.clone() };
    match value {
        _ if are_light([value]) => value.clone(),
        Value::Object(fields) => least_object(fields, parses),
        Value::Array(_) if parses(Value::Array(Vec::new())) => Value::Array(Vec::new()),
        Value::Array(items) if parses(items[..1].into()) => {
            vec![least(&items[0], &|item| parses(vec![item].into()))].into()
        }
        Value::String(_) => or_whole("".into()),
        _ => value.clone(),
    }
}

/// A narrow object keeps its short scalars, since those may choose an enum's variant.
fn least_object(whole: &Map<String, Value>, parses: Parses<'_>) -> Value {
    let is_kept = |value: &Value| {
        whole.len() <= LIGHT && !value.is_object() && !value.is_array() && are_light([value])
    };
    // One of these nearly always parses, and saves parsing the whole.
    let outline = |empties: &[Value]| -> Value {
        let field = |(key, value): (&String, &Value)| {
            let empty = empties.iter().find(|it| discriminant(*it) == discriminant(value));
            Some((key.clone(), if is_kept(value) { value } else { empty? }.clone()))
        };
        whole.iter().filter_map(field).collect()
    };
    let empties = [json!([]), json!({})];
    let most = if whole.len() <= LIGHT { empties.len() } else { 0 };
    if let Some(found) = (0..=most).map(|it| outline(&empties[..it])).find(|it| parses(it.clone()))
    {
        return found;
    }
    let mut object = whole.clone();
    if parses(object.clone().into()) {
        let keys: Vec<_> = whole.iter().filter(|it| !is_kept(it.1)).map(|it| it.0).collect();
        drop_or_shrink(&mut object, &keys, parses);
    }
    object.into()
}

/// Drops `keys`, by halves where it can't drop them all. A required one is shrunk instead.
fn drop_or_shrink(object: &mut Map<String, Value>, keys: &[&String], parses: Parses<'_>) {
    let dropped: Vec<_> = keys.iter().filter_map(|&key| object.remove_entry(key)).collect();
    if parses(object.clone().into()) {
        return;
    }
    if let [(key, value)] = &*dropped {
        let with = |value| object.clone().into_iter().chain([(key.clone(), value)]).collect();
        let value = least(value, &|value| parses(with(value)));
        object.insert(key.clone(), value);
    } else if !keys.is_empty() {
        object.extend(dropped);
        let (front, back) = keys.split_at(keys.len() / 2);
        drop_or_shrink(object, front, parses);
        drop_or_shrink(object, back, parses);
    }
}
