//! The rules for durations and classes, and for options that need another beside them.

use std::time::Duration;

use humantime::DurationError::NumberOverflow;

use super::name::Name;
use super::words::{list, unknown};

/// As the runtime's `Class::as_str` spells them.
#[rustfmt::skip]
const CLASSES: &[&str] = &[
    "conflict", "field_manager_conflict", "already_exists", "patch_rejected", "not_found", "forbidden",
    "webhook_unavailable", "throttled", "unavailable", "server_error", "connection",
];

/// A longer string is taken for a slip, such as `"1M"` for `"1m"`.
pub const LONGEST_STRING: Duration = Duration::from_secs(24 * 60 * 60);

pub const TOO_MANY_STEPS: &str =
    "`steps` must fit a `u32`: for no limit, write `steps = unlimited` and a `timeout`";

pub const UNLIMITED_NEEDS_BOUND: &str =
    "`steps = unlimited` needs a `timeout` beside it, as in `timeout = \"30s\"`";

pub const ADAPTIVE_NEEDS_CAP: &str =
    "`base = adaptive` needs a `cap` beside it, as in `cap = \"1s\"`";

pub fn duration(option: Name, text: &str) -> Result<Duration, String> {
    if text.trim_start().starts_with(['-', '−']) {
        return Err(format!("{text:?} is negative: `{option}` must be \"0s\" or more"));
    }
    // In client-go and in most flags, these two take a zero to mean that there is none.
    if text == "0" && option != Name::Base {
        return Err(format!(
            "a `{option}` of 0 could mean none, or no time: for none leave it out, and for no time write \"0s\""
        ));
    }
    // humantime would read "1 30s" as 130 s.
    let words: Vec<_> = text.split_whitespace().collect();
    let is_digit = |c: char| c.is_ascii_digit();
    if words.windows(2).any(|pair| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit)) {
        return Err(format!(
            "can't read {text:?}: each number needs a unit, as in `{option} = \"1m 30s\"`"
        ));
    }
    if text.trim().chars().all(|c| c.is_ascii_digit() || c == '.') && text != "0" {
        return Err(option.usage());
    }
    // humantime panics where nanoseconds carry into a full count of seconds. That takes a vast term.
    let is_vast = |term| humantime::parse_duration(term).is_ok_and(|it| it.as_secs() > 1 << 32);
    let parsed = if terms(text).any(is_vast) {
        Err(NumberOverflow)
    } else {
        humantime::parse_duration(text)
    };
    match parsed {
        Ok(duration) if duration <= LONGEST_STRING => Ok(duration),
        Ok(duration) => {
            let meaning = humantime::format_duration(duration);
            let hint = if text.contains('M') { " (`M` is months, and `m` is minutes)" } else { "" };
            Err(format!("{text:?} means {meaning}, and the limit for `{option}` is 24 hours{hint}"))
        }
        Err(NumberOverflow) => Err(format!(
            "{text:?} is too long or too precise: `{option}` takes whole nanoseconds, up to 24 hours"
        )),
        Err(cause) => Err(format!("can't read {text:?}: {cause}; {}", option.usage())),
    }
}

/// Each number with its unit.
fn terms(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let unit = text.find(char::is_alphabetic)?;
        let length = text[unit..].find(|c: char| !c.is_alphabetic()).unwrap_or(text.len() - unit);
        let term;
        (term, text) = text.split_at(unit + length);
        Some(term)
    })
}

/// Checks a word in `on`.
pub fn class(word: &str) -> Result<(), String> {
    match word {
        _ if CLASSES.contains(&word) => Ok(()),
        "other" => Err(format!(
            "`on` can't hold `other`: pick those errors out with `when`; the classes are {}",
            list(CLASSES)
        )),
        _ => Err(unknown("class", word, CLASSES)),
    }
}
