//! A patch that sends back what the attempt read, with no resourceVersion. The server takes it
//! whatever others wrote in between, so there is no conflict to retry, and their change is lost.

use super::Finding;
use super::sent_back::sent_back;
use super::sources::{Root, Source, sources};
use super::trace::{Trace, VERSION, Write};
use crate::options::Warning;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let is_lossy = |&(at, write): &(usize, &Write)| {
        !write.is_dry_run
            && lacks_version(trace, at, write)
            && !sent_back(trace, at, write).is_empty()
    };
    let findings = trace.writes().filter(is_lossy).map(|(_, write)| Finding {
        warning: Warning::UnversionedPatch,
        span: write.span,
        name: write.text.clone(),
        advice: "is built from a read of the same object but has no resourceVersion, so it never \
                 conflicts, and overwrites what others wrote since: keep the object that was read \
                 as `live`, and add `\"resourceVersion\": live.metadata.resource_version` to \
                 the patch's `\"metadata\"`"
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
