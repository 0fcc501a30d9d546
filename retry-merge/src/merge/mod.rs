//! Works out what to store: the stored JSON, with the closure's change and nothing else.
//!
//! The Rust type sees only part of an object, so the change is found between two typed views, and
//! made to the stored JSON:
//!
//! ```text
//! stored  {"ports": [{"port": 80, "appProtocol": "http"}]}
//! before  {"ports": [{"port": 80}], "paused": false}
//! after   {"ports": [{"port": 81}], "paused": false}
//! merged  {"ports": [{"port": 81, "appProtocol": "http"}]}
//! ```

mod aliases;
mod origins;
mod pairing;
mod read_back;
mod walk;

use std::cell::LazyCell;

use serde_json::Value;

use super::Part;
use walk::{Effort, Walk};

/// Parses JSON as the user's type, and serialises that again.
pub type Retype = fn(&Value) -> serde_json::Result<Value>;

/// One place in an object, in each of its forms. What is absent is `Null`.
#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub stored: &'a Value,
    pub before: &'a Value,
    pub after: &'a Value,
}

#[derive(Debug)]
pub enum Refusal {
    /// The list at this path changed in a way that leaves an item's unknown fields with no home.
    UnclearItem(String),
    Unparsable(serde_json::Error),
    /// The change at this path would not be there for the next reader.
    NotReadBack(String),
}

/// The object to store. It has been parsed back, and holds the change.
pub fn merge(views: Views<'_>, part: Part, retype: Retype) -> Result<Value, Refusal> {
    let Views { stored, before, after } = views;
    // A type need not read its own output back as it was: it may round, sort or fill in.
    let normalised = LazyCell::new(|| retype(&super::json::without_nulls(after)).ok());
    let mut read = Value::Null;
    let mut best: Option<Result<Value, Refusal>> = None;

    // `Whole` goes by what was last read back, and may itself be the first that parses.
    for effort in [Effort::Plain, Effort::Aliases, Effort::Whole, Effort::Whole] {
        let merged = Walk::new(stored, part, effort, retype).object(views, &read)?;
        if before == after && merged == *stored {
            return Ok(merged);
        }
        let verdict = match retype(&merged) {
            Err(error) => Err(Refusal::Unparsable(error)),
            Ok(retyped) => {
                read = retyped;
                let expected = || std::iter::once(after).chain((0..1).flat_map(|_| &*normalised));
                if expected().any(|expected| read_back::is_same(expected, &read)) {
                    return Ok(merged);
                }
                // What the closure left alone may differ, as a random default does.
                let missing: Option<Vec<_>> =
                    expected().map(|it| read_back::missing_change(before, it, &read)).collect();
                match missing {
                    Some(mut paths) => Err(Refusal::NotReadBack(paths.swap_remove(0))),
                    None => Ok(merged),
                }
            }
        };
        if !matches!(best, Some(Ok(_))) {
            best = Some(verdict);
        }
    }
    best.expect("each effort leaves a verdict")
}
