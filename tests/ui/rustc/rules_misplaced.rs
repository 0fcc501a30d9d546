use retry_runtime::{Policy, Rules, policy, retry_on_conflict};

retry_runtime::enforce!(Rules::new().max_steps(5).allow_run_time_policies());

mod inner {
    retry_runtime::enforce!(super::Rules::new());
}

#[retry_on_conflict(policy = policy, steps = 6)]
async fn _overrides_a_run_time_policy(policy: Policy) -> kube::Result<()> {
    Ok(())
}

const UNTIMED: Policy = policy!(steps = 3);

#[retry_on_conflict(policy = UNTIMED, steps = unlimited, waive = "no bound at all")]
async fn _unbounded() -> kube::Result<()> {
    Ok(())
}

fn main() {
    retry_runtime::enforce!(Rules::new());
}
