//! How the states of two runs differ. `rules.rs` has the table of what is no difference.

mod difference;
mod lost;
mod novelty;
mod regenerated;
mod rules;
mod runs;
mod status_history;
#[cfg(test)]
mod tests;
mod texts;
mod times;

pub(crate) use difference::{Difference, Nature};
pub(crate) use lost::lost;
pub(crate) use novelty::{
    Novelty, details_of_status, is_flip_of_status, makes_a_difference, novelty, progress,
};
pub(crate) use regenerated::regenerated;
pub(crate) use rules::{Ignored, Rules};
pub(crate) use runs::{differences, noise, varying};
pub(crate) use times::{aged, has_new_time, masked, replace_times};
