use retry_runtime::retry_on_conflict;

#[retry_on_conflict]
async fn _returns_an_exclusive_borrow(list: &mut Vec<u8>) -> kube::Result<&mut u8> {
    Ok(&mut list[0])
}

#[retry_on_conflict(kube = not_a_dependency)]
async fn _has_no_kube() -> Result<(), String> {
    Ok(())
}

#[derive(Debug, thiserror::Error)]
#[error("the plugin failed")]
struct Wrapper<E>(#[source] E);

#[retry_on_conflict]
async fn _is_an_error_only_if_static<E: std::error::Error>() -> Result<(), Wrapper<E>> {
    Ok(())
}

fn main() {}
