//! Tests that need an API server: the one in memory, or a real one under `scripts/with-apiserver`.

mod examples;
mod faults;
mod helpers;
#[cfg(feature = "kube-4")]
mod kube4;
mod racing;
