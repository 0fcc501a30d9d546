//! Finds the reads that a patch sends back: it sets a field from what was read of that field. Whatever
//! another writer put there since is overwritten.
//!
//! A field that is only copied to another doesn't count, as when the spec goes into the status.

use super::sources::{Link, Root, Source, sources};
use super::trace::{Answer, ITEM, Trace, Write, is_item};

/// What only the server sets, so that no writer's change to it can be lost.
const SERVERS_OWN: &[&str] = &["name", "namespace", "uid", "generation", "creation_timestamp"];

pub fn sent_back<'a>(trace: &'a Trace, at: usize, write: &'a Write) -> Vec<&'a Answer> {
    let parts = sources(trace, &write.sent, &[], at);
    let reads = parts.iter().filter_map(|part| {
        let (Root::Read(answer) | Root::Reply(answer)) = part.root else { return None };
        let is_ignored =
            write.method == "patch_status" && part.lands.first().is_some_and(|it| it != "status");
        let counts = answer.object == write.object && part.link != Link::Perhaps && !is_ignored;
        (counts && lands_on_itself(part)).then_some(answer)
    });
    reads.collect()
}

fn lands_on_itself(part: &Source<'_>) -> bool {
    // What `iter` gives for an `Option` is no item of a list.
    let mut read = part.fields();
    if matches!(read[..], ["spec" | "status", ITEM, ..]) {
        read.remove(1);
    }
    let lands = part.lands.iter().map(String::as_str).take_while(|field| *field != ITEM);
    let mut lands: Vec<_> = lands.collect();
    // A Secret's data has a second way in.
    if let Some(first) = lands.first_mut().filter(|it| **it == "string_data") {
        *first = "data";
    }
    let read = match &read[..] {
        ["kind" | "api_version" | "types", ..] => return false,
        ["metadata", field, ..] if SERVERS_OWN.contains(field) => return false,
        // These merge key by key, and other code may pick just the keys that are missing.
        ["metadata", "labels" | "annotations"] if part.link != Link::Same => return false,
        // A `DynamicObject` has its spec and status in `data`.
        ["data", inner @ ..] if lands.first().is_some_and(|it| *it != "data") => inner,
        read => read,
    };
    let Some(within) = read.strip_prefix(&lands[..]) else {
        // Other code is given more than the field, and may not look at it. But a count is likely its own.
        return part.is_counted && lands.starts_with(read);
    };
    // One field of an item, or a map's key, may only say which item to change. `1` is a map's value.
    let is_of_item = within
        .iter()
        .rposition(|field| is_item(field))
        .is_some_and(|at| !matches!(within[at + 1..], [] | ["1"]));
    !matches!(read, [] | ["metadata"]) && (part.is_counted || !is_of_item)
}
