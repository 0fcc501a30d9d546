//! The likely causes that only an operator's failures have.

use std::sync::Arc;

use kube::api::{DeleteParams, ListParams};
use kube::runtime::controller::Action;
use kube::{Client, ResourceExt};
use retry_testkit::FailureKind::WrongState;
use serde_json::json;

use super::rows::finalized;
use super::{controller, created, delete, fails_with, run};
use crate::kit::reconcilers::parts::{apply, config, create, merge_status, status};
use crate::kit::{maps, merge, things};
use crate::thing::Thing;

#[tokio::test(start_paused = true)]
async fn a_create_that_is_refused_for_ever() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        if status(&thing).is_null() {
            create(&client, &config(&thing, "a")).await?;
            merge_status(&client, json!({"done": true})).await?;
        }
        Ok(Action::await_change())
    };
    let verdict =
        created().operator(async |client| run(controller(&client), client, pass).await).await;
    fails_with(verdict.clone(), WrongState, "takes `AlreadyExists` for an error");
    fails_with(verdict, WrongState, " times)");
}

#[tokio::test(start_paused = true)]
async fn a_step_whose_assertion_a_rival_breaks() {
    let pass = async |_, client| {
        merge_status(&client, json!({"done": true})).await.map(|()| Action::await_change())
    };
    let asserts =
        async |client| things(client).get("a").await.map(|it| assert_eq!(it.spec["size"], 1));
    let resize = async |client| merge(&things(client), json!({"spec": {"size": 2}})).await;
    let verdict = created()
        .then(asserts)
        .rival(resize)
        .operator(async |client| run(controller(&client), client, pass).await);
    fails_with(verdict.await, WrongState, "must hold whatever your rivals did");
}

#[tokio::test(start_paused = true)]
async fn a_child_that_comes_before_the_finalizer() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        let mut child = config(&thing, "a");
        child.owner_references_mut().clear();
        if thing.metadata.deletion_timestamp.is_none() {
            apply(&client, &child).await?;
        }
        let maps = maps(client.clone());
        let clean_up = async {
            maps.delete_collection(&DeleteParams::default(), &ListParams::default()).await.map(drop)
        };
        finalized(thing, &client, async { Ok(()) }, clean_up).await
    };
    let verdict = created()
        .rival(delete)
        .operator(async |client| run(controller(&client), client, pass).await);
    fails_with(verdict.await, WrongState, "Add the finalizer before");
}
