//! Each mistake fails, with a report that leads to its fix. `sound` has the right form of each.

use std::convert::identity;

use k8s_openapi::api::core::v1::{ConfigMap, Event};
use kube::api::{Api, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Client, Result};
use retry_runtime::{Policy, retry, retry_on_conflict, retrying};
use retry_testkit::FailureKind::{NotRetried, Undisturbed, WrongState};
use serde_json::{Value, json};
use test_cluster::counter;

use super::{fails, maps, things, verdict};

pub async fn put(api: &Api<ConfigMap>, map: &ConfigMap) -> Result<ConfigMap> {
    api.replace(map.metadata.name.as_ref().unwrap(), &PostParams::default(), map).await
}

/// Adds one to "a" with a JSON patch that tests its version.
pub async fn increment_by_test(client: Client) -> Result<DynamicObject> {
    let api = maps(client.clone());
    let live = api.get("a").await?;
    let patch = json!([
        {"op": "test", "path": "/metadata/resourceVersion", "value": live.metadata.resource_version},
        {"op": "add", "path": "/data/count", "value": (counter::value(&live) + 1).to_string()},
    ]);
    let request = http::Request::patch(format!("{}/a", api.resource_url()));
    let request = request.header("content-type", "application/json-patch+json");
    client.request(request.body(patch.to_string().into_bytes()).unwrap()).await
}

pub async fn record_event(client: Client) -> Result<Event> {
    let event = json!({
        "metadata": {"generateName": "a."},
        "involvedObject": {"name": "a", "namespace": client.default_namespace()},
        "reason": "Counted",
    });
    let api = Api::default_namespaced(client);
    api.create(&PostParams::default(), &serde_json::from_value(event).unwrap()).await
}

/// Appends to the list of the thing "a" with a merge patch.
pub async fn append(client: Client, with_version: bool) -> Result<()> {
    let api = things(client);
    let mut live = api.get("a").await?;
    live.spec["list"].as_array_mut().unwrap().push("item".into());
    let mut patch = json!({"spec": live.spec});
    if with_version {
        patch["metadata"] = json!({"resourceVersion": live.metadata.resource_version});
    }
    api.patch("a", &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}

pub async fn get_then_create(client: Client) -> Result<()> {
    let api = maps(client);
    if api.get_opt("new").await?.is_none() {
        counter::create(&api, "new").await?;
    }
    Ok(())
}

#[tokio::test]
async fn no_retry_at_all() {
    let call = async |client| counter::increment(&maps(client), "a").await;
    fails(verdict(identity, call).await, NotRetried, "no-retry");
}

#[tokio::test]
async fn an_error_dropped_by_map_err() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<ConfigMap, &'static str> {
        counter::increment(&maps(client), "a").await.map_err(|_| "can't save")
    }
    fails(verdict(identity, call).await, NotRetried, "map-err");
}

#[tokio::test]
async fn an_object_read_outside_the_body() {
    async fn call(client: Client) -> Result<ConfigMap> {
        let api = maps(client);
        let mut old = api.get("a").await?;
        counter::add_one(&mut old);
        retry!(async { put(&api, &old).await }).await
    }
    fails(verdict(identity, call).await, NotRetried, "read-outside");
}

#[tokio::test]
async fn a_read_from_a_cache_that_lags() {
    async fn call(client: Client) -> Result<ConfigMap> {
        let (api, (cache, mut writer)) = (maps(client), kube::runtime::reflector::store());
        let listed = api.get("a").await?;
        let key = kube::runtime::reflector::ObjectRef::from_obj(&listed);
        writer.apply_watcher_event(&kube::runtime::watcher::Event::Apply(listed));
        let call = retry!(steps = 3, async {
            let mut cached = ConfigMap::clone(&cache.get(&key).unwrap());
            counter::add_one(&mut cached);
            put(&api, &cached).await
        });
        call.await
    }
    fails(verdict(identity, call).await, NotRetried, "cache");
}

#[tokio::test]
async fn an_ignored_write() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<()> {
        let _ = counter::increment(&maps(client), "a").await;
        Ok(())
    }
    fails(verdict(identity, call).await, WrongState, "ignored");
}

#[tokio::test]
async fn a_fresh_version_on_an_old_object() {
    async fn call(client: Client) -> Result<ConfigMap> {
        let api = maps(client);
        let mut old = api.get("a").await?;
        counter::add_one(&mut old);
        let call = retry!(async {
            old.metadata.resource_version = api.get("a").await?.metadata.resource_version;
            put(&api, &old).await
        });
        call.await
    }
    fails(verdict(identity, call).await, WrongState, "fresh-version");
}

#[tokio::test]
async fn a_json_patch_test_without_patch_rejected() {
    let call =
        async |client: Client| retry!(async { increment_by_test(client.clone()).await }).await;
    fails(verdict(identity, call).await, NotRetried, "patch-test");
}

#[tokio::test]
async fn two_increments_in_one_body() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<ConfigMap> {
        let api = maps(client);
        counter::increment(&api, "a").await?;
        counter::increment(&api, "b").await
    }
    fails(verdict(identity, call).await, WrongState, "two-increments");
}

#[tokio::test]
async fn a_drained_capture() {
    async fn call(client: Client) -> Result<ConfigMap> {
        let (api, mut wanted) = (maps(client), Some(("key".to_owned(), "value".to_owned())));
        let call = retry!(allow = [drained_input], async {
            let mut live = api.get("a").await?;
            live.data.get_or_insert_default().extend(wanted.take());
            put(&api, &live).await
        });
        call.await
    }
    fails(verdict(identity, call).await, WrongState, "drained");
}

#[tokio::test]
async fn an_event_on_each_attempt() {
    #[retry_on_conflict]
    async fn call(client: Client) -> Result<ConfigMap> {
        record_event(client.clone()).await?;
        counter::increment(&maps(client), "a").await
    }
    fails(verdict(identity, call).await, WrongState, "events");
}

#[tokio::test]
async fn replace_and_then_replace_status_of_one_variable() {
    #[retry_on_conflict(allow = [stale_write])]
    async fn call(client: Client, change: fn(&Value) -> Value) -> Result<()> {
        let api = things(client);
        let mut live = api.get("a").await?;
        live.spec["n"] = change(&live.spec["n"]);
        live.status = Some(json!({"ready": true}));
        api.replace("a", &PostParams::default(), &live).await?;
        api.replace_status("a", &PostParams::default(), &live).await.map(drop)
    }
    let sets = async |client| call(client, |_| json!(1)).await;
    fails(verdict(identity, sets).await, Undisturbed, "self-conflict");
    let adds = async |client| call(client, |n| json!(n.as_u64().unwrap_or(0) + 1)).await;
    fails(verdict(identity, adds).await, Undisturbed, "self-conflict-for-good");
}

#[tokio::test]
async fn a_patch_of_a_list_with_no_version_against_its_twin() {
    let call = async |client| append(client, false).await;
    fails(verdict(|check| check.rival(call), call).await, WrongState, "no-version");
    super::snapshot("never-refused", &verdict(identity, call).await.unwrap().to_string());
}

#[tokio::test]
async fn get_then_create_against_its_twin() {
    let verdict = verdict(|check| check.rival(get_then_create), get_then_create);
    fails(verdict.await, NotRetried, "get-then-create");
}

#[tokio::test]
async fn an_increment_whose_reply_is_lost() {
    let call = async |client| {
        let api = maps(client);
        retry!(async { counter::increment(&api, "a").await }).await
    };
    fails(verdict(retry_testkit::Check::lose_replies, call).await, WrongState, "lost-reply");
}

#[tokio::test]
async fn a_helper_that_is_called_again_after_a_lost_reply() {
    let once =
        async |client| retrying!(maps(client), Policy::DEFAULT).modify("a", counter::add_one).await;
    verdict(retry_testkit::Check::lose_replies, once).await.unwrap();
    let again = async |client: Client| {
        retry!(on = [unavailable], async { once(client.clone()).await }).await
    };
    let failure = verdict(retry_testkit::Check::lose_replies, again).await.unwrap_err();
    assert!(
        failure.kind() == WrongState && failure.to_string().contains("made twice"),
        "{failure}"
    );
}

#[tokio::test]
async fn a_call_that_writes_on_after_a_lost_reply_is_verified_even_if_it_fails() {
    let once =
        async |client| retrying!(maps(client), Policy::DEFAULT).modify("a", counter::add_one).await;
    let call = async |client: Client| {
        let first = once(client.clone()).await;
        if first.is_err() {
            once(client).await?;
        }
        first
    };
    let is_small = async |client| {
        anyhow::ensure!(counter::read(&maps(client), "a").await? < 2, "it was counted twice");
        Ok(())
    };
    verdict(|check| check.lose_replies().verify(is_small), once).await.unwrap();
    let failure = verdict(|check| check.lose_replies().verify(is_small), call).await.unwrap_err();
    assert!(failure.to_string().contains("The call failed, and left the wrong state"), "{failure}");
}

#[tokio::test]
async fn a_loop_that_never_ends() {
    async fn call(client: Client) -> Result<()> {
        let api = maps(client);
        let mut old = api.get("a").await?;
        counter::add_one(&mut old);
        while put(&api, &old).await.is_err() {}
        Ok(())
    }
    fails(verdict(identity, call).await, NotRetried, "endless");
}
