//! Strategic merge patches, which merge a built-in kind's lists item by item.

use serde_json::{Map, Value, json};

use crate::json::{drop_nulls, items, text};
use crate::server::refusal::Refusal;
use crate::server::schema::{Identity, Schema};

const DIRECTIVE: &str = "$patch";
const ORDER: &str = "$setElementOrder/";
const DELETE: &str = "$deleteFromPrimitiveList/";

pub(super) fn merge(
    stored: &mut Value,
    mut patch: Map<String, Value>,
    schema: &Schema,
) -> Result<(), Refusal> {
    if let Some(directive) = patch.remove(DIRECTIVE) {
        *stored = match text(&directive) {
            "replace" => patch.into(),
            "delete" => json!({}),
            _ => return Err(unknown(&directive)),
        };
        return Ok(());
    }
    let Some(fields) = stored.as_object_mut() else { return Ok(()) };
    if let Some(kept) = patch.remove("$retainKeys") {
        let is_kept = |key: &str| items(&kept).iter().any(|it| it == key);
        if patch.iter().any(|(key, it)| !(is_kept(key) || it.is_null() || key.starts_with('$'))) {
            return Err(Refusal::BadRequest("invalid patch format of retainKeys".to_owned()));
        }
        fields.retain(|key, _| is_kept(key));
    }

    let (orders, patch): (Vec<_>, Vec<_>) =
        patch.into_iter().partition(|it| it.0.starts_with(ORDER));
    let before = if orders.is_empty() { Value::Null } else { fields.clone().into() };
    for (key, value) in patch {
        if let Some(key) = key.strip_prefix(DELETE) {
            if let Some(Value::Array(list)) = fields.get_mut(key) {
                list.retain(|it| !items(&value).contains(it));
            }
            continue;
        }
        let field = schema.field(&key);
        let is_merged = !field.object().is_some_and(|it| it.is_replaced);
        match (fields.get_mut(&key), value, field.list().and_then(|it| it.merge.as_ref())) {
            (Some(old @ Value::Object(_)), Value::Object(new), _) if is_merged => {
                merge(old, new, field)?;
            }
            (Some(Value::Array(old)), Value::Array(new), Some(identity)) => {
                *old = merge_lists(old, new, identity, field.item())?;
            }
            (_, mut new, _) => {
                drop_nulls(&mut new);
                match without_directives(new).filter(|it| !it.is_null()) {
                    Some(new) => fields.insert(key, new),
                    None => fields.remove(&key),
                };
            }
        }
    }
    for (key, order) in orders {
        let key = &key[ORDER.len()..];
        let identity = schema.field(key).list().and_then(|it| it.merge.as_ref());
        if let Some(Value::Array(list)) = fields.get_mut(key) {
            *list = ordered(
                list,
                items(&order),
                items(&before[key]),
                identity.unwrap_or(&Identity::Value),
            );
        }
    }
    Ok(())
}

fn merge_lists(
    stored: &[Value],
    patch: Vec<Value>,
    identity: &Identity,
    schema: &Schema,
) -> Result<Vec<Value>, Refusal> {
    let (directives, patch): (Vec<_>, Vec<_>) =
        patch.into_iter().partition(|it| it.get(DIRECTIVE).is_some());
    let keyless = |item: &Value| {
        Refusal::Internal(format!("map: {item} does not contain declared merge key"))
    };
    let mut kept = stored.to_vec();
    for item in &directives {
        match text(&item[DIRECTIVE]) {
            "replace" => return Ok(patch),
            "delete" if name(item, identity).is_null() => return Err(keyless(item)),
            "delete" => kept.retain(|it| name(it, identity) != name(item, identity)),
            _ => return Err(unknown(&item[DIRECTIVE])),
        }
    }
    if matches!(identity, Identity::Value) {
        let is_first = |&(index, item): &(usize, &Value)| !stored[..index].contains(item);
        kept = stored.iter().enumerate().filter(is_first).map(|it| it.1.clone()).collect();
    }
    let mut merged = kept.clone();
    for item in &patch {
        match (merged.iter_mut().find(|it| name(it, identity) == name(item, identity)), item) {
            _ if name(item, identity).is_null() => return Err(keyless(item)),
            (Some(old), Value::Object(new)) => merge(old, new.clone(), schema)?,
            (Some(_), _) => {}
            (None, _) => merged.push(item.clone()),
        }
    }
    Ok(ordered(&merged, &patch, &kept, identity))
}

/// The items that `order` names come in that order. Another goes before one of those only if it was
/// before it in `stored`.
fn ordered(list: &[Value], order: &[Value], stored: &[Value], identity: &Identity) -> Vec<Value> {
    let place = |list: &[Value], item: &Value| {
        list.iter().position(|it| name(it, identity) == name(item, identity))
    };
    let (mut named, mut others): (Vec<_>, Vec<_>) =
        list.iter().partition(|it| place(order, it).is_some());
    for (part, by) in [(&mut named, order), (&mut others, stored)] {
        part.sort_by_key(|it| place(by, it));
    }
    let (mut others, mut all) = (others.into_iter().peekable(), Vec::new());
    for item in named {
        let is_earlier = |other: &&Value| {
            place(stored, other).zip(place(stored, item)).is_some_and(|(a, b)| a < b)
        };
        all.extend(std::iter::from_fn(|| others.next_if(is_earlier)));
        all.push(item);
    }
    all.into_iter().chain(others).cloned().collect()
}

fn name<'a>(item: &'a Value, identity: &Identity) -> &'a Value {
    match identity {
        Identity::Value => item,
        Identity::Keys(keys) => &item[&keys[0]],
    }
}

/// A new value loses each map that has a directive.
fn without_directives(value: Value) -> Option<Value> {
    Some(match value {
        Value::Object(fields) if fields.contains_key(DIRECTIVE) => return None,
        Value::Object(fields) => Value::Object(
            fields
                .into_iter()
                .filter_map(|(key, it)| Some((key, without_directives(it)?)))
                .collect(),
        ),
        Value::Array(items) => items.into_iter().filter_map(without_directives).collect(),
        scalar => scalar,
    })
}

fn unknown(directive: &Value) -> Refusal {
    Refusal::Internal(format!("unknown patch type: {directive}"))
}
