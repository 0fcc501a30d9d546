//! Finds the times in texts: to mask them, to age them, and to see which came from the clock.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::clock::{self, DAY};
use crate::json::entries;
use crate::path::ObjectId;
use crate::trace::Exchange;

/// What stands for each time.
pub(crate) const TIME: &str = "(a time)";

/// How many days from now a number may be, to be taken for an expiry or the like.
const HORIZON: u32 = 10 * 365;

static TIMES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?<date>\d{4}-\d\d-\d\d[T\ ])? (?<clock>\d\d?(:\d\d){2,}) (\.\d+)? (Z|[+-]\d\d:?\d\d)?
        | (?<unix>\d{10,}) (\.\d+)?
        | tv_sec:\ \d+,\ tv_nsec:\ \d+";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Masks each text in an object, a Secret's too.
pub(super) fn mask_texts(object: &mut Value, id: &ObjectId, namespace: &str) {
    mask_inside(object, namespace);
    if !id.is_secret() {
        return;
    }
    let data = object.get_mut("data").and_then(Value::as_object_mut);
    for value in data.into_iter().flat_map(|it| it.values_mut()) {
        if let Some(text) = decoded(value) {
            *value = BASE64_STANDARD.encode(masked(&text, namespace)).into();
        }
    }
}

/// The text in a value of a Secret's `data`.
pub(crate) fn decoded(value: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()
}

fn mask_inside(value: &mut Value, namespace: &str) {
    match value {
        Value::String(text) => *text = masked(text, namespace),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_inside(item, namespace)),
        Value::Object(fields) => fields.values_mut().for_each(|it| mask_inside(it, namespace)),
        _ => {}
    }
}

/// With [`TIME`] for each time, and "default" for the run's namespace.
pub(crate) fn masked(text: &str, namespace: &str) -> String {
    replace_times(&text.replace(namespace, "default"), |_| TIME.to_owned()).into_owned()
}

pub(crate) fn replace_times(text: &str, with: impl Fn(&str) -> String) -> Cow<'_, str> {
    replace_times_within(text, DAY, &with)
}

/// A number is a Unix time if it is no further from now than `horizon`.
fn replace_times_within<'a>(
    text: &'a str,
    horizon: Duration,
    with: &dyn Fn(&str) -> String,
) -> Cow<'a, str> {
    // The search is slow, and most texts are one of Kubernetes' times, or can't hold any.
    if !may_hold_time(text.as_bytes()) {
        return text.into();
    } else if humantime::parse_rfc3339(text).is_ok() {
        return with(text).into();
    }
    TIMES.replace_all(text, |found: &Captures<'_>| {
        if is_time(text, found, horizon) { with(&found[0]) } else { found[0].to_owned() }
    })
}

/// Whether it has the minutes and seconds of a clock, a `SystemTime`'s `Debug` form, or a number of ten digits.
fn may_hold_time(mut text: &[u8]) -> bool {
    let has_nine_digits =
        |rest: &[u8]| rest.get(..9).is_some_and(|it| it.iter().all(u8::is_ascii_digit));
    let mut digits = 0;
    while let [byte, rest @ ..] = text {
        match (byte, rest) {
            (b':', [b'0'..=b'9', b'0'..=b'9', b':', ..]) if digits > 0 => return true,
            (b't', [b'v', b'_', b's', ..]) => return true,
            (b'1'..=b'9', _) if digits == 0 && has_nine_digits(rest) => return true,
            (b'0'..=b'9', _) => digits += 1,
            _ => digits = 0,
        }
        text = rest;
    }
    false
}

fn is_time(text: &str, found: &Captures<'_>, horizon: Duration) -> bool {
    if let Some(digits) = found.name("unix").map(|it| it.as_str()) {
        // Only the present can be told from any other long number.
        let now = clock::unix_time().as_secs();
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

/// With each time long ago, and of the same length. That changes nothing in a text that is aged.
pub(crate) fn aged(text: &str) -> Cow<'_, str> {
    replace_times_within(text, DAY * HORIZON, &|time| match time.as_bytes() {
        [_, _, _, _, b'-', ..] => format!("2000{}", &time[4..]),
        [_, b':', ..] | [_, _, b':', ..] => time.replace(|c: char| c.is_ascii_digit(), "0"),
        [b'0'..=b'9', ..] => format!("10{}", &time[2..]),
        _ => time.to_owned(),
    })
}

/// Whether a write of a pass that was shown aged times has any other.
pub(crate) fn has_new_time(write: &Exchange) -> bool {
    let is_secret = write.id().is_some_and(ObjectId::is_secret);
    let hidden =
        entries(&write.body()["data"]).filter(|_| is_secret).filter_map(|it| decoded(it.1));
    hidden.chain([write.body().to_string()]).any(|it| aged(&it) != it)
}

/// The value of a field of that object, without its times.
pub(super) fn timeless(id: &ObjectId, value: &Value) -> String {
    let text = decoded(value).filter(|_| id.is_secret()).unwrap_or_else(|| value.to_string());
    without_times(&text)
}

pub(super) fn without_times(text: &str) -> String {
    replace_times_within(text, DAY * HORIZON, &|_| String::new()).into_owned()
}

/// Whether it has a time in whole seconds that the clock may give again.
pub(super) fn may_repeat(value: &Value) -> bool {
    let yesterday = clock::timestamp(clock::now() - DAY);
    let found = Cell::new(false);
    replace_times_within(&value.to_string(), DAY * HORIZON, &|time| {
        let is_past = time.as_bytes().get(4) == Some(&b'-') && time[..10] < yesterday[..10];
        let is_exact = time.contains('.') || (time.len() > 10 && !time.contains(':'));
        found.set(found.get() || !(is_past || is_exact));
        String::new()
    });
    found.get()
}
