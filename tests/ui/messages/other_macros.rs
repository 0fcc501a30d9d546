use retry_runtime::{Class, Policy, classify, policy, retry, retrying};

const _WITH_WHEN: Policy = policy!(when = |_| true);

async fn _blocks() -> Result<(), String> {
    retry!(steps = 3, || async { Ok(()) }).await?;
    retry!(base = 10, async { Ok(()) }).await
}

fn _helpers() {
    retrying!(api);
    retrying!(api, steps = 3);
    retrying!(api, Policy::DEFAULT, kube = none);
    retrying!(api, Policy::DEFAULT, also_on = [not_found]);
}

fn main() {
    let _: Class = classify!("text", steps = 3);
}
