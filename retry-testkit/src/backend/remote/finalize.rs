//! Frees the name of a deleted namespace, on a server that may have no controller to do so.

use http::Method;
use serde_json::Value;

use super::ledger::metadata;
use super::link::Remote;
use crate::json::items;
use crate::path::Path;

/// Takes the namespace controller's last step, if that has nothing to delete. A deleted namespace
/// takes no new object, so one that is seen to be empty stays so.
pub(super) async fn finalize_if_empty(
    remote: &dyn Remote,
    mut namespace: Value,
) -> Result<(), String> {
    let name = metadata(&namespace, "name").to_owned();
    let mut kept = items(&namespace["spec"]["finalizers"]).to_vec();
    let Some(index) = kept.iter().position(|it| it == "kubernetes") else { return Ok(()) };
    for root in api_roots(remote).await? {
        check_empty(remote, &root, &name).await?;
    }
    kept.remove(index);
    namespace["spec"]["finalizers"] = kept.into();
    let url = format!("{}/finalize", Path::of_namespace(&name).object_url());
    remote.own(Method::PUT, &url, &namespace).await.map(drop)
}

/// Every version of every group, since a kind need not be in its group's preferred one.
async fn api_roots(remote: &dyn Remote) -> Result<Vec<String>, String> {
    let list = remote.get("/apis").await?.filter(|it| it["groups"].is_array());
    let list = list.ok_or("the server doesn't list its groups")?;
    let versions = items(&list["groups"]).iter().flat_map(|it| items(&it["versions"]));
    let roots = versions.filter_map(|it| Some(format!("/apis/{}", it["groupVersion"].as_str()?)));
    Ok(std::iter::once("/api/v1".to_owned()).chain(roots).collect())
}

async fn check_empty(remote: &dyn Remote, root: &str, namespace: &str) -> Result<(), String> {
    let listed = remote.get(root).await?.ok_or_else(|| format!("{root} doesn't list its kinds"))?;
    // A kind that can't be deleted isn't stored, as reviews and metrics aren't.
    let is_stored = |kind: &&Value| {
        kind["namespaced"] == true && items(&kind["verbs"]).iter().any(|it| it == "delete")
    };
    let kinds = items(&listed["resources"]).iter().filter(is_stored);
    for plural in kinds.filter_map(|it| it["name"].as_str()).filter(|it| !it.contains('/')) {
        let url = format!("{root}/namespaces/{namespace}/{plural}?limit=1");
        let list = remote.get(&url).await?.ok_or_else(|| format!("{plural} can't be listed"))?;
        if let Some(object) = items(&list["items"]).first() {
            let name = metadata(object, "name");
            return Err(format!(
                "it still holds {plural}/{name}, and no controller has emptied it"
            ));
        }
    }
    Ok(())
}
