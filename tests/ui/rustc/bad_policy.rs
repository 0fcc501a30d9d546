use retry_runtime::{Policy, policy};

const _NO_STEPS: Policy = Policy::DEFAULT.steps(0);
const _BY_MACRO: Policy = policy!(policy = Policy::BACKOFF, factor = 0.5);

const TEAM: Policy = policy!(steps = 20, base = "20ms");
const _: () = assert!(TEAM.max_total_wait().as_millis() < 200, "over budget");

fn main() {}
