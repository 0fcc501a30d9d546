//! A write that can conflict, whose error is thrown away, so that no conflict can be seen.

use super::Finding;
use super::sources::{Link, Root, sources};
use super::trace::{Fate, Trace, VERSION, Write};
use crate::options::Warning;

/// `when` may know the error that takes the conflict's place.
pub fn find(trace: &Trace, has_when: bool) -> Vec<Finding> {
    let findings = trace.writes().filter_map(|(at, write)| {
        let is_on_purpose =
            || write.is_dry_run || write.may_repeat || trace.has_fallback(at, write);
        let (span, fix) = match write.fate {
            Fate::Unknown | Fate::Raised | Fate::Returned | Fate::Held(_) => return None,
            Fate::Replaced(_) | Fate::Tested(_) if has_when => return None,
            Fate::Logged(_) | Fate::Tested(_) if is_on_purpose() => return None,
            Fate::Ignored(span) | Fate::Logged(span) | Fate::Tested(span) => {
                (span, "return the error with `?`")
            }
            Fate::Replaced(span) => (span, "keep kube's error as the source of yours"),
        };
        let advice = format!(
            "is written, and the error is thrown away, so a conflict is never retried: {fix}"
        );
        let name = write.text.clone();
        (write.is_replace() || has_version(trace, at, write)).then_some(Finding {
            warning: Warning::HiddenConflict,
            span,
            name,
            advice,
        })
    });
    findings.collect()
}

fn has_version(trace: &Trace, at: usize, write: &Write) -> bool {
    let versions = sources(trace, &write.sent, &VERSION, at);
    versions.iter().filter(|it| it.link == Link::Same).any(|version| match version.root {
        Root::Empty => false,
        Root::Read(_) | Root::Reply(_) | Root::Cached(..) => {
            version.is_spelled_out || !version.may_be_changed
        }
        Root::Unknown | Root::Outside(_) => version.is_spelled_out,
    })
}
