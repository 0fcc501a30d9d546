//! What is no difference in any run: times, the namespace's name, and what the user ignores.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::field;
use super::log::is_event;
use crate::path::ObjectId;

/// What stands for each time.
pub(super) const TIME: &str = "(a time)";

pub(super) use crate::clock::DAY;

const SERVERS_METADATA: [&str; 5] = ["resourceVersion", "uid", "generation", "name", "namespace"];

static TIMES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?<date>\d{4}-\d\d-\d\d[T\ ])? (?<clock>\d\d?(:\d\d){2,}) (\.\d+)? (Z|[+-]\d\d:?\d\d)?
        | (?<unix>\d{10,}) (\.\d+)?
        | tv_sec:\ \d+,\ tv_nsec:\ \d+";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct Ignored {
    pub pointers: Vec<String>,
    pub kinds: Vec<String>,
    /// Whether Events, and what a status records of its history, are left out as well.
    pub is_of_reconciler: bool,
}

impl Ignored {
    pub(super) fn has_kind(&self, id: &ObjectId) -> bool {
        self.kinds.iter().any(|kind| *kind == id.plural || *kind == id.resource())
            || (self.is_of_reconciler && is_event(id))
    }

    pub(super) fn has_field(&self, id: &ObjectId, keys: &[String]) -> bool {
        self.has_kind(id) || self.pointers.iter().any(|it| keys.starts_with(&field::keys(it)))
    }

    /// Without the ignored fields, and the metadata that the server sets.
    pub(super) fn strip(&self, object: &Value) -> Value {
        let mut object = object.clone();
        for pointer in
            self.pointers.iter().chain(&SERVERS_METADATA.map(|it| format!("/metadata/{it}")))
        {
            field::remove(&mut object, pointer);
        }
        object
    }
}

/// Drops the object's record of its managers, and masks each text in it, a Secret's too.
pub(super) fn mask(object: &mut Value, namespace: &str) {
    field::remove(object, "/metadata/managedFields");
    mask_texts(object, namespace);
    let is_secret = object["kind"] == "Secret";
    let data = object.get_mut("data").and_then(Value::as_object_mut).filter(|_| is_secret);
    for value in data.into_iter().flat_map(|it| it.values_mut()) {
        if let Some(text) = decoded(value) {
            *value = BASE64_STANDARD.encode(masked(&text, namespace)).into();
        }
    }
}

/// The text in a value of a Secret's `data`.
pub(super) fn decoded(value: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()
}

fn mask_texts(value: &mut Value, namespace: &str) {
    match value {
        Value::String(text) => *text = masked(text, namespace),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, namespace)),
        Value::Object(fields) => fields.values_mut().for_each(|it| mask_texts(it, namespace)),
        _ => {}
    }
}

/// With [`TIME`] for each time, and "default" for the run's namespace.
pub(super) fn masked(text: &str, namespace: &str) -> String {
    replace_times(&text.replace(namespace, "default"), |_| TIME.to_owned()).into_owned()
}

pub(super) fn replace_times(text: &str, with: impl Fn(&str) -> String) -> Cow<'_, str> {
    replace_times_within(text, DAY, &with)
}

/// A number is a Unix time if it is no further from now than `horizon`.
pub(super) fn replace_times_within<'a>(
    text: &'a str,
    horizon: Duration,
    with: &dyn Fn(&str) -> String,
) -> Cow<'a, str> {
    // The search is slow, and most texts are one of Kubernetes' times, or can't hold any.
    if !may_hold_time(text.as_bytes()) {
        return text.into();
    } else if text.len() == "2000-01-01T00:00:00Z".len() && humantime::parse_rfc3339(text).is_ok() {
        return with(text).into();
    }
    TIMES.replace_all(text, |found: &Captures<'_>| {
        if is_time(text, found, horizon) { with(&found[0]) } else { found[0].to_owned() }
    })
}

/// Whether it has a colon beside a digit, as a clock and `tv_sec` have, or ten digits in a row.
fn may_hold_time(mut text: &[u8]) -> bool {
    let mut digits = 0;
    while let [byte, rest @ ..] = text {
        if *byte == b':' && (digits > 0 || matches!(rest, [b' ', b'0'..=b'9', ..])) {
            return true;
        }
        (digits, text) = (if let b'0'..=b'9' = byte { digits + 1 } else { 0 }, rest);
        if digits == 10 {
            return true;
        }
    }
    false
}

fn is_time(text: &str, found: &Captures<'_>, horizon: Duration) -> bool {
    if let Some(digits) = found.name("unix").map(|it| it.as_str()) {
        // Only the present can be told from any other long number.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let is_near =
            digits[..10].parse().is_ok_and(|it: u64| it.abs_diff(now) < horizon.as_secs());
        return is_near && [10, 13, 16, 19].contains(&digits.len());
    }
    let Some(clock) = found.name("clock").filter(|_| found.name("date").is_none()) else {
        return true;
    };
    // A time of day by itself is a setting, and more groups make an address or a fingerprint.
    let is_group = |c: char| c == ':' || c.is_ascii_hexdigit();
    let continues =
        text[clock.end()..].strip_prefix(':').is_some_and(|it| it.starts_with(is_group));
    clock.len() < text.len()
        && clock.len() <= "00:00:00".len()
        && !text[..clock.start()].ends_with(is_group)
        && !continues
}
