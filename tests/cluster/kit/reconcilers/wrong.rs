//! Reconcilers that are wrong, and so must fail. Each is followed by the fix that its failure names.

use std::cell::Cell;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Client, ResourceExt, Result};
use retry_runtime::{Class, Policy, classify, retrying};
use retry_testkit::FailureKind::{NeverSettles, WrongState};
use serde_json::{Value, json};

use super::parts::{
    api, apply, apply_configs, child, config, create, deployment, done_if, merge_status,
    new_secret, status, version,
};
use super::sound::{creates_a_password, with_finalizer};
use super::{
    cached, delete, fails_as, fails_briefly, kind, merge, new, passes, read, settled, things,
    updated, verdict,
};
use crate::kit::causes::advises;
use crate::thing::Thing;

#[tokio::test]
async fn marks_the_work_as_done_and_then_does_it() {
    let pass = async |thing: Arc<Thing>, client: Client, marks_first| {
        if status(&thing)["done"] != true {
            if marks_first {
                merge_status(&client, json!({"done": true})).await?;
            }
            apply(&client, &deployment(&thing, "a")).await?;
            merge_status(&client, json!({"done": true})).await?;
        }
        Ok(())
    };
    fails_as(WrongState, "done-first", async |thing, client| pass(thing, client, true).await).await;
    passes(async |thing, client| pass(thing, client, false).await).await;
}

/// It takes its write back if the restart fails, so only a crash gets between them.
async fn restarts_on_change(thing: Arc<Thing>, client: Client) -> Result<()> {
    let (wanted, old) = (config(&thing, "a"), api::<ConfigMap>(&client).get("a").await?);
    if old.data != wanted.data {
        apply(&client, &wanted).await?;
        if let Err(error) = restart(&client, &Timestamp::now().to_string()).await {
            return apply(&client, &ConfigMap { data: old.data, ..wanted }).await.and(Err(error));
        }
    }
    Ok(())
}

async fn restart(client: &Client, mark: &str) -> Result<()> {
    let template = json!({"metadata": {"annotations": {"restart": mark}}});
    merge(&api::<Deployment>(client), json!({"spec": {"template": template}})).await.map(drop)
}

#[tokio::test]
async fn restarts_the_pods_only_if_it_changed_the_config() {
    let check = |earlier_restart: Option<&'static str>| {
        updated(async move |thing: Arc<Thing>, client| {
            apply(&client, &config(&thing, "a")).await?;
            apply(&client, &deployment(&thing, "a")).await?;
            if let Some(time) = earlier_restart { restart(&client, time).await } else { Ok(()) }
        })
    };
    fails_briefly(verdict(|| check(None), restarts_on_change).await, WrongState, "restart");
    let again = || check(Some("2020-01-01T00:00:00Z"));
    fails_briefly(verdict(again, restarts_on_change).await, WrongState, "restart-again");

    let fixed = async |thing: Arc<Thing>, client| {
        apply(&client, &config(&thing, "a")).await?;
        restart(&client, &version(&thing).to_string()).await
    };
    again().reconcile(cached, fixed).await.unwrap();
}

#[tokio::test]
async fn generates_a_childs_name_and_then_notes_it() {
    let pass = async |thing: Arc<Thing>, client| {
        if status(&thing)["child"].is_null() {
            let mut child = config(&thing, "");
            (child.metadata.name, child.metadata.generate_name) = (None, Some("a-".into()));
            let name = create(&client, &child).await?.metadata.name;
            merge_status(&client, json!({"child": name})).await?;
        }
        Ok(())
    };
    fails_as(WrongState, "generated-name", pass).await;
    passes(async |thing, client| apply_configs(&thing, &client).await).await;
}

#[tokio::test]
async fn creates_with_no_regard_for_already_exists() {
    let pass = async |thing: Arc<Thing>, client, is_careful| {
        if status(&thing)["created"] != true {
            let child = config(&thing, "a");
            if is_careful {
                retrying!(api(&client), Policy::DEFAULT).ensure_created(&child).await?;
            } else {
                create(&client, &child).await?;
            }
            merge_status(&client, json!({"created": true})).await?;
        }
        Ok(())
    };
    fails_as(NeverSettles, "already-exists", async |it, client| pass(it, client, false).await)
        .await;
    passes(async |thing, client| pass(thing, client, true).await).await;

    let always =
        async |thing: Arc<Thing>, client| create(&client, &config(&thing, "a")).await.map(drop);
    fails_as(NeverSettles, "always-creates", always).await;
}

#[tokio::test]
async fn counts_with_only_the_cached_object_as_its_guard() {
    let pass = async |thing: Arc<Thing>, client: Client, trusts_cache| {
        let live = things(client.clone()).get("a").await?;
        if status(if trusts_cache { &thing } else { &live })["version"] != version(&thing) {
            let rollouts = status(&live)["rollouts"].as_u64().unwrap_or_default() + 1;
            merge_status(&client, json!({"version": version(&thing), "rollouts": rollouts}))
                .await?;
        }
        Ok(())
    };
    fails_as(WrongState, "counts-twice", async |it, client| pass(it, client, true).await).await;
    passes(async |thing, client| pass(thing, client, false).await).await;
}

async fn takes_errors_for_absence(thing: Arc<Thing>, client: Client) -> Result<()> {
    if api::<Secret>(&client).get("a").await.is_err() {
        apply(&client, &new_secret(&thing)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn takes_any_error_of_a_read_for_absent() {
    fails_as(WrongState, "new-password", takes_errors_for_absence).await;
    let later = verdict(|| updated(takes_errors_for_absence), takes_errors_for_absence).await;
    advises(later, WrongState, "`get_opt`", &[]);
    passes(creates_a_password).await;
}

#[tokio::test]
async fn makes_a_password_whenever_the_cached_object_has_none() {
    let pass = async |thing: Arc<Thing>, client| {
        if status(&thing)["hasPassword"] != true {
            apply(&client, &new_secret(&thing)).await?;
            merge_status(&client, json!({"hasPassword": true})).await?;
        }
        Ok(())
    };
    fails_as(WrongState, "stale-password", pass).await;
}

#[tokio::test]
async fn sets_an_error_and_never_clears_it() {
    let pass = async |thing: Arc<Thing>, client, failed: &Value, worked: &Value| {
        let applied = apply_configs(&thing, &client).await;
        merge_status(&client, if applied.is_ok() { worked } else { failed }.clone())
            .await
            .and(applied)
    };
    let (error, ready) = (json!({"error": "couldn't apply"}), json!({"ready": true}));
    fails_as(WrongState, "old-error", async |it, client| pass(it, client, &error, &ready).await)
        .await;
    let cleared = json!({"ready": true, "error": null});
    passes(async |thing, client| pass(thing, client, &error, &cleared).await).await;

    let degraded = json!({"conditions": [{"type": "Degraded", "status": "True"}]});
    let condition = async |thing, client| pass(thing, client, &degraded, &ready).await;
    fails_as(WrongState, "old-condition", condition).await;
}

#[tokio::test]
async fn takes_a_passing_error_for_the_outcome() {
    let pass = async |thing: Arc<Thing>, client, gives_up| {
        if thing.status.is_none() {
            let phase = match apply_configs(&thing, &client).await {
                Err(_) if gives_up => "Failed",
                applied => applied.map(|()| "Done")?,
            };
            merge_status(&client, json!({"phase": phase})).await?;
        }
        Ok(())
    };
    let failed = verdict(new, async |thing, client| pass(thing, client, true).await).await;
    advises(failed, WrongState, "Return the error", &[]);
    passes(async |thing, client| pass(thing, client, false).await).await;
}

/// It deletes its child and then removes its finalizer.
async fn cleans_up(thing: Arc<Thing>, client: Client, is_careful: bool) -> Result<()> {
    let finalizers = if thing.metadata.deletion_timestamp.is_some() {
        let deleted = api::<ConfigMap>(&client).delete("a", &DeleteParams::default()).await;
        if is_careful {
            done_if(Class::NotFound, deleted)?;
        } else {
            deleted?;
        }
        Value::Null
    } else {
        apply(&client, &config(&thing, "a")).await?;
        json!(["example.com/cleanup"])
    };
    merge(&things(client), json!({"metadata": {"finalizers": finalizers}})).await.map(drop)
}

#[tokio::test]
async fn deletes_with_no_regard_for_not_found() {
    let check = || settled(async |it, client| cleans_up(it, client, true).await).setup(delete);
    let stuck = verdict(check, async |thing, client| cleans_up(thing, client, false).await).await;
    fails_briefly(stuck, NeverSettles, "not-found");
    check().reconcile(cached, async |it, client| cleans_up(it, client, true).await).await.unwrap();
}

#[tokio::test]
async fn erases_another_finalizer() {
    fails_as(WrongState, "finalizers", async |it, client| cleans_up(it, client, true).await).await;
    new().reconcile(cached, with_finalizer).await.unwrap();
}

#[tokio::test]
async fn sends_back_the_cached_labels_with_no_version() {
    let check = || {
        new().setup(async |it| {
            merge(&things(it), json!({"metadata": {"labels": {"team": "x"}}})).await
        })
    };
    let pass = async |thing: Arc<Thing>, client| {
        let mut labels = thing.metadata.labels.clone().unwrap_or_default();
        if labels.insert("seen".into(), "true".into()).is_none() {
            merge(&things(client), json!({"metadata": {"labels": labels}})).await?;
        }
        Ok(())
    };
    fails_briefly(verdict(check, pass).await, WrongState, "labels");
}

#[tokio::test]
async fn records_a_newer_spec_than_it_applied() {
    let pass = async |thing: Arc<Thing>, client: Client| {
        if status(&thing)["observedGeneration"] != json!(thing.metadata.generation) {
            apply(&client, &config(&thing, "a")).await?;
            let generation = things(client.clone()).get("a").await?.metadata.generation;
            merge_status(&client, json!({"observedGeneration": generation})).await?;
        }
        Ok(())
    };
    passes(pass).await;
    fails_briefly(
        verdict(|| new().rival(super::change_spec), pass).await,
        WrongState,
        "newer-spec",
    );
}

#[tokio::test]
async fn erases_a_bystanders_condition() {
    let set = async |client, name| {
        merge_status(&client, json!({"conditions": [{"type": name, "status": "False"}]})).await
    };
    let check = || new().bystander(async |client| set(client, "Scanned").await);
    let verdict = verdict(check, async |_, client| set(client, "Ready").await).await;
    fails_briefly(verdict, WrongState, "bystander");
}

#[tokio::test]
async fn makes_a_claim_anew_after_any_error() {
    let pass = async |thing: Arc<Thing>, client, on_any_error| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let applied =
            apply(&client, &child::<PersistentVolumeClaim>(&thing, "a", json!({"spec": spec})))
                .await;
        if applied.as_ref().is_err_and(|it| on_any_error || classify!(it) == Class::Other) {
            api::<PersistentVolumeClaim>(&client).delete("a", &DeleteParams::default()).await?;
        }
        applied.map(drop)
    };
    fails_briefly(
        new().reconcile(cached, async |it, client| pass(it, client, true).await).await,
        WrongState,
        "new-claim",
    );
    passes(async |thing, client| pass(thing, client, false).await).await;
}

#[tokio::test]
async fn makes_a_new_password_under_a_name_that_varies() {
    let pass = async |thing: Arc<Thing>, client| {
        let mut secret = new_secret(&thing);
        secret.metadata.name = thing.uid();
        if api::<Secret>(&client).get(&secret.name_any()).await.is_err() {
            apply(&client, &secret).await?;
        }
        Ok::<_, kube::Error>(())
    };
    advises(new().reconcile(cached, pass).await, WrongState, "`get_opt`", &[]);
}

#[tokio::test]
async fn has_each_request_failed_though_a_name_follows_the_clock() {
    let runs = Cell::new(0);
    let pass = async |thing: Arc<Thing>, client| {
        if thing.status.is_none() {
            merge_status(&client, json!({"done": true})).await?;
            // The clock ticks after the undisturbed runs.
            apply(&client, &config(&thing, if runs.get() <= 3 { "at-1" } else { "at-2" })).await?;
        }
        Ok::<_, kube::Error>(())
    };
    let check = new().setup(async |_| Ok::<_, ()>(runs.replace(runs.get() + 1)));
    let failure = check.reconcile(cached, pass).await.unwrap_err().to_string();
    assert!(
        failure.starts_with("WrongState: write 2 of pass 1 (PATCH configmaps/at-2) failed"),
        "{failure}"
    );
}

#[tokio::test]
async fn takes_a_failed_list_for_an_empty_one() {
    let pass = async |thing: Arc<Thing>, client, is_careful| {
        let listed = api::<ConfigMap>(&client).list(&ListParams::default()).await;
        if if is_careful {
            listed?.items.is_empty()
        } else {
            listed.map_or(true, |it| it.items.is_empty())
        } {
            let mut child = config(&thing, "");
            (child.metadata.name, child.metadata.generate_name) = (None, Some("a-".into()));
            create(&client, &child).await?;
        }
        Ok::<_, kube::Error>(())
    };
    let verdict = new().reconcile(cached, async |it, client| pass(it, client, false).await).await;
    advises(verdict, WrongState, "failed read", &[]);
    passes(async |thing, client| pass(thing, client, true).await).await;
}

#[tokio::test]
async fn throws_an_error_away_and_records_the_work() {
    let pass = async |thing: Arc<Thing>, client| {
        if thing.status.is_none() {
            _ = apply_configs(&thing, &client).await;
            merge_status(&client, json!({"done": true})).await?;
        }
        Ok::<_, kube::Error>(())
    };
    advises(new().reconcile(cached, pass).await, WrongState, "thrown away", &[]);
}

#[tokio::test]
async fn removes_its_finalizer_before_it_cleans_up() {
    let pass = async |_, client: Client| {
        merge(&things(client.clone()), json!({"metadata": {"finalizers": null}})).await?;
        api::<ConfigMap>(&client).delete("outside", &DeleteParams::default()).await
    };
    let check = settled(with_finalizer).setup(delete);
    advises(check.reconcile(cached, pass).await, WrongState, "Remove the finalizer last", &[]);
}

#[tokio::test]
async fn replaces_its_child_with_a_literal() {
    let pass = async |thing: Arc<Thing>, client| {
        let (maps, mut new) = (api::<ConfigMap>(&client), config(&thing, "a-0"));
        new.metadata.resource_version = maps.get("a-0").await?.resource_version();
        maps.replace("a-0", &PostParams::default(), &new).await
    };
    let check = || updated(async |thing: Arc<Thing>, client| apply_configs(&thing, &client).await);
    advises(check().reconcile(cached, pass).await, WrongState, "`.ignore(", &["`finalizer()`"]);
    check().ignore("/metadata/finalizers").reconcile(cached, pass).await.unwrap();
}

#[tokio::test]
async fn keeps_an_error_among_conditions_that_it_updates() {
    let pass = async |thing: Arc<Thing>, client| {
        let applied = apply_configs(&thing, &client).await;
        let new =
            json!({"type": if applied.is_ok() { "Ready" } else { "Degraded" }, "status": "True"});
        let mut all = status(&thing)["conditions"].as_array().cloned().unwrap_or_default();
        all.extend((!all.contains(&new)).then_some(new));
        merge_status(&client, json!({"conditions": all})).await.and(applied)
    };
    advises(new().reconcile(cached, pass).await, WrongState, "Clear it", &[]);
}

#[tokio::test]
async fn records_a_time_only_in_the_pass_that_creates_its_child() {
    let pass = async |thing: Arc<Thing>, client| {
        if api::<Deployment>(&client).get_opt("a").await?.is_none() {
            create(&client, &deployment(&thing, "a")).await?;
            merge_status(&client, json!({"startedAt": Timestamp::now().to_string()})).await?;
        }
        Ok::<_, kube::Error>(())
    };
    assert_eq!(kind(&new().reconcile(read, pass).await), Some(WrongState));
}

#[tokio::test]
async fn undoes_its_work_when_the_last_write_reports_an_error() {
    let pass = async |thing: Arc<Thing>, client, undoes| {
        if things(Client::clone(&client)).get("a").await?.status.is_some() {
            return Ok(());
        }
        apply(&client, &config(&thing, "a")).await?;
        let recorded = merge_status(&client, json!({"done": true})).await;
        if undoes && recorded.is_err() {
            api::<ConfigMap>(&client).delete("a", &DeleteParams::default()).await?;
        }
        recorded
    };
    fails_as(WrongState, "undone", async |thing, client| pass(thing, client, true).await).await;
    passes(async |thing, client| pass(thing, client, false).await).await;
}
