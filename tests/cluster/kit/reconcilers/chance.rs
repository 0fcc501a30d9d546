//! Reconcilers whose values, names or order differ from run to run. Their verdicts don't.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Client, ResourceExt, Result};
use retry_runtime::Class;
use retry_testkit::FailureKind::WrongState;
use serde_json::{Value, json};

use super::parts::{api, apply, child, config, create, done_if, merge_status};
use super::{cached, kind, new, passes, things};
use crate::kit::rounds;
use crate::thing::Thing;

async fn store_once(thing: &Thing, client: &Client, text: String) -> Result<()> {
    let map: ConfigMap = child(thing, "a", json!({"data": {"text": text}}));
    done_if(Class::AlreadyExists, create(client, &map).await)
}

/// Chance may give one order in each of the first runs, and the other only after a fault.
#[tokio::test(start_paused = true)]
async fn a_map_in_a_text_may_have_any_order() {
    let forms = [[r#"{"x":1,"y":2}"#, r#"{"y":2,"x":1}"#], ["x: 1\ny: 2\n", "y: 2\nx: 1\n"]];
    for [usual, rare] in forms {
        let runs = Cell::new(0);
        let check = new().setup(async |_| Ok::<_, ()>(runs.replace(runs.get() + 1)));
        let pass = async |thing: Arc<Thing>, client| {
            let text = if runs.get() == 4 || runs.get() > 12 { rare } else { usual };
            store_once(&thing, &client, text.into()).await
        };
        check.reconcile(cached, pass).await.unwrap();
    }
    for _ in 0..5 * rounds() {
        passes(async |thing, client| {
            let text = serde_json::to_string(&HashMap::from([("x", 1), ("y", 2)])).unwrap();
            store_once(&thing, &client, text).await
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_chance_gives_seldom_is_no_difference() {
    let runs = Cell::new(0);
    let check = new().setup(async |_| Ok::<_, ()>(runs.replace(runs.get() + 1)));
    let pass = async |thing: Arc<Thing>, client| {
        store_once(&thing, &client, if runs.get() % 50 == 4 { "canary" } else { "stable" }.into())
            .await
    };
    check.reconcile(cached, pass).await.unwrap();
}

/// `text` gets the thing if it could be read.
async fn after_a_failed_read(text: impl Fn(Option<Thing>) -> String) -> crate::kit::Verdict {
    let pass = async |thing: Arc<Thing>, client: Client| {
        store_once(&thing, &client, text(things(client.clone()).get("a").await.ok())).await
    };
    new().reconcile(cached, pass).await
}

#[tokio::test(start_paused = true)]
async fn only_the_part_of_a_text_that_varies_is_noise() {
    let forms: [fn(Thing) -> String; 7] = [
        |it| format!("owned by {}", it.uid().unwrap()),
        |it| it.uid().unwrap(),
        |_| (0..16).map(|_| fastrand::alphanumeric()).collect(),
        |it| {
            format!(
                "{:?}",
                HashMap::from([("host", Some("db".into())), ("version", it.resource_version())])
            )
        },
        |it| it.resource_version().unwrap(),
        |_| format!("token {:x} is valid", fastrand::u64(..)),
        |_| serde_json::to_string(&HashMap::from([("x", 1), ("y", 2), ("z", 3)])).unwrap(),
    ];
    for form in forms {
        let verdict = after_a_failed_read(|it| it.map_or("unknown".into(), form)).await;
        assert_eq!(kind(&verdict), Some(WrongState), "{verdict:?}");
    }
    let uid = |it: Option<Thing>| it.and_then(|it| it.uid()).unwrap_or("unknown".into());
    let (host, token) =
        (|it: Option<Thing>| it.map_or("unknown", |_| "database"), || fastrand::u64(..) | 1 << 63);
    let forms: [&dyn Fn(Option<Thing>) -> String; 3] = [
        &|it| format!("owned by {}", uid(it)),
        &|it| format!("A=x{}\nHOST={}\nB=x{}", token(), host(it), token()),
        &|it| format!("https://x{}.{}.example.com", token(), host(it)),
    ];
    for form in forms {
        let verdict = after_a_failed_read(form).await;
        assert_eq!(kind(&verdict), Some(WrongState), "{verdict:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_random_value_of_any_form_is_no_difference() {
    fn letters(from: &str, count: usize) -> String {
        (0..count).filter_map(|_| fastrand::choice(from.bytes())).map(char::from).collect()
    }
    let forms: [fn() -> Value; 6] = [
        || letters("abc123+/=-_ !", 12).into(),
        || letters("0123456789abcdef", 4).into(),
        || format!("{:?}", (0..64).map(|_| fastrand::u8(..)).collect::<Vec<_>>()).into(),
        || format!("postgres://app:{:x}@db/app", fastrand::u32(..)).into(),
        || format!("took {:?}", std::time::Duration::from_nanos(fastrand::u64(..1 << 30))).into(),
        || format!("{}-{}", fastrand::u16(..), letters("bcdf2456", 5)).into(),
    ];
    for form in forms.iter().cycle().take(forms.len() * usize::try_from(rounds()).unwrap()) {
        passes(async |thing, client| {
            let secret: Secret = child(&thing, "a", json!({"stringData": {"value": form()}}));
            done_if(Class::AlreadyExists, create(&client, &secret).await)?;
            store_once(&thing, &client, form().as_str().unwrap().into()).await
        })
        .await;
    }
}

/// It makes two children in any order, and throws away the error for "optional".
async fn in_any_order(
    thing: Arc<Thing>,
    client: Client,
    name: fn(&Thing, &str) -> String,
) -> Result<()> {
    if thing.status.is_none() {
        for part in HashSet::from(["needed", "optional"]) {
            let mut map: ConfigMap = child(&thing, "", json!({"data": {"part": part}}));
            map.metadata.name = Some(name(&thing, part));
            let applied = apply(&client, &map).await;
            if part == "needed" {
                applied?;
            }
        }
        merge_status(&client, json!({"done": true})).await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn each_request_is_failed_whatever_its_name_and_its_place() {
    let names: [fn(&Thing, &str) -> String; 2] = [
        |thing, part| format!("{part}-{}", thing.uid().unwrap()),
        |thing, part| {
            format!(
                "a{:x}",
                thing
                    .uid()
                    .unwrap()
                    .bytes()
                    .chain(part.bytes())
                    .fold(0_u64, |hash, it| hash.wrapping_mul(31) ^ u64::from(it))
            )
        },
    ];
    for name in names {
        // Only the children show the bug, and only if the fault hits the right one.
        let has_both = async |client| {
            let all = api::<ConfigMap>(&client).list(&kube::api::ListParams::default()).await?;
            anyhow::ensure!(all.items.len() == 2);
            Ok(())
        };
        for _ in 0..5 * rounds() {
            let pass = async |thing, client| in_any_order(thing, client, name).await;
            let verdict = new().verify(has_both).reconcile(cached, pass).await;
            assert_eq!(kind(&verdict), Some(WrongState), "{verdict:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bug_that_needs_one_order_is_found_each_time() {
    // It takes one child for the sign that all are there.
    let pass = async |thing: Arc<Thing>, client, is_careful| {
        if is_careful || api::<ConfigMap>(&client).get_opt("x").await?.is_none() {
            for name in HashSet::from(["x", "y"]) {
                apply(&client, &config(&thing, name)).await?;
            }
        }
        Ok::<_, kube::Error>(())
    };
    for _ in 0..5 * rounds() {
        let verdict =
            new().reconcile(cached, async |it, client| pass(it, client, false).await).await;
        assert_eq!(kind(&verdict), Some(WrongState), "{verdict:?}");
    }
    let report = new().reconcile(cached, async |it, client| pass(it, client, true).await).await;
    assert!(report.as_ref().unwrap().to_string().contains("order of requests"), "{report:?}");
}
