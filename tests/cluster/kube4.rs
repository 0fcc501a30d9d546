//! The helpers on kube 4, in a program that has kube 5 too.

use http::Request;
use k8s_openapi_for_kube4::api::core::v1::ConfigMap;
use kube4::client::Body;
use kube4::{Api, Client, ResourceExt};
use retry_runtime::{ApiExt, Outcome, Policy};
use test_cluster::Cluster;

#[tokio::test]
async fn the_helpers_retry_on_kube_4() -> anyhow::Result<()> {
    let cluster = Cluster::start().await?;
    let tap = cluster.tap();
    let inner = tap.client();
    let forward = tower::service_fn(move |request: Request<Body>| {
        let inner = inner.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, body.collect_bytes().await?.into());
            Ok::<_, tower::BoxError>(inner.send(request).await?)
        }
    });
    let api = Api::<ConfigMap>::default_namespaced(Client::new(forward, cluster.namespace()));
    let retrying = api.retrying(Policy::DEFAULT);
    let mut new = ConfigMap::default();
    new.metadata.name = Some("a".into());

    assert!(matches!(retrying.upsert(&new, |_| {}).await?, Outcome::Created(_)));
    assert!(matches!(retrying.ensure_created(&new).await?, Outcome::Unchanged(_)));
    tap.lose_races("a", 2);
    let stored = retrying.modify("a", |live| live.immutable = Some(true)).await?.into_inner();
    assert!(stored.immutable == Some(true) && stored.annotations().contains_key("rival"));
    assert_eq!(tap.summary().iter().filter(|it| *it == "PATCH 409").count(), 2);
    Ok(())
}
