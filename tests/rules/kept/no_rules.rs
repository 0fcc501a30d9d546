//! A dependency's rules don't reach its user.

use platform::*;

#[retry_runtime::retry_on_conflict(policy = TEAM.steps(steps), steps = 100, kube = none)]
async fn free(steps: u32) -> Result<(), String> {
    patient().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    free(1).await.unwrap();
}
