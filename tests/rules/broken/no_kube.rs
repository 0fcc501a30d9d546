//! This package has no kube, so it can also show what such a crate is told.

#[retry_runtime::retry_on_conflict]
async fn save() -> Result<(), String> {
    Ok(())
}

fn main() {
    drop(save());
}
