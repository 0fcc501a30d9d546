//! What the server knows of a kind, and where kinds differ from one another.

mod defaults;
mod faults;
mod immutable;
mod prepare;
mod service;
mod traits;
mod valid;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::refusal::Refusal;
use super::schema::table::TABLE;
use super::schema::{Schema, from_openapi, schemaless};
use crate::json::{items, text};
use crate::path::{ObjectId, Path};
pub(super) use defaults::fill_defaults;
pub(crate) use defaults::fold_string_data;
pub(super) use prepare::{prepare_create, prepare_update};
pub(super) use service::allocate;
pub(super) use valid::{check, is_label_key, is_label_value};

/// A kind in one API version.
#[derive(Clone)]
pub(super) struct Kind {
    pub origin: Origin,
    pub api_version: String,
    /// As `ConfigMap`. This and the scope are unknown where there is no CRD.
    pub name: Option<String>,
    pub is_namespaced: Option<bool>,
    pub schema: Schema,
    pub has_status: bool,
    pub scale: Option<ScalePaths>,
    pub deletes_collections: bool,
}

#[derive(Clone)]
pub(super) enum Origin {
    /// With its plural.
    BuiltIn(&'static str),
    Defined {
        /// Its entry in the CRD's `versions`.
        version: std::sync::Arc<Value>,
        converts_by_webhook: bool,
    },
    /// A custom resource with no CRD.
    Undefined,
}

#[derive(Clone)]
pub(super) struct ScalePaths {
    pub wanted: String,
    pub observed: String,
    pub selector: Option<String>,
}

/// A group and a plural.
pub(super) type Resource = (String, String);

/// Each in its versions. One that is never stored, as a review isn't, has none.
static BUILT_IN: LazyLock<BTreeMap<Resource, Vec<Kind>>> = LazyLock::new(|| {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for row in &TABLE.kinds {
        let group = row.api_version.rsplit_once('/').map_or("", |it| it.0);
        let has = |word| row.traits.contains(&word);
        let kind = row.stored.as_ref().map(|(name, schema)| Kind {
            origin: Origin::BuiltIn(row.plural),
            api_version: row.api_version.into(),
            name: Some((*name).into()),
            is_namespaced: Some(has("namespaced")),
            schema: schema.clone(),
            has_status: has("status"),
            scale: has("scale").then(|| ScalePaths {
                wanted: "spec.replicas".into(),
                observed: "status.replicas".into(),
                selector: Some("spec.selector".into()),
            }),
            deletes_collections: has("deletecollection"),
        });
        all.entry((group.into(), row.plural.into())).or_default().extend(kind);
    }
    all
});

pub(crate) fn is_built_in(id: &ObjectId) -> bool {
    BUILT_IN.contains_key(&(id.group.clone(), id.plural.clone()))
}

static SCHEMALESS: LazyLock<Schema> = LazyLock::new(schemaless);

impl Kind {
    /// The one that `path` names, where `defined` has those of the server's CRDs.
    pub(super) fn of(
        path: &Path,
        defined: &BTreeMap<Resource, Vec<Self>>,
    ) -> Result<Self, Refusal> {
        let resource = (path.id.group.clone(), path.id.plural.clone());
        let api_version =
            format!("{}/{}", resource.0, path.version).trim_start_matches('/').to_owned();
        let find =
            |versions: &[Self]| versions.iter().find(|it| it.api_version == api_version).cloned();
        match (BUILT_IN.get(&resource).map(Vec::as_slice), defined.get(&resource)) {
            (Some([]), _) => Err(Refusal::Unsupported(format!("the kind {}", path.id.resource()))),
            // An older or a newer cluster may have that version.
            (Some(versions @ [first, ..]), _) => Ok(find(versions).unwrap_or_else(|| Self {
                api_version,
                schema: SCHEMALESS.clone(),
                ..first.clone()
            })),
            (None, Some(versions)) => find(versions).ok_or(Refusal::NoSuchPath),
            (None, None) => Ok(Self {
                origin: Origin::Undefined,
                api_version,
                name: None,
                is_namespaced: None,
                schema: SCHEMALESS.clone(),
                has_status: true,
                scale: None,
                deletes_collections: true,
            }),
        }
    }

    /// The versions that a CRD serves.
    pub(super) fn defined_by(crd: &Value) -> Vec<Self> {
        let spec = &crd["spec"];
        let served = items(&spec["versions"]).iter().filter(|it| it["served"] == true);
        let each = served.map(|version| {
            let (subresources, root) =
                (&version["subresources"], &version["schema"]["openAPIV3Schema"]);
            let path =
                |key| Some(subresources["scale"][key].as_str()?.trim_start_matches('.').to_owned());
            let scale = path("specReplicasPath").zip(path("statusReplicasPath"));
            Self {
                origin: Origin::Defined {
                    version: version.clone().into(),
                    converts_by_webhook: spec["conversion"]["strategy"] == "Webhook",
                },
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                name: Some(text(&spec["names"]["kind"]).into()),
                is_namespaced: Some(spec["scope"] == "Namespaced"),
                schema: if root.is_null() { SCHEMALESS.clone() } else { from_openapi(root) },
                has_status: subresources["status"].is_object(),
                scale: scale.map(|(wanted, observed)| ScalePaths {
                    wanted,
                    observed,
                    selector: path("labelSelectorPath"),
                }),
                deletes_collections: true,
            }
        });
        each.collect()
    }

    /// What the `/scale` of any kind reads and writes.
    pub(super) fn of_scale() -> Self {
        Self {
            origin: Origin::BuiltIn("scale"),
            api_version: "autoscaling/v1".into(),
            name: Some("Scale".into()),
            is_namespaced: None,
            schema: TABLE.scale.clone(),
            has_status: true,
            scale: None,
            deletes_collections: false,
        }
    }

    /// Its plural, or nothing for a custom resource.
    pub(super) fn built_in(&self) -> &'static str {
        if let Origin::BuiltIn(plural) = self.origin { plural } else { "" }
    }

    pub(super) fn is_custom(&self) -> bool {
        self.built_in().is_empty()
    }
}
