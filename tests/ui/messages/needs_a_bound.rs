use retry_runtime::retry_on_conflict;

#[retry_on_conflict(steps = unlimited)]
async fn unlimited() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(base = adaptive)]
async fn adaptive() -> kube::Result<()> {
    Ok(())
}

fn main() {
    drop(unlimited());
    drop(adaptive());
}
