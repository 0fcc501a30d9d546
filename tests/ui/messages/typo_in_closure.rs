use retry_runtime::retry_on_conflict;

#[retry_on_conflict(when = |error| error.to_string().contains("busy",, 1))]
async fn _typo() -> kube::Result<()> {
    Ok(())
}

fn main() {}
