//! Watches, on both servers where their clocks allow it.

use std::time::Duration;

use futures::TryStreamExt;
use http::Method;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::{Api, DeleteParams, ListParams, PostParams, WatchEvent, WatchParams};
use kube::runtime::wait::{await_condition, conditions};
use kube::{Client, ResourceExt};
use retry_testkit::Server;
use serde_json::{Value, json};
use test_cluster::counter;
use tokio::time::Instant;

use super::pair::Ask;
use super::script::{Script, version};

const WHOLE: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const INITIAL: &str = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan";

impl Script {
    /// Each event's type and name, or the reason for an error.
    #[track_caller]
    fn watch(&mut self, url: &str, query: &str, accept: &str) -> String {
        let url = format!("{url}?watch=true&timeoutSeconds=1&{query}");
        let ours = self.ours.watch(&url, accept).unwrap();
        if let Some(real) = &mut self.real {
            assert_eq!(real.watch(&url, accept).unwrap().difference(&ours), None, "{url}");
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        if ours.code >= 400 {
            return text(&ours.body[0]);
        }
        let each = ours.body.as_array().unwrap().iter().map(|event| {
            let object = &event["object"];
            let line = format!(
                "{} {}{}",
                text(&event["type"]),
                text(&object["metadata"]["name"]),
                text(&object[0])
            );
            line.trim().to_owned()
        });
        each.collect::<Vec<_>>().join(", ")
    }
}

#[test]
fn a_watch_shows_what_came_after_its_version_as_objects_enter_and_leave_its_selector() {
    let mut script = Script::new();
    let url = script.url("v1", "configmaps");
    let (b, label) = (format!("{url}/b"), |value| json!({"metadata": {"labels": {"k": value}}}));
    script.post(
        &url,
        json!({"metadata": {"name": "b", "labels": {"k": "in"}, "finalizers": ["a.io/b"]}}),
        201,
    );
    script.post(&url, json!({}), 201);
    for value in ["out", "out", "in"] {
        script.merge(&b, label(value), 200);
    }
    script.merge(&format!("{b}?dryRun=All"), label("dry"), 200);
    script.send(&Ask::new(Method::DELETE, &b, json!({})), 200);
    script.merge(&b, json!({"metadata": {"finalizers": null}, "data": {"never": "stored"}}), 200);

    let from = "resourceVersion={start}";
    let all = "ADDED b, ADDED a, MODIFIED b, MODIFIED b, MODIFIED b, DELETED b";
    assert_eq!(script.watch(&url, from, WHOLE), all);
    assert_eq!(script.watch(&url, &format!("{from}&allowWatchBookmarks=true"), METADATA), all);
    let selected = script.watch(&url, &format!("{from}&labelSelector=k%3Din"), WHOLE);
    assert_eq!(selected, "ADDED b, DELETED b, ADDED b, MODIFIED b, DELETED b");
    let fields =
        format!("{from}&fieldSelector=metadata.name%3Da,metadata.namespace%3D{}", script.namespace);
    assert_eq!(script.watch("/api/v1/configmaps", &fields, WHOLE), "ADDED a");
    assert_eq!(script.watch("/api/v1/namespaces/elsewhere/configmaps", from, WHOLE), "");
}

/// `with-apiserver` has pod templates served with no cache, which lets it stream their lists.
#[test]
fn a_watch_with_no_version_starts_with_what_is_there() {
    let mut script = Script::new();
    let url = script.url("v1", "podtemplates");
    let template = json!({"spec": {"containers": [{"name": "c", "image": "i:1"}]}});
    for name in ["b", "a"] {
        script.post(&url, json!({"metadata": {"name": name}, "template": template}), 201);
    }
    let (listed, marked) = ("ADDED a, ADDED b", "ADDED a, ADDED b, BOOKMARK");
    for (query, accept, expected) in [
        ("limit=1".to_owned(), WHOLE, listed),
        ("resourceVersion=0&allowWatchBookmarks=true".to_owned(), WHOLE, marked),
        (INITIAL.to_owned(), WHOLE, listed),
        (format!("{INITIAL}&allowWatchBookmarks=true&resourceVersion={{start}}"), METADATA, marked),
        (INITIAL.replace("true", "false"), WHOLE, ""),
        (format!("{INITIAL}&resourceVersion=999999999"), WHOLE, "ERROR Timeout"),
        ("sendInitialEvents=true".to_owned(), WHOLE, "Invalid"),
        ("resourceVersion=0&resourceVersionMatch=NotOlderThan".to_owned(), WHOLE, "Invalid"),
        ("continue=x".to_owned(), WHOLE, "Invalid"),
        ("fieldSelector=x%3D1".to_owned(), WHOLE, "BadRequest"),
    ] {
        assert_eq!(script.watch(&url, &query, accept), expected, "{query}");
    }
    script.send(&Ask::get(format!("{url}?sendInitialEvents=true")), 422);
    script.send(&Ask::get(format!("{url}/a?watch=true")), 200);
}

#[test]
fn a_watch_shows_a_custom_resource_in_the_version_that_is_asked_for() {
    let mut script = Script::new();
    let spec = json!({"size": {"type": "integer"}});
    let group = script.define(
        "watched.io",
        "Namespaced",
        &json!([version("v1", &spec), version("v2", &spec)]),
    );
    let url = script.url(&format!("{group}/v1"), "gears");
    let gear = |name| json!({"apiVersion": format!("{group}/v1"), "kind": "Gear", "metadata": {"name": name}});
    // The watch starts from the first version that is seen.
    script.real.iter_mut().chain([&mut script.ours]).for_each(super::pair::Side::forget);
    script.post(&url, gear("first"), 201);
    script.post(&url, gear("a"), 201);
    script.merge(&format!("{url}/a"), json!({"spec": {"size": 2}}), 200);
    script.send(&Ask::new(Method::DELETE, format!("{url}/a"), json!({})), 200);
    let events = script.watch(&url.replace("/v1/", "/v2/"), "resourceVersion={start}", WHOLE);
    assert_eq!(events, "ADDED a, MODIFIED a, DELETED a");
}

async fn counters() -> kube::Result<(Api<ConfigMap>, String)> {
    let api = Api::default_namespaced(Client::new(Server::new(), "default"));
    let version = api.list(&ListParams::default()).await?.metadata.resource_version.unwrap();
    Ok((api, version))
}

#[tokio::test(start_paused = true)]
async fn a_bookmark_tells_of_what_the_selector_hid_and_the_watch_ends_on_time() -> anyhow::Result<()>
{
    let ((api, start), opened) = (counters().await?, Instant::now());
    let watch = api.watch(&WatchParams::default().labels("absent").timeout(200), &start).await?;
    let hidden = counter::create(&api, "a").await?.resource_version().unwrap();
    let events: Vec<_> =
        watch.map_ok(|event| (opened.elapsed().as_secs(), event)).try_collect().await?;
    assert!(
        matches!(&events[..], [(60, WatchEvent::Bookmark(it))] if it.metadata.resource_version == hidden)
    );
    assert_eq!(opened.elapsed(), Duration::from_secs(200));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_version_that_is_over_a_thousand_changes_old_has_expired() -> anyhow::Result<()> {
    let (api, start) = counters().await?;
    let read =
        async || api.watch(&WatchParams::default(), &start).await?.try_collect::<Vec<_>>().await;
    for index in 0..1000 {
        counter::create(&api, &format!("c{index}")).await?;
    }
    assert_eq!(read().await?.len(), 1000);
    counter::create(&api, "last").await?;
    assert!(matches!(&read().await?[..], [WatchEvent::Error(it)] if it.code == 410));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_watch_sees_a_slow_delete_end_though_no_request_comes() -> anyhow::Result<()> {
    let (api, mut namespace) =
        (Api::all(Client::new(Server::new(), "default")), Namespace::default());
    namespace.metadata.name = Some("a".into());
    let uid = api.create(&PostParams::default(), &namespace).await?.uid().unwrap();
    api.delete("a", &DeleteParams::default()).await?;
    let deleted = Instant::now();
    await_condition(api, "a", conditions::is_deleted(&uid)).await?;
    assert_eq!(deleted.elapsed(), Duration::from_secs(1));
    Ok(())
}
