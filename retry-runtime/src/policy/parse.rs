//! A policy from text, by the grammar that the macros use.

use std::time::Duration;

use super::grammar::name::{Name, Usage};
use super::grammar::{values, words};
use super::keywords::{adaptive_base, full_jitter, unlimited_steps};
use super::{Policy, ranges};
use crate::class::Class;

const NAMED: [(&str, Policy); 3] =
    [("DEFAULT", Policy::DEFAULT), ("BACKOFF", Policy::BACKOFF), ("CONTENDED", Policy::CONTENDED)];

/// An option's name, and the text of its value if it has one.
pub(super) type Written = (String, Option<String>);

pub(super) fn from_text(start: Policy, text: &str) -> Result<Policy, String> {
    let mut options: Vec<Written> = Vec::new();
    for part in split(text).map(str::trim) {
        let end = part.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        let (word, rest) = part.split_at(end.unwrap_or(part.len()));
        let value = rest.trim_start().strip_prefix('=');
        let is_bare = value.is_none() && Name::ALL.iter().all(|name| name.as_str() != word);
        if preset(unquote(part)).is_some() {
            options.push((Name::Policy.to_string(), Some(part.to_owned())));
        } else if preset(word).is_some() {
            return Err(format!("expected a `,` after `{word}`"));
        } else if let (Ok(name), true) = (name(word), rest.trim_start().starts_with(':')) {
            return Err(format!("write `=`, and not `:`; {}", name.usage()));
        } else if let (true, Some(list)) = (is_bare, options.last_mut().and_then(open_list)) {
            list.extend([",", part]);
        } else if is_bare && rest.is_empty() {
            let valid: Vec<_> = text_names().chain(NAMED.map(|it| it.0)).collect();
            return Err(words::unknown("option", word, &valid));
        } else {
            let word = if word.is_empty() { part } else { word };
            options.push((word.to_owned(), value.map(str::to_owned)));
        }
    }
    from_options(start, &options)
}

/// Classes with no brackets, which go on past a comma, as in `on=conflict,not_found`.
fn open_list((word, value): &mut Written) -> Option<&mut String> {
    let takes_classes = matches!(name(word), Ok(Name::On | Name::AlsoOn));
    value.as_mut().filter(|list| takes_classes && !unquote(list).starts_with('['))
}

pub(super) fn from_options(start: Policy, options: &[Written]) -> Result<Policy, String> {
    let mut given: Vec<(Name, &str)> = Vec::new();
    for (word, value) in options {
        let name = name(word)?;
        if given.iter().any(|(seen, _)| *seen == name) {
            return Err(format!("`{name}` is given twice: keep one"));
        }
        let value = value.as_deref().map(unquote).ok_or_else(|| name.usage())?;
        if value.contains('=') {
            return Err(format!("expected a `,` after the option `{name}`"));
        }
        given.push((name, value));
    }
    // In whatever order they come, the others override `policy`, and `also_on` adds to `on`.
    given.sort_by_key(|(name, _)| (*name != Name::Policy, *name == Name::AlsoOn));
    let policy = given.iter().try_fold(start, |policy, (name, value)| set(policy, *name, value))?;

    let has_cap =
        policy.schedule.cap != Duration::MAX || given.iter().any(|(name, _)| *name == Name::Cap);
    if given.contains(&(Name::Steps, "unlimited")) && policy.timeout.is_none() {
        Err(values::UNLIMITED_NEEDS_BOUND.to_owned())
    } else if given.contains(&(Name::Base, "adaptive")) && !has_cap {
        Err(values::ADAPTIVE_NEEDS_CAP.to_owned())
    } else {
        Ok(policy)
    }
}

fn is_text(name: Name) -> bool {
    name.belongs_to(Usage::Policy) && ![Name::Observe, Name::Crate].contains(&name)
}

fn text_names() -> impl Iterator<Item = &'static str> {
    Name::ALL.iter().copied().filter(|name| is_text(*name)).map(Name::as_str)
}

fn name(word: &str) -> Result<Name, String> {
    match Name::ALL.iter().find(|name| name.as_str() == word) {
        Some(name) if is_text(*name) => Ok(*name),
        Some(name) => Err(format!("`{name}` can only be set in code")),
        None if word == "true" => {
            Err("unknown option `true`: YAML 1.1 reads `on` so, unless it is in quotes".to_owned())
        }
        None => Err(words::unknown("option", word, &text_names().collect::<Vec<_>>())),
    }
}

fn preset(text: &str) -> Option<Policy> {
    let word = text.trim_start_matches("Policy::");
    NAMED.into_iter().find_map(|(name, policy)| name.eq_ignore_ascii_case(word).then_some(policy))
}

fn set(policy: Policy, name: Name, value: &str) -> Result<Policy, String> {
    Ok(match (name, value) {
        (Name::Steps, "unlimited") => unlimited_steps(policy),
        (Name::Base, "adaptive") => adaptive_base(policy),
        (Name::Jitter, "full") => full_jitter(policy),
        (Name::Steps, _) => policy.steps(ranges::checked_steps(steps(value)?)?),
        (Name::Base, _) => policy.base(duration(name, value)?),
        (Name::Factor, _) => policy.factor(ranges::checked_factor(float(name, value)?)?),
        (Name::Cap, _) => policy.cap(duration(name, value)?),
        (Name::Jitter, _) => policy.jitter(ranges::checked_jitter(float(name, value)?)?),
        (Name::Timeout, _) => policy.timeout(duration(name, value)?),
        (Name::On, _) => policy.on(&classes(name, value)?),
        (Name::AlsoOn, _) => policy.also_on(&classes(name, value)?),
        (Name::Policy, _) => {
            let unknown = || words::unknown("policy name", value, &NAMED.map(|it| it.0));
            // Text can't name an observer, so it doesn't take one away.
            Policy { observer: policy.observer, ..preset(value).ok_or_else(unknown)? }
        }
        (other, _) => return Err(format!("`{other}` can only be set in code")),
    })
}

fn steps(text: &str) -> Result<u32, String> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit())
        || digits.contains(|c: char| !c.is_ascii_digit() && c != '_')
    {
        return Err(Name::Steps.usage());
    }
    // Zero draws the message on the range.
    let digits = if digits == text { digits.replace('_', "") } else { "0".to_owned() };
    digits.parse().map_err(|_| values::TOO_MANY_STEPS.to_owned())
}

fn float(name: Name, text: &str) -> Result<f64, String> {
    let number = text.replace('_', "").parse().ok();
    number.filter(|it: &f64| it.is_finite() && !text.starts_with('_')).ok_or_else(|| name.usage())
}

/// A string is 24 hours at most. `Display` spells a longer time as Rust does.
fn duration(name: Name, text: &str) -> Result<Duration, String> {
    let Some(call) = text.strip_prefix("Duration::new(") else {
        return values::duration(name, text);
    };
    let parts = call.strip_suffix(')').and_then(|parts| parts.split_once(','));
    let parts = parts
        .and_then(|(seconds, nanos)| seconds.trim().parse().ok().zip(nanos.trim().parse().ok()));
    let exact = parts.and_then(|(seconds, nanos)| {
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanos))
    });
    exact.ok_or_else(|| name.usage())
}

fn classes(name: Name, text: &str) -> Result<Vec<Class>, String> {
    let list = match text.strip_prefix('[') {
        Some(inside) => inside.strip_suffix(']'),
        None => split(text).next().map(|_| text),
    };
    let class = |word| {
        values::class(word)?;
        Ok(Class::ALL
            .into_iter()
            .find(|class| class.as_str() == word)
            .expect("the grammar names only classes that exist"))
    };
    split(list.ok_or_else(|| name.usage())?).map(unquote).map(class).collect()
}

/// Splits at each comma and line break that is outside brackets and quotes.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0_usize, None);
    let parts = text.split(move |c| {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('[' | '(', None) => depth += 1,
            (']' | ')', None) => depth = depth.saturating_sub(1),
            _ => {}
        }
        [',', '\n', '\r'].contains(&c) && depth == 0 && quote.is_none()
    });
    parts.filter(|part| !part.trim().is_empty())
}

pub(super) fn unquote(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let inside =
        |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}
