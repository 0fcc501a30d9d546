use retry_runtime::retry_on_conflict;

#[retry_on_conflict(on = [conflict, gone])]
async fn unknown() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(on = [other])]
async fn other() -> kube::Result<()> {
    Ok(())
}

#[retry_on_conflict(on = [])]
async fn nothing() -> kube::Result<()> {
    Ok(())
}

fn main() {
    drop(unknown());
    drop(other());
    drop(nothing());
}
