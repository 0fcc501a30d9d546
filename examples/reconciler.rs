//! An operator as most are written, with no retry of its own. The test kit takes it through a
//! create, an update and a delete. It finds the bug in one version, and passes the other.
//!
//!     cargo run --example reconciler

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::finalizer::{self, Event, finalizer};
use kube::{Client, CustomResource, CustomResourceExt, Resource, ResourceExt};
use retry_testkit::{Check, Failure, Report};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A page, and the servers that show it.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Site", namespaced, status = "SiteStatus")]
pub struct SiteSpec {
    /// Its HTML.
    pub page: String,
    /// How many servers it has.
    pub replicas: i32,
}

/// What the controller saw last.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct SiteStatus {
    /// There is only `Ready`.
    pub conditions: Vec<Condition>,
}

/// One thing that is true or false of a site.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
    last_transition_time: String,
}

struct Context {
    client: Client,
    is_done: fn(&Site) -> bool,
}

/// A pass that failed has observed the generation too.
pub(crate) fn wrong(site: &Site) -> bool {
    ready(site).is_some_and(|it| it.observed_generation == site.metadata.generation)
}

pub(crate) fn fixed(site: &Site) -> bool {
    wrong(site) && ready(site).is_some_and(|it| it.status == "True")
}

fn ready(site: &Site) -> Option<&Condition> {
    site.status.as_ref()?.conditions.iter().find(|it| it.r#type == "Ready")
}

/// What `Controller::run` takes.
async fn reconcile(
    site: Arc<Site>,
    context: Arc<Context>,
) -> Result<Action, finalizer::Error<kube::Error>> {
    let client = &context.client;
    finalizer(&sites(client.clone()), "example.com/directory", site, async |event| {
        match event {
            Event::Apply(site) if (context.is_done)(&site) => {}
            Event::Apply(site) => {
                let deployed = deploy(client, &site).await;
                set_ready(client, &site, &deployed).await.and(deployed)?;
            }
            Event::Cleanup(site) => set_in_directory(client, &site, Value::Null).await?,
        }
        Ok(Action::await_change())
    })
    .await
}

async fn deploy(client: &Client, site: &Site) -> kube::Result<()> {
    let (name, params) = (site.name_any(), PatchParams::apply("sites").force());
    let metadata = json!({"name": name, "ownerReferences": [site.controller_owner_ref(&())]});
    let page = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata,
        "data": {"index.html": site.spec.page},
    });
    maps(client.clone()).patch(&name, &params, &Patch::Apply(page)).await?;

    let mount = json!({"name": "page", "mountPath": "/usr/share/nginx/html"});
    let pod = json!({
        "containers": [{"name": "web", "image": "nginx", "volumeMounts": [mount]}],
        "volumes": [{"name": "page", "configMap": {"name": name}}],
    });
    let servers = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
        "spec": {
            "replicas": site.spec.replicas,
            "selector": {"matchLabels": {"site": name}},
            "template": {"metadata": {"labels": {"site": name}}, "spec": pod},
        },
    });
    let deployments = Api::<Deployment>::default_namespaced(client.clone());
    deployments.patch(&name, &params, &Patch::Apply(servers)).await?;
    set_in_directory(client, site, "served".into()).await
}

/// All sites share the directory, so it takes a finalizer to remove an entry.
async fn set_in_directory(client: &Client, site: &Site, entry: Value) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"data": {site.name_any(): entry}}));
    maps(client.clone()).patch("directory", &PatchParams::default(), &patch).await.map(drop)
}

async fn set_ready(client: &Client, site: &Site, deployed: &kube::Result<()>) -> kube::Result<()> {
    let (status, reason) =
        if deployed.is_ok() { ("True", "Deployed") } else { ("False", "Failed") };
    let since =
        ready(site).filter(|it| it.status == status).map(|it| it.last_transition_time.clone());
    let condition = Condition {
        r#type: "Ready".into(),
        status: status.into(),
        reason: reason.into(),
        message: deployed.as_ref().err().map(ToString::to_string).unwrap_or_default(),
        observed_generation: site.metadata.generation,
        last_transition_time: since.unwrap_or_else(|| format!("{:.0}", Timestamp::now())),
    };
    let patch = Patch::Merge(json!({"status": SiteStatus { conditions: vec![condition] }}));
    sites(client.clone())
        .patch_status(&site.name_any(), &PatchParams::default(), &patch)
        .await
        .map(drop)
}

fn sites(client: Client) -> Api<Site> {
    Api::default_namespaced(client)
}

fn maps(client: Client) -> Api<ConfigMap> {
    Api::default_namespaced(client)
}

pub(crate) async fn check(is_done: fn(&Site) -> bool) -> Result<Report, Failure> {
    let site = Site::new("shop", SiteSpec { page: "<h1>Shop</h1>".into(), replicas: 2 });
    let (params, mut directory) = (PostParams::default(), ConfigMap::default());
    directory.metadata.name = Some("directory".into());
    let change = async |client, spec: Value| {
        sites(client)
            .patch("shop", &PatchParams::default(), &Patch::Merge(json!({"spec": spec})))
            .await
    };
    let delete = async |client| sites(client).delete("shop", &DeleteParams::default()).await;

    Check::new(Client::new)
        .install(async |client| Api::all(client).create(&params, &Site::crd()).await)
        .install(async |client| maps(client).create(&params, &directory).await)
        .setup(async |client| sites(client).create(&params, &site).await)
        .then(async |client| change(client, json!({"page": "<h1>Sale</h1>"})).await)
        .then(delete)
        .rival(async |client| change(client, json!({"replicas": 3})).await)
        .rival(delete)
        .verify(async |client| {
            maps(client).get("directory").await.map(|it| assert_eq!(it.data, None))
        })
        .reconcile(
            async |client| sites(client).get_opt("shop").await,
            async |site, client| reconcile(site, Arc::new(Context { client, is_done })).await,
        )
        .await
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    println!(
        "The wrong operator:\n\n{}\n",
        check(wrong).await.expect_err("it stays `Ready: False`")
    );
    println!("The fixed one passes:\n\n{}", check(fixed).await?);
    Ok(())
}
