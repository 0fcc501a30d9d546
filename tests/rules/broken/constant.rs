retry_runtime::enforce!(platform::STRICT);

const RETRIES: usize = 6;

#[retry_runtime::retry_on_conflict(steps = RETRIES, kube = none)]
async fn save() -> Result<(), String> {
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    save().await.unwrap();
}
