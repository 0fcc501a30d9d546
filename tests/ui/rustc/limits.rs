use retry_runtime::retry_on_conflict;

#[retry_on_conflict]
async fn _returns_an_exclusive_borrow(list: &mut Vec<u8>) -> kube::Result<&mut u8> {
    Ok(&mut list[0])
}

#[retry_on_conflict(kube = not_a_dependency)]
async fn _has_no_kube() -> Result<(), String> {
    Ok(())
}

fn main() {}
