//! Plays one run, and records it.
//!
//! Each of the user's closures is an actor, whose requests come to the kit over a channel. The
//! simulation answers them, and so can hold one back while a fault comes. A driver says when the
//! subject's own closures run: a call runs once, a controller runs passes until they settle, and
//! an operator runs by itself.

mod actor;
mod call;
mod client;
mod cluster;
mod controller;
mod operator;
mod progress;
mod simulation;
mod simulator;
mod watchdog;

pub(crate) use actor::{Process, Program};
pub(crate) use call::Call;
pub(crate) use controller::{Controller, Idle, Idling, Story};
pub(crate) use operator::{Manner, Operator};
pub(crate) use simulator::{Driver, Simulator};
