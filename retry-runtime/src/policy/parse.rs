//! A policy from text, by the grammar that the macros use.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use super::grammar::name::{Name, Usage};
use super::grammar::{values, words};
use super::keywords::{adaptive_base, full_jitter, unlimited_steps};
use super::{Policy, ranges};
use crate::class::Class;

const NAMED: [(&str, Policy); 3] =
    [("DEFAULT", Policy::DEFAULT), ("BACKOFF", Policy::BACKOFF), ("CONTENDED", Policy::CONTENDED)];

/// The error of parsing a [`Policy`] from text. It says what is wrong, and how to write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyError(String);

impl Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PolicyError {}

/// Reads options as [`policy!`](crate::policy!) takes them. [`Policy`](Policy#as-text) has the details.
impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let options = split(unquote(text)).map(|option| {
            let option = option.trim();
            let end = option.find(|c: char| !c.is_alphanumeric() && c != '_');
            let (name, rest) = option.split_at(end.unwrap_or(option.len()));
            (if name.is_empty() { option } else { name }, rest.trim_start().strip_prefix('='))
        });
        from_options(options).map_err(PolicyError)
    }
}

/// Each option is a name, and the text of its value if it has one.
pub(super) fn from_options<'a>(
    options: impl Iterator<Item = (&'a str, Option<&'a str>)>,
) -> Result<Policy, String> {
    let mut given: Vec<(Name, &str)> = Vec::new();
    for (word, value) in options {
        let name = name(word)?;
        if given.iter().any(|(seen, _)| *seen == name) {
            return Err(format!("`{name}` is given twice: keep one"));
        }
        let value = value.map(unquote).ok_or_else(|| name.usage())?;
        if value.contains('=') {
            return Err(format!("expected a `,` after the option `{name}`"));
        }
        given.push((name, value));
    }
    // In whatever order they come, the others override `policy`, and `also_on` adds to `on`.
    given.sort_by_key(|(name, _)| (*name != Name::Policy, *name == Name::AlsoOn));
    let policy = given
        .iter()
        .try_fold(Policy::DEFAULT, |policy, (name, value)| set(policy, *name, value))?;

    let has_cap = given.iter().any(|(name, _)| *name == Name::Cap);
    if given.contains(&(Name::Steps, "unlimited")) && policy.timeout.is_none() {
        Err(values::UNLIMITED_NEEDS_BOUND.to_owned())
    } else if given.contains(&(Name::Base, "adaptive")) && !has_cap {
        Err(values::ADAPTIVE_NEEDS_CAP.to_owned())
    } else {
        Ok(policy)
    }
}

fn name(word: &str) -> Result<Name, String> {
    let is_text = |name: &Name| {
        name.belongs_to(Usage::Policy) && ![Name::Observe, Name::Crate].contains(name)
    };
    match Name::ALL.iter().find(|name| name.as_str() == word) {
        Some(name) if is_text(name) => Ok(*name),
        Some(name) => Err(format!("`{name}` can only be set in code")),
        None if word == "true" => {
            Err("unknown option `true`: YAML 1.1 reads `on` so, unless it is in quotes".to_owned())
        }
        None => {
            let valid: Vec<_> =
                Name::ALL.iter().copied().filter(is_text).map(Name::as_str).collect();
            Err(words::unknown("option", word, &valid))
        }
    }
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
            let word = value.trim_start_matches("Policy::");
            let named = NAMED.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
            named.ok_or_else(|| words::unknown("policy name", value, &NAMED.map(|it| it.0)))?.1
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
    let list = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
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

fn unquote(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let inside =
        |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}
