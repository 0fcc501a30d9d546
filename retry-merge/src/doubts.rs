//! A change that can be stored only if some unknown fields are the server's defaults.
//!
//! The server fills a default in again, so no one has to know which item it belongs to. To learn
//! whether a field is one, the caller sends the stored object without it, as a dry run.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::Refusal;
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
    /// What to send as a dry run, if anything is in doubt.
    pub fn trial(&self, stored: &Value) -> Option<Value> {
        let mut trial = (!self.doubts.is_empty()).then(|| stored.clone())?;
        for (_, pointer) in self.doubts.iter().flat_map(|doubt| &doubt.fields) {
            remove(&mut trial, pointer);
        }
        Some(trial)
    }

    /// The object to store. `reply` is the server's to the trial, or `Null` if there is none.
    pub fn confirmed(self, stored: &Value, reply: &Value) -> Result<Value, Refusal> {
        for Doubt { list, misfit, fields } in self.doubts {
            let lost = fields.into_iter().filter(|(_, it)| reply.pointer(it) != stored.pointer(it));
            let unknown: BTreeSet<_> = lost.map(|(path, _)| path).collect();
            if !unknown.is_empty() {
                return Err(Refusal::UnclearItem { list, unknown, misfit });
            }
        }
        Ok(self.object)
    }
}

fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    object.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/").replace("~0", "~"))
}
