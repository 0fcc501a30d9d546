//! The library as its users call it, on tokio's paused clock and with no cluster.

// The shapes here are odd on purpose. Any other lint that fires is one that generated code trips.
#![warn(clippy::nursery, unused_lifetimes, trivial_casts, trivial_numeric_casts)]
#![allow(clippy::redundant_pub_crate, clippy::future_not_send, clippy::missing_const_for_fn)]

mod arguments;
mod block;
mod borrowing;
mod cost;
mod ending;
mod errors;
mod events;
mod flaky;
mod functions;
mod hygiene;
mod key;
mod nested;
mod policies;
mod runtimes;
mod text;
mod traits;
mod unchanged;
mod unlinked;
mod waits;
mod wrapped;
