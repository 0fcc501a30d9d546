//! Tests that need an API server: the one in memory, or a real one under `scripts/with-apiserver`.

mod agreement;
mod cached;
mod examples;
mod faults;
mod helpers;
#[cfg(feature = "kube-4")]
mod kube4;
mod merging;
mod platform;
mod racing;
mod retrying;
mod stored;
mod thing;
