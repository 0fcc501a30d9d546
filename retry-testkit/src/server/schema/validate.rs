//! Holds a custom resource against the limits in its CRD.

use std::collections::{HashMap, HashSet};

use regex_lite::Regex;
use serde_json::Value;

use super::Schema;
use crate::json::{entries, items, text};

/// The first fault of `value`, where `node` is its `OpenAPI` schema and `old` is what is stored.
pub(in crate::server) fn validate<'a>(
    value: &'a Value,
    old: Option<&'a Value>,
    (schema, node): (&Schema, &Value),
    path: &str,
) -> Result<(), String> {
    // The server lets a value stay that a later schema would refuse.
    if !node.is_object() || old == Some(value) {
        return Ok(());
    }
    let place = path.trim_start_matches('.');
    let invalid = |why: &str| Err(format!("{place}: Invalid value: {value}: {why}"));
    if value.is_null() && node["nullable"] == true {
        // No `enum` allows it, even one that lists it.
        return node.get("enum").map_or(Ok(()), |all| invalid(&format!("supported values: {all}")));
    }
    if let Some(wanted) = schema.shape.wanted_for(value) {
        return invalid(&format!("must be of type {wanted}"));
    }
    if let Some(why) = broken_limit(value, node) {
        return invalid(&why);
    }
    let mut rules = items(&node["x-kubernetes-validations"]).iter();
    let is_immutable = |rule: &&Value| {
        ["self==oldSelf", "oldSelf==self"].contains(&&*text(&rule["rule"]).replace(' ', ""))
    };
    let is_reordered = |old: &Value| {
        let has_no_order = schema.list().is_some_and(|it| it.identity.is_some());
        has_no_order
            && items(old).len() == items(value).len()
            && items(old).iter().all(|it| items(value).contains(it))
    };
    let has_changed = |_: &&Value| old.is_some_and(|it| !it.is_null() && !is_reordered(it));
    if let Some(rule) = rules.find(is_immutable).filter(has_changed) {
        return invalid(rule["message"].as_str().unwrap_or("failed rule: self == oldSelf"));
    }
    let mut required = items(&node["required"]).iter().map(text).filter(|_| value.is_object());
    if let Some(key) = required.find(|key| value.get(key).is_none()) {
        return Err(format!("{}: Required value", format!("{path}.{key}").trim_start_matches('.')));
    }

    for (key, field) in entries(value).filter(|it| !(path.is_empty() && it.0 == "metadata")) {
        let node = node["properties"].get(key).unwrap_or(&node["additionalProperties"]);
        let old = old.and_then(|old| old.get(key));
        validate(field, old, (schema.field(key), node), &format!("{path}.{key}"))?;
    }
    let keys = items(&node["x-kubernetes-list-map-keys"]);
    let list_type = text(&node["x-kubernetes-list-type"]);
    let identity = |item: &'a Value| match list_type {
        "map" => Some(keys.iter().map(|key| &item[text(key)]).collect()),
        "set" => Some(vec![item]),
        _ => None,
    };
    let olds = old.map(items).unwrap_or_default().iter().rev();
    let olds: HashMap<_, _> = olds.filter_map(|it| Some((identity(it)?, it))).collect();
    let mut seen = HashSet::new();
    for (index, item) in items(value).iter().enumerate() {
        let identity = identity(item);
        let old = identity.as_ref().and_then(|it| olds.get(it)).copied();
        if identity.is_some_and(|it| !seen.insert(it)) {
            return Err(format!("{place}[{index}]: Duplicate value: {item}"));
        }
        validate(item, old, (schema.item(), &node["items"]), &format!("{path}[{index}]"))?;
    }
    Ok(())
}

fn broken_limit(value: &Value, node: &Value) -> Option<String> {
    if node["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Some(format!("supported values: {}", node["enum"]));
    }
    let pattern = node["pattern"].as_str().and_then(|it| Regex::new(it).ok());
    if let Some((pattern, _)) = pattern.zip(value.as_str()).filter(|(it, text)| !it.is_match(text))
    {
        return Some(format!("should match '{pattern}'"));
    }
    let count = |count: usize| Value::from(count).as_f64();
    let (size, [least, most]) = match value {
        Value::Number(number) => (number.as_f64(), ["minimum", "maximum"]),
        Value::String(text) => (count(text.chars().count()), ["minLength", "maxLength"]),
        Value::Array(items) => (count(items.len()), ["minItems", "maxItems"]),
        Value::Object(fields) => (count(fields.len()), ["minProperties", "maxProperties"]),
        Value::Null | Value::Bool(_) => return None,
    };
    let bounds = [(least, "exclusiveMinimum", -1.0), (most, "exclusiveMaximum", 1.0)];
    bounds.into_iter().find_map(|(limit, exclusive, sign)| {
        let excess = (size? - node[limit].as_f64()?) * sign;
        let is_broken = if node[exclusive] == true { excess >= 0.0 } else { excess > 0.0 };
        is_broken.then(|| format!("the {limit} is {}", node[limit]))
    })
}
