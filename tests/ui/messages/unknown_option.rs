use retry_runtime::retry_on_conflict;

#[retry_on_conflict(retries = 3)]
async fn unknown() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(steps = 3, steps = 4)]
async fn repeated() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(step = 3, attempt = attempt)]
async fn _still_has_its_attempt() -> kube::Result<u32> {
    Ok(attempt)
}

fn main() {
    drop(unknown());
    drop(repeated());
}
