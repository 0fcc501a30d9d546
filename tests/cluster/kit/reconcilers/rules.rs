//! When a run has settled, what each disturbance does, and what is no difference.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, Result};
use retry_runtime::{Class, classify};
use retry_testkit::FailureKind::{NeverSettles, WrongState};
use serde_json::json;

use super::parts::{api, apply, apply_configs, config, create, done_if, merge_status, status};
use super::{cached, change_spec, delete, fails_briefly, kind, merge, new, things};
use crate::thing::Thing;

#[tokio::test(start_paused = true)]
async fn one_that_only_reads_is_checked() {
    let errors = RefCell::new(Vec::new());
    let pass = async |_, client| {
        cached(client).await.inspect_err(|it| errors.borrow_mut().push(classify!(it)))
    };
    new().reconcile(cached, pass).await.unwrap();
    assert_eq!(errors.into_inner(), [Class::ServerError]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_pass_gets_the_same_arc_once_for_each_pass_that_wrote() {
    let (last, repeats) = (RefCell::new(None), Cell::new(0));
    let pass = async |thing: Arc<Thing>, client| {
        let is_same =
            last.replace(Some(Arc::clone(&thing))).is_some_and(|it| Arc::ptr_eq(&it, &thing));
        repeats.set(repeats.get() + u32::from(is_same));
        let step = status(&thing)["step"].as_u64().unwrap_or_default();
        merge_status(&client, json!({"step": (step + 1).min(3)})).await
    };
    new().reconcile(cached, pass).await.unwrap();
    assert_eq!(repeats.get(), 3);
}

#[tokio::test(start_paused = true)]
async fn nothing_of_a_crashed_pass_reaches_the_server() {
    struct Guard<'a>(&'a Cell<u32>, Option<(Arc<Thing>, Client)>);
    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            let Some((thing, client)) = self.1.take() else { return };
            self.0.set(self.0.get() + 1);
            tokio::spawn(async move {
                while create(&client, &config(&thing, "ghost")).await.is_err() {}
            });
        }
    }
    let crashes = Cell::new(0);
    let pass = async |thing: Arc<Thing>, client: Client| {
        let mut guard = Guard(&crashes, Some((Arc::clone(&thing), client.clone())));
        tokio::time::sleep(Duration::from_secs(1)).await;
        let applied = apply_configs(&thing, &client).await;
        guard.1 = None;
        applied
    };
    new().reconcile(cached, pass).await.unwrap();
    assert_eq!(crashes.get(), 4);
}

#[tokio::test(start_paused = true)]
async fn it_gets_100_passes() {
    let counts_to = async |end: u64| {
        // `read` does the counting, so that there are few requests to disturb.
        let read = async |client: Client| {
            let thing = things(client.clone()).get("a").await?;
            let step = status(&thing)["step"].as_u64().unwrap_or_default();
            merge_status(&client, json!({"step": (step + 1).min(end)})).await.map(|()| Some(thing))
        };
        let pass = async |thing: Arc<Thing>, client| {
            if thing.status.is_none() { cached(client).await } else { Ok(None) }
        };
        new().reconcile(read, pass).await
    };
    counts_to(99).await.unwrap();
    fails_briefly(counts_to(100).await, NeverSettles, "busy-read");
}

#[tokio::test(start_paused = true)]
async fn the_third_pass_that_changes_only_what_is_ignored_settles_it() {
    let pass = async |thing: Arc<Thing>, client| {
        let passes = status(&thing)["passes"].as_u64().unwrap_or_default() + 1;
        merge_status(&client, json!({"passes": passes})).await
    };
    fails_briefly(new().reconcile(cached, pass).await, NeverSettles, "counts-passes");
    for check in [new().ignore("/status/passes"), new().ignore_kind("things")] {
        let report = check.reconcile(cached, pass).await.unwrap().to_string();
        assert!(
            report.contains("  3: 1 request, changed things.retry.example.com/a\n\n"),
            "{report}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_the_pass_takes_back_is_a_change() {
    let pass = async |_, client| {
        merge_status(&client, json!({"phase": "Reconciling"})).await?;
        merge_status(&client, json!({"phase": "Ready"})).await
    };
    assert_eq!(kind(&new().reconcile(cached, pass).await), Some(NeverSettles));
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_that_is_not_due_is_no_restless_write() {
    let pass = async |thing: Arc<Thing>, client| {
        let (now, last) = (Timestamp::now(), status(&thing)["beat"].as_str());
        let is_due =
            last.is_none_or(|it| it.parse::<Timestamp>().unwrap() < now - Duration::from_mins(5));
        if is_due {
            merge_status(&client, json!({"beat": format!("{now:.0}")})).await
        } else {
            Ok(())
        }
    };
    new().reconcile(cached, pass).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn only_an_object_whose_owners_are_all_gone_counts_as_gone() {
    // A child that is made once the pass has lost its object is one that no order makes.
    let leaves = async |owners: &dyn Fn(&mut ConfigMap)| {
        let pass = async |thing: Arc<Thing>, client: Client| {
            if cached(client.clone()).await?.is_none() {
                let mut late = config(&thing, "late");
                owners(&mut late);
                apply(&client, &late).await?;
            }
            Ok::<_, kube::Error>(())
        };
        kind(&new().rival(delete).reconcile(cached, pass).await)
    };
    assert_eq!(leaves(&|_| ()).await, None);
    assert_eq!(
        leaves(&|it| it.metadata.finalizers = Some(vec!["example.com/x".into()])).await,
        None
    );
    assert_eq!(leaves(&|it| it.metadata.owner_references = None).await, Some(WrongState));
    let second_owner = |map: &mut ConfigMap| {
        let owners = map.metadata.owner_references.as_mut().unwrap();
        owners.push(owners[0].clone());
        (owners[1].uid, owners[1].controller) = ("other".into(), None);
    };
    assert_eq!(leaves(&second_owner).await, Some(WrongState));
}

#[tokio::test(start_paused = true)]
async fn the_dependents_of_a_deleted_child_are_gone_by_the_next_pass() {
    let with_dependent = async |client: Client| {
        let thing = things(client.clone()).get("a").await?;
        let (owner, mut dependent) =
            (create(&client, &config(&thing, "old")).await?, config(&thing, "dependent"));
        dependent.metadata.owner_references =
            Some(kube::Resource::owner_ref(&owner, &()).into_iter().collect());
        create(&client, &dependent).await
    };
    let pass = async |_, client: Client| {
        let maps = api::<ConfigMap>(&client);
        done_if(Class::NotFound, maps.delete("old", &kube::api::DeleteParams::default()).await)?;
        merge_status(&client, json!({"drained": maps.get_opt("dependent").await?.is_none()})).await
    };
    let is_drained = async |client| {
        things(client).get("a").await.map(|it| assert_eq!(status(&it)["drained"], true))
    };
    new().setup(with_dependent).verify(is_drained).reconcile(cached, pass).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_blank_that_only_the_undisturbed_run_has_is_a_difference() {
    let pass = async |thing: Arc<Thing>, client| -> Result<()> {
        if thing.status.is_none() {
            merge_status(&client, json!({"started": true})).await?;
            merge_status(&client, json!({"failures": 0})).await?;
        }
        Ok(())
    };
    assert_eq!(kind(&new().reconcile(cached, pass).await), Some(WrongState));
}

#[tokio::test(start_paused = true)]
async fn a_condition_that_is_there_twice_is_a_difference() {
    let pass = async |thing: Arc<Thing>, client: Client| -> Result<()> {
        if thing.status.is_none() {
            let live = things(client.clone()).get("a").await?;
            let mut all = status(&live)["conditions"].as_array().cloned().unwrap_or_default();
            all.push(json!({"type": "Paused", "status": "False"}));
            merge_status(&client, json!({"conditions": all})).await?;
        }
        Ok(())
    };
    assert_eq!(kind(&new().reconcile(cached, pass).await), Some(WrongState));
}

#[tokio::test(start_paused = true)]
async fn the_observed_generation_may_follow_the_number_of_changes() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        if thing.spec["size"] == 2 {
            merge(&things(client.clone()), json!({"spec": {"sawSmall": true}})).await?;
        } else {
            merge(&things(client.clone()), json!({"spec": {"sawSmall": null}})).await?;
        }
        merge_status(&client, json!({"observedGeneration": thing.metadata.generation})).await
    };
    let twice = async |client: Client| {
        merge(&things(client.clone()), json!({"spec": {"version": 2}})).await?;
        change_spec(client).await
    };
    new().rival(twice).reconcile(cached, pass).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_rival_that_stops_the_work_may_leave_it_halfway() {
    let pass = async |thing: Arc<Thing>, client, is_stuck: fn(&Thing) -> bool| {
        let phase = match status(&thing)["phase"].as_str() {
            _ if is_stuck(&thing) => return Ok(()),
            None => "Creating",
            Some(_) => "Ready",
        };
        merge_status(&client, json!({"phase": phase, "seen": status(&thing)["seen"].as_i64().or(thing.metadata.generation)})).await
    };
    let pauses = async |client| merge(&things(client), json!({"spec": {"paused": true}})).await;
    let sound = async |it, client| pass(it, client, |it| it.spec["paused"] == true).await;
    new().rival(pauses).reconcile(cached, sound).await.unwrap();

    let updates = async |thing: Arc<Thing>, client| match status(&thing)["phase"].as_str() {
        _ if thing.spec["paused"] == true => Ok(()),
        _ if status(&thing)["version"] != thing.spec["version"] => {
            merge_status(&client, json!({"phase": "Replacing", "version": thing.spec["version"]}))
                .await
        }
        Some(_) | None => merge_status(&client, json!({"phase": "Ready"})).await,
    };
    new().then(super::update).rival(pauses).reconcile(cached, updates).await.unwrap();

    // It does all its work if the change comes first, so that change is no pause.
    let is_stuck =
        |it: &Thing| it.status.is_some() && status(it)["seen"] != json!(it.metadata.generation);
    let stalls = async |it, client| pass(it, client, is_stuck).await;
    assert_eq!(kind(&new().rival(change_spec).reconcile(cached, stalls).await), Some(WrongState));
}
