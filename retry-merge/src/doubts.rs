//! A change that can be stored only if some unknown fields are the server's defaults.
//!
//! The server fills a default in again, so no one has to know which item it belongs to. To learn
//! whether a field is one, the caller sends the stored object without it, as a dry run.
//!
//! The server also puts back a number that it has allocated, such as a `nodePort`, but only while it
//! recognises the item. So for a number, a second dry run shows whether the change would get another.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::Refusal;
use crate::json::{fields, items};
use crate::refusal::Misfit;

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
    /// The objects to send as dry runs. There are none unless something is in doubt.
    pub fn trials(&self, stored: &Value) -> Vec<Value> {
        let pointers = || self.doubts.iter().flat_map(|doubt| &doubt.fields).map(|it| &it.1);
        if self.doubts.is_empty() {
            return Vec::new();
        }
        let mut without = stored.clone();
        pointers().for_each(|pointer| _ = remove(&mut without, pointer));
        let has_number = pointers().any(|it| stored.pointer(it).is_some_and(Value::is_number));
        [without].into_iter().chain(has_number.then(|| self.object.clone())).collect()
    }

    /// The object to store, given the reply to each trial. One that was refused is `Null`.
    pub fn confirmed(self, stored: &Value, replies: &[Value]) -> Result<Value, Refusal> {
        let allocated = replies.get(1).map(|reply| allocated(reply, [stored, &self.object]));
        let is_default = |pointer: &str| {
            replies.first().is_some_and(|reply| reply.pointer(pointer) == stored.pointer(pointer))
                && allocated.as_ref().is_none_or(|keys| !keys.contains(&last_key(pointer)))
        };
        for Doubt { list, misfit, fields } in self.doubts {
            let lost = fields.into_iter().filter(|(_, pointer)| !is_default(pointer));
            let unknown: BTreeSet<_> = lost.map(|(path, _)| path).collect();
            if !unknown.is_empty() {
                return Err(Refusal::UnclearItem { list, unknown, misfit });
            }
        }
        Ok(self.object)
    }
}

/// The keys under which `reply` has a number that none of `known` has.
fn allocated(reply: &Value, known: [&Value; 2]) -> HashSet<String> {
    let [mut found, mut old] = [HashSet::new(), HashSet::new()];
    add_numbers(reply, &mut found);
    for object in known {
        add_numbers(object, &mut old);
    }
    found.difference(&old).map(|(key, _)| (*key).to_owned()).collect()
}

/// Leaves out a number that repeats one beside it, as a default `targetPort` does the `port`.
fn add_numbers<'a>(value: &'a Value, all: &mut HashSet<(&'a str, &'a Value)>) {
    let numbers = || fields(value).filter(|(_, it)| it.is_number());
    let mut met = HashSet::new();
    let repeated: HashSet<_> = numbers().map(|(_, it)| it).filter(|&it| !met.insert(it)).collect();
    all.extend(numbers().filter(|(_, it)| !repeated.contains(it)));
    fields(value).map(|(_, it)| it).chain(items(value)).for_each(|it| add_numbers(it, all));
}

fn last_key(pointer: &str) -> String {
    pointer.rsplit('/').next().unwrap_or_default().replace("~1", "/").replace("~0", "~")
}

fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, _) = pointer.rsplit_once('/')?;
    object.pointer_mut(parent)?.as_object_mut()?.remove(&last_key(pointer))
}
