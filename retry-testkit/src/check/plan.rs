//! What is to happen in one run.

use super::edit::Edit;
use super::log::Aim;

#[derive(Clone)]
pub(super) struct Plan {
    /// The index of the role whose requests are raced.
    pub call: usize,
    pub disturbance: Option<(Place, Action)>,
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
}

impl Plan {
    pub(super) fn new(call: usize, disturbance: Option<(Place, Action)>) -> Self {
        Self { call, disturbance }
    }
}

impl Spot {
    pub(super) fn counts(&self, aim: &Aim) -> bool {
        aim.is_write == self.is_write && self.aim.as_ref().is_none_or(|it| it == aim)
    }
}
