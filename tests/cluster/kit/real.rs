//! What a check may do to a real server that others use, and what it leaves there.

use std::cell::{Cell, RefCell};

use anyhow::{Result, bail, ensure};
use http::{Method, Request, Response};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
    PatchParams, PostParams,
};
use kube::client::Body;
use kube::{Client, CustomResourceExt, ResourceExt};
use retry_runtime::{Policy, retrying};
use retry_testkit::Check;
use retry_testkit::FailureKind::{Undisturbed, Unsupported};
use serde_json::{Value, json};
use test_cluster::{Cluster, counter};

use super::{Verdict, maps, merge};
use crate::thing::Thing;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

fn on(admin: &Client) -> Check<'_, Client> {
    Check::new(Client::new).against(async |request| admin.send(request).await).setup(create_a)
}

async fn create_a(client: Client) -> kube::Result<ConfigMap> {
    counter::create(&maps(client), "a").await
}

async fn sound(client: Client) -> kube::Result<()> {
    retrying!(maps(client), Policy::DEFAULT).modify("a", counter::add_one).await.map(drop)
}

fn api_of(client: &Client, object: &Value) -> Api<DynamicObject> {
    let version = object["apiVersion"].as_str().unwrap();
    let (group, version) = version.split_once('/').unwrap_or(("", version));
    let kind = GroupVersionKind::gvk(group, version, object["kind"].as_str().unwrap());
    let resource = ApiResource::from_gvk(&kind);
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

async fn create(client: &Client, object: &Value) -> Result<DynamicObject> {
    let typed = serde_json::from_value(object.clone())?;
    Ok(api_of(client, object).create(&PostParams::default(), &typed).await?)
}

async fn apply(client: &Client, object: &Value) -> Result<DynamicObject> {
    let params = PatchParams::apply("test").force();
    Ok(api_of(client, object).patch(name_of(object), &params, &Patch::Apply(object)).await?)
}

async fn stored(client: &Client, object: &Value) -> Result<Option<DynamicObject>> {
    Ok(api_of(client, object).get_opt(name_of(object)).await?)
}

fn object(version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    let mut object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
    if let Some(namespace) = namespace {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

fn with_spec(mut object: Value, spec: Value) -> Value {
    object["spec"] = spec;
    object
}

fn role(name: &str) -> Value {
    object("rbac.authorization.k8s.io/v1", "ClusterRole", None, name)
}

fn claim(namespace: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}});
    with_spec(object("v1", "PersistentVolumeClaim", Some(namespace), "data"), spec)
}

fn pod_spec() -> Value {
    let containers = json!([{"name": "main", "image": "none"}]);
    json!({"nodeName": "absent", "restartPolicy": "Never", "containers": containers})
}

/// The definition of `Thing`, in a group of its own.
fn definition(group: &str) -> Value {
    let mut crd = json!(Thing::crd());
    crd["metadata"]["name"] = format!("things.{group}").into();
    crd["spec"]["group"] = group.into();
    crd
}

#[track_caller]
fn refused(verdict: Verdict, words: &str) {
    let failure = verdict.unwrap_err();
    assert!(failure.kind() == Unsupported && failure.to_string().contains(words), "{failure}");
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn only_finalizers_that_the_check_added_are_removed() -> Result<()> {
    let (admin, mut used) = (Cluster::real().await?.client(), Vec::new());
    let setup = async |client: Client| {
        used.push(client.default_namespace().to_owned());
        let mut claim = claim(client.default_namespace());
        claim["metadata"]["finalizers"] = json!(["example.com/created"]);
        create(&client, &claim).await?;
        let theirs = json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "b.io/lb"}]);
        let theirs = Patch::<()>::Json(serde_json::from_value(theirs)?);
        api_of(&admin, &claim).patch("data", &PatchParams::default(), &theirs).await?;

        let mut live = stored(&client, &claim).await?.unwrap();
        live.finalizers_mut().push("example.com/replaced".into());
        let live = api_of(&client, &claim).replace("data", &PostParams::default(), &live).await?;
        claim["metadata"]["finalizers"] = json!(live.finalizers());
        apply(&client, &claim).await
    };
    on(&admin).setup(setup).run(sound).await?;
    for namespace in used {
        let left = stored(&admin, &claim(&namespace)).await?.unwrap();
        assert_eq!(left.finalizers(), ["kubernetes.io/pvc-protection", "b.io/lb"]);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_finalizer_that_is_added_during_the_clean_up_stays() -> Result<()> {
    let (admin, used) = (Cluster::real().await?.client(), RefCell::new(None::<Api<ConfigMap>>));
    let (ours, has_raced) = ("example.com/ours", Cell::new(false));
    // An object takes no new finalizer once it is being deleted, so its delete has to fail.
    let send = async |request: Request<Body>| {
        let api = used.borrow().clone().filter(|_| request.uri().path().ends_with("/a"));
        if let Some(api) = api {
            ensure!(request.method() != Method::DELETE, "the connection broke");
            if request.method() == Method::PATCH && !has_raced.replace(true) {
                merge(&api, json!({"metadata": {"finalizers": [ours, "b.io/late"]}})).await?;
            }
        }
        Ok(admin.send(request).await?)
    };
    let call = async |client: Client| {
        let api = Api::namespaced(admin.clone(), client.default_namespace());
        merge(&maps(client), json!({"metadata": {"finalizers": [ours]}})).await?;
        used.replace(Some(api));
        anyhow::Ok(())
    };
    let verdict = Check::new(Client::new).against(send).setup(create_a).run(call).await;
    assert_eq!(verdict.unwrap_err().kind(), Undisturbed);
    assert_eq!(used.take().unwrap().get("a").await?.finalizers(), ["b.io/late"]);
    Ok(())
}

/// Whether the request gets past the guard, to a mock that answers all alike. `NS` is the run's.
async fn passes(method: &str, url: &str, header: &str) -> bool {
    let has_passed = Cell::new(false);
    let mock = async |request: Request<Body>| {
        has_passed.set(has_passed.get() || request.headers().contains_key(header));
        anyhow::Ok(Response::new(Body::from(b"{}".to_vec())))
    };
    let call = async |client: Client| {
        let url = url.replace("NS", client.default_namespace());
        let request = Request::builder().method(method).uri(url).header(header, "websocket");
        anyhow::Ok(client.send(request.body(Body::empty())?).await?)
    };
    let verdict = Check::new(Client::new).against(mock).run(call).await;
    assert_eq!(verdict.is_err_and(|it| it.kind() == Unsupported), !has_passed.get(), "{url}");
    has_passed.get()
}

#[tokio::test]
async fn a_way_into_a_workload_or_an_endless_reply_is_refused() {
    for url in [
        "/api/v1/namespaces/other/pods/a/exec?command=true",
        "/api/v1/namespaces/NS/pods/a/attach",
        "/api/v1/namespaces/NS/pods/a/portforward",
        "/api/v1/namespaces/NS/pods/a/%65xec",
        "/api/v1/namespaces/NS/pods/a%2Fexec",
        "/api/v1/namespaces/NS/pods/a/exec/",
        "/api/v1/namespaces/NS/services/a/proxy/b//c",
        "/api/v1/nodes/a/proxy/metrics",
        "/api/v1/proxy/nodes/a",
        "/api/v1/watch/namespaces/NS/pods",
        "/api/v1/pods?watch=True",
        "/api/v1/pods?w%61tch",
        "/api/v1/namespaces/NS/pods/a/log?follow=1",
    ] {
        for method in ["GET", "POST"] {
            assert!(!passes(method, url, "x-test").await, "{method} {url}");
        }
    }
    assert!(!passes("GET", "/api/v1/namespaces/NS/pods/a", "upgrade").await);
}

#[tokio::test]
async fn discovery_reads_and_reviews_are_served() {
    for url in [
        "/api",
        "/apis/",
        "/apis/apps/v1",
        "/version",
        "/openapi/v3/apis/apps/v1",
        "/api/v1/namespaces/proxy/configmaps/exec",
        "/api/v1/namespaces/NS/pods?watch=False&labelSelector=watch%3Dtrue",
        "/api/v1/namespaces/NS/pods/a/log",
    ] {
        assert!(passes("GET", url, "x-test").await, "{url}");
    }
    assert!(passes("POST", "/apis/authentication.k8s.io/v1/tokenreviews", "x-test").await);
    assert!(!passes("POST", "/apis/example.com/v1/tokenreviews", "x-test").await);
    assert!(!passes("DELETE", "/api/v1/nodes/a?dryRun=All", "x-test").await);
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn each_namespace_has_a_label_that_the_run_does_not_see() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let fixed = format!("{}-fixed", admin.default_namespace());
    let namespace = object("v1", "Namespace", None, &fixed);
    let setup = async |client: Client| {
        let (first, second) =
            (apply(&client, &namespace).await?, apply(&client, &namespace).await?);
        ensure!(first == second && !first.labels().contains_key(MANAGED_BY), "{second:?}");
        for name in [client.default_namespace(), &fixed] {
            let live = Api::<Namespace>::all(admin.clone()).get(name).await?;
            ensure!(live.labels().get(MANAGED_BY).is_some_and(|it| it == "retry-testkit"));
        }
        Ok(())
    };
    on(&admin).allow_outside_namespace().setup(setup).run(sound).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn the_label_gives_way_to_the_runs_own_with_no_conflict() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let bare = object("v1", "Namespace", None, &format!("{}-fixed", admin.default_namespace()));
    let mut labelled = bare.clone();
    labelled["metadata"]["labels"] = json!({MANAGED_BY: "operator"});
    let call = async |client: Client| {
        let (api, params) = (api_of(&client, &bare), PatchParams::apply("operator"));
        let live = api.patch(name_of(&bare), &params, &Patch::Apply(&labelled)).await?;
        ensure!(live.labels()[MANAGED_BY] == "operator");
        Ok(())
    };
    let check = on(&admin).allow_outside_namespace();
    check.setup(async |client| create(&client, &bare).await).run(call).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_job_a_scheduled_pod_and_a_node_port_are_gone_after_each_run() -> Result<()> {
    let (admin, mut made) = (Cluster::real().await?.client(), Vec::new());
    let setup = async |client: Client| {
        let of = |version, kind| object(version, kind, Some(client.default_namespace()), "a");
        let ports = json!([{"port": 80, "nodePort": 30017}]);
        for object in [
            with_spec(of("v1", "Service"), json!({"type": "NodePort", "ports": ports})),
            with_spec(of("batch/v1", "Job"), json!({"template": {"spec": pod_spec()}})),
            with_spec(of("v1", "Pod"), pod_spec()),
        ] {
            create(&client, &object).await?;
            made.push(object);
        }
        anyhow::Ok(())
    };
    on(&admin).setup(setup).run(sound).await?;
    for object in made {
        assert_eq!(stored(&admin, &object).await?, None);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn lists_show_other_users_and_no_other_run() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let user = admin.default_namespace();
    let mut parallel = object("v1", "Namespace", None, &format!("{user}-parallel"));
    parallel["metadata"]["labels"] = json!({MANAGED_BY: "retry-testkit"});
    create(&admin, &parallel).await?;
    let marked = |namespace: &str| {
        let mut claim = claim(namespace);
        claim["metadata"]["labels"] = json!({"test": user});
        claim
    };
    create(&admin, &marked(user)).await?;
    create(&admin, &marked(name_of(&parallel))).await?;

    let setup = async |client: Client| {
        let own = client.default_namespace();
        create(&client, &marked(own)).await?;
        let mut expected = [user, own].map(|it| Some(it.to_owned()));
        expected.sort();
        let claims = api_of(&client, &object("v1", "PersistentVolumeClaim", None, ""));
        let params = ListParams::default().labels(&format!("test={user}"));
        ensure!(
            claims.list(&params).await?.iter().map(ResourceExt::namespace).eq(expected.clone())
        );
        ensure!(claims.list_metadata(&params).await?.items.len() == 2);

        let mut params = params.limit(1);
        for namespace in expected {
            let page = claims.list(&params).await?;
            ensure!(page.iter().map(ResourceExt::namespace).eq([namespace]));
            params.continue_token = page.metadata.continue_.filter(|it| !it.is_empty());
        }
        ensure!(params.continue_token.is_none());

        let all = Api::<Namespace>::all(client.clone()).list(&ListParams::default()).await?;
        // Another test makes a namespace that has the label with a value of its own.
        let of_runs = all
            .iter()
            .filter(|it| it.labels().get(MANAGED_BY).is_some_and(|by| by == "retry-testkit"));
        ensure!(of_runs.map(ResourceExt::name_any).eq([own]));
        ensure!(all.iter().any(|it| it.name_any() == user));
        Ok(())
    };
    on(&admin).setup(setup).run(sound).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_failed_clean_up_goes_on_and_is_told_beside_the_runs_failure() -> Result<()> {
    let (admin, used) = (Cluster::real().await?.client(), RefCell::new(String::new()));
    let send = async |request: Request<Body>| {
        ensure!(!request.uri().path().ends_with("/stuck"), "the connection broke");
        Ok(admin.send(request).await?)
    };
    let setup = async |client: Client| -> Result<()> {
        used.replace(client.default_namespace().to_owned());
        for name in ["first", "stuck", "last"] {
            let mut held = counter::new(name);
            held.finalizers_mut().push("example.com/held".into());
            maps(client.clone()).create(&PostParams::default(), &held).await?;
        }
        bail!("setup gave up")
    };
    let failure = Check::new(Client::new).against(send).setup(setup).run(sound).await.unwrap_err();
    let text = failure.to_string();
    assert!(text.contains("setup gave up") && text.contains("the connection broke"), "{text}");
    let api = Api::<ConfigMap>::namespaced(admin.clone(), &used.take());
    let left = api.list(&ListParams::default()).await?;
    assert_eq!(left.iter().map(ResourceExt::name_any).collect::<Vec<_>>(), ["stuck"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_write_with_no_reply_is_removed_if_it_is_known_to_be_the_runs() -> Result<()> {
    let (admin, used) = (Cluster::real().await?.client(), RefCell::new(String::new()));
    let send = async |request: Request<Body>| {
        let is_lost = [Method::POST, Method::PATCH].contains(request.method())
            && (request.uri().path().contains("clusterroles")
                || request.uri().path().ends_with("configmaps"));
        let reply = admin.send(request).await?;
        ensure!(!is_lost, "the connection broke");
        Ok(reply)
    };
    let [created, applied, theirs] = ["created", "applied", "theirs"]
        .map(|it| role(&format!("{}-{it}", admin.default_namespace())));
    create(&admin, &theirs).await?;
    let setup = async |client: Client| {
        used.replace(client.default_namespace().to_owned());
        let mut unnamed = ConfigMap::default();
        unnamed.metadata.generate_name = Some("made-".into());
        unnamed.finalizers_mut().push("example.com/held".into());
        _ = maps(client.clone()).create(&PostParams::default(), &unnamed).await;
        _ = create(&client, &created).await;
        _ = create(&client, &theirs).await;
        apply(&client, &applied).await
    };
    let check = Check::new(Client::new).against(send).allow_outside_namespace();
    let text = check.setup(setup).run(sound).await.unwrap_err().to_string();

    let api = Api::<ConfigMap>::namespaced(admin.clone(), &used.take());
    assert_eq!(api.list(&ListParams::default()).await?.items, []);
    assert_eq!(stored(&admin, &created).await?, None);
    assert!(stored(&admin, &theirs).await?.is_some() && stored(&admin, &applied).await?.is_some());
    let left = text.split_once("Left on the server").unwrap().1;
    assert!(left.contains(name_of(&applied)) && !left.contains(name_of(&theirs)), "{text}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_run_may_create_anywhere_and_all_of_it_is_removed() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let user = admin.default_namespace();
    let (group, fixed) = (format!("{user}.example.com"), format!("{user}-fixed"));
    let (node, applied) = (object("v1", "Node", None, user), role(&format!("{user}-applied")));
    let put = object("coordination.k8s.io/v1", "Lease", Some(user), "put");
    let created = [
        definition(&group),
        object(&format!("{group}/v1"), "Thing", Some(user), "a"),
        object("v1", "Namespace", None, &fixed),
        with_spec(object("v1", "Pod", Some(&fixed), "a"), pod_spec()),
        node.clone(),
    ];
    let setup = async |client: Client| {
        for object in &created {
            create(&client, object).await?;
        }
        let lease = serde_json::from_value(put.clone())?;
        api_of(&client, &put).replace("put", &PostParams::default(), &lease).await?;
        apply(&client, &applied).await
    };
    let call = async |client: Client| {
        let label = Patch::Merge(json!({"metadata": {"labels": {"a": "b"}}}));
        api_of(&client, &node).patch(user, &PatchParams::default(), &label).await
    };
    refused(on(&admin).setup(setup).run(call).await, "allow_outside_namespace");
    on(&admin).allow_outside_namespace().setup(setup).run(call).await?;
    for object in created.iter().chain([&put, &applied]) {
        assert_eq!(stored(&admin, object).await?, None);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn what_the_run_did_not_create_is_never_changed() -> Result<()> {
    let cluster = Cluster::real().await?;
    let (admin, user) = (cluster.client(), cluster.namespace());
    let before = counter::create(&cluster.api(), "a").await?;
    let check = || on(&admin).allow_outside_namespace();
    let theirs = |client| Api::<ConfigMap>::namespaced(client, user);
    let (params, all) = (DeleteParams::default(), ListParams::default());
    let (words, map) = ("didn't create", object("v1", "ConfigMap", Some(user), "a"));
    refused(check().run(async |it| counter::increment(&theirs(it), "a").await).await, words);
    refused(check().run(async |it| apply(&it, &map).await).await, words);
    refused(check().run(async |it| theirs(it).delete("a", &params).await).await, words);
    let sweeps = async |client| theirs(client).delete_collection(&params, &all).await;
    refused(check().run(sweeps).await, words);

    let ensures = async |client: Client| {
        ensure!(counter::create(&theirs(client.clone()), "a").await.is_err());
        ensure!(theirs(client.clone()).delete("absent", &params).await.is_err());
        Ok(sound(client).await?)
    };
    check().run(ensures).await?;
    assert_eq!(cluster.api::<ConfigMap>().get("a").await?, before);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn an_object_that_takes_the_name_just_before_a_write_is_left_alone() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let updates = ["apply", "put", "merge", "json", "delete"].map(|it| (it, true));
    for (method, exists) in [("apply", false), ("put", false)].into_iter().chain(updates) {
        let name = format!("{}-{method}-{exists}", admin.default_namespace());
        let (mut ours, theirs) = (role(&name), RefCell::new(None));
        ours["metadata"]["labels"] = json!({"a": "b"});
        let send = async |request: Request<Body>| {
            let is_write = request.method() != Method::GET && request.uri().path().ends_with(&name);
            if is_write && theirs.borrow().is_none() {
                _ = api_of(&admin, &ours).delete(&name, &DeleteParams::default()).await;
                theirs.replace(Some(create(&admin, &role(&name)).await?));
            }
            anyhow::Ok(admin.send(request).await?)
        };
        let call = async |client: Client| {
            let (api, typed) = (api_of(&client, &ours), serde_json::from_value(ours.clone())?);
            if exists {
                create(&client, &ours).await?;
            }
            let add = json!([{"op": "add", "path": "/metadata/labels", "value": {"a": "c"}}]);
            let (add, params) = (serde_json::from_value(add)?, PatchParams::default());
            match method {
                "apply" => _ = apply(&client, &ours).await?,
                "put" => _ = api.replace(&name, &PostParams::default(), &typed).await?,
                "merge" => _ = api.patch(&name, &params, &Patch::Merge(&ours)).await?,
                "json" => _ = api.patch(&name, &params, &Patch::<()>::Json(add)).await?,
                _ => _ = api.delete(&name, &DeleteParams::default()).await?,
            }
            anyhow::Ok(())
        };
        let check = Check::new(Client::new).against(send).allow_outside_namespace();
        refused(check.run(call).await, "didn't create");
        assert_eq!(stored(&admin, &ours).await?, theirs.take(), "{name}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn what_holds_an_object_of_someone_else_is_left_and_named() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let user = admin.default_namespace();
    let (group, fixed) = (format!("{user}.example.com"), format!("{user}-fixed"));
    let holders = [definition(&group), object("v1", "Namespace", None, &fixed)];
    let theirs = [
        object(&format!("{group}/v1"), "Thing", Some(user), "theirs"),
        object("v1", "Secret", Some(&fixed), "theirs"),
    ];
    let setup = async |client: Client| {
        for (holder, object) in holders.iter().zip(&theirs) {
            create(&client, holder).await?;
            create(&admin, object).await?;
        }
        anyhow::Ok(())
    };
    let call = async |client: Client| {
        api_of(&client, &holders[0]).delete(name_of(&holders[0]), &DeleteParams::default()).await
    };
    let failure = on(&admin).allow_outside_namespace().setup(setup).run(call).await.unwrap_err();
    assert_eq!(failure.kind(), Unsupported, "{failure}");
    for object in holders.iter().chain(&theirs) {
        assert!(stored(&admin, object).await?.is_some(), "{object}");
    }
    let text = failure.to_string();
    let left = text.split_once("Left on the server").unwrap().1;
    assert!(left.contains(&format!("{group}/theirs")) && left.contains("secrets/theirs"), "{text}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_volume_that_no_controller_lets_go_is_left_and_named() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let spec = json!({
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1"}, "hostPath": {"path": "/none"},
    });
    let volume = with_spec(object("v1", "PersistentVolume", None, admin.default_namespace()), spec);
    let check = on(&admin).allow_outside_namespace();
    let verdict = check.setup(async |client| create(&client, &volume).await).run(sound).await;
    let (failure, protection) = (verdict.unwrap_err(), "kubernetes.io/pv-protection");
    assert!(failure.kind() == Undisturbed && failure.to_string().contains(protection), "{failure}");
    assert_eq!(stored(&admin, &volume).await?.unwrap().finalizers(), [protection]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn collections_subresources_and_reviews_work_inside() -> Result<()> {
    let admin = Cluster::real().await?.client();
    let setup = async |client: Client| {
        let own = client.default_namespace();
        counter::create(&maps(client.clone()), "b").await?;
        create(&client, &object("v1", "ServiceAccount", Some(own), "a")).await?;
        create(&client, &with_spec(object("v1", "Pod", Some(own), "a"), pod_spec())).await
    };
    let call = async |client: Client| {
        let inside = format!("/api/v1/namespaces/{}", client.default_namespace());
        let token = object("authentication.k8s.io/v1", "TokenRequest", None, "a");
        let review = object("authentication.k8s.io/v1", "TokenReview", None, "a");
        for (url, body) in [
            (format!("{inside}/serviceaccounts/a/token"), with_spec(token, json!({}))),
            (format!("{inside}/pods/a/eviction"), object("policy/v1", "Eviction", None, "a")),
            (
                "/apis/authentication.k8s.io/v1/tokenreviews".into(),
                with_spec(review, json!({"token": "none"})),
            ),
        ] {
            let request = Request::post(url).header("content-type", "application/json");
            client.request_text(request.body(body.to_string().into_bytes())?).await?;
        }
        let (api, only_b) = (maps(client.clone()), ListParams::default().fields("metadata.name=b"));
        api.delete_collection(&DeleteParams::default(), &only_b).await?;
        ensure!(api.get_opt("b").await?.is_none());
        Ok(sound(client).await?)
    };
    on(&admin).setup(setup).run(call).await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn in_memory_allowing_writes_outside_changes_nothing() -> Result<()> {
    let setup = async |client: Client| create(&client, &role("reader")).await;
    let check = || Check::new(Client::new).setup(create_a).setup(setup);
    let allowed = check().allow_outside_namespace().run(sound).await?;
    assert_eq!(allowed.to_string(), check().run(sound).await?.to_string());
    Ok(())
}
