use retry_runtime::retry_on_conflict;

#[retry_on_conflict(steps = 0)]
async fn steps() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(steps = -1)]
async fn negative_steps() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(factor = 0.5)]
async fn factor() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(jitter = 2)]
async fn jitter() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(policy = retry_runtime::Policy::BACKOFF, steps = 0)]
async fn over_a_policy() -> kube::Result<()> {
    Ok(())
}

fn main() {
    drop(steps());
    drop(negative_steps());
    drop(factor());
    drop(jitter());
    drop(over_a_policy());
}
