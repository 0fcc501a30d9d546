//! Learns how the user's type reads JSON, by having it parse small samples.
//!
//! Only the whole object can be parsed. So to learn what a value reads as, a [`Place`] puts it in
//! the least object that still parses, and takes it out of the result:
//!
//! ```text
//! stored   {"metadata": {…}, "spec": {"image": "a", "env": […], "ports": [A, B, C]}}
//! sample   {"metadata": {},  "spec": {"image": "a",             "ports": [B]}}
//! ```
//!
//! Nothing is shrunk until a question is asked, and each ancestor is shrunk once. A sample is trusted
//! only if the stored value reads the same in it as in the whole object.

pub mod digest;
mod fields;
mod leaves;
mod names;
mod order;
mod origins;
mod shrink;
mod unknown;

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::Error as _;
use serde_json::{Map, Value};

use crate::Retype;
use crate::json::{fields, items, pointer};
use digest::{Noise, digest};
pub use fields::NOVEL_KEY;
pub use names::Names;
pub use order::Order;
pub use origins::Origins;
pub use unknown::Unknown;

/// One value in an object, and the way to it. What is absent is `Null`.
pub struct Place<'a> {
    /// The JSON that is there.
    pub held: &'a Value,
    /// What the type read that as.
    pub seen: &'a Value,
    retype: Retype,
    within: Option<(&'a Place<'a>, Slot<'a>)>,
    has_heavy_siblings: OnceCell<bool>,
    cut: OnceCell<Cut>,
    least: OnceCell<Value>,
    /// As `least`, for [`Cut::Everywhere`]. `None` if that doesn't reach this place.
    least_on_trust: OnceCell<Option<Value>>,
}

/// Where a sample leaves out the siblings of the values that lead to a place.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// At each level. One check covers them all, so this is tried first.
    Everywhere,
    /// At this level. The parent decides for its own.
    Here,
    /// Not at this level.
    NotHere,
}

/// Where a value is in its parent. An alias changes the key, and a set the index.
#[derive(Clone, Copy)]
enum Slot<'a> {
    Field { held: &'a str, seen: &'a str },
    Item { held: usize, seen: usize },
}

impl<'a> Place<'a> {
    pub fn root(held: &'a Value, seen: &'a Value, retype: Retype) -> Self {
        let (has_heavy_siblings, cut, least, least_on_trust) = Default::default();
        Self { held, seen, retype, within: None, has_heavy_siblings, cut, least, least_on_trust }
    }

    /// The field that is held under the first name, and seen under the second.
    pub fn field(&'a self, held: &'a str, seen: &'a str) -> Self {
        self.child(Slot::Field { held, seen }, &self.held[held], &self.seen[seen])
    }

    /// The item that is held at the first index, and seen at the second.
    pub fn item(&'a self, held: usize, seen: usize) -> Self {
        self.child(Slot::Item { held, seen }, &self.held[held], &self.seen[seen])
    }

    fn child(&'a self, slot: Slot<'a>, held: &'a Value, seen: &'a Value) -> Self {
        Self { within: Some((self, slot)), ..Self::root(held, seen, self.retype) }
    }

    /// As `.spec.containers[0].ports`.
    pub fn path(&self) -> String {
        match self.within {
            None => String::new(),
            Some((parent, Slot::Field { held, .. })) => format!("{}.{held}", parent.path()),
            Some((parent, Slot::Item { held, .. })) => format!("{}[{held}]", parent.path()),
        }
    }

    /// As `/spec/containers/0/ports`.
    pub fn pointer(&self) -> String {
        match self.within {
            None => String::new(),
            Some((parent, Slot::Field { held, .. })) => pointer(&parent.pointer(), held),
            Some((parent, Slot::Item { held, .. })) => format!("{}/{held}", parent.pointer()),
        }
    }

    /// What `value` would read as, if it were here.
    pub fn read(&self, value: Value) -> serde_json::Result<Value> {
        self.read_cut(*self.cut.get_or_init(|| self.best_cut()), value)
    }

    fn read_cut(&self, cut: Cut, value: Value) -> serde_json::Result<Value> {
        let Some((parent, slot)) = self.within else {
            // A parser that unwraps has only met what the server's schema lets in, until now.
            return catch_unwind(AssertUnwindSafe(|| (self.retype)(&value)))
                .unwrap_or_else(|_| Err(serde_json::Error::custom("the type panicked")));
        };
        let read_parent = |value| match cut {
            Cut::Everywhere => parent.read_cut(cut, value),
            Cut::Here | Cut::NotHere => parent.read(value),
        };
        let is_whole = cut == Cut::NotHere || !self.has_heavy_siblings();
        let found = match slot {
            Slot::Field { held, seen } => {
                let around = match cut {
                    _ if is_whole => parent.held,
                    Cut::Everywhere => parent.least_on_trust()?,
                    Cut::Here | Cut::NotHere => parent.least(),
                };
                read_parent(with_field(around, held, Some(value)))?.get_mut(seen).map(Value::take)
            }
            Slot::Item { held, seen } if is_whole => {
                let all = items(parent.held);
                let (front, back) = (all[..held].iter().cloned(), all[held + 1..].iter().cloned());
                let around = front.chain([value]).chain(back).collect();
                read_parent(around)?.get_mut(seen).map(Value::take)
            }
            Slot::Item { .. } => read_parent(vec![value].into())?.get_mut(0).map(Value::take),
        };
        Ok(found.unwrap_or_default())
    }

    /// A tuple needs its other items, and an untagged enum may need the fields beside this one.
    fn best_cut(&self) -> Cut {
        let is_faithful = |&cut: &Cut| {
            self.has_heavy_siblings()
                && reads_as(self.seen, || self.read_cut(cut, self.held.clone()).ok())
        };
        [Cut::Everywhere, Cut::Here].into_iter().find(is_faithful).unwrap_or(Cut::NotHere)
    }

    /// An item's always count, since a set may put it anywhere among them.
    fn has_heavy_siblings(&self) -> bool {
        *self.has_heavy_siblings.get_or_init(|| match self.within {
            None => false,
            Some((parent, Slot::Item { .. })) => items(parent.held).len() > 1,
            Some((parent, Slot::Field { held, .. })) => {
                !shrink::are_light(fields(parent.held).filter(|it| it.0 != held).map(|it| it.1))
            }
        })
    }

    fn least_on_trust(&self) -> serde_json::Result<&Value> {
        let parses = |value| self.read_cut(Cut::Everywhere, value).is_ok();
        let least = || Some(shrink::least(self.held, &parses)).filter(|it| parses(it.clone()));
        let least = self.least_on_trust.get_or_init(least).as_ref();
        least.ok_or_else(|| serde_json::Error::custom("an ancestor needs its siblings"))
    }

    /// What is held here, with all left out that is large and that the type can do without.
    fn least(&self) -> &Value {
        self.least.get_or_init(|| shrink::least(self.held, &|it| self.read(it).is_ok()))
    }
}

/// Whether `read` gives `expected`, in any order and apart from noise.
pub fn reads_as(expected: &Value, read: impl Fn() -> Option<Value>) -> bool {
    let Some(first) = read() else { return false };
    digest(&first) == digest(expected)
        || read().is_some_and(|again| Noise::between(&first, &again).hides(&first, expected))
}

/// A copy of `object` with the field `key` set, or removed.
pub fn with_field(object: &Value, key: &str, value: Option<Value>) -> Value {
    let others = fields(object).filter(|it| it.0 != key).map(|(key, it)| (key, it.clone()));
    let all = others.chain(value.map(|it| (key, it)));
    all.map(|(key, it)| (key.to_owned(), it)).collect::<Map<_, _>>().into()
}
