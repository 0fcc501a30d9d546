//! What the check of an operator refuses, and how it ends code that would go on for ever.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::controller::{Action, Controller};
use kube::runtime::predicates;
use kube::runtime::watcher::Config;
use kube::{Client, Result};
use retry_testkit::FailureKind::{NeverSettles, NothingToCheck, Stalled, Undisturbed, Unsupported};
use retry_testkit::Server;
use serde_json::json;

use super::rows::filtered;
use super::{controller, created, deploy, fails_briefly, fails_with, owning, run, story, verdict};
use crate::kit::reconcilers::parts::{
    apply, apply_configs, config, create, merge_status, new_secret, status,
};
use crate::kit::{against, merge, things};
use crate::thing::Thing;

async fn sound(client: Client) -> Result<()> {
    run(owning::<Deployment>(&client), client, deploy).await
}

#[tokio::test]
async fn it_needs_the_paused_clock_and_the_server_in_memory() {
    fails_with(story().operator(sound).await, Unsupported, "start_paused = true");
    let real = against(story(), Client::new(Server::new(), "default"));
    fails_with(real.operator(sound).await, Unsupported, "needs the in-memory server");
}

#[tokio::test(start_paused = true)]
async fn an_operator_that_returns_or_finds_nothing_is_told_why() {
    let spawns = async |client| anyhow::Ok(tokio::spawn(sound(client)));
    fails_with(
        story().operator(spawns).await,
        Undisturbed,
        "must run for as long as the operator does",
    );

    let elsewhere = async |client: Client| {
        run(
            Controller::new(things(client.clone()), Config::default().labels("absent")),
            client,
            deploy,
        )
        .await
    };
    fails_briefly(story().operator(elsewhere).await, NothingToCheck, "no-work");

    let creates = async |client: Client| {
        create::<ConfigMap>(
            &client,
            &serde_json::from_value(json!({"metadata": {"name": "own"}})).unwrap(),
        )
        .await?;
        sound(client).await
    };
    fails_with(story().operator(creates).await, Undisturbed, "what an earlier start left");
}

#[tokio::test(start_paused = true)]
async fn the_tasks_of_a_stopped_operator_end() {
    let alive = Arc::new(());
    let start = async |client| {
        assert!(Arc::strong_count(&alive) <= 2, "an earlier start is still running");
        let held = Arc::clone(&alive);
        tokio::spawn(async move { (sound(client).await, held) }).await
    };
    let report = verdict(story, start).await.unwrap().to_string();
    assert!(!report.contains("It exited"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn what_never_settles_is_told_from_what_only_waits() {
    let counts = async |thing: Arc<Thing>, client: Client| {
        merge_status(
            &client,
            json!({"passes": status(&thing)["passes"].as_u64().unwrap_or(0) + 1}),
        )
        .await?;
        Ok(Action::requeue(Duration::from_mins(5)))
    };
    let hot = async |client| run(controller(&client), client, counts).await;
    fails_briefly(verdict(created, hot).await, NeverSettles, "counts");
    fails_with(
        verdict(|| created().ignore("/status/passes"), hot).await,
        NeverSettles,
        "wake it again",
    );
    let timed = async |client| run(filtered(&client, predicates::generation), client, counts).await;
    fails_with(verdict(created, timed).await, NeverSettles, "`.ignore` the field");
    verdict(|| created().ignore("/status/passes"), timed).await.unwrap();

    let spins =
        async |_, client| things(client).get("a").await.map(|_| Action::requeue(Duration::ZERO));
    fails_with(
        verdict(created, async |client| run(controller(&client), client, spins).await).await,
        NeverSettles,
        "no wait",
    );

    let doubles = async |thing: Arc<Thing>, client: Client| {
        let copy = status(&thing).to_string();
        merge_status(&client, json!({"copy": copy})).await.map(|()| Action::await_change())
    };
    fails_with(
        verdict(created, async |client| run(controller(&client), client, doubles).await).await,
        NeverSettles,
        "grew",
    );
}

#[tokio::test(start_paused = true)]
async fn a_restart_must_keep_a_password_and_finish_no_phases() {
    let renews = async |thing: Arc<Thing>, client| {
        apply(&client, &new_secret(&thing)).await.map(|_| Action::await_change())
    };
    fails_with(
        verdict(created, async |client| run(controller(&client), client, renews).await).await,
        Stalled,
        "makes this anew",
    );

    let advances = async |thing: Arc<Thing>, client: Client| {
        let phases = ["", "Pending", "Creating", "Starting", "Ready", "Ready"];
        let now = phases
            .iter()
            .position(|it| *it == status(&thing)["phase"].as_str().unwrap_or_default())
            .unwrap();
        merge_status(&client, json!({"phase": phases[now + 1]}))
            .await
            .map(|()| Action::await_change())
    };
    let start =
        async |client| run(filtered(&client, predicates::generation), client, advances).await;
    fails_with(verdict(created, start).await, Stalled, r#"from "Pending" to "Creating""#);
}

#[tokio::test(start_paused = true)]
async fn endless_children_never_settle_and_too_many_are_refused_early() {
    let leaks = async |thing: Arc<Thing>, client: Client| {
        let mut child = config(&thing, "a");
        (child.metadata.name, child.metadata.generate_name) = (None, Some("a-".into()));
        create(&client, &child).await.map(|_| Action::await_change())
    };
    fails_with(
        created()
            .operator(async |client| run(owning::<ConfigMap>(&client), client, leaks).await)
            .await,
        NeverSettles,
        "created",
    );

    let large = created()
        .setup(async |client| merge(&things(client), json!({"spec": {"size": 400}})).await);
    let starts = std::cell::Cell::new(0);
    let start = async |client| {
        starts.set(starts.get() + 1);
        let pass = async |thing: Arc<Thing>, client| {
            apply_configs(&thing, &client).await.map(|()| Action::await_change())
        };
        run(owning::<ConfigMap>(&client), client, pass).await
    };
    fails_with(large.operator(start).await, Unsupported, "too large to check");
    assert!(starts.get() <= 5);
}

/// It runs itself in a second process, which exits.
#[cfg(target_os = "linux")]
#[tokio::test(start_paused = true)]
async fn an_operator_that_ends_the_process_is_named() {
    const IS_SECOND: &str = "RETRY_TEST_EXITS";
    if std::env::var_os(IS_SECOND).is_some() {
        _ = created().operator(async |_| -> Result<()> { std::process::exit(1) }).await;
    }
    let mut second = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        second.arg("an_operator_that_ends_the_process").env(IS_SECOND, "1").output().unwrap();
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("the operator called `std::process::exit`")
    );
}
