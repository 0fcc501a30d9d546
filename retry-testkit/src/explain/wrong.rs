//! What a run left that it shouldn't have.

use serde_json::Value;

use super::text::{counted, side_by_side};
use crate::compare::{Difference, Nature};
use crate::trace::{Outcome, Trace};

const LONGEST_VALUE: usize = 160;

pub(crate) struct Wrong {
    pub(super) fields: Vec<Difference>,
    /// Whether `fields` are a rival's changes that had to stay.
    pub(super) is_erased: bool,
    /// A line on what replicas returned.
    pub values: Option<String>,
    pub verify: Option<Outcome>,
}

impl Wrong {
    pub(crate) fn fields(run: &Trace, fields: Vec<Difference>) -> Self {
        Self { fields, is_erased: false, values: None, verify: run.failed_verify.clone() }
    }

    pub(crate) fn erased(run: &Trace, fields: Vec<Difference>) -> Self {
        Self { is_erased: true, ..Self::fields(run, fields) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.values.is_none() && self.verify.is_none()
    }

    /// Whether it differs from the sound runs, so that more of those may still excuse it.
    pub(crate) fn may_be_noise(&self) -> bool {
        !self.is_erased && !self.fields.is_empty()
    }

    /// `start`, and then what `verify` said.
    pub(super) fn summary(&self, start: String) -> String {
        match &self.verify {
            Some(outcome) => format!("{start} `verify` {outcome}"),
            None => start,
        }
    }

    /// If there are many more than `room`, each object's first comes before any object's second.
    pub(super) fn lines_by_turns(&self, room: usize) -> Vec<String> {
        let mut fields: Vec<_> = self.fields.iter().enumerate().collect();
        if fields.len() > room + 1 {
            fields.sort_by_cached_key(|(at, field)| {
                self.fields[..*at].iter().filter(|it| it.object() == field.object()).count()
            });
        }
        fields.into_iter().map(|it| line(it.1)).collect()
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.values.iter().cloned().chain(self.fields.iter().map(line)).collect()
    }
}

fn line(difference: &Difference) -> String {
    let [expected, found] = sides(difference);
    format!("{}: expected {expected}, found {found}", difference.place())
}

/// What was expected, and what was found.
pub(super) fn sides(difference: &Difference) -> [String; 2] {
    let show = |value: &Value| match value {
        Value::Null if difference.is_of_condition() => "\"False\" or nothing".to_owned(),
        Value::Null => "nothing".to_owned(),
        value => value.to_string(),
    };
    let (old, new) = ("(the old one)".to_owned(), "(a new one)".to_owned());
    match difference.nature {
        Nature::Replaced => [old, new],
        Nature::Kept => [new, old],
        Nature::Value if difference.path.len() == 1 => {
            difference.counts().map(|count| counted(count, "object"))
        }
        Nature::Value => {
            side_by_side([&show(&difference.expected), &show(&difference.found)], LONGEST_VALUE)
        }
    }
}
