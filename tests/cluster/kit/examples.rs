//! Each example's function passes the kit, also against itself.

use acme_operator::Operator;
use kube::api::{Api, PostParams};
use kube::{Client, ResourceExt};
use retry_runtime::Policy;
use retry_testkit::FailureKind;
use test_cluster::counter;
use tokio_util::sync::CancellationToken;

use super::{check, maps};
use crate::conditions::{AppSet, AppSetSpec};
use crate::status::{Model, ModelSpec};
use crate::{check as example, conditions, contention, fairness, scale, startup, status};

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
