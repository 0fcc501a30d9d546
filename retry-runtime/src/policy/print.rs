//! A policy as text, which `parse` reads back.

use std::fmt::{self, Debug, Display};
use std::time::Duration;

use serde::{Serialize, Serializer};

use super::Policy;
use super::grammar::values::LONGEST_STRING;
use crate::schedule::{Base, Jitter, Schedule};

/// Prints the options as [`policy!`](crate::policy!) takes them, without the observer.
impl Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, schedule: Schedule { base, factor, cap, jitter }, timeout, on, .. } =
            *self;
        let is_unlimited = steps == u32::MAX && timeout.is_some();
        let steps = if is_unlimited { "unlimited".to_owned() } else { steps.to_string() };
        let has_cap = cap != Duration::MAX || matches!(base, Base::Adaptive);
        let base = match base {
            Base::Fixed(base) => spell(base),
            Base::Adaptive => "adaptive".to_owned(),
        };
        let jitter = match jitter {
            Jitter::Share(share) => share.to_string(),
            Jitter::Full => "full".to_owned(),
        };
        let cap = if has_cap { format!(", cap = {}", spell(cap)) } else { String::new() };
        let timeout = timeout.map_or_else(String::new, |it| format!(", timeout = {}", spell(it)));
        write!(
            f,
            "steps = {steps}, base = {base}, factor = {factor}{cap}, jitter = {jitter}{timeout}, on = {on}"
        )
    }
}

/// As the text that `Display` prints.
impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Policy({self}{})", if self.observer.is_some() { ", observe = …" } else { "" })
    }
}

fn spell(duration: Duration) -> String {
    if duration <= LONGEST_STRING {
        format!("\"{}\"", humantime::format_duration(duration))
    } else {
        format!("Duration::new({}, {})", duration.as_secs(), duration.subsec_nanos())
    }
}
