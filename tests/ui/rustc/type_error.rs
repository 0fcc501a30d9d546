use retry_runtime::retry_on_conflict;

#[retry_on_conflict]
async fn _in_a_statement(name: String) -> kube::Result<usize> {
    let length: usize = name;
    Ok(length)
}

#[retry_on_conflict]
async fn _in_the_result(name: &str) -> kube::Result<usize> {
    Ok(name)
}

fn main() {}
