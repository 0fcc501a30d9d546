//! Each verb, on every built-in kind that the real server lists.

use std::time::Duration;

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};
use test_cluster::SpareServer;

use super::pair::{Ask, Pair, Side};
use super::requests::json_merge;
use crate::table::published::{Published, Resource};

/// The real server's own controllers write the status of these, some time after each request.
const RESTLESS: [&str; 4] =
    ["apiservices", "customresourcedefinitions", "flowschemas", "validatingadmissionpolicies"];

/// `sample` is a valid object, and a change to it that the server may refuse.
fn sweep(pair: &mut Pair, resource: &Resource, sample: &Value) -> Result<Vec<String>> {
    let mut object = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "sweep"}});
    json_merge(&mut object, &sample[0]);
    let all = resource.url("sweep");
    let one = format!("{all}/{}", object["metadata"]["name"].as_str().unwrap());
    let label = |value| json!({"metadata": {"labels": {"k": value}, "annotations": {"k": value}}});
    let with = |change: &Value| {
        let mut changed = object.clone();
        json_merge(&mut changed, change);
        changed
    };
    let other_scope = if resource.is_namespaced {
        all.replace("/namespaces/sweep", "")
    } else {
        format!("{}namespaces/sweep/{}", all.trim_end_matches(&resource.plural), resource.plural)
    };
    let now = json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0});
    let mut bare = object.clone();
    bare.as_object_mut()
        .unwrap()
        .retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&&**key));
    let asks = [
        Ask::new(Method::POST, other_scope, object.clone()),
        Ask::patch("apply", format!("{one}?fieldManager=m&dryRun=All"), bare),
        Ask::new(Method::PUT, format!("{one}?dryRun=All"), object.clone()),
        Ask::new(
            Method::PUT,
            &one,
            with(&json!({"metadata": {"uid": "gone", "resourceVersion": "1"}})),
        ),
        Ask::new(Method::POST, &all, object.clone()),
        Ask::new(Method::POST, &all, object.clone()),
        Ask::new(Method::PUT, &one, with(&label("put"))),
        Ask::patch("merge", &one, label("merge")),
        Ask::patch("merge", &one, sample[1].clone()),
        Ask::patch(
            "json",
            &one,
            json!([{"op": "add", "path": "/metadata/labels/j", "value": "json"}]),
        ),
        Ask::patch("strategic-merge", &one, label("strategic")),
        Ask::patch("apply", format!("{one}?fieldManager=m"), with(&label("apply"))),
        Ask::patch("apply", format!("{one}?fieldManager=m&force=true"), with(&label("apply"))),
        Ask::patch("merge", format!("{one}/status"), label("status")),
        Ask::patch("merge", format!("{one}/scale"), json!({"spec": {"replicas": 3}})),
        Ask::get(format!("{all}?labelSelector=j")),
        Ask::new(Method::DELETE, format!("{all}?labelSelector=j"), json!({"dryRun": ["All"]})),
        Ask::new(Method::DELETE, &one, json!({})),
        Ask::new(Method::DELETE, &one, now),
    ];

    let is_restless = RESTLESS.contains(&&*resource.plural);
    let (mut found, mut has_created) = (Vec::new(), false);
    // For a namespace, that path names a kind inside it.
    let asks = asks.iter().filter(|it| it.url != "/api/v1/namespaces/other/scale");
    for ask in asks.flat_map(|ask| [ask.clone(), Ask::get(&one)]) {
        let [mut real, mut ours] = [pair.real.send(&ask)?, pair.ours.send(&ask)?];
        has_created |= ask.method == Method::POST && real.code == 201;
        for body in [&mut real.body, &mut ours.body] {
            let is_list = body.get("items").is_some();
            let object = body.pointer_mut(if is_list { "/items/0" } else { "" });
            object.into_iter().filter(|it| it.is_object()).for_each(|it| settle(it, is_restless));
        }
        found.extend(real.difference(&ours).map(|it| format!("{ask}\n    {it}")));
        if ask.body == sample[1] && wording(&real.message) != wording(&ours.message) {
            found.push(format!("{ask}\n    real {}\n    ours {}", real.message, ours.message));
        }
        // A real server removes a CRD a moment after its delete.
        let is_last =
            ask.method == Method::DELETE && ask.url == one && resource.plural == RESTLESS[1];
        if !found.is_empty() || is_last {
            break;
        }
        if is_restless && ask.method != Method::GET {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    assert!(has_created || !found.is_empty(), "the sample of {} is not valid", resource.plural);
    Ok(found)
}

/// The start and the end of a refusal, which operators match on. The value between them is in Go's form.
fn wording(message: &str) -> [&str; 2] {
    let line = message.split("\\n").next().unwrap().trim_end_matches('"');
    [line.split(": ").next().unwrap(), line.rsplit(": ").next().unwrap()]
}

/// Leaves out the versions, which the seeded test compares, and what controllers write.
fn settle(object: &mut Value, is_restless: bool) {
    object["metadata"]["resourceVersion"].take();
    if object["spec"]["signerName"].is_string() {
        // The in-memory server has no users.
        object["spec"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["username", "uid", "groups"].contains(&&**key));
    }
    if is_restless {
        object["status"].take();
        object["metadata"]["managedFields"]
            .as_object_mut()
            .unwrap()
            .retain(|who, _| !who.ends_with("status"));
    }
}

#[test]
#[ignore = "needs a real API server to compare with: run it under scripts/with-apiserver"]
fn each_verb_on_every_built_in_kind_gets_the_same_answer() -> Result<()> {
    // Objects such as an API service would trouble the other tests.
    let runtime = tokio::runtime::Runtime::new()?;
    let (spare, published) = runtime.block_on(async {
        let spare = SpareServer::start().await?;
        let published = Published::read(&test_cluster::config("admin").await?.try_into()?).await?;
        anyhow::Ok((spare, published))
    })?;
    let mut pair =
        Pair { real: Side::real(async || spare.config().await)?, ours: Side::in_memory()? };
    let samples: Value = serde_json::from_str(include_str!("samples.json"))?;
    pair.add_namespace("sweep")?;

    let mut differences = Vec::new();
    for resource in &published.resources {
        if resource.type_name.is_empty() {
            let (code, reply) =
                pair.ours.raw(&Ask::new(Method::POST, resource.url("sweep"), json!({})))?;
            assert!(
                code == 405 && reply["message"].to_string().contains("doesn't support"),
                "{reply}"
            );
            continue;
        }
        let in_version = &samples[format!("{} {}", resource.api_version, resource.plural)];
        let sample = if in_version.is_null() { &samples[&resource.plural] } else { in_version };
        assert!(sample.is_array(), "samples.json has no {}", resource.plural);
        for side in [&mut pair.real, &mut pair.ours] {
            side.forget();
        }
        differences.extend(sweep(&mut pair, resource, sample)?);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}
