//! A change that can be stored only if some unknown fields are the server's defaults.
//!
//! The server fills a default in again, so no one has to know which item it belongs to. To learn
//! whether a field is one, the caller sends the stored object without it, as a dry run.
//!
//! The server also puts back a number that it has allocated, such as a `nodePort`, but only while it
//! recognises the item. So for a number, a second dry run shows whether the change would get another.
//!
//! The first dry run serves all the lists. One required field makes it invalid, and then each list
//! gets a dry run of its own.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::json::{fields, items};
use crate::refusal::Misfit;
use crate::{Items, Refusal};

/// What the caller says of the edit, and where that counts.
#[derive(Clone)]
pub struct Meaning {
    pub(crate) items: Option<Items>,
    /// The paths of the lists that would be refused without it. Only there may it overrule a match.
    pub(crate) refused: BTreeSet<String>,
}

impl From<Option<Items>> for Meaning {
    fn from(items: Option<Items>) -> Self {
        Self { items, refused: BTreeSet::new() }
    }
}

/// The unknown fields of one list's doubtful items.
pub(crate) struct Doubt {
    pub list: String,
    pub misfit: Option<Misfit>,
    /// Each field's path from its item, and its JSON pointer.
    pub fields: Vec<(String, String)>,
}

/// What a merge gives.
pub struct Merged {
    pub(crate) object: Value,
    pub(crate) doubts: Vec<Doubt>,
}

impl Merged {
    /// The next object to send as a dry run, given the replies so far. One that was refused is `Null`.
    /// There is none unless something is in doubt.
    pub fn next_trial(&self, stored: &Value, replies: &[Value]) -> Option<Value> {
        let without = |doubts: &[Doubt]| {
            let mut object = stored.clone();
            pointers(doubts).for_each(|pointer| _ = remove(&mut object, pointer));
            object
        };
        let Some((shared, rest)) = replies.split_first() else {
            return (!self.doubts.is_empty()).then(|| without(&self.doubts));
        };
        let apart = self.trials_apart(shared);
        if rest.len() < apart {
            return Some(without(&self.doubts[rest.len()..=rest.len()]));
        }
        let is_number = |pointer| stored.pointer(pointer).is_some_and(Value::is_number);
        (rest.len() == apart && pointers(&self.doubts).any(is_number)).then(|| self.object.clone())
    }

    /// How many lists get a dry run of their own, after this reply to the one that they share.
    fn trials_apart(&self, shared: &Value) -> usize {
        if shared.is_null() && self.doubts.len() > 1 { self.doubts.len() } else { 0 }
    }

    /// The object to store, given the reply to each trial.
    ///
    /// `None` if `meaning` now counts for more lists, so that the merge must be made again.
    pub fn confirmed(
        self,
        stored: &Value,
        replies: &[Value],
        meaning: &mut Meaning,
    ) -> Result<Option<Value>, Refusal> {
        let apart = replies.first().map_or(0, |shared| self.trials_apart(shared));
        let numbers = replies.get(1 + apart).map(|it| Numbers::new(it, [stored, &self.object]));
        let is_default = |pointer: &str, reply: Option<&Value>| {
            let value = stored.pointer(pointer).unwrap_or(&Value::Null);
            reply.is_some_and(|reply| reply.pointer(pointer) == Some(value))
                && !numbers.as_ref().is_some_and(|it| it.is_reallocated(&last_key(pointer), value))
        };
        let (known, mut refusal) = (meaning.refused.len(), None);
        for (index, Doubt { list, misfit, fields }) in self.doubts.iter().enumerate() {
            let reply = replies.get(if apart == 0 { 0 } else { 1 + index });
            let lost = fields.iter().filter(|(_, pointer)| !is_default(pointer, reply));
            let unknown: BTreeSet<_> = lost.map(|(path, _)| path.clone()).collect();
            if !unknown.is_empty() {
                let is_explained = meaning.items.is_some() && misfit.is_none();
                meaning.refused.extend(is_explained.then(|| list.clone()));
                refusal.get_or_insert(Refusal::UnclearItem {
                    list: list.clone(),
                    unknown,
                    misfit: *misfit,
                });
            }
        }
        match refusal {
            _ if meaning.refused.len() > known => Ok(None),
            Some(refusal) => Err(refusal),
            None => Ok(Some(self.object)),
        }
    }
}

fn pointers(doubts: &[Doubt]) -> impl Iterator<Item = &str> {
    doubts.iter().flat_map(|doubt| &doubt.fields).map(|it| &*it.1)
}

/// The numbers in the reply to the change itself.
struct Numbers<'a> {
    all: HashSet<(&'a str, &'a Value)>,
    /// The keys that have a new one, which the server chose.
    chosen: HashSet<&'a str>,
}

impl<'a> Numbers<'a> {
    fn new(reply: &'a Value, known: [&'a Value; 2]) -> Self {
        let (mut old, mut all, mut chosen) = (HashSet::new(), HashSet::new(), HashSet::new());
        for object in known {
            each_object(object, &mut |it| old.extend(numbers(it)));
        }
        each_object(reply, &mut |object| {
            all.extend(numbers(object));
            // One that repeats a number beside it follows that, as a default `targetPort` does the `port`.
            let is_own = |number| numbers(object).filter(|it| it.1 == number).count() == 1;
            chosen.extend(
                numbers(object).filter(|it| !old.contains(it) && is_own(it.1)).map(|it| it.0),
            );
        });
        Self { all, chosen }
    }

    fn is_reallocated(&self, key: &str, stored: &Value) -> bool {
        self.chosen.contains(key) && !self.all.contains(&(key, stored))
    }
}

fn numbers(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    fields(object).filter(|(_, it)| it.is_number())
}

fn each_object<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    visit(value);
    fields(value).map(|(_, it)| it).chain(items(value)).for_each(|it| each_object(it, visit));
}

fn last_key(pointer: &str) -> String {
    pointer.rsplit('/').next().unwrap_or_default().replace("~1", "/").replace("~0", "~")
}

fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, _) = pointer.rsplit_once('/')?;
    object.pointer_mut(parent)?.as_object_mut()?.remove(&last_key(pointer))
}
