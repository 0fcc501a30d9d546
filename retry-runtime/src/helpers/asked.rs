//! What a closure asks for, by the object that it leaves.

use retry_merge::Part;
use retry_merge::json::{self, is_empty, items, meta};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::adapter::Fault;
use super::reply::is_hollow;

/// `after`, without the differences from `before` that are no request. `name` is the object's.
pub(super) fn asked<K: Serialize + DeserializeOwned>(
    name: &str,
    before: &Value,
    mut after: Value,
    part: Part,
) -> Result<Value, Fault> {
    if let Some(live) = meta(before, "resourceVersion") {
        if let Some(put) = meta(&after, "resourceVersion").filter(|&put| put != live) {
            return Err(Fault::stale_copy(name, put, live));
        }
        after["metadata"]["resourceVersion"] = live.into();
    }
    // A `DynamicObject` may have neither, as one from a list of a built-in kind doesn't.
    for key in ["apiVersion", "kind"] {
        if let (Some(stored), None) = (before.get(key), after.get(key)) {
            after[key] = stored.clone();
        }
    }
    // `finalizers_mut()` and its kin make an empty one, which the server would leave out.
    if let Value::Object(metadata) = &mut after["metadata"] {
        metadata.retain(|key, it| !is_empty(it) || before["metadata"].get(key).is_some());
    }

    let is_literal = meta(before, "uid").is_some() && meta(&after, "uid").is_none();
    if is_literal {
        if let Some(erased) = erased(&before["metadata"], &after["metadata"]) {
            return Err(Fault::erases(name, &erased));
        }
        if part == Part::Object && before.get("status").is_some() && has_no_status::<K>(&after) {
            after["status"] = before["status"].clone();
        }
    }
    Ok(after)
}

/// A finalizer or an owner that only the old metadata has.
fn erased(old: &Value, new: &Value) -> Option<String> {
    let (finalizers, owners) = (items(&new["finalizers"]), items(&new["ownerReferences"]));
    if let Some(finalizer) = items(&old["finalizers"]).iter().find(|it| !finalizers.contains(it)) {
        return Some(format!("the finalizer {finalizer}"));
    }
    let is_lost = |owner: &&Value| owners.iter().all(|it| it["uid"] != owner["uid"]);
    let owner = items(&old["ownerReferences"]).iter().find(is_lost)?;
    Some(format!("the owner {} {}", owner["kind"].as_str().unwrap_or_default(), owner["name"]))
}

/// A status that is no `Option` is left out as its default, and any may be as one with nothing in it.
fn has_no_status<K: Serialize + DeserializeOwned>(object: &Value) -> bool {
    is_hollow(&object["status"]) || {
        let mut without = object.clone();
        without.as_object_mut().map(|fields| fields.remove("status"));
        json::retype::<K>(&without).is_ok_and(|it| it["status"] == object["status"])
    }
}
