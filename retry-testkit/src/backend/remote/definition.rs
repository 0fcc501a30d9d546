//! The CRDs that a run creates: when one can be used, and when it may be deleted.

use std::time::Duration;

use serde_json::Value;

use super::Visit;
use super::ledger::metadata;
use super::patience::Patience;
use crate::json::items;
use crate::path::Path;

const LONGEST_START: Duration = Duration::from_secs(15);

pub(super) fn is_definition(path: &Path) -> bool {
    path.id.resource() == "customresourcedefinitions.apiextensions.k8s.io"
}

impl Visit<'_> {
    pub(super) async fn wait_until_served(&self, path: &Path) -> Result<(), String> {
        let patience = Patience::new(LONGEST_START);
        while let Some(crd) = self.remote.get(&path.object_url()).await? {
            // One that is on its way out, or whose names are taken, will never be served.
            let is_hopeless = !metadata(&crd, "deletionTimestamp").is_empty()
                || has_condition(&crd, "NamesAccepted", "False");
            if is_hopeless || self.is_served(&crd).await {
                break;
            }
            if !patience.wait().await {
                return Err(format!("{} was still not served after {LONGEST_START:?}", path.id));
            }
        }
        Ok(())
    }

    async fn is_served(&self, crd: &Value) -> bool {
        if !has_condition(crd, "Established", "True") {
            return false;
        }
        for (root, plural) in served_at(crd) {
            let listed = self.remote.get(&root).await.ok().flatten().unwrap_or_default();
            if !items(&listed["resources"]).iter().any(|it| it["name"] == plural)
                || !matches!(
                    self.remote.get(&format!("{root}/{plural}?limit=1")).await,
                    Ok(Some(_))
                )
            {
                return false;
            }
        }
        true
    }

    /// Deleting a CRD deletes every object of its kind. An error names one that isn't the run's.
    pub(super) async fn defines_only_ours(&self, crd: &Value) -> Result<(), String> {
        let is_deleted = !metadata(crd, "deletionTimestamp").is_empty();
        if is_deleted || !has_condition(crd, "Established", "True") {
            return Ok(());
        }
        let unknown = "it isn't served, so the kit can't see whose objects would go with it";
        let (root, plural) = served_at(crd).next().ok_or(unknown)?;
        let list = self.remote.get(&format!("{root}/{plural}")).await?.ok_or(unknown)?;
        let is_ours = |it: &Value| {
            self.ledger.has(it) || self.ledger.has_namespace(metadata(it, "namespace"))
        };
        items(&list["items"]).iter().find(|it| !is_ours(it)).map_or(Ok(()), |object| {
            let [name, namespace] = ["name", "namespace"].map(|key| metadata(object, key));
            let (kind, at) =
                (metadata(crd, "name"), if namespace.is_empty() { "" } else { " in " });
            Err(format!(
                "{kind}/{name}{at}{namespace} would go with it, and the run didn't create that"
            ))
        })
    }
}

fn has_condition(crd: &Value, name: &str, status: &str) -> bool {
    items(&crd["status"]["conditions"])
        .iter()
        .any(|it| it["type"] == name && it["status"] == status)
}

/// The URL of each version that it serves, with its plural.
fn served_at(crd: &Value) -> impl Iterator<Item = (String, &str)> {
    let spec = &crd["spec"];
    items(&spec["versions"]).iter().filter(|it| it["served"] == true).filter_map(|version| {
        let root = format!("/apis/{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
        Some((root, spec["names"]["plural"].as_str()?))
    })
}
