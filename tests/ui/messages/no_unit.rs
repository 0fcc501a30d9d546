use retry_runtime::retry_on_conflict;

#[retry_on_conflict(base = 10)]
async fn number() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(base = 10ms)]
async fn unquoted() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(base = "10")]
async fn quoted() -> kube::Result<()> {
    Ok(())
}

fn main() {
    drop(number());
    drop(unquoted());
    drop(quoted());
}
