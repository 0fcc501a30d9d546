//! Each example's function passes the kit, also against itself, and so does each reconciler.

use std::sync::Arc;

use acme_operator::Operator;
use kube::api::{Api, DeleteParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt};
use retry_runtime::Policy;
use retry_testkit::FailureKind;
use serde_json::json;
use test_cluster::counter;
use tokio_util::sync::CancellationToken;

use super::{check, fails, maps, merge};
use crate::conditions::{AppSet, AppSetSpec};
use crate::status::{Model, ModelSpec};
use crate::{
    check as example, conditions, contention, fairness, operator, reconciler, scale, startup,
    status,
};

macro_rules! passes {
    ($check:expr, |$client:ident| $call:expr) => {{
        let call = async |$client: Client| $call.await;
        $check.rival(&call).run(&call).await.unwrap();
    }};
}

#[tokio::test(start_paused = true)]
async fn those_on_config_maps() {
    passes!(check(), |client| contention::with_retry(&maps(client), "a"));
    passes!(check(), |client| contention::with_contended(&maps(client), "a"));
    passes!(check(), |client| contention::with_key(&maps(client), "a"));
    passes!(check(), |client| fairness::allocate(&maps(client), "a"));
    passes!(check().lose_replies(), |client| startup::create_defaults(&maps(client), "new", 1));
    example::check(example::fixed).await.unwrap();
    assert_eq!(example::check(example::wrong).await.unwrap_err().kind(), FailureKind::WrongState);
}

#[tokio::test(start_paused = true)]
async fn the_platforms_operator() {
    let labelled = check().setup(async |client| {
        let mut map = counter::new("owned");
        map.labels_mut().insert("team".into(), "search".into());
        maps(client).create(&PostParams::default(), &map).await
    });
    let operator = |client| Operator {
        api: maps(client),
        policy: Policy::DEFAULT,
        shutdown: CancellationToken::new(),
    };
    passes!(labelled.lose_replies(), |client| operator(client).add_contact("owned"));
}

#[tokio::test(start_paused = true)]
async fn those_on_other_kinds() {
    let web =
        check().setup(async |client| scale::create(&Api::default_namespaced(client), "web").await);
    passes!(web.lose_replies(), |client| scale::scale(&Api::default_namespaced(client), "web", 3));

    let (params, shop) = (PostParams::default(), AppSet::new("shop", AppSetSpec {}));
    let set =
        check().setup(async |client| Api::default_namespaced(client).create(&params, &shop).await);
    let set = set.rival(async |client| {
        conditions::clear_error(&Api::default_namespaced(client), "shop").await
    });
    passes!(set.lose_replies(), |client| conditions::mark_generated(
        &Api::default_namespaced(client),
        "shop"
    ));

    let iris = Model::new("iris", ModelSpec { source: "here".into() });
    let model =
        check().setup(async |client| Api::default_namespaced(client).create(&params, &iris).await);
    let reconcile = async |client: Client| {
        let model = Api::default_namespaced(client.clone()).get("iris").await?;
        status::reconcile(client, &model, true).await
    };
    passes!(model, |client| reconcile(client));
}

#[tokio::test(start_paused = true)]
async fn the_reconciler_example_fails_and_its_fix_passes() {
    fails(reconciler::check(reconciler::wrong).await, FailureKind::WrongState, "reconcile/example");
    reconciler::check(reconciler::fixed).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_operator_example_fails_and_its_fix_passes() {
    fails(operator::check(false).await, FailureKind::Stalled, "operator/example");
    operator::check(true).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_platforms_whole_operator() {
    let start = async |client| {
        Operator { api: maps(client), policy: Policy::DEFAULT, shutdown: CancellationToken::new() }
            .run()
            .await;
        anyhow::Ok(())
    };
    let hand_over = async |client| {
        merge(&maps(client), json!({"metadata": {"labels": {"team": "search"}}})).await
    };
    let has_contact = async |client| {
        maps(client)
            .get("a")
            .await
            .map(|it| assert_eq!(it.data.unwrap()["contact"], "search@example.com"))
    };
    let delete = async |client| maps(client).delete("b", &DeleteParams::default()).await;
    let count = async |client| counter::increment(&maps(client), "a").await;
    check()
        .then(hand_over)
        .then(delete)
        .bystander(count)
        .verify(has_contact)
        .operator(start)
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_reconcilers_of_config_maps() {
    let check = || {
        let check =
            check().lose_replies().rival(async |it| counter::increment(&maps(it), "a").await);
        check.rival(async |client| maps(client).delete("a", &DeleteParams::default()).await)
    };
    let read = async |client| maps(client).get_opt("a").await;
    let fair =
        async |node, client| fairness::reconcile(node, fairness::Context::new(maps(client))).await;
    check().reconcile(read, fair).await.unwrap();

    let platform = async |map, client| {
        let (api, shutdown) = (maps(client), CancellationToken::new());
        acme_operator::reconcile(map, Arc::new(Operator { api, policy: Policy::DEFAULT, shutdown }))
            .await
    };
    check().reconcile(read, platform).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_status_examples_reconciler() {
    let (models, params) = (Api::<Model>::default_namespaced, PostParams::default());
    let iris = Model::new("iris", ModelSpec { source: "here".into() });
    let moved = Patch::Merge(json!({"spec": {"source": "there"}}));
    let served = Patch::Merge(json!({"status": {"url": "http://iris"}}));
    check()
        .setup(async |client| models(client).create(&params, &iris).await)
        .lose_replies()
        .rival(async |client| models(client).patch("iris", &PatchParams::default(), &moved).await)
        .rival(async |client| models(client).delete("iris", &DeleteParams::default()).await)
        .bystander(async |it| {
            models(it).patch_status("iris", &PatchParams::default(), &served).await
        })
        .reconcile(
            async |client| models(client).get_opt("iris").await,
            async |model, client| status::reconcile(client, &model, true).await,
        )
        .await
        .unwrap();
}
