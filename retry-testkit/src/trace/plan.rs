//! What is to happen in one run.

use super::edit::Edit;
use super::exchange::Route;

#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub fault: Option<(Place, Action)>,
    /// The step of the story in which the fault comes: 0 is `setup`, and 1 the first `then`.
    pub step: usize,
    /// Whether the story ends with that step.
    pub is_cut_short: bool,
}

/// Where a fault comes.
#[derive(Clone)]
pub(crate) enum Place {
    /// Before the subject starts.
    First,
    At(Address),
    /// Once the subject has ended or settled.
    Last,
}

/// A request of the subject, or one of its events: the nth in its step with this method and path. That holds whatever other
/// requests do, so also when they run side by side.
#[derive(Clone)]
pub(crate) struct Address {
    pub route: Route,
    pub names: Names,
    pub nth: usize,
}

/// The objects of the route's kind that an address counts.
#[derive(Clone)]
pub(crate) enum Names {
    /// The route's own.
    Same,
    /// Any but those with these labels, for a name that is made up anew in each run.
    AllBut(Vec<String>),
}

#[derive(Clone)]
pub(crate) enum Action {
    /// The user's rival with this index runs.
    Rival(usize),
    Edit(Box<Edit>),
    Intercept(Interception),
    /// An event is held back, with those that follow it on the same watch.
    HoldWatch,
    /// The operator is down while the step happens.
    Outage,
}

/// What happens to a request between the client and the server.
#[derive(Clone, Copy)]
pub(crate) struct Interception {
    /// Whether it first reaches the server, and that reply is lost.
    pub lands_unseen: bool,
    pub answer: Answer,
}

/// What the client then gets.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answer {
    /// A 500 from the kit.
    Error,
    /// The server's reply, or a 504 from the kit for a write that kube wouldn't send again.
    Resend,
    /// Nothing: the request is served, and its sender is dropped.
    Crash,
    /// The server's reply. But the next pass gets the same object as this one.
    Lag,
}

impl Plan {
    pub(crate) fn new(place: Place, action: &Action) -> Self {
        Self { fault: Some((place, action.clone())), ..Self::default() }
    }
}

impl Action {
    /// Whether someone else changes an object.
    pub(crate) fn is_change(&self) -> bool {
        match self {
            Self::Rival(_) | Self::Edit(_) => true,
            Self::Intercept(_) | Self::HoldWatch | Self::Outage => false,
        }
    }
}

impl Address {
    /// Whether a request on that route counts towards `nth`.
    pub(crate) fn counts(&self, route: &Route) -> bool {
        match &self.names {
            Names::Same => *route == self.route,
            Names::AllBut(labels) => route.is_like(&self.route) && !labels.contains(&route.object),
        }
    }
}
