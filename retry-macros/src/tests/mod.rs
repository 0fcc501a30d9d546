//! Tests on tokens. What the generated code does is tested in the workspace's `tests/`.

mod docs;
mod fuzz;
mod options;
mod parser;
mod snapshot;
mod warnings;
