//! Which stored item each typed item was read from. A set sorts its items, and a lenient type
//! skips those that it can't parse, so the position doesn't always tell.

use std::collections::HashSet;

use serde_json::Value;

use super::pairing;

/// For each typed item, the index of the stored one.
pub(super) fn find(stored: &[Value], typed: &[Value]) -> Vec<Option<usize>> {
    if stored.len() == typed.len() && stored.iter().zip(typed).all(|(a, b)| resembles(a, b)) {
        return (0..typed.len()).map(Some).collect();
    }
    let (stored_keys, typed_keys) = (keys(stored), keys(typed));
    let shared = |items: &[Value]| -> Vec<Value> {
        let is_shared = |key: &str| stored_keys.contains(key) && typed_keys.contains(key);
        let project = |item: &Value| match item {
            Value::Object(fields) => (fields.iter())
                .filter(|(key, value)| !value.is_null() && is_shared(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            other => other.clone(),
        };
        items.iter().map(project).collect()
    };
    let mut homes = pairing::pair(&shared(stored), &shared(typed)).origins;

    // The type may respell even a name, as `#[serde(other)]` does.
    if stored.len() == typed.len() {
        let homeless = homes.iter().filter(|home| home.is_none()).count();
        let mut free = unclaimed(stored, &homes).take(homeless).collect::<Vec<_>>().into_iter();
        homes.iter_mut().filter(|home| home.is_none()).for_each(|home| *home = free.next());
    }
    homes
}

/// `items`, with the stored ones that the type never showed put back at their indexes.
pub(super) fn with_unseen(
    mut items: impl Iterator<Item = Value>,
    stored: &[Value],
    homes: &[Option<usize>],
) -> Vec<Value> {
    // A set has seen an item that is stored twice.
    let seen = std::cell::LazyCell::new(|| {
        homes.iter().flatten().map(|&home| &stored[home]).collect::<HashSet<_>>()
    });
    let mut merged = Vec::new();
    for index in unclaimed(stored, homes).filter(|&index| !seen.contains(&stored[index])) {
        let missing = index.saturating_sub(merged.len());
        merged.extend(items.by_ref().take(missing));
        merged.push(stored[index].clone());
    }
    merged.extend(items);
    merged
}

/// Whether `stored` holds anything that its typed view doesn't.
pub(super) fn hides(stored: &Value, typed: &Value) -> bool {
    match (stored, typed) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().any(|(key, value)| value.is_null() || hides(value, &typed[key]))
        }
        (Value::Array(items), Value::Array(seen)) => {
            items.len() != seen.len() || items.iter().zip(seen).any(|(a, b)| hides(a, b))
        }
        (stored, typed) => typed.is_null() && !stored.is_null(),
    }
}

fn unclaimed(stored: &[Value], homes: &[Option<usize>]) -> impl Iterator<Item = usize> + use<> {
    let mut claimed = vec![false; stored.len()];
    homes.iter().flatten().for_each(|&home| claimed[home] = true);
    (0..stored.len()).filter(move |&index| !claimed[index])
}

fn keys(items: &[Value]) -> HashSet<&str> {
    items.iter().filter_map(Value::as_object).flatten().map(|(key, _)| key.as_str()).collect()
}

/// Whether nothing that both hold differs.
fn resembles(stored: &Value, typed: &Value) -> bool {
    match (stored, typed) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, value)| resembles(&stored[key], value))
        }
        (Value::Array(stored), Value::Array(typed)) => {
            stored.len() == typed.len() && stored.iter().zip(typed).all(|(a, b)| resembles(a, b))
        }
        (Value::Number(stored), Value::Number(typed)) => stored.as_f64() == typed.as_f64(),
        _ => stored.is_null() || typed.is_null() || stored == typed,
    }
}
