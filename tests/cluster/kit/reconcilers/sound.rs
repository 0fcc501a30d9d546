//! Reconcilers that are right, and so must pass.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams};
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::finalizer::{self, finalizer};
use kube::{Client, Resource, ResourceExt, Result};
use retry_runtime::Class;
use retry_testkit::Check;
use serde_json::{Value, json};

use super::parts::{
    api, apply, apply_configs, apply_status, child, config, create, deployment, done_if, is_ready,
    merge_status, names, new_secret, pod_spec, status, version,
};
use super::{cached, change_spec, delete, new, read, settled, things, update, updated};
use crate::kit::{against, rounds, snapshot};
use crate::thing::{self, Thing};

/// The map "outside" has no owner, so only the finalizer removes it.
pub async fn with_finalizer(
    thing: Arc<Thing>,
    client: Client,
) -> Result<(), finalizer::Error<kube::Error>> {
    let recorder = Recorder::new(client.clone(), "operator".into());
    let record = async |thing: &Thing, reason: &str| {
        let (reason, action) = (reason.into(), "Reconcile".into());
        let event = Event { type_: EventType::Normal, reason, note: None, action, secondary: None };
        recorder.publish(&event, &thing.object_ref(&())).await
    };
    let reconcile = async |event| {
        match event {
            finalizer::Event::<Thing>::Apply(thing) => {
                let mut outside = config(&thing, "outside");
                outside.metadata.owner_references = None;
                apply(&client, &outside).await?;
                apply_configs(&thing, &client).await?;
                record(&thing, "Applied").await?;
                apply_status(&client, json!({"version": version(&thing)})).await?;
            }
            finalizer::Event::Cleanup(thing) => {
                let deleted =
                    api::<ConfigMap>(&client).delete("outside", &DeleteParams::default()).await;
                done_if(Class::NotFound, deleted)?;
                record(&thing, "Deleted").await?;
            }
        }
        Ok(Action::await_change())
    };
    finalizer(&things(client.clone()), "example.com/cleanup", thing, reconcile).await.map(drop)
}

/// `Degraded` comes with the first error, and then stays as `False`.
async fn with_conditions(thing: Arc<Thing>, client: Client) -> Result<()> {
    let applied = apply_configs(&thing, &client).await;
    let old =
        |name: &str| status(&thing)["conditions"].as_array()?.iter().find(|it| it["type"] == name);
    let condition = |name: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        let kept = old(name)
            .filter(|it| it["status"] == status)
            .map(|it| it["lastTransitionTime"].clone());
        json!({
            "type": name, "status": status, "observedGeneration": thing.metadata.generation,
            "lastTransitionTime": kept.unwrap_or_else(|| format!("{:.0}", Timestamp::now()).into()),
            "reason": if old("Degraded").is_some() { "Recovered" } else { "Applied" },
            "message": applied.as_ref().err().map(ToString::to_string),
        })
    };
    let mut conditions = vec![condition("Ready", applied.is_ok())];
    if applied.is_err() || old("Degraded").is_some() {
        conditions.push(condition("Degraded", applied.is_err()));
    }
    let new = json!({"conditions": conditions, "observedGeneration": thing.metadata.generation});
    merge_status(&client, new).await.and(applied)
}

/// The status counts failures in a row, and keeps the time of the last.
async fn with_record_of_errors(thing: Arc<Thing>, client: Client) -> Result<()> {
    let applied = apply_configs(&thing, &client).await;
    let failures = status(&thing)["failures"].as_u64().unwrap_or_default();
    match &applied {
        Err(error) => {
            let at = Timestamp::now().to_string();
            let new = json!({"failures": failures + 1, "error": error.to_string(), "failing": true, "failedAt": at});
            merge_status(&client, new).await?;
        }
        Ok(()) if failures > 0 => {
            merge_status(&client, json!({"failures": 0, "error": "", "failing": false})).await?;
        }
        Ok(()) => {}
    }
    applied
}

async fn phase_machine(thing: Arc<Thing>, client: Client) -> Result<()> {
    let is_current = status(&thing)["version"] == version(&thing);
    let next = match status(&thing)["phase"].as_str().filter(|_| is_current) {
        None => "Pending",
        Some("Pending") => apply(&client, &deployment(&thing, "a")).await.map(|_| "Starting")?,
        Some("Starting") if is_ready(&api(&client).get("a").await?) => "Running",
        Some(_) => return Ok(()),
    };
    merge_status(&client, json!({"phase": next, "version": version(&thing)})).await
}

async fn waits_for_its_child(thing: Arc<Thing>, client: Client) -> Result<()> {
    let is_ready = is_ready(&apply(&client, &deployment(&thing, "a")).await?);
    if is_ready {
        apply(&client, &config(&thing, "endpoint")).await?;
    }
    apply_status(&client, json!({"ready": is_ready})).await
}

pub async fn creates_a_password(thing: Arc<Thing>, client: Client) -> Result<()> {
    if api::<Secret>(&client).get_opt("a").await?.is_none() {
        create(&client, &new_secret(&thing)).await?;
    }
    apply_configs(&thing, &client).await
}

async fn applies_the_stored_password(thing: Arc<Thing>, client: Client) -> Result<()> {
    let secret = match api::<Secret>(&client).get_opt("a").await? {
        Some(stored) => child(&thing, "a", json!({"data": stored.data})),
        None => new_secret(&thing),
    };
    let data = apply(&client, &secret).await?.data;
    apply(&client, &child::<Secret>(&thing, "copy", json!({"data": data}))).await.map(drop)
}

/// Its children's names, and a key in them, differ from run to run.
async fn names_by_uid(thing: Arc<Thing>, client: Client) -> Result<()> {
    let (uid, version) = (thing.uid().unwrap(), version(&thing).to_string());
    for (name, key) in [(&uid[..8], "version"), ("fixed", &uid)] {
        api::<Secret>(&client).get_opt(name).await?;
        apply(&client, &child::<Secret>(&thing, name, json!({"stringData": {key: version}})))
            .await?;
    }
    Ok(())
}

/// A pass that comes late never sees the rollout.
async fn records_a_rollout_that_it_sees(thing: Arc<Thing>, client: Client) -> Result<()> {
    let is_ready = is_ready(&apply(&client, &deployment(&thing, "a")).await?);
    let mut new = json!({"ready": is_ready});
    if !is_ready {
        new["rolledOutAt"] = Timestamp::now().to_string().into();
        new["conditions"] = json!([{"type": "Progressing", "status": "True"}]);
    }
    merge_status(&client, new).await
}

async fn side_by_side(thing: Arc<Thing>, client: Client) -> Result<()> {
    let children: Vec<_> = names(&thing).iter().map(|name| config(&thing, name)).collect();
    try_join_all(children.iter().map(|it| apply(&client, it))).await?;
    apply_status(&client, json!({"version": version(&thing)})).await
}

async fn from_spawned_tasks(thing: Arc<Thing>, client: Client) -> Result<()> {
    let tasks = names(&thing).into_iter().map(|name| {
        let (child, client) = (config(&thing, &name), client.clone());
        tokio::spawn(async move { apply(&client, &child).await })
    });
    for task in tasks.collect::<Vec<_>>() {
        task.await.unwrap()?;
    }
    apply_status(&client, json!({"version": version(&thing)})).await
}

/// `how` it deletes says whether the Job is still there for a while.
async fn remake_job(thing: &Thing, client: &Client, how: DeleteParams) -> Result<()> {
    let mut spec = pod_spec(thing);
    spec["restartPolicy"] = "Never".into();
    let wanted: Job = child(thing, "a", json!({"spec": {"template": {"spec": spec}}}));
    let image = |job: &Job| job.spec.as_ref()?.template.spec.as_ref()?.containers[0].image.clone();
    match api::<Job>(client).get_opt("a").await? {
        Some(live) if image(&live) == image(&wanted) => return Ok(()),
        Some(_) => _ = api::<Job>(client).delete("a", &how).await?,
        None => {}
    }
    create(client, &wanted).await.map(drop)
}

async fn remakes_a_job(thing: Arc<Thing>, client: Client) -> Result<()> {
    remake_job(&thing, &client, DeleteParams::background()).await
}

async fn remakes_a_job_that_lingers(thing: Arc<Thing>, client: Client) -> Result<()> {
    remake_job(&thing, &client, DeleteParams::default()).await
}

async fn prunes_by_selector(thing: Arc<Thing>, client: Client) -> Result<()> {
    apply_configs(&thing, &client).await?;
    let maps = api::<ConfigMap>(&client);
    for map in maps.list(&ListParams::default().labels("app=a")).await? {
        if !names(&thing).contains(&map.name_any()) {
            maps.delete(&map.name_any(), &DeleteParams::default()).await?;
        }
    }
    Ok(())
}

async fn rolls_out_one_a_pass(thing: Arc<Thing>, client: Client) -> Result<()> {
    let image =
        |it: &Deployment| it.spec.as_ref()?.template.spec.as_ref()?.containers[0].image.clone();
    let live = api::<Deployment>(&client).list(&ListParams::default()).await?;
    // It also updates those that an earlier size has left.
    for name in names(&thing).into_iter().chain(live.iter().map(ResourceExt::name_any)) {
        let wanted = deployment(&thing, &name);
        match live.iter().find(|it| it.name_any() == name) {
            Some(live) if image(live) == image(&wanted) && is_ready(live) => {}
            Some(live) if image(live) == image(&wanted) => return Ok(()),
            _ => return apply(&client, &wanted).await.map(drop),
        }
    }
    apply_status(&client, json!({"version": version(&thing)})).await
}

fn with_rivals(check: Check<'_, Client>) -> Check<'_, Client> {
    check.lose_replies().rival(change_spec).rival(delete)
}

/// Each is checked as a new object, as an update and as a story with a delete, with lost replies and with both rivals.
macro_rules! sound {
    ($($pass:ident $read:ident,)*) => {
        mod passes {$(
            #[tokio::test(start_paused = true)]
            async fn $pass() {
                for _ in 0..super::rounds() {
                    let check = super::with_rivals(super::new());
                    check.reconcile(super::$read, super::$pass).await.unwrap();
                }
            }
        )*}

        mod passes_an_update {$(
            #[tokio::test(start_paused = true)]
            #[ignore = "large: run it with --include-ignored"]
            async fn $pass() {
                for _ in 0..super::rounds() {
                    let check = super::with_rivals(super::updated(super::$pass));
                    check.reconcile(super::$read, super::$pass).await.unwrap();
                }
            }
        )*}

        mod passes_a_story {$(
            #[tokio::test(start_paused = true)]
            #[ignore = "large: run it with --include-ignored"]
            async fn $pass() {
                let check = super::with_rivals(super::new()).then(super::update).then(super::delete);
                check.reconcile(super::$read, super::$pass).await.unwrap();
            }
        )*}
    };
}

sound! {
    with_finalizer cached,
    with_conditions cached,
    with_record_of_errors cached,
    phase_machine read,
    waits_for_its_child read,
    creates_a_password cached,
    applies_the_stored_password cached,
    names_by_uid cached,
    records_a_rollout_that_it_sees read,
    side_by_side cached,
    from_spawned_tasks cached,
    remakes_a_job cached,
    remakes_a_job_that_lingers cached,
    prunes_by_selector cached,
    rolls_out_one_a_pass read,
}

#[tokio::test(start_paused = true)]
async fn a_finalizer_passes_for_an_object_that_is_being_deleted() {
    let check = settled(with_finalizer).setup(delete);
    with_rivals(check).reconcile(cached, with_finalizer).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlives_its_pass_is_waited_for() {
    let pass = async |thing: Arc<Thing>, client| {
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_mins(9)).await;
            apply_configs(&thing, &client).await
        });
        Ok::<_, Value>(())
    };
    let has_children = async |client| api::<ConfigMap>(&client).get("a-1").await;
    new().verify(has_children).reconcile(cached, pass).await.unwrap();
    with_rivals(new()).reconcile(cached, pass).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_report_has_the_passes_and_the_runs() {
    let report = with_rivals(new()).reconcile(cached, with_finalizer).await.unwrap();
    snapshot("reconcile/passed", &report.to_string());
}

#[tokio::test]
#[ignore = "needs a real API server: run it under scripts/with-apiserver"]
async fn a_sample_has_the_same_report_on_the_real_server() {
    let client = thing::cluster().await.unwrap().client();
    macro_rules! same {
        ($check:expr, $read:ident, $pass:ident) => {
            let in_memory = $check.reconcile($read, $pass).await.unwrap();
            let real = against($check, client.clone());
            let real = real.reconcile($read, $pass).await.unwrap();
            let runs = |report: String| report.split("\n\n").take(2).collect::<String>();
            assert_eq!(runs(real.to_string()), runs(in_memory.to_string()));
        };
    }
    same!(with_rivals(new()), cached, with_finalizer);
    same!(updated(with_conditions), cached, with_conditions);
    same!(new().rival(delete), read, phase_machine);
    same!(new(), cached, creates_a_password);
    same!(updated(remakes_a_job).lose_replies(), cached, remakes_a_job);
    same!(updated(prunes_by_selector), cached, prunes_by_selector);
}
