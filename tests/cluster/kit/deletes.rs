//! A call that deletes or claims an object, so that a rival can't do after it what it did in a race.

use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Class, classify, retry_on_conflict};
use retry_testkit::FailureKind::WrongState;
use serde_json::json;
use test_cluster::counter;

use super::causes::advises;
use super::sound::increment;
use super::wrong::put;
use super::{maps, merge, verdict};

fn if_unchanged(read: &impl ResourceExt, is_guarded: bool) -> DeleteParams {
    let resource_version = read.resource_version().filter(|_| is_guarded);
    DeleteParams::default().preconditions(Preconditions { resource_version, uid: None })
}

/// Labels "a" as one to keep.
async fn keep(client: Client, may_be_gone: bool) -> Result<()> {
    match merge(&maps(client), json!({"metadata": {"labels": {"keep": "yes"}}})).await {
        Err(error) if may_be_gone && classify!(&error) == Class::NotFound => Ok(()),
        other => other.map(drop),
    }
}

#[retry_on_conflict]
async fn prune(client: Client, is_guarded: bool, makes_anew: bool) -> Result<()> {
    let api = maps(client);
    let live = api.get("a").await?;
    if !live.labels().contains_key("keep") {
        api.delete("a", &if_unchanged(&live, is_guarded)).await?;
        if makes_anew {
            counter::create(&api, "a").await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_delete_that_rests_on_a_read_gets_a_precondition() {
    for (may_be_gone, makes_anew) in [(false, false), (true, false), (false, true)] {
        let keeps = async |client| keep(client, may_be_gone).await;
        let call = |is_guarded| async move |client| prune(client, is_guarded, makes_anew).await;
        let failed = verdict(|it| it.rival(keeps), call(false)).await;
        advises(failed, WrongState, "`preconditions`", &[]);
        verdict(|it| it.rival(keeps), call(true)).await.unwrap();
    }
}

#[tokio::test]
async fn a_delete_that_rests_on_nothing_may_come_between_a_rivals_writes() {
    let last = async |client, who| {
        let patch = Patch::Merge(json!({"data": {"last": who}}));
        maps(client).patch("b", &PatchParams::default(), &patch).await
    };
    let tears_down = async |client: Client| {
        last(client.clone(), "call").await?;
        maps(client).delete("a", &DeleteParams::default()).await
    };
    let syncs = async |client: Client| {
        keep(client.clone(), false).await?;
        last(client, "rival").await
    };
    verdict(|it| it.rival(syncs), tears_down).await.unwrap();
}

#[tokio::test]
async fn a_rival_may_find_an_object_gone_that_the_call_makes_anew() {
    let call = async |client: Client| {
        maps(client.clone()).delete("a", &DeleteParams::default()).await?;
        counter::create(&maps(client), "a").await
    };
    let keeps = async |client| keep(client, false).await;
    for passed in
        [verdict(|it| it.rival(keeps), call).await, verdict(|it| it.bystander(keeps), call).await]
    {
        passed.unwrap();
    }
    let report = verdict(|it| it.rival(keeps), async |it| prune(it, true, true).await).await;
    let report = report.unwrap().to_string();
    assert!(report.contains("your rival before write 2: it changed nothing"), "{report}");
}

#[tokio::test]
async fn a_copy_and_a_delete_lose_what_came_between_them() {
    #[retry_on_conflict]
    async fn rename(client: Client, is_guarded: bool) -> Result<()> {
        let api = maps(client);
        let (mut new, old) = (api.get("b").await?, api.get("a").await?);
        new.data.clone_from(&old.data);
        api.replace("b", &PostParams::default(), &new).await?;
        api.delete("a", &if_unchanged(&old, is_guarded)).await.map(drop)
    }
    let rival = async |client| increment(client, "a").await;
    let failed = verdict(|it| it.rival(rival), async |it| rename(it, false).await).await;
    assert_eq!(failed.unwrap_err().kind(), WrongState);
    verdict(|it| it.rival(rival), async |it| rename(it, true).await).await.unwrap();
}

#[tokio::test]
async fn a_claim_overwrites_that_of_a_rival_that_gives_way_in_silence() {
    #[retry_on_conflict]
    async fn claim(client: Client, owner: &str) -> Result<()> {
        let api = maps(client);
        let mut live = api.get("a").await?;

        if live.labels_mut().insert("owner".into(), owner.into()).is_none() {
            put(&api, &live).await?;
        }
        Ok(())
    }
    let rival = async |client| claim(client, "rival").await;
    let call = async |client| {
        let api = maps(client);
        if !api.get("a").await?.labels().contains_key("owner") {
            merge(&api, json!({"metadata": {"labels": {"owner": "call"}}})).await?;
        }
        Result::<_>::Ok(())
    };
    advises(verdict(|it| it.rival(rival), call).await, WrongState, "no resourceVersion", &[]);
    verdict(|it| it.rival(rival), async |it| claim(it, "call").await).await.unwrap();
}
