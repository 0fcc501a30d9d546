//! What `reconcile` can't check, and how it says so.

use std::cell::OnceCell;
use std::future::pending;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Client, Result};
use retry_testkit::Check;
use retry_testkit::FailureKind::{
    NeverSettles, NotRetried, NothingToCheck, Undisturbed, Unsupported, WrongState,
};
use serde_json::json;

use super::parts::{api, apply, apply_configs, config, deployment, merge_status};
use super::{cached, delete, fails_briefly, kind, new, repeats, things};
use crate::kit::causes::advises;
use crate::thing::Thing;

async fn sound(thing: Arc<Thing>, client: Client) -> Result<()> {
    apply_configs(&thing, &client).await
}

#[tokio::test(start_paused = true)]
async fn no_object_or_no_request_is_nothing_to_check() {
    advises(
        Check::new(Client::new).reconcile(cached, sound).await,
        NothingToCheck,
        "doesn't create",
        &[],
    );
    let idle = new().reconcile(cached, async |_, _| Ok::<_, ()>(())).await;
    advises(idle, NothingToCheck, "another client", &[]);
}

#[tokio::test(start_paused = true)]
async fn one_that_only_ever_fails_is_undisturbed() {
    let pass = async |_, client| api::<ConfigMap>(&client).get("absent").await;
    let verdict = new().reconcile(cached, pass).await;
    assert!(format!("{verdict:?}").contains("`.settles_on_error("), "{verdict:?}");
    fails_briefly(verdict, Undisturbed, "only-fails");
}

#[tokio::test(start_paused = true)]
async fn a_read_that_fails_is_the_checks_own_fault() {
    let strict = async |client| things(client).get("a").await.map(Some);
    fails_briefly(new().rival(delete).reconcile(strict, sound).await, Undisturbed, "read-fails");
}

#[tokio::test(start_paused = true)]
async fn a_panic_on_an_error_is_not_retried() {
    let pass = async |thing, client| {
        sound(thing, client).await.map_err(drop).expect("the children are applied");
        Ok::<_, ()>(())
    };
    fails_briefly(new().reconcile(cached, pass).await, NotRetried, "panics");
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_hangs_on_an_error_never_settles() {
    let pass = async |thing, client| match sound(thing, client).await {
        Ok(()) => Ok::<_, ()>(()),
        Err(_) => pending().await,
    };
    fails_briefly(new().reconcile(cached, pass).await, NeverSettles, "hangs");
}

#[tokio::test(start_paused = true)]
async fn verify_runs_after_each_disturbance() {
    let pass = async |thing: Arc<Thing>, client| {
        if thing.status.is_none() {
            let token = fastrand::u64(..).to_string();
            merge_status(&client, json!({"token": token})).await?;
        }
        sound(thing, client).await
    };
    let runs = std::cell::Cell::new(0);
    let verify =
        async |_| if runs.replace(runs.get() + 1) < 2 { Ok(()) } else { Err("the third run") };
    assert_eq!(kind(&new().verify(verify).reconcile(cached, pass).await), Some(WrongState));
    assert_eq!(kind(&new().verify(verify).reconcile(cached, pass).await), Some(Undisturbed));
}

#[tokio::test(start_paused = true)]
async fn an_unsupported_request_never_passes() {
    let pass = async |_, client| {
        _ = things(client).get_subresource("log", "a").await;
        Ok::<_, ()>(())
    };
    advises(new().reconcile(cached, pass).await, Unsupported, "`.against`", &[]);
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_waits_in_a_watch_is_sent_to_the_check_of_an_operator() {
    let has_status = |thing: Option<&Thing>| thing.is_some_and(|it| it.status.is_some());
    let pass = async |_, client| {
        kube::runtime::wait::await_condition(things(client), "a", has_status).await
    };
    let failure = new().reconcile(cached, pass).await.unwrap_err();
    assert!(failure.to_string().contains("Check it with `operator`"), "{failure}");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_polls_for_ever_is_named() {
    let pass = async |_, client: Client| {
        tokio::spawn(async move {
            while cached(client.clone()).await.is_ok() {
                tokio::time::sleep(std::time::Duration::from_mins(5)).await;
            }
        });
        Ok::<_, ()>(())
    };
    advises(new().reconcile(cached, pass).await, Undisturbed, "a task that it spawned", &[]);
}

#[tokio::test(start_paused = true)]
async fn a_context_that_keeps_its_first_client_is_named() {
    let kept = OnceCell::<Client>::new();
    let pass = async |thing, client| sound(thing, kept.get_or_init(|| client).clone()).await;
    advises(new().reconcile(cached, pass).await, Undisturbed, "client of an earlier pass", &[]);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_outlives_its_pass_is_reported() {
    let mut kept = Vec::new();
    let pass = async |thing, client: Client| {
        kept.push(client.clone());
        sound(thing, client).await
    };
    let report = new().reconcile(cached, pass).await.unwrap().to_string();
    assert!(report.contains("one outlives its pass"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn one_that_is_too_large_is_refused() {
    let pass = async |thing: Arc<Thing>, client| -> Result<()> {
        for index in 0..250 {
            apply(&client, &config(&thing, &format!("a-{index}"))).await?;
        }
        Ok(())
    };
    let failure = new().reconcile(cached, pass).await;
    fails_briefly(failure, Unsupported, "too-large");
}

#[tokio::test(start_paused = true)]
async fn a_failure_with_many_children_fits_on_a_screen() {
    let pass = async |thing: Arc<Thing>, client| -> Result<()> {
        if thing.status.is_none() {
            merge_status(&client, json!({"done": true})).await?;
            for index in 0..30 {
                apply(&client, &config(&thing, &format!("a-{index}"))).await?;
            }
        }
        Ok(())
    };
    fails_briefly(new().reconcile(cached, pass).await, WrongState, "many-children");
}

#[tokio::test]
async fn a_refusal_shows_the_field() {
    #[derive(Debug)]
    #[allow(dead_code, reason = "only its `Debug` form is read")]
    struct Wrapped(&'static str, kube::Error);

    let name = ["a-child-with-a-long-name"; 9].join("-");
    let pass = async |thing: Arc<Thing>, client| {
        let mut web = deployment(&thing, "a");
        (web.metadata.name, web.spec.as_mut().unwrap().replicas) = (Some(name.clone()), Some(-1));
        apply(&client, &web).await.map_err(|it| Wrapped("couldn't apply the deployment", it))
    };
    for check in repeats(&new).await.into_iter().chain([new()]) {
        let failure = check.reconcile(cached, pass).await.unwrap_err().to_string();
        assert!(failure.contains("spec.replicas: Invalid value"), "{failure}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_is_swallowed_is_reported() {
    let pass = async |thing: Arc<Thing>, client| {
        let mut web = deployment(&thing, "a");
        web.spec.as_mut().unwrap().replicas = Some(-1);
        _ = apply(&client, &web).await;
        Ok::<_, ()>(())
    };
    let report = new().reconcile(cached, pass).await.unwrap().to_string();
    assert!(
        report.contains("what PATCH deployments.apps/a would store")
            && report.contains("spec.replicas"),
        "{report}"
    );
}
