//! Finds the name that a field is stored under, where the type has an `alias` for it.
//!
//! serde refuses a field that is given twice. So if `{"size": 1, "replicas": 1}` doesn't parse and
//! `{"replicas": 1}` does, `size` is `replicas`.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::walk::Step;
use super::{Retype, Views};

/// A path with its indexes left out, a field's own name, and a name that is stored beside it.
type Question<'a> = (Vec<Option<&'a str>>, &'a str, &'a str);

pub(super) struct Aliases<'a> {
    object: &'a Value,
    retype: Retype,
    /// Each answer takes a parse of the whole object, so the items of a list share theirs.
    answers: HashMap<Question<'a>, bool>,
}

impl<'a> Aliases<'a> {
    pub(super) fn new(object: &'a Value, retype: Retype) -> Self {
        Self { object, retype, answers: HashMap::new() }
    }

    /// The stored name of the field `key`, in the struct at `path`.
    pub(super) fn find(
        &mut self,
        path: &[Step<'a>],
        views: Views<'a>,
        key: &'a str,
    ) -> Option<&'a str> {
        let Views { stored, before, after } = views;
        // A map shows all its keys, and a search of them for each new one would be quadratic.
        let stored = stored.as_object().filter(|it| it.len() <= 1024)?;
        let value = before.get(key).filter(|it| !it.is_null()).unwrap_or(&after[key]);
        let shape: Vec<_> = (path.iter())
            .map(|step| if let Step::Field(field) = step { Some(*field) } else { None })
            .collect();
        let (object, retype) = (self.object, self.retype);
        let parses_without = |dropped: Option<&str>| {
            let mut object = object.clone();
            if let Some(fields) = fields_at(&mut object, path) {
                fields.insert(key.to_owned(), value.clone());
                dropped.map(|name| fields.remove(name));
            }
            retype(&object).is_ok()
        };

        let is_doubled = std::cell::LazyCell::new(|| !parses_without(None));
        let mut unknown = stored.keys().map(String::as_str).filter(|it| before.get(it).is_none());
        unknown.find(|&name| {
            let answer = self.answers.entry((shape.clone(), key, name));
            *answer.or_insert_with(|| *is_doubled && parses_without(Some(name)))
        })
    }
}

fn fields_at<'v>(object: &'v mut Value, path: &[Step<'_>]) -> Option<&'v mut Map<String, Value>> {
    let found = path.iter().try_fold(object, |value, step| match *step {
        Step::Field(key) | Step::Entry(key) => value.get_mut(key),
        Step::Item(index) => value.get_mut(index),
    });
    found?.as_object_mut()
}
