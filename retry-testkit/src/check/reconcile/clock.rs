//! Finds the times that a reconciler may have taken from the clock, such as now or an expiry.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::SystemTime;

use serde_json::Value;

use crate::check::field::entries;
use crate::check::log::Exchange;
use crate::check::noise::{DAY, decoded, replace_times_within};
use crate::path::ObjectId;

/// How many days from now a number may be, to be taken for a Unix time.
const HORIZON: u32 = 10 * 365;

/// With each time long ago, and of the same length. That changes nothing in a text that is aged.
pub(super) fn aged(text: &str) -> Cow<'_, str> {
    replace_times_within(text, DAY * HORIZON, &|time| match time.as_bytes() {
        [_, _, _, _, b'-', ..] => format!("2000{}", &time[4..]),
        [_, b':', ..] | [_, _, b':', ..] => time.replace(|c: char| c.is_ascii_digit(), "0"),
        [b'0'..=b'9', ..] => format!("10{}", &time[2..]),
        _ => time.to_owned(),
    })
}

/// Whether a write of a pass that was shown aged times has any other.
pub(super) fn has_new_time(write: &Exchange) -> bool {
    let is_secret = write.id().is_some_and(is_secret);
    let hidden =
        entries(&write.body()["data"]).filter(|_| is_secret).filter_map(|it| decoded(it.1));
    hidden.chain([write.body().to_string()]).any(|it| aged(&it) != it)
}

/// The value of a field of that object, without its times.
pub(super) fn timeless(id: &ObjectId, value: &Value) -> String {
    let text = decoded(value).filter(|_| is_secret(id)).unwrap_or_else(|| value.to_string());
    replace_times_within(&text, DAY * HORIZON, &|_| String::new()).into_owned()
}

/// Whether it has a time in whole seconds that the clock may give again.
pub(super) fn may_repeat(value: &Value) -> bool {
    let yesterday = humantime::format_rfc3339(SystemTime::now() - DAY).to_string();
    let found = Cell::new(false);
    replace_times_within(&value.to_string(), DAY * HORIZON, &|time| {
        let is_past = time.as_bytes().get(4) == Some(&b'-') && time[..10] < yesterday[..10];
        let is_exact = time.contains('.') || (time.len() > 10 && !time.contains(':'));
        found.set(found.get() || !(is_past || is_exact));
        String::new()
    });
    found.get()
}

pub(super) fn is_secret(id: &ObjectId) -> bool {
    id.resource() == "secrets"
}
