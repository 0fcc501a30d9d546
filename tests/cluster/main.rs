//! Tests that need an API server: the one in memory, or a real one under `scripts/with-apiserver`.

mod agreement;
mod cached;
mod exact;
mod examples;
mod faults;
mod generated;
mod helpers;
mod items;
mod kinds;
mod kit;
mod lost_updates;
mod merging;
#[path = "../../retry-merge/tests/merge/model/mod.rs"]
mod model;
mod once;
mod platform;
mod racing;
mod retrying;
mod stored;
mod table;
mod thing;
mod whole;

// The model takes this from whichever crate it is tested with.
use retry_runtime::Items;

macro_rules! examples {
    ($($name:ident $path:literal)*) => {$(
        #[path = $path]
        #[allow(dead_code, reason = "each example has a `main`")]
        mod $name;
    )*};
}

examples! {
    check "../../examples/check.rs"
    conditions "../../examples/conditions.rs"
    contention "../../examples/contention.rs"
    fairness "../../examples/fairness.rs"
    operator "../../examples/operator.rs"
    reconciler "../../examples/reconciler.rs"
    scale "../../examples/scale.rs"
    startup "../../examples/startup.rs"
    status "../../examples/status.rs"
}
