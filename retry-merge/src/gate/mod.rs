//! The last check before a write: the result must read as the closure's object would after `replace`.
//!
//! It compares the whole object, touched or not. It uses nothing of `merge`, `ask` or `json`, so a
//! mistake of theirs can't also be its own.

mod slack;

use serde_json::Value;

use crate::{Refusal, Retype, Views};
use slack::Slack;

/// How a result that passed reads.
pub enum Likeness {
    /// As the closure's object, to the last `null`.
    Verbatim,
    /// As that or as its own reading, but for what differs between two parses.
    Equivalent,
}

/// Checks `result` against what the closure made.
///
/// Two parses of a small `HashSet` often agree by chance, so a difference is only final after
/// `patience` more parses have failed to explain it.
pub fn check(
    result: &Value,
    Views { stored, before, after: made }: Views<'_>,
    retype: Retype,
    patience: usize,
) -> Result<Likeness, Refusal> {
    let parse = || retype(result).map_err(Refusal::Unparsable);
    let read = parse()?;
    if read == *made {
        return Ok(Likeness::Verbatim);
    }
    // A type need not read its own output back as it was: it may round, sort or fill in.
    let replaced = std::cell::LazyCell::new(|| retype(made).ok());
    let mut slack = Slack::default();
    let mut parses = 0..patience;
    loop {
        let found = slack.normal(&read);
        let Some(mut path) = difference(&slack.normal(made), &found) else { break };
        if let Some(replaced) = &*replaced {
            let Some(other) = difference(&slack.normal(replaced), &found) else { break };
            path = other;
        }
        // Compares again only when there is more to go by.
        loop {
            let Some(round) = parses.next() else { return Err(Refusal::NotReadBack(path)) };
            // A default that is the time may have moved on only since the closure's object was read.
            let now = (round == 2).then(|| retype(stored).ok()).flatten();
            let has_ticked =
                now.is_some_and(|now| slack.learn(before, &now) | slack.learn(&now, before));
            if slack.learn(&read, &parse()?) || has_ticked {
                break;
            }
        }
    }
    Ok(Likeness::Equivalent)
}

/// The path to the first place where they differ.
fn difference(wanted: &Value, found: &Value) -> Option<String> {
    match (wanted, found) {
        (Value::Object(ones), Value::Object(others)) => {
            let unwanted = || others.keys().find(|it| !ones.contains_key(*it));
            let differs = |(key, it): (&String, _)| match others.get(key) {
                Some(other) => Some(format!(".{key}{}", difference(it, other)?)),
                None => Some(format!(".{key}")),
            };
            ones.iter().find_map(differs).or_else(|| Some(format!(".{}", unwanted()?)))
        }
        (Value::Array(ones), Value::Array(others)) if ones.len() == others.len() => {
            let mut pairs = ones.iter().zip(others).enumerate();
            pairs.find_map(|(index, (a, b))| Some(format!("[{index}]{}", difference(a, b)?)))
        }
        _ => (wanted != found).then(String::new),
    }
}
