//! Applies patches as kube-apiserver does, which is not quite as the RFCs say.

use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

use super::refusal::Refusal;

pub(super) fn apply(content_type: &str, mut object: Value, patch: Value) -> Result<Value, Refusal> {
    match content_type {
        "application/merge-patch+json" if patch.is_object() => {
            json_patch::merge(&mut object, &without_nulls_in_lists(patch));
        }
        "application/merge-patch+json" => {
            return Err(Refusal::BadRequest("a merge patch must be a JSON object".to_owned()));
        }
        "application/json-patch+json" => {
            let operations: Vec<PatchOperation> = serde_json::from_value(patch)
                .map_err(|error| Refusal::BadRequest(format!("error decoding patch: {error}")))?;
            operations.into_iter().try_for_each(|it| operate(&mut object, it))?;
        }
        other => return Err(Refusal::Unsupported(format!("patches of the type {other}"))),
    }
    Ok(object)
}

/// The server takes an absent field of an object that exists for `null`.
fn operate(object: &mut Value, operation: PatchOperation) -> Result<(), Refusal> {
    let path = operation.path();
    let parent = path.parent().and_then(|parent| object.pointer(parent.as_str()));
    let found = object.pointer(path.as_str());
    let is_absent = parent.is_some_and(Value::is_object) && found.is_none();
    let operation = match operation {
        PatchOperation::Test(test) if is_absent && test.value.is_null() => return Ok(()),
        PatchOperation::Test(test) if found.is_some_and(|it| is_spelled(it, &test.value)) => {
            return Ok(());
        }
        PatchOperation::Replace(it) if is_absent => {
            PatchOperation::Add(AddOperation { path: it.path, value: it.value })
        }
        operation => operation,
    };
    json_patch::patch_unsafe(object, &[operation]).map_err(|_| Refusal::PatchRejected)
}

/// Whether `stored` is `given` as Go writes it, with `1` for `1.0`.
fn is_spelled(stored: &Value, given: &Value) -> bool {
    match (stored, given) {
        (Value::Object(stored), Value::Object(given)) => {
            let is_alike =
                |(key, it)| given.get::<String>(key).is_some_and(|given| is_spelled(it, given));
            stored.len() == given.len() && stored.iter().all(is_alike)
        }
        (Value::Array(stored), Value::Array(given)) => {
            stored.len() == given.len() && stored.iter().zip(given).all(|(a, b)| is_spelled(a, b))
        }
        _ if stored.is_f64() => stored.as_f64() == given.as_f64(),
        _ => stored == given,
    }
}

fn without_nulls_in_lists(patch: Value) -> Value {
    match patch {
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key, without_nulls_in_lists(value))).collect()
        }
        mut other => {
            drop_nulls(&mut other);
            other
        }
    }
}

/// Removes the fields that are `null`, at any depth.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
