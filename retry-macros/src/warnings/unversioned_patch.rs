//! A patch that sends back what the attempt read, with no resourceVersion. The server takes it
//! whatever others wrote in between, so there is no conflict to retry, and their change is lost.

use super::Finding;
use super::sources::{Link, Root, Source, sources};
use super::trace::{Trace, VERSION, Write};
use crate::options::Warning;

/// What only the server sets, so that no writer's change to it can be lost.
#[rustfmt::skip]
const SERVERS_OWN: &[&str] = &["name", "namespace", "uid", "generation", "creation_timestamp", "creationTimestamp"];

pub fn find(trace: &Trace) -> Vec<Finding> {
    let is_lossy = |&(at, write): &(usize, &Write)| {
        !write.is_dry_run && lacks_version(trace, at, write) && sends_back(trace, at, write)
    };
    let findings = trace.writes().filter(is_lossy).map(|(_, write)| Finding {
        warning: Warning::UnversionedPatch,
        span: write.span,
        name: write.text.clone(),
        advice: "is built from a read of the same object but has no resourceVersion, so it never \
                 conflicts, and overwrites what others wrote since: keep the object that was read \
                 as `live`, and put `\"metadata\": { \"resourceVersion\": live.metadata.resource_version }` \
                 in the patch"
            .to_owned(),
    });
    findings.collect()
}

fn lacks_version(trace: &Trace, at: usize, write: &Write) -> bool {
    let versions = sources(trace, &write.sent, &VERSION, at);
    let is_absent =
        |it: &Source<'_>| matches!(it.root, Root::Empty) && it.is_in_merge && !it.may_be_changed;
    !versions.is_empty() && versions.iter().all(is_absent)
}

/// A status describes the rest of the object, and is worked out anew when that changes. So only
/// its own old value counts for it.
fn sends_back(trace: &Trace, at: usize, write: &Write) -> bool {
    let read_into = |path| {
        let mut parts = sources(trace, &write.sent, path, at);
        parts.retain(|it| {
            matches!(it.root, Root::Read(object) | Root::Reply(object) if *object == write.object)
                && it.link != Link::Perhaps
        });
        parts
    };
    let in_status = read_into(&["status"]);
    // A `DynamicObject` has its status in `data`.
    let is_old_status =
        |it: &Source<'_>| matches!(it.fields()[..], ["status", ..] | ["data", "status", ..]);
    let is_elsewhere = |it: &&Source<'_>| in_status.iter().all(|other| other.path != it.path);
    in_status.iter().any(is_old_status)
        || (write.method != "patch_status"
            && read_into(&[]).iter().filter(is_elsewhere).any(is_writable))
}

fn is_writable(source: &Source<'_>) -> bool {
    match source.fields()[..] {
        // Another function has all of it, and may look at no more than the name. But that is no number.
        [] | ["metadata"] => source.is_counted,
        ["metadata", field, ..] => !SERVERS_OWN.contains(&field),
        [field, ..] => !["kind", "apiVersion", "types"].contains(&field),
    }
}
