//! Changes each leaf of a value in turn, to find one that the type doesn't read.

use serde_json::Value;

use super::digest::{Noise, digest};
use super::{shrink, with_field};
use crate::json::{fields, is_leaf, items, pointer};

type Read<'a> = &'a dyn Fn(Value) -> serde_json::Result<Value>;

/// A value that [`is_leaf`], and where it is.
struct Leaf<'a> {
    value: &'a Value,
    pointer: String,
    /// As `.ports[].name`.
    path: String,
}

/// The path of a leaf of `value` that can change with no change to what `read` gives.
///
/// A leaf that takes no other value that we can think of is known only if the type `is_showing` it.
pub(super) fn unread_leaf(value: &Value, is_showing: bool, read: Read<'_>) -> Option<String> {
    let mut leaves = Vec::new();
    collect_leaves(Leaf { value, pointer: String::new(), path: String::new() }, &mut leaves);
    // A large value is tried whole only at its ends, which finds a type that stops reading early.
    let is_split = leaves.len() > 2 && !shrink::are_light([value]);
    if is_split {
        leaves.drain(1..leaves.len() - 1);
    }
    leaves.first()?;
    let Ok(first) = read(value.clone()) else { return Some(String::new()) };
    let unread = leaves.into_iter().find(|it| is_unread(it, value, &first, is_showing, read));
    let in_parts = || is_split.then(|| unread_in_parts(value, is_showing, read)).flatten();
    unread.map(|it| it.path).or_else(in_parts)
}

/// Tries each field or item with as few of its siblings as the type lets it.
fn unread_in_parts(value: &Value, is_showing: bool, read: Read<'_>) -> Option<String> {
    if value.is_object() {
        let least = shrink::least(value, &|it| read(it).is_ok());
        return fields(value).find_map(|(key, field)| {
            let read = |it| read(with_field(&least, key, Some(it)));
            Some(format!(".{key}{}", unread_leaf(field, is_showing, &read)?))
        });
    }
    items(value).iter().enumerate().find_map(|(index, item)| {
        let alone = |it| read(vec![it].into());
        let in_place = |it| {
            let mut tuple = value.clone();
            tuple[index] = it;
            read(tuple)
        };
        let read: Read<'_> = if alone(item.clone()).is_ok() { &alone } else { &in_place };
        Some(format!("[]{}", unread_leaf(item, is_showing, read)?))
    })
}

/// `first` is what `whole` has read as.
fn is_unread(
    leaf: &Leaf<'_>,
    whole: &Value,
    first: &Value,
    is_showing: bool,
    read: Read<'_>,
) -> bool {
    // Noise is measured around the changed reading, so that a tick of the clock falls within it.
    let is_noise =
        |it| read(whole.clone()).is_ok_and(|last| Noise::between(first, &last).hides(first, &it));
    let shows = |other: Value| {
        let mut changed = whole.clone();
        *changed.pointer_mut(&leaf.pointer).expect("the leaf was found in this value") = other;
        read(changed).map(|it| digest(first) != digest(&it) && !is_noise(it))
    };
    let mut answers = Vec::new();
    for other in near(leaf.value) {
        match shows(other) {
            Ok(true) => return false,
            answer => answers.push(answer),
        }
    }
    if leaf.value.is_object() || leaf.value.is_array() {
        // It is empty, so it is enough that the type minds its kind.
        return matches!(answers[..], [Ok(false)]);
    }
    if let Some(Err(error)) = answers.last() {
        answers.extend(variants_in(&error.to_string(), leaf.value).into_iter().map(shows));
    }
    answers.into_iter().flatten().max().map_or(!is_showing, |has_shown| !has_shown)
}

fn collect_leaves<'a>(at: Leaf<'a>, all: &mut Vec<Leaf<'a>>) {
    for (key, value) in fields(at.value) {
        let (pointer, path) = (pointer(&at.pointer, key), format!("{}.{key}", at.path));
        collect_leaves(Leaf { value, pointer, path }, all);
    }
    for (index, value) in items(at.value).iter().enumerate() {
        let (pointer, path) = (format!("{}/{index}", at.pointer), format!("{}[]", at.path));
        collect_leaves(Leaf { value, pointer, path }, all);
    }
    if is_leaf(at.value) {
        all.push(at);
    }
}

/// Other values, one of which a field that takes `leaf` is likely to take as well.
fn near(leaf: &Value) -> Vec<Value> {
    match leaf {
        Value::Bool(it) => vec![(!it).into()],
        Value::Number(number) => match (number.as_i64(), number.as_u64(), number.as_f64()) {
            (Some(it), ..) => vec![it.saturating_add(1).into(), it.saturating_sub(1).into()],
            (_, Some(it), _) => vec![(it - 1).into()],
            (.., float) => vec![float.map(|it| it / 2.0).into(), float.map(|it| it + 1.0).into()],
        },
        Value::String(text) => {
            // A duration, an address or a time still parses with another digit.
            let digit = text.find(|it: char| it.is_ascii_digit()).map(|at| {
                let other = if text[at..].starts_with('1') { 2 } else { 1 };
                format!("{}{other}{}", &text[..at], &text[at + 1..])
            });
            digit.into_iter().chain([format!("{text}x")]).map(Value::from).collect()
        }
        Value::Null | Value::Array(_) | Value::Object(_) => vec![true.into()],
    }
}

/// The other variants that serde lists in "unknown variant `x`, expected `A` or `B`".
fn variants_in(error: &str, own: &Value) -> Vec<Value> {
    let listed = error.strip_prefix("unknown variant").and_then(|it| it.rsplit_once(", expected"));
    let names = listed.into_iter().flat_map(|it| it.1.split('`').skip(1).step_by(2));
    names.filter(|name| own != name).map(Value::from).collect()
}
