//! A helper's write is applied at most once, whatever becomes of its reply.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams};
use retry_runtime::{Class, Outcome, Policy, classify, policy, retrying};
use serde_json::{Value, json};
use test_cluster::Fate::{Cut, Hidden, Passed, Refused};
use test_cluster::{Cluster, Fate, Gateway, counter, replies};
use tokio::time::Instant;

use crate::thing::{self, Thing};

const EVERYTHING: Policy =
    policy!(on = [conflict, unavailable, server_error, connection, already_exists, not_found]);

/// Adds one to a new counter, through a gateway. Returns the result, the count, and how many writes
/// were sent.
async fn add_one(
    fates: &[Fate],
    policy: Policy,
    is_cached: bool,
) -> Result<(Result<bool, Class>, u32, usize)> {
    let cluster = Cluster::start().await?;
    let copy = counter::create(&cluster.api(), "a").await?;
    let gateway = Gateway::for_writes(cluster.client(), fates);
    let (api, runs) = (Api::default_namespaced(gateway.serve().await?), Cell::new(0));
    let helper = retrying!(api, policy);
    let helper = if is_cached { helper.cached(&copy) } else { helper };
    let change = |live: &mut ConfigMap| (runs.set(runs.get() + 1), counter::add_one(live)).1;
    let result = helper.modify("a", change).await;

    let (count, writes) = (counter::read(&cluster.api(), "a").await?, gateway.writes());
    assert!(count <= 1, "{fates:?}: the change was made {count} times");
    assert_eq!((runs.get(), BTreeSet::from_iter(&writes).len()), (1, 1), "{fates:?}");
    Ok((result.map(|it| it.is_changed()).map_err(|it| classify!(&it)), count, writes.len()))
}

#[tokio::test]
async fn a_write_that_landed_unseen_ends_the_call_with_the_first_error() -> Result<()> {
    let cases: [(&[_], _, _, _); 11] = [
        (&[Hidden(504)], Policy::DEFAULT, Class::Unavailable, 2),
        (&[Hidden(503)], Policy::DEFAULT, Class::Unavailable, 2),
        (&[Hidden(504)], policy!(steps = 1), Class::Unavailable, 1),
        (&[Hidden(500)], Policy::DEFAULT, Class::ServerError, 1),
        (&[Hidden(500)], EVERYTHING, Class::ServerError, 2),
        (&[Hidden(502), Refused(503)], EVERYTHING, Class::ServerError, 3),
        (&[Hidden(504), Refused(429)], policy!(steps = 2), Class::Unavailable, 2),
        (&[Hidden(408)], EVERYTHING, Class::Other, 1),
        (&[Hidden(499)], EVERYTHING, Class::Other, 1),
        (&[Cut], Policy::DEFAULT, Class::Connection, 1),
        (&[Cut], EVERYTHING, Class::Connection, 2),
    ];
    for (fates, policy, class, writes) in cases {
        for is_cached in [false, true] {
            assert_eq!(add_one(fates, policy, is_cached).await?, (Err(class), 1, writes));
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_write_that_did_not_land_is_sent_again_as_it_was() -> Result<()> {
    for is_cached in [false, true] {
        let unavailable = [Refused(503), Refused(504)];
        assert_eq!(add_one(&unavailable, policy!(on = []), is_cached).await?, (Ok(true), 1, 3));
        assert_eq!(add_one(&[Refused(500)], EVERYTHING, is_cached).await?, (Ok(true), 1, 2));
        let out_of_steps = add_one(&unavailable, policy!(steps = 2), is_cached).await?;
        assert_eq!(out_of_steps, (Err(Class::Unavailable), 0, 2));
    }
    Ok(())
}

#[tokio::test]
async fn a_create_that_landed_unseen_is_not_found_unchanged_or_changed_again() -> Result<()> {
    let cluster = Cluster::start().await?;
    for (name, policy) in [("a", Policy::DEFAULT), ("b", EVERYTHING)] {
        let gateway = Gateway::for_writes(cluster.client(), &[Hidden(504), Passed, Hidden(504)]);
        let api = Api::default_namespaced(gateway.client());
        let (helper, other) = (retrying!(api, policy), format!("{name}2"));
        let created = helper.ensure_created(&counter::new(name)).await;
        assert_eq!(created.map_err(|it| classify!(&it)), Err(Class::Unavailable));
        let upserted = helper.upsert(&counter::new(&other), counter::add_one).await;
        assert_eq!(upserted.map_err(|it| classify!(&it)), Err(Class::Unavailable));
        assert_eq!((counter::read(&api, name).await?, counter::read(&api, &other).await?), (0, 1));
    }
    Ok(())
}

#[tokio::test]
async fn a_proxys_408_for_a_create_is_no_refusal() -> Result<()> {
    let cluster = Cluster::start().await?;
    let gateway = Gateway::for_writes(cluster.client(), &[Hidden(408); 2]);
    let api = Api::default_namespaced(gateway.client());
    let helper = retrying!(api, Policy::DEFAULT);
    assert!(helper.ensure_created(&counter::new("a")).await.is_err());
    assert!(helper.upsert(&counter::new("b"), counter::add_one).await.is_err());
    assert_eq!(counter::read(&api, "b").await?, 1);
    Ok(())
}

#[tokio::test]
async fn an_upsert_that_ended_a_deletion_unseen_does_not_create_the_object() -> Result<()> {
    let (cluster, mut new) = (Cluster::start().await?, counter::new("a"));
    new.finalizers_mut().push("example.com/hold".into());
    let gateway = Gateway::for_writes(cluster.client(), &[Passed, Passed, Hidden(504)]);
    let api = Api::default_namespaced(gateway.client());
    let helper = retrying!(api, Policy::DEFAULT);
    helper.ensure_created(&new).await?;
    api.delete("a", &DeleteParams::default()).await?;
    let result = helper.upsert(&new, |live| live.finalizers_mut().clear()).await;
    assert_eq!(result.map_err(|it| classify!(&it)), Err(Class::Unavailable));
    assert_eq!(api.get_opt("a").await?, None);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_conflict_after_a_429_is_retried() -> Result<()> {
    let tap = Cluster::in_memory().await?.tap();
    counter::create(&tap.api(), "a").await?;
    tap.lose_races("a", 1);
    let api = Api::default_namespaced(Gateway::for_writes(tap.client(), &[Refused(429)]).client());
    let outcome = retrying!(api, Policy::DEFAULT).modify("a", counter::add_one).await?;
    assert!(matches!(outcome, Outcome::Updated(it) if counter::value(&it) == 1));
    assert_eq!(tap.count(409), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_conflict_after_a_webhook_that_was_down_is_retried() -> Result<()> {
    let tap = Cluster::in_memory().await?.tap();
    counter::create(&tap.api(), "a").await?;
    tap.lose_races("a", 1);
    let (server, mut is_down) = (tap.client(), true);
    let webhook = replies::client(&replies::named("webhook-no-service"));
    let service = tower::service_fn(move |request: http::Request<_>| {
        let fails = request.method() == Method::PATCH && std::mem::take(&mut is_down);
        let client = if fails { webhook.clone() } else { server.clone() };
        async move { client.send(request).await }
    });
    let api = Api::default_namespaced(kube::Client::new(service, tap.client().default_namespace()));
    let helper = retrying!(api, policy!(on = [conflict, webhook_unavailable]));
    let outcome = helper.modify("a", counter::add_one).await?;
    assert!(matches!(outcome, Outcome::Updated(it) if counter::value(&it) == 1));
    assert_eq!(tap.count(409), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_timeout_bounds_a_write_that_is_never_served() -> Result<()> {
    let cluster = Cluster::in_memory().await?;
    counter::create(&cluster.api(), "a").await?;
    let rule = |method: &Method| if method == Method::GET { Passed } else { Refused(503) };
    let api = Api::default_namespaced(Gateway::new(cluster.client(), rule).client());
    let (helper, started) =
        (retrying!(api, policy!(steps = unlimited, timeout = "1s")), Instant::now());
    let error = helper.modify("a", counter::add_one).await.unwrap_err();
    let took = started.elapsed();
    assert!((Duration::from_millis(900)..Duration::from_millis(1100)).contains(&took), "{took:?}");
    assert_eq!(classify!(&error), Class::Unavailable);
    Ok(())
}

/// Has 64 writers each push a token, while a tenth of the requests meet one of `faults`. Returns
/// the tokens of those that returned `Ok`, and those that are stored.
async fn push_tokens(faults: [Fate; 2]) -> Result<(Vec<u64>, Vec<u64>)> {
    let (raw, tap) = thing::stored(json!({"tokens": []})).await?;
    let mut requests = 0;
    let gateway = Gateway::new(tap.client(), move |_| {
        requests += 1;
        if requests % 10 == 0 { faults[requests / 10 % 2] } else { Passed }
    });
    let api = Api::<Thing>::default_namespaced(gateway.serve().await?);
    let push = async |token: u64| {
        let push =
            |live: &mut Thing| live.spec["tokens"].as_array_mut().unwrap().push(token.into());
        match retrying!(api, Policy::CONTENDED).modify("a", push).await {
            Ok(_) => Some(token),
            Err(error) if classify!(&error) == Class::Unavailable => None,
            Err(error) => panic!("{error}"),
        }
    };
    let landed: Vec<_> = join_all((0..64).map(push)).await.into_iter().flatten().collect();
    let spec = raw.get("a").await?.spec;
    let mut stored: Vec<_> =
        spec["tokens"].as_array().unwrap().iter().filter_map(Value::as_u64).collect();
    stored.sort_unstable();
    println!("{faults:?}: {} returned Ok, {} stored", landed.len(), stored.len());
    Ok((landed, stored))
}

#[tokio::test]
async fn sixty_four_writers_store_no_token_twice_behind_timeouts() -> Result<()> {
    let (landed, stored) = push_tokens([Hidden(504), Refused(504)]).await?;
    assert!(stored.windows(2).all(|pair| pair[0] != pair[1]), "{stored:?}");
    assert!(!landed.is_empty() && landed.iter().all(|token| stored.contains(token)), "{landed:?}");
    Ok(())
}

#[tokio::test]
#[ignore = "each 429 costs a second: CI runs it under scripts/with-apiserver"]
async fn sixty_four_writers_all_land_behind_throttling() -> Result<()> {
    let all: Vec<_> = (0..64).collect();
    assert_eq!(push_tokens([Refused(429); 2]).await?, (all.clone(), all));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_reply_with_no_status_is_read_by_its_code_and_its_retry_after() -> Result<()> {
    let copy = counter::create(&Cluster::in_memory().await?.api(), "a").await?;
    let busy = tower::service_fn(|_| {
        let reply = http::Response::builder().status(503).header("retry-after", "7");
        std::future::ready(reply.body(r#"{"message": "no healthy upstream"}"#.to_owned()))
    });
    let api = Api::default_namespaced(kube::Client::new(busy, copy.namespace().unwrap()));
    let (helper, started) = (retrying!(api, policy!(steps = 3)).cached(&copy), Instant::now());
    let error = helper.modify("a", counter::add_one).await.unwrap_err();
    assert!(error.to_string().contains("no healthy upstream"), "{error}");
    assert_eq!(started.elapsed().as_secs(), 14);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn one_until_ends_each_wait_of_each_call() -> Result<()> {
    const PATIENT: Policy = policy!(steps = 100, base = "1min");
    let tap = Cluster::in_memory().await?.tap();
    counter::create(&tap.api(), "a").await?;
    tap.lose_races("a", u32::MAX);
    for (fate, class) in [(Passed, Class::Conflict), (Refused(503), Class::Unavailable)] {
        for is_in_turn in [false, true] {
            let rule = move |method: &Method| if method == Method::GET { Passed } else { fate };
            let api = Api::default_namespaced(Gateway::new(tap.client(), rule).client());
            let (started, stop) = (Instant::now(), tokio::time::sleep(Duration::from_secs(150)));
            let calls = tokio::spawn(async move {
                let helper = retrying!(api, PATIENT).until(stop);
                let helper = if is_in_turn { helper.in_turn() } else { helper };
                let mut results =
                    join_all((0..40).map(|_| helper.modify("a", counter::add_one))).await;
                results.push(helper.modify("a", counter::add_one).await);
                results
            });
            for result in calls.await? {
                assert_eq!(result.map_err(|it| classify!(&it)), Err(class));
            }
            assert_eq!(started.elapsed().as_secs(), 150);
        }
    }
    Ok(())
}
