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
    /// A closure fails with no fault, as a call that conflicts with itself does. So does a rival that
    /// always fails, a reconciler that keeps failing, an operator that exits, and a server on which the kit's own requests fail.
    Undisturbed,
    /// No rival had a write to race, so the check could not have failed. Or a replica's value
    /// differs from run to run, no pass of a reconciler made a request, or an operator only watched.
    NothingToCheck,
    /// The kit can't serve a request. This never passes, even if the code swallows the error. Or the
    /// code blocks on its client, a check is too large, a method needs another subject, or `operator`
    /// lacks the paused clock or the in-memory server, or its operator waits by the wall's clock.
    Unsupported,
    /// The call returned an error, panicked or never ended, once a rival had got in. Or a pass
    /// panicked after a fault, or a rival did in a race.
    NotRetried,
    /// The call returned `Ok`, and a change is missing, doubled or overwritten, or `verify` failed.
    /// Or two replicas ended as they can't when one runs after the other. Or a reconciler or an
    /// operator settled in the wrong state, or a `then` failed after a fault.
    WrongState,
    /// A reconciler still writes after 100 passes, or an object grows without end. Or it keeps
    /// failing, or hangs, because of a fault or of its own writes. Or an operator keeps making a
    /// difference, keeps waking itself, or keeps exiting after a fault.
    NeverSettles,
    /// An operator had settled, and a restart then made a difference. So work was waiting for a wake-up
    /// that never came.
    Stalled,
}

impl FailureKind {
    pub(crate) fn because(self, explanation: Explanation) -> Finding {
        Finding { kind: self, explanation }
    }
}
