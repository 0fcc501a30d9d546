//! The merge, with no server and no kube.

mod cleared;
mod growth;
mod limits;
mod lists;
mod model;
mod noise;
mod property;
mod server;
mod skipped;
mod types;

// The model takes this from whichever crate it is tested with.
use retry_merge::Items;
