//! A number in a config map, for writers to race on. A lost update shows as a low count.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Result};

/// A counter at zero, not yet stored.
pub fn new(name: &str) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta { name: Some(name.to_owned()), ..Default::default() },
        data: Some([("count".to_owned(), "0".to_owned())].into()),
        ..Default::default()
    }
}

/// The count in `counter`.
pub fn value(counter: &ConfigMap) -> u32 {
    counter.data.as_ref().unwrap()["count"].parse().unwrap()
}

/// Adds one to `counter`, in memory.
pub fn add_one(counter: &mut ConfigMap) {
    let count = value(counter) + 1;
    counter.data.get_or_insert_default().insert("count".to_owned(), count.to_string());
}

/// Stores a counter at zero.
pub async fn create(api: &Api<ConfigMap>, name: &str) -> Result<ConfigMap> {
    api.create(&PostParams::default(), &new(name)).await
}

/// The stored count.
pub async fn read(api: &Api<ConfigMap>, name: &str) -> Result<u32> {
    Ok(value(&api.get(name).await?))
}

/// Reads, adds one and writes, with no retry.
pub async fn increment(api: &Api<ConfigMap>, name: &str) -> Result<ConfigMap> {
    let mut live = api.get(name).await?;
    add_one(&mut live);
    api.replace(name, &PostParams::default(), &live).await
}
