//! What is to happen in one run.

use super::edit::Edit;
use super::log::Aim;

#[derive(Clone)]
pub(super) struct Plan {
    /// The index of the role whose requests are raced.
    pub call: usize,
    pub disturbance: Option<(Place, Action)>,
    pub idling: Option<Idling>,
}

/// How a reconciler goes on once it has settled.
#[derive(Clone, Copy)]
pub(super) enum Idling {
    AtOnce,
    InTheNextSecond,
}

/// Where in the call a disturbance comes.
#[derive(Clone)]
pub(super) enum Place {
    First,
    Before(Spot),
    Last,
}

/// A request of the call: the nth with this aim, or the nth of all writes or of all reads if its
/// name changes from run to run.
#[derive(Clone)]
pub(super) struct Spot {
    pub aim: Option<Aim>,
    pub is_write: bool,
    pub nth: usize,
}

#[derive(Clone)]
pub(super) enum Action {
    /// The role with this index runs.
    Run(usize),
    Edit(Box<Edit>),
    /// The request is sent twice, and the call sees only the second reply.
    Resend,
    Fault(Fault),
}

/// What a controller must recover from by running its pass again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// The request gets a 500, and never reaches the server.
    Failure,
    /// The write lands, and the pass is dropped.
    Crash,
    /// The next pass gets the same object as this one.
    Lag,
}

impl Plan {
    pub(super) fn new(call: usize, disturbance: Option<(Place, Action)>) -> Self {
        Self { call, disturbance, idling: None }
    }
}

impl Spot {
    pub(super) fn counts(&self, aim: &Aim) -> bool {
        aim.is_write == self.is_write && self.aim.as_ref().is_none_or(|it| it == aim)
    }
}
