//! The in-memory server and the real one get the same random requests, and must answer alike.
//! `AGREE_SEED` and `AGREE_ROUNDS` widen the search.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use fastrand::Rng;
use http::{Method, Request};
use serde_json::{Value, json};
use test_cluster::Cluster;

use crate::thing;

#[derive(Clone, Copy)]
struct Kind {
    api_version: &'static str,
    name: &'static str,
    plural: &'static str,
}

const CONFIG_MAP: Kind = Kind { api_version: "v1", name: "ConfigMap", plural: "configmaps" };
const THING: Kind = Kind { api_version: "retry.example.com/v1", name: "Thing", plural: "things" };

/// One server, with the versions and UIDs that it has given out, which the requests refer to.
struct Side {
    cluster: Cluster,
    kind: Kind,
    versions: Vec<Value>,
    uids: Vec<Value>,
    /// The last that was seen of each object.
    objects: BTreeMap<String, Value>,
}

/// A reply, with each version and UID replaced by its place in the order that they were first seen.
#[derive(Debug, PartialEq)]
struct Seen {
    code: u16,
    body: Value,
}

impl Side {
    fn new(cluster: Cluster, kind: Kind) -> Self {
        let (versions, uids) =
            (vec![json!("1")], vec![json!("00000000-0000-0000-0000-000000000000")]);
        Self { cluster, kind, versions, uids, objects: BTreeMap::new() }
    }

    async fn send(&mut self, method: Method, rest: &str, mime: &str, body: &Value) -> Result<Seen> {
        let Kind { api_version, plural, .. } = self.kind;
        let root = if api_version == "v1" { "api" } else { "apis" };
        let url =
            format!("/{root}/{api_version}/namespaces/{}/{plural}{rest}", self.cluster.namespace());
        let request = Request::builder().method(method).uri(url).header("content-type", mime);
        let reply =
            self.cluster.client().send(request.body(body.to_string().into_bytes().into())?).await?;
        let code = reply.status().as_u16();
        let mut body: Value = serde_json::from_slice(&reply.into_body().collect_bytes().await?)?;
        if body["kind"] == "Status" {
            let reason = body["reason"].as_str().unwrap_or_default();
            return Ok(Seen { code, body: json!([body["status"], reason]) });
        }
        if !rest.contains("dryRun") {
            let name = body["metadata"]["name"].as_str().unwrap_or_default();
            if let Some(old) = self.objects.insert(name.into(), body.clone()) {
                self.excuse_managed_fields(&old, &body);
            }
        }
        let metadata = body["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| {
            !["managedFields", "namespace", "creationTimestamp"].contains(&&**key)
        });
        metadata.entry("deletionTimestamp").and_modify(|it| *it = true.into());
        for (field, known) in [("resourceVersion", &mut self.versions), ("uid", &mut self.uids)] {
            metadata.entry(field).and_modify(|value| {
                if !known.contains(value) {
                    known.push(value.clone());
                }
                *value = known.iter().position(|it| it == value).into();
            });
        }
        Ok(Seen { code, body })
    }

    /// The in-memory server has no `managedFields`, so a version that changes only those is not new.
    fn excuse_managed_fields(&mut self, old: &Value, new: &Value) {
        let mut rest = new.clone();
        for field in ["managedFields", "resourceVersion"] {
            rest["metadata"][field] = old["metadata"][field].clone();
        }
        let mut old = old.clone();
        old["metadata"]["managedFields"] = rest["metadata"]["managedFields"].clone();
        if rest == old && old["metadata"]["managedFields"] != new["metadata"]["managedFields"] {
            let known = self.versions.iter_mut();
            known
                .filter(|it| **it == old["metadata"]["resourceVersion"])
                .for_each(|it| *it = new["metadata"]["resourceVersion"].clone());
        }
    }

    /// The current value, an old one, or none.
    fn pick(&self, rng: &mut Rng, name: &str, field: &str) -> Value {
        let known = if field == "uid" { &self.uids } else { &self.versions };
        match rng.u8(..8) {
            0 => known[rng.usize(..known.len())].clone(),
            1 | 2 => Value::Null,
            _ => self.objects.get(name).map_or(Value::Null, |it| it["metadata"][field].clone()),
        }
    }

    fn fields(&self, rng: &mut Rng) -> Value {
        let text = |rng: &mut Rng| json!(([Some("x"), Some("y"), None][rng.usize(..3)]));
        let some =
            |rng: &mut Rng, value: Value| [value, json!({}), Value::Null][rng.usize(..3)].clone();
        let finalizers = [json!(["a.b/c"]), json!(["a.b/c", "a.b/d"]), json!([]), Value::Null];
        let mut object = json!({"metadata": {}});
        if rng.bool() {
            object["metadata"]["labels"] = some(rng, json!({"k": "v"}));
        }
        if rng.bool() {
            object["metadata"]["finalizers"] = finalizers[rng.usize(..4)].clone();
        }
        if self.kind.plural == "configmaps" {
            let data = json!({"k": (["x", "y"][rng.usize(..2)])});
            object["data"] = some(rng, data);
            return object;
        }
        for part in ["spec", "status"] {
            if rng.bool() {
                object[part] = json!({"k": text(rng), "list": [{"k": text(rng)}, text(rng)]});
            }
        }
        object
    }

    /// Sends one random request. Equal `rng`s send equal ones, but for versions and UIDs.
    async fn step(&mut self, mut rng: Rng) -> Result<(String, Seen)> {
        let rng = &mut rng;
        let name = ["a", "b"][rng.usize(..2)];
        let (version, uid) = (self.pick(rng, name, "resourceVersion"), self.pick(rng, name, "uid"));
        let part = if rng.u8(..4) == 0 { "/status" } else { "" };
        let query = if rng.u8(..10) == 0 { "?dryRun=All" } else { "" };
        let path = format!("/{name}{part}{query}");
        let mut object = self.fields(rng);
        let mut merge = object.clone();
        (object["apiVersion"], object["kind"]) =
            (self.kind.api_version.into(), self.kind.name.into());
        object["metadata"]["name"] = if rng.u8(..20) == 0 { "b" } else { name }.into();

        let (method, path, mime, body) = match rng.u8(..9) {
            0 | 1 => {
                if rng.u8(..10) == 0 {
                    (object["metadata"]["resourceVersion"], object["metadata"]["uid"]) =
                        (version, uid);
                }
                (Method::POST, query.to_owned(), "application/json", object)
            }
            2 | 3 => {
                (object["metadata"]["resourceVersion"], object["metadata"]["uid"]) = (version, uid);
                (Method::PUT, path, "application/json", object)
            }
            4 | 5 => {
                for (field, value) in [("resourceVersion", version), ("uid", uid)] {
                    if rng.u8(..3) == 0 {
                        merge["metadata"][field] = value;
                    }
                }
                (Method::PATCH, path, "application/merge-patch+json", merge)
            }
            6 | 7 => {
                let map = if self.kind.plural == "configmaps" { "/data" } else { "/spec" };
                let operation = |rng: &mut Rng| {
                    let (path, value) = [
                        (format!("{map}/k"), json!("x")),
                        (format!("{map}/other"), json!("y")),
                        (map.to_owned(), json!({"k": "y"})),
                        ("/metadata/finalizers/0".to_owned(), json!("a.b/c")),
                    ][rng.usize(..4)]
                    .clone();
                    match rng.u8(..6) {
                        0 => json!({"op": "test", "path": path, "value": null}),
                        1 => json!({"op": "remove", "path": path}),
                        2 => {
                            json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
                        }
                        op => {
                            json!({"op": (["test", "add", "replace"][usize::from(op - 3)]), "path": path, "value": value})
                        }
                    }
                };
                let operations = (0..rng.u8(1..3)).map(|_| operation(rng)).collect();
                (Method::PATCH, path, "application/json-patch+json", operations)
            }
            _ => {
                let mut options =
                    json!({"preconditions": {"uid": uid, "resourceVersion": version}});
                if !query.is_empty() {
                    options["dryRun"] = json!(["All"]);
                }
                (Method::DELETE, format!("/{name}{query}"), "application/json", options)
            }
        };
        Ok((format!("{method} {path} {body}"), self.send(method, &path, mime, &body).await?))
    }
}

#[tokio::test]
#[ignore = "needs a real API server to compare with: run it under scripts/with-apiserver"]
async fn both_servers_answer_alike_and_store_the_same() -> Result<()> {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first: u64 = setting("AGREE_SEED", 0);
    let (mut codes, mut differences) = (BTreeSet::new(), Vec::new());
    for seed in first..first + setting("AGREE_ROUNDS", 30) {
        'kinds: for kind in [CONFIG_MAP, THING] {
            let mut real = Side::new(thing::cluster().await?, kind);
            assert!(!real.cluster.is_in_memory(), "run this under scripts/with-apiserver");
            let mut memory = Side::new(Cluster::in_memory().await?, kind);
            let mut rng = Rng::with_seed(seed);
            for _ in 0..50 {
                let (step, old) = (rng.fork(), json!(real.objects));
                let (request, seen) = real.step(step.clone()).await?;
                codes.insert(seen.code);
                let mut both = vec![(seen, memory.step(step).await?.1)];
                for path in ["/a", "/b"] {
                    let real = real.send(Method::GET, path, "", &Value::Null).await?;
                    both.push((real, memory.send(Method::GET, path, "", &Value::Null).await?));
                }
                if let Some((real, memory)) = both.iter().find(|(real, memory)| real != memory) {
                    let [real, memory] =
                        [real, memory].map(|it| format!("{} {}", it.code, it.body));
                    differences.push(format!(
                        "seed {seed}: {request}\n  real {real}\n  ours {memory}\n  with {old}"
                    ));
                    continue 'kinds;
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(codes.is_superset(&[200, 201, 400, 404, 409, 422].into()), "{codes:?}");
    Ok(())
}
