use crate::function::{Function, Item};
use crate::warnings::find;

const SIGNATURE: &str = "async fn f(&self, api: &Api<Pod>, params: &PostParams, store: &Store, \
                         desired: &Pod, mut owned: Pod, borrowed: &mut Pod) -> Result<Pod>";

fn stale_in(function: &str) -> Vec<String> {
    let function = Function::check(Item::parse(function.parse().unwrap()).unwrap()).unwrap();
    find(&function.body.code, Some(&function.bindings)).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn an_object_from_outside_is_named() {
    let cases = [
        ("let live = api.get(n).await?; api.replace_status(n, params, desired).await", "desired"),
        ("api.replace(n, params, &owned).await", "owned"),
        ("self.api.replace(n, &Default::default(), &self.cached.pod).await", "self.cached.pod"),
        ("self.pods().replace(n, &PostParams::default(), &desired.clone()).await", "desired"),
        ("Api::replace(api, n, params, desired).await", "desired"),
        ("api.replace_subresource(\"scale\", n, params, desired).await", "desired"),
        ("api.replace_status(n, params, serde_json::to_vec(desired)?).await", "desired"),
        (
            "let mut pod = desired.clone(); pod.spec = None; api.replace(n, params, &pod).await",
            "desired",
        ),
        (
            "let mut pod = owned; pod.labels_mut().clear(); api.replace(n, params, &pod).await",
            "owned",
        ),
        (
            "owned.metadata.labels = None; info!(?owned); api.replace(n, params, &owned).await",
            "owned",
        ),
        (
            "{ let desired = get(); } check(desired); api.replace(n, params, desired).await",
            "desired",
        ),
    ];
    for (body, name) in cases {
        assert_eq!(stale_in(&format!("{SIGNATURE} {{ {body} }}")), [name], "{body}");
    }
}

#[test]
fn an_object_that_may_be_fresh_draws_no_warning() {
    let cases = [
        "let live = api.get(n).await?; api.replace(n, params, &live).await",
        "let desired = api.get(n).await?; api.replace(n, params, &desired).await",
        "if let Some(desired) = api.get_opt(n).await? { api.replace(n, params, &desired).await?; }",
        "match get() { Some(desired) => api.replace(n, params, &desired).await, None => f() }",
        "owned = api.get(n).await?; api.replace(n, params, &owned).await",
        "*borrowed = api.get(n).await?; api.replace(n, params, borrowed).await",
        "refresh(borrowed).await?; api.replace(n, params, borrowed).await",
        "refresh(&mut owned).await?; api.replace(n, params, &owned).await",
        "owned.clone_from(&live); api.replace(n, params, &owned).await",
        "refresh!(owned); api.replace(n, params, &owned).await",
        "owned.metadata.resource_version = live.resource_version(); api.replace(n, params, &owned).await",
        "let mut pod = desired.clone(); pod.meta_mut().resource_version = v; api.replace(n, params, &pod).await",
        "let mut pod = desired.clone(); pod.metadata = live.metadata; api.replace(n, params, &pod).await",
        "let pod = Pod { metadata: live.metadata, ..desired.clone() }; api.replace(n, params, &pod).await",
        "api.replace(n, params, &merge(live, desired)).await",
        "name.replace(\"a\", desired); slot.replace(desired); std::mem::replace(borrowed, owned)",
        "store.replace(n, options, desired).await",
    ];
    for body in cases {
        assert_eq!(stale_in(&format!("{SIGNATURE} {{ {body} }}")), [""; 0], "{body}");
    }
}

#[test]
fn a_field_of_an_exclusive_receiver_may_be_refreshed() {
    let method = |first| {
        format!("async fn f(&mut self) -> R {{ {first}; self.api.replace(n, p, &self.pod).await }}")
    };
    assert_eq!(stale_in(&method("self.count += 1")), ["self.pod"]);
    assert_eq!(stale_in(&method("self.pod = self.api.get(n).await?")), [""; 0]);
    assert_eq!(stale_in(&method("self.reload().await?")), [""; 0]);
}
