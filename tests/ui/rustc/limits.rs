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

fn _each_site_has_its_own_type(api: &kube::Api<k8s_openapi::api::core::v1::Pod>, busy: bool) {
    use retry_runtime::{Policy, retrying};
    _ = retrying!(api, if busy { Policy::CONTENDED } else { Policy::DEFAULT });
    _ = if busy { retrying!(api, Policy::CONTENDED) } else { retrying!(api, Policy::DEFAULT) };
}

fn main() {}
