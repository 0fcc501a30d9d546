use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use retry_runtime::{Policy, retrying};

async fn _drains(api: &kube::Api<ConfigMap>, mut wanted: Option<BTreeMap<String, String>>) {
    let (helper, new) = (retrying!(api, Policy::DEFAULT), ConfigMap::default());
    _ = helper.modify("a", |live| live.data = wanted.take()).await;
    _ = helper.modify_status("a", |live| live.data = wanted.take()).await;
    _ = helper.upsert(&new, |live| live.data = wanted.take()).await;
}

fn main() {}
