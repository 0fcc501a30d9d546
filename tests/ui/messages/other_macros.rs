use retry_runtime::{Class, Policy, classify, policy, retry};

const _WITH_WHEN: Policy = policy!(when = |_| true);

async fn _blocks() -> Result<(), String> {
    retry!(steps = 3, || async { Ok(()) }).await?;
    retry!(base = 10, async { Ok(()) }).await
}

fn main() {
    let _: Class = classify!("text", steps = 3);
}
