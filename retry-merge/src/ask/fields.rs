//! What the type makes of one field of the object at a place.

use serde_json::{Value, json};

use super::digest::Noise;
use super::{Place, Slot, reads_as, shrink, with_field};
use crate::json::fields;

/// A key that no struct has.
pub const NOVEL_KEY: &str = "retry-merge-probe";

/// A value that only a type which takes any JSON can read.
fn odd_value() -> Value {
    json!([[{NOVEL_KEY: true}]])
}

impl<'a> Place<'a> {
    /// What the object here reads as, cut down, with `key` set or removed.
    pub fn read_with(&self, key: &str, value: Option<Value>) -> serde_json::Result<Value> {
        self.read(with_field(self.least(), key, value))
    }

    /// Whether the field `key` must be stored to read as `null`, as a map's must.
    pub fn needs_null(&self, key: &str) -> bool {
        let with_null = || self.read_with(key, Some(Value::Null));
        let Ok(with) = with_null() else { return false };
        let Ok(without) = self.read_with(key, None) else { return true };
        let is_same = with == without
            || with_null().is_ok_and(|again| Noise::between(&with, &again).hides(&with, &without));
        !is_same
    }

    /// Whether the type takes any notice of the field `key`.
    pub fn reads(&self, key: &str) -> bool {
        self.read_with(key, Some(odd_value())).ok().is_none_or(|read| read.get(key).is_some())
    }

    /// Whether the type writes back whatever is stored under a key that it doesn't name.
    pub fn keeps_anything(&self) -> bool {
        self.read_with(NOVEL_KEY, Some(odd_value()))
            .is_ok_and(|read| read[NOVEL_KEY] == odd_value())
    }

    /// Whether `key` is one of a map or a `Value`: it can be absent, and any other key is read as it is.
    pub fn is_entry(&self, key: &str) -> bool {
        #[derive(PartialEq)]
        enum Answer {
            Read,
            Refused,
            NoField,
        }
        let answer = |key| match self.read_with(key, Some(odd_value())) {
            Ok(read) if read.get(key).is_some() => Answer::Read,
            Err(error) if !error.to_string().starts_with("unknown field") => Answer::Refused,
            Ok(_) | Err(_) => Answer::NoField,
        };
        let novel = answer(NOVEL_KEY);
        novel != Answer::NoField
            && novel == answer(key)
            && self.read_with(key, None).is_ok_and(|read| read.get(key).is_none())
    }

    /// Whether this is a struct's field that the type leaves out if it isn't stored. One of a variant
    /// may be gone for another reason, and so may one whose type passes over what it can't parse.
    pub fn can_be_skipped(&self) -> bool {
        let Some((parent, Slot::Field { held, seen })) = self.within else { return false };
        parent.read_with(held, None).is_ok_and(|read| read.get(seen).is_none())
            && self.read(true.into()).is_err()
            && !parent.is_entry(held)
    }

    /// Whether `key` is one of a map that may read other spellings as it, as one of `IpAddr`s does.
    /// `value` is one that it can take.
    pub fn may_respell(&self, key: &str, value: &Value) -> bool {
        let value = shrink::least(value, &|it| self.read_with(key, Some(it)).is_ok());
        let odd_keys = [NOVEL_KEY, "Retry-Merge-Probe", " retry_merge.probe/ "];
        let add = |object, key| with_field(&object, key, Some(value.clone()));
        let read = self.read(odd_keys.into_iter().fold(self.least().clone(), add));
        let keeps_any = read.is_ok_and(|read| odd_keys.iter().all(|key| read.get(key).is_some()));
        let is_strict_number = || {
            key.parse::<i128>().is_ok()
                && self.read_with(&format!("0{key}"), Some(value.clone())).is_err()
        };
        !keeps_any && !is_strict_number() && self.is_entry(key)
    }

    /// The fields that would read as they do now if they weren't stored.
    pub fn possible_defaults(&self) -> Vec<&'a str> {
        let empty = || self.read(json!({})).ok();
        let of_empty = empty();
        let is_default = |key: &str, seen| {
            let without = || match of_empty {
                Some(_) => empty(),
                None => self.read_with(key, None).ok(),
            };
            of_empty.as_ref().is_none_or(|it| !it[key].is_null())
                && reads_as(seen, || without()?.get_mut(key).map(Value::take))
        };
        let found = fields(self.seen).filter(|&(key, it)| !it.is_null() && is_default(key, it));
        found.map(|it| it.0).collect()
    }
}
