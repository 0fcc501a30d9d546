//! A `replace*` call whose error is thrown away, so that no conflict can be seen.

use super::Finding;
use super::trace::{Fate, Trace};
use crate::options::Warning;

/// `when` may know the error that takes the conflict's place.
pub fn find(trace: &Trace, has_when: bool) -> Vec<Finding> {
    let findings = trace.writes().filter(|(_, write)| write.is_replace).filter_map(|(_, write)| {
        let (span, fix) = match write.fate {
            Fate::Ignored(span) => (span, "return the error with `?`"),
            Fate::Replaced(span) if !has_when => (span, "keep kube's error as the source of yours"),
            Fate::Replaced(_) | Fate::Unknown | Fate::Raised | Fate::Returned => return None,
        };
        let advice = format!(
            "is written, and the error is thrown away, so a conflict is never retried: {fix}"
        );
        Some(Finding { warning: Warning::HiddenConflict, span, name: write.text.clone(), advice })
    });
    findings.collect()
}
