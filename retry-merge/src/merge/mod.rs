//! Works out what to store: the stored JSON, with the closure's change and nothing else.
//!
//! The Rust type sees only part of an object, so the change is found between two typed views, and
//! made to the stored JSON:
//!
//! ```text
//! stored  {"ports": [{"name": "web", "port": 80, "appProtocol": "http"}]}
//! before  {"ports": [{"name": "web", "port": 80}], "paused": false}
//! after   {"ports": [{"name": "web", "port": 81}], "paused": false}
//! merged  {"ports": [{"name": "web", "port": 81, "appProtocol": "http"}]}
//! ```

mod forms;
mod list;
mod pairing;
mod repair;
mod sets;
mod skipped;
#[cfg(test)]
mod tests;
mod walk;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ask::{Origins, Place};
use crate::gate::{self, Likeness};
use crate::{Meaning, Merged, Part, Refusal, Retype, Views, json};
use walk::{Effort, Walk};

/// Finds the stored item of each typed one. A test puts a wrong one in, to see the gate hold.
type Trace = fn(&Place<'_>) -> Origins;

/// The object to store. Unless the closure changed nothing, it has passed the gate.
pub fn merge<K: Serialize + DeserializeOwned>(
    views: Views<'_>,
    part: Part,
    meaning: &Meaning,
) -> Result<Merged, Refusal> {
    merge_with(views, part, meaning, json::retype::<K>, Origins::of)
}

fn merge_with(
    views: Views<'_>,
    part: Part,
    meaning: &Meaning,
    retype: Retype,
    trace: Trace,
) -> Result<Merged, Refusal> {
    let [before, after] = sets::sorted_alike(views.before, views.after, retype);
    let old = Place::root(views.stored, &before, retype);
    let new = Place::root(&after, &after, retype);

    let plain = Walk::new(Effort::Plain, trace, meaning);
    let merged = plain.root(&old, &new, part)?;
    if views.before == views.after && merged.object == *views.stored {
        return Ok(merged);
    }
    match gate::check(&merged.object, views, retype, 4) {
        Ok(Likeness::Verbatim) => return Ok(merged),
        // The gate lets noise pass as `null`, so it can't tell whether one that was dropped mattered.
        Ok(Likeness::Equivalent) if !plain.has_dropped_a_null() => return Ok(merged),
        Ok(Likeness::Equivalent) | Err(_) => drop(merged),
    }
    let merged = Walk::new(Effort::Asking, trace, meaning).root(&old, &new, part)?;
    if gate::check(&merged.object, views, retype, 4).is_ok() {
        return Ok(merged);
    }
    drop(merged);
    let merged = Walk::new(Effort::Mending, trace, meaning).root(&old, &new, part)?;
    gate::check(&merged.object, views, retype, 64)?;
    Ok(merged)
}
