//! A write from a cached copy, with no read.
//!
//! A copy is only a typed view, and may be trimmed. So the stored JSON is assumed to be as the type
//! writes it, and the same merge runs on that. The patch has the server `test` each part of the
//! assumption that the change relies on, and that no part of the copy was cleared. If one is wrong,
//! nothing is written.

mod lacking;
mod plan;
mod shape;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ask::{Place, reads_as};
use crate::json::{meta, retype, without_nulls};
use crate::{Part, Patch, Views, merge};
use plan::Plan;

/// The most bytes of an object that are sent to be tested as a whole.
const MOST_TESTED: usize = 1024;

/// JSON pointers, each with what must be stored there. A `null` may also be absent.
type Tests = Vec<(String, Value)>;

/// `None` if it is too large, or the root.
fn test_whole(path: String, value: &Value, tests: &mut Tests) -> Option<()> {
    (!path.is_empty() && fits(value, MOST_TESTED)).then(|| tests.push((path, value.clone())))
}

/// Whether its JSON has at most that many bytes. It writes no more than those.
fn fits(value: &Value, bytes: usize) -> bool {
    serde_json::to_writer(&mut *vec![0; bytes], value).is_ok()
}

/// The patch from `before` to `after`. `None` if it takes a read to make it safely.
pub fn patch<K: Serialize + DeserializeOwned>(
    before: &Value,
    after: &Value,
    part: Part,
) -> Option<Patch> {
    let version = meta(before, "resourceVersion")?;
    let plan_for = |stored| {
        let meaning = &mut None.into();
        let merged = merge::<K>(Views { stored, before, after }, Part::Object, meaning).ok()?;
        let merged = merged.confirmed(stored, &[], meaning).ok()??;
        let root = Place::root(stored, stored, retype::<K>);
        Plan::new(&root, &merged, part, &shape::Shape::of::<K>())
    };
    let plan = plan_for(before)?;
    if plan.tested_with_nulls().next().is_none() {
        return plan.into_patch(version);
    }
    // What is tested as a whole must be exact, and a `None` is more often absent than `null`.
    let mut stored = before.clone();
    for path in plan.tested_with_nulls() {
        let value = stored.pointer_mut(path)?;
        *value = without_nulls(value);
    }
    let is_plausible = reads_as(before, || retype::<K>(&stored).ok());
    if is_plausible { plan_for(&stored)? } else { plan }.into_patch(version)
}
