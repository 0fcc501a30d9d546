//! Finds the reads that a patch sends back: it takes a value from one, and sets the field that it took
//! that from. Whatever another writer put in that field since is overwritten.
//!
//! A field that is only copied elsewhere doesn't count, as when the spec goes into the status.

use super::sources::{Link, Root, Source, sources};
use super::trace::{Answer, ITEM, TAKEN, Trace, Write};

/// What only the server sets, so that no writer's change to it can be lost.
const SERVERS_OWN: &[&str] = &["name", "namespace", "uid", "generation", "creation_timestamp"];

pub fn sent_back<'a>(trace: &'a Trace, at: usize, write: &'a Write) -> Vec<&'a Answer> {
    let is_set = |field: &[&str]| {
        let is_ignored = write.method == "patch_status" && field.first() != Some(&"status");
        let is_value =
            |it: &Source<'_>| it.link != Link::Perhaps && !matches!(it.root, Root::Empty);
        !is_ignored && sources(trace, &write.sent, field, at).iter().any(is_value)
    };
    let parts = sources(trace, &write.sent, &[], at);
    let reads = parts.iter().filter(|it| it.link != Link::Perhaps).filter_map(|part| {
        let (Root::Read(answer) | Root::Reply(answer)) = part.root else { return None };
        let is_sent_back = answer.object == write.object
            && match &part.fields()[..] {
                // Another function has all of it, and may look at no more than the name. But that is no number.
                [] | ["metadata"] => part.is_counted,
                ["metadata", field, ..] if SERVERS_OWN.contains(field) => false,
                // These only say what to change: the kind, an item's name or a map's key.
                ["kind" | "api_version" | "types", ..] | [.., ITEM, "name" | "0"] => false,
                fields => spellings(fields).iter().any(|field| is_set(field)),
            };
        is_sent_back.then_some(answer)
    });
    reads.collect()
}

/// Where a patch may set a field that was read. A list counts as a whole.
fn spellings<'a>(fields: &[&'a str]) -> Vec<Vec<&'a str>> {
    let field = fields.split(|name| [ITEM, TAKEN].contains(name)).next().unwrap_or_default();
    let mut spellings = vec![field.to_vec()];
    if let ["data", inner @ ..] = field {
        // A Secret's other way in, and where a `DynamicObject` has its spec and status.
        spellings.extend([[&["string_data"], inner].concat(), inner.to_vec()]);
    }
    spellings.retain(|field| !field.is_empty());
    spellings
}
