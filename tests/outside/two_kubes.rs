//! A user's program that has kube 4 under another name, beside kube 5.
//!
//!     scripts/check-versions two-kubes

use std::path::Path;

use anyhow::{Context, Result};
// The workspace's lints see this file with one kube.
#[cfg(not(feature = "kube4"))]
use kube as kube4;
use retry_runtime::{Policy, retrying};
use serde_json::{from_value, json};

/// Races four writers on the object "marks" through that kube, and gives its marks afterwards.
macro_rules! add_four_marks {
    ($kube:ident) => {{
        use $kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
        use $kube::config::{Config, KubeConfigOptions, Kubeconfig};

        let folder = std::env::var_os("RETRY_TEST_CLUSTER").context("needs with-apiserver")?;
        let file = Kubeconfig::read_from(Path::new(&folder).join("kubeconfig"))?;
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "ConfigMap"));
        let api = Api::<DynamicObject>::default_namespaced_with(config.try_into()?, &kind);
        let new = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "marks"}});
        let new: DynamicObject = from_value(new)?;

        let helper = retrying!(api, Policy::CONTENDED, kube = $kube);
        let add = || {
            helper.upsert(&new, |live| {
                let marks = &mut live.data["data"]["marks"];
                *marks = format!("{}|", marks.as_str().unwrap_or_default()).into();
            })
        };
        tokio::try_join!(add(), add(), add(), add())?;
        api.get("marks").await?.data["data"]["marks"].clone()
    }};
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    assert_eq!(add_four_marks!(kube4), "||||");
    assert_eq!(add_four_marks!(kube), "||||||||");
    println!("Each kube's four writers landed.");
    Ok(())
}
