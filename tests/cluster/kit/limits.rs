//! Checks that can't give a verdict on a race, and the kit's other tools.

use std::convert::identity;

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod};
use kube::api::{Api, LogParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt};
use retry_runtime::{Class, Policy, classify, retry, retrying};
use retry_testkit::FailureKind::{
    NotRetried, NothingToCheck, Undisturbed, Unsupported, WrongState,
};
use retry_testkit::{Check, Server, status};
use serde_json::json;
use test_cluster::{Cluster, counter};

use super::wrong::put;
use super::{check, fails, maps, things, verdict};
use crate::thing::Thing;

async fn apply(client: Client) -> kube::Result<ConfigMap> {
    maps(client)
        .patch("a", &PatchParams::apply("kit").force(), &Patch::Apply(counter::new("a")))
        .await
}

#[tokio::test]
async fn a_check_that_could_not_have_failed_does_not_pass() {
    let reads = async |client| maps(client).get("a").await;
    fails(verdict(identity, reads).await, NothingToCheck, "no-write");
    let creates = async |client| counter::create(&maps(client), "new").await;
    fails(verdict(|check| check.rival(reads), creates).await, NothingToCheck, "only-creates");
}

#[tokio::test(start_paused = true)]
async fn a_setup_a_call_or_a_rival_that_fails_by_itself() {
    let absent = async |client| counter::increment(&maps(client), "absent").await;
    let sound =
        async |client| retrying!(maps(client), Policy::DEFAULT).modify("a", counter::add_one).await;
    fails(check().run(absent).await, Undisturbed, "call-fails");
    fails(check().setup(absent).run(sound).await, Undisturbed, "setup-fails");
    fails(check().rival(absent).run(sound).await, Undisturbed, "rival-fails");
}

#[tokio::test(start_paused = true)]
async fn what_the_server_cannot_serve_fails_even_if_the_error_is_swallowed() {
    let swallows = async |client: Client| {
        _ = Api::<Pod>::default_namespaced(client.clone()).logs("a", &LogParams::default()).await;
        retrying!(maps(client), Policy::DEFAULT).modify("a", counter::add_one).await
    };
    fails(check().run(swallows).await, Unsupported, "unsupported");
}

#[tokio::test(start_paused = true)]
async fn a_hang_and_a_panic_are_failures() {
    let hangs = async |client| {
        if counter::increment(&maps(client), "a").await.is_err() {
            std::future::pending::<()>().await;
        }
        anyhow::Ok(())
    };
    fails(check().run(hangs).await, NotRetried, "hangs");
    let panics = async |client| {
        assert!(counter::increment(&maps(client), "a").await.is_ok(), "it must land");
        anyhow::Ok(())
    };
    fails(check().run(panics).await, NotRetried, "panics");
    let polls = async |client| {
        let api = maps(client);
        while api.get_opt("absent").await?.is_none() {}
        anyhow::Ok(())
    };
    assert_eq!(check().run(polls).await.unwrap_err().kind(), Undisturbed);
}

#[tokio::test(start_paused = true)]
async fn ignore_leaves_a_field_out() {
    let call = async |client| {
        let api = maps(client);
        let call = retry!(attempt = attempt, async {
            let mut live = api.get("a").await?;
            live.labels_mut().insert("a.b/attempt".into(), attempt.to_string());
            put(&api, &live).await
        });
        call.await
    };
    assert_eq!(check().run(call).await.unwrap_err().kind(), WrongState);
    check().ignore("/metadata/labels/a.b~1attempt").run(call).await.unwrap();
    assert!(std::panic::catch_unwind(|| drop(check().ignore("status.attempts"))).is_err());
}

#[tokio::test(start_paused = true)]
async fn a_kind_may_have_no_status_subresource() {
    let ready = |live: &mut Thing| live.status = Some(json!({"ready": true}));
    let call =
        async |client| retrying!(things(client), Policy::DEFAULT).modify_status("a", ready).await;
    check().run(call).await.unwrap();
    assert_eq!(check().without_status("things").run(call).await.unwrap_err().kind(), Undisturbed);
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_real_server_takes_apply_keeps_writes_inside_and_is_left_clean() -> Result<()> {
    let (cluster, mut used) = (Cluster::real().await?, Vec::new());
    let (client, elsewhere) = (cluster.client(), cluster.namespace());
    let real = || Check::new(Client::new).against(async |request| client.send(request).await);
    let setup = async |client: Client| {
        used.push(client.default_namespace().to_owned());
        let mut held = counter::new("a");
        held.finalizers_mut().push("example.com/held".into());
        maps(client).create(&PostParams::default(), &held).await
    };
    real().setup(setup).run(apply).await?;
    assert_eq!(used.len(), 4);
    for name in used {
        let namespace = Api::<Namespace>::all(client.clone()).get(&name).await?;
        let held = Api::<ConfigMap>::namespaced(client.clone(), &name).get_opt("a").await?;
        assert!(namespace.metadata.deletion_timestamp.is_some() && held.is_none());
    }

    let strays = async |client| counter::create(&Api::namespaced(client, elsewhere), "stray").await;
    assert_eq!(real().run(strays).await.unwrap_err().kind(), Unsupported);
    assert!(cluster.api::<ConfigMap>().get_opt("stray").await?.is_none());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_server_serves_ordinary_tests_and_loses_races_on_request() -> Result<()> {
    let server = Server::new();
    let api = maps(Client::new(server.clone(), "default"));
    counter::create(&api, "a").await?;
    server.lose_races("a", 2);
    let mut classes = Vec::new();
    for _ in 0..3 {
        classes.push(counter::increment(&api, "a").await.err().map(|error| classify!(&error)));
    }
    assert_eq!(classes, [Some(Class::Conflict), Some(Class::Conflict), None]);
    Ok(())
}

#[test]
fn status_gives_a_reply_of_each_class() {
    #[allow(clippy::enum_glob_use)]
    use Class::*;
    for class in [
        Conflict,
        FieldManagerConflict,
        AlreadyExists,
        PatchRejected,
        NotFound,
        Forbidden,
        WebhookUnavailable,
        Throttled,
        Unavailable,
        ServerError,
        Other,
    ] {
        assert_eq!(classify!(&kube::Error::Api(status(class))), class);
    }
    assert!(std::panic::catch_unwind(|| kube::Error::Api(status(Connection))).is_err());
}
