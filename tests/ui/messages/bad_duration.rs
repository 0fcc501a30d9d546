use retry_runtime::retry_on_conflict;

#[retry_on_conflict(base = "-1s")]
async fn negative() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(timeout = "1M")]
async fn a_month() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(cap = "10 mins later")]
async fn misspelled() -> kube::Result<()> {
    Ok(())
}

fn main() {
    drop(negative());
    drop(a_month());
    drop(misspelled());
}
