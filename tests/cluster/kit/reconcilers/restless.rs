//! Reconcilers that write on every pass, since a time or an order is new.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use retry_testkit::FailureKind::NeverSettles;
use serde_json::{Value, json};

use super::parts::{apply, apply_status, child, deployment, merge_status, status};
use super::{cached, fails_as, new, passes, read, verdict};
use crate::kit::causes::advises;
use crate::thing::Thing;

#[tokio::test]
async fn writes_the_time_on_every_pass() {
    let exact =
        async |_, client| merge_status(&client, json!({"at": Timestamp::now().to_string()})).await;
    fails_as(NeverSettles, "time", exact).await;
    new().ignore("/status/at").reconcile(cached, exact).await.unwrap();
    let once = async |thing: Arc<Thing>, client| {
        if status(&thing)["at"].is_null() { exact(thing, client).await } else { Ok(()) }
    };
    passes(once).await;
}

/// Passes within one second write the same.
#[tokio::test]
async fn writes_the_time_in_whole_seconds_on_every_pass() {
    let in_condition = async |_, client| {
        let now = format!("{:.0}", Timestamp::now());
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": now});
        apply_status(&client, json!({"conditions": [ready]})).await
    };
    advises(verdict(new, in_condition).await, NeverSettles, "the present time", &[]);
}

#[tokio::test]
async fn writes_a_unix_time_whenever_it_is_new() {
    let pass = async |thing: Arc<Thing>, client| {
        let new = json!({"at": Timestamp::now().as_second()});
        if *status(&thing) == new { Ok(()) } else { merge_status(&client, new).await }
    };
    advises(new().reconcile(cached, pass).await, NeverSettles, "the present time", &[]);
    new().ignore("/status/at").reconcile(cached, pass).await.unwrap();
}

#[tokio::test]
async fn writes_a_list_in_a_changing_order() {
    let list =
        async |_, client| merge_status(&client, json!({"peers": HashSet::from(["x", "y"])})).await;
    advises(verdict(new, list).await, NeverSettles, "the order changes", &[]);
    let text = async |_, client| {
        let peers = Vec::from_iter(HashSet::from(["x", "y", "z"])).join("\n");
        merge_status(&client, json!({"peers": peers})).await
    };
    advises(new().reconcile(cached, text).await, NeverSettles, "the order changes", &[]);
    passes(async |_, it| merge_status(&it, json!({"peers": BTreeSet::from(["x", "y"])})).await)
        .await;
}

#[tokio::test]
#[ignore = "waits on the real clock: run it with --include-ignored"]
async fn writes_another_form_of_the_time_on_every_pass() {
    let in_a_month = || Timestamp::now() + Duration::from_hours(30 * 24);
    let forms: [&dyn Fn() -> Value; 3] =
        [&|| format!("{:.0}", in_a_month()).into(), &|| in_a_month().as_second().into(), &|| {
            Timestamp::now().strftime("synced at %H:%M:%S").to_string().into()
        }];
    for form in forms {
        let pass = async |_, client| merge_status(&client, json!({"at": form()})).await;
        advises(new().reconcile(cached, pass).await, NeverSettles, "the present time", &[]);
    }
    let in_secret = async |thing: Arc<Thing>, client| {
        let data = json!({"stringData": {"at": format!("{:.0}", Timestamp::now())}});
        apply(&client, &child::<Secret>(&thing, "a", data)).await
    };
    advises(new().reconcile(cached, in_secret).await, NeverSettles, "the present time", &[]);
}

#[tokio::test]
async fn writes_a_nested_list_in_a_changing_order() {
    let pass = async |thing: Arc<Thing>, client| {
        let mut web = deployment(&thing, "a");
        let pod = web.spec.as_mut().unwrap().template.spec.as_mut().unwrap();
        pod.containers[0].args =
            Some(HashSet::from(["x", "y", "z"]).into_iter().map(Into::into).collect());
        apply(&client, &web).await
    };
    let verdict = new().reconcile(read, pass).await;
    assert!(format!("{verdict:?}").contains("/containers/0/args: a new order"), "{verdict:?}");
    advises(verdict, NeverSettles, "the order changes", &[]);
}

#[tokio::test]
async fn stores_its_last_value_inside_the_new_one() {
    for swallows in [false, true] {
        let passes = Cell::new(0);
        let pass = async |thing: Arc<Thing>, client| {
            assert!(passes.replace(passes.get() + 1) < 25, "nothing has stopped it");
            let stored = merge_status(&client, json!({"last": status(&thing).to_string()})).await;
            if swallows { Ok(()) } else { stored }
        };
        advises(new().reconcile(cached, pass).await, NeverSettles, "its own last value", &[]);
    }
}

#[tokio::test]
async fn keeps_doubling_a_tree() {
    let passes = Cell::new(0);
    let pass = async |thing: Arc<Thing>, client| {
        assert!(passes.replace(passes.get() + 1) < 14, "nothing has stopped it");
        merge_status(&client, json!({"history": [status(&thing), status(&thing)]})).await
    };
    advises(new().reconcile(cached, pass).await, NeverSettles, "its own last value", &[]);
}
