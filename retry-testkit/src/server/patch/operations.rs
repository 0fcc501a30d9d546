//! JSON patches.

use std::cell::LazyCell;
use std::sync::LazyLock;

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation};
use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::undecodable;
use crate::server::refusal::Refusal;

/// The server takes an absent field of an object that exists for `null`.
pub(super) fn run(object: &mut Value, body: &[u8]) -> Result<(), Refusal> {
    let operations: Vec<PatchOperation> =
        serde_json::from_slice(body).map_err(|it| undecodable(&it))?;
    let spellings = LazyCell::new(|| spellings(body));
    let mut written = Vec::<PointerBuf>::new();
    for (index, operation) in operations.into_iter().enumerate() {
        let path = operation.path().to_buf();
        let parent = path.parent().and_then(|parent| object.pointer(parent.as_str()));
        let found = object.pointer(path.as_str());
        let is_absent = parent.is_some_and(Value::is_object) && found.is_none();
        let operation = match operation {
            PatchOperation::Test(test) => {
                // What this patch wrote is still spelled as it was sent.
                let is_own = written.iter().any(|it| path.starts_with(it));
                let is_equal = |it: &Value| {
                    is_spelled(it, &spellings[index]["value"]) || (is_own && *it == test.value)
                };
                if found.is_some_and(is_equal) || (is_absent && test.value.is_null()) {
                    continue;
                }
                return Err(Refusal::PatchRejected);
            }
            PatchOperation::Replace(it) if is_absent => {
                PatchOperation::Add(AddOperation { path: it.path, value: it.value })
            }
            operation => operation,
        };
        json_patch::patch_unsafe(object, &[operation]).map_err(|_| Refusal::PatchRejected)?;
        written.push(path);
    }
    Ok(())
}

/// The patch, with each text and number replaced by a text of the bytes that spell it. `RawValue`
/// could do this, but its feature would have users build kube a second time for their tests.
fn spellings(body: &[u8]) -> Value {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"(?<key>\s*:)?|-?\d[\d.eE+-]*"#)
            .expect("the pattern is valid")
    });
    let body = String::from_utf8_lossy(body);
    let quoted = TOKENS.replace_all(&body, |token: &Captures<'_>| match token.name("key") {
        Some(_) => token[0].to_owned(),
        None => Value::from(&token[0]).to_string(),
    });
    serde_json::from_str(&quoted).unwrap_or_default()
}

/// A `test` compares the bytes of each text and number.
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
        (Value::String(_) | Value::Number(_), _) => *given == as_go_writes(stored),
        _ => stored == given,
    }
}

pub(in crate::server) fn as_go_writes(value: &Value) -> String {
    match value.as_f64().filter(|_| value.is_f64()) {
        Some(number) if number.abs() >= 1e21 => format!("{number:e}").replace('e', "e+"),
        Some(number) if number.abs() < 1e-6 && number != 0.0 => format!("{number:e}"),
        Some(number) => number.to_string(),
        None => ['&', '<', '>', '\u{2028}', '\u{2029}'].into_iter().fold(
            value.to_string(),
            |json, c| {
                if json.contains(c) {
                    json.replace(c, &format!("\\u{:04x}", u32::from(c)))
                } else {
                    json
                }
            },
        ),
    }
}
