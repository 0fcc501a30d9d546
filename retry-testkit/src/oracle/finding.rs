//! A verdict against the subject.

use crate::explain::Explanation;

#[derive(Clone)]
pub(crate) struct Finding {
    pub kind: FailureKind,
    pub explanation: Explanation,
}

/// What kind of [`Failure`](crate::Failure) it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// `setup`, the call or `verify` fails with no rival, as when the body conflicts with itself.
    /// So does a rival that always fails, and a server on which the kit's own requests fail.
    /// Or a reconciler keeps failing with no disturbance, or its `read` fails.
    Undisturbed,
    /// No rival had a write to race, so the check could not have failed. Or a replica's value
    /// differs from run to run, or no pass of a reconciler made a request.
    NothingToCheck,
    /// The kit can't serve a request. This never passes, even if the code swallows the error.
    /// Or a reconciler is too large to check.
    Unsupported,
    /// The call returned an error, panicked or never ended, once a rival had got in. Or a pass
    /// panicked after a disturbance.
    NotRetried,
    /// The call returned `Ok`, and a change is missing, doubled or overwritten, or `verify` failed.
    /// Or two replicas ended as they can't when one runs after the other, or a reconciler settled in
    /// the wrong state.
    WrongState,
    /// A reconciler still writes 100 passes after the start or a disturbance, or still fails then
    /// because of a disturbance or of its own writes.
    NeverSettles,
}

impl FailureKind {
    pub(crate) fn because(self, explanation: Explanation) -> Finding {
        Finding { kind: self, explanation }
    }
}
