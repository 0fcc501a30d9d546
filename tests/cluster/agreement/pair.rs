//! Both servers, and their replies in a form that can be compared.

use std::collections::BTreeMap;

use anyhow::Result;
use http::{Method, Request};
use kube::{Client, Config};
use retry_testkit::Server;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

#[derive(Clone)]
pub struct Ask {
    pub method: Method,
    pub url: String,
    /// The type of a patch, such as `merge`.
    pub patch: &'static str,
    pub body: Value,
}

impl Ask {
    pub fn new(method: Method, url: impl Into<String>, body: Value) -> Self {
        Self { method, url: url.into(), patch: "", body }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new(Method::GET, url, Value::Null)
    }

    pub fn patch(patch: &'static str, url: impl Into<String>, body: Value) -> Self {
        Self { patch, ..Self::new(Method::PATCH, url, body) }
    }
}

impl std::fmt::Display for Ask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {} {}", self.method, self.patch, self.url, self.body)
    }
}

/// One server, with the versions and UIDs that it has given out, which requests refer to.
pub struct Side {
    client: Client,
    runtime: Runtime,
    is_real: bool,
    pub versions: Vec<Value>,
    pub uids: Vec<Value>,
    /// The last that a read showed of each object, by its URL.
    pub objects: BTreeMap<String, Value>,
}

impl Side {
    /// Its clock is paused, so no delete is finished for it, as none is with no controllers.
    pub fn in_memory() -> Result<Self> {
        Self::new(false, async || Ok(Client::new(Server::new(), "default")))
    }

    pub fn real(config: impl AsyncFnOnce() -> Result<Config>) -> Result<Self> {
        Self::new(true, async || Ok(config().await?.try_into()?))
    }

    fn new(is_real: bool, connect: impl AsyncFnOnce() -> Result<Client>) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().start_paused(!is_real).build()?;
        let client = runtime.block_on(connect())?;
        let mut side = Self {
            client,
            runtime,
            is_real,
            versions: Vec::new(),
            uids: Vec::new(),
            objects: BTreeMap::new(),
        };
        side.forget();
        Ok(side)
    }

    /// Leaves it knowing one version and one UID, which no object has.
    pub fn forget(&mut self) {
        self.versions = vec![json!("999999999")];
        self.uids = vec![json!("00000000-0000-0000-0000-000000000000")];
        self.objects.clear();
    }

    pub fn raw(&self, ask: &Ask) -> Result<(u16, Value)> {
        let mime = match ask.patch {
            "" => "application/json".to_owned(),
            "apply" => "application/apply-patch+yaml".to_owned(),
            patch => format!("application/{patch}-patch+json"),
        };
        let body = if ask.body.is_null() { String::new() } else { ask.body.to_string() };
        let request =
            Request::builder().method(&ask.method).uri(&ask.url).header("content-type", mime);
        let (code, lines) = self.exchange(request.body(body.into_bytes())?)?;
        Ok((code, lines.into_iter().next().unwrap_or_default()))
    }

    /// The reply's code, and each JSON value in it.
    pub fn exchange(&self, request: Request<Vec<u8>>) -> Result<(u16, Vec<Value>)> {
        self.runtime.block_on(async {
            let reply = self.client.send(request.map(Into::into)).await?;
            let code = reply.status().as_u16();
            let body = reply.into_body().collect_bytes().await?;
            let values = serde_json::Deserializer::from_slice(&body).into_iter();
            Ok((code, values.map_while(Result::ok).collect()))
        })
    }

    /// Reads a watch to its end. `{start}` in the URL is the first version that a reply has shown.
    pub fn watch(&mut self, url: &str, accept: &str) -> Result<Seen> {
        let url = url.replace("{start}", self.versions[1].as_str().unwrap());
        let (code, mut events) =
            self.exchange(Request::get(url).header("accept", accept).body(Vec::new())?)?;
        if code >= 400 {
            return Ok(Seen {
                code,
                body: refusal(&events[0]),
                message: events[0]["message"].to_string(),
            });
        }
        // A real server sends these when it likes.
        events.retain(|it| {
            it["type"] != "BOOKMARK" || it["object"]["metadata"]["annotations"].is_object()
        });
        for event in &mut events {
            match event["type"].as_str() {
                Some("ERROR") => event["object"] = refusal(&event["object"]),
                // Its version counts the writes of other tests, and a real one has its kind's empty fields.
                Some("BOOKMARK") => {
                    let object = &event["object"];
                    let kept = json!({"type": [object["apiVersion"], object["kind"]], "marks": object["metadata"]["annotations"]});
                    event["object"] = kept;
                }
                _ => self.tidy(&mut event["object"]),
            }
        }
        Ok(Seen { code, body: events.into(), message: String::new() })
    }

    pub fn send(&mut self, ask: &Ask) -> Result<Seen> {
        let (code, mut body) = self.raw(ask)?;
        if code >= 400 {
            self.objects.retain(|url, _| ask.method != Method::GET || *url != ask.url);
            return Ok(Seen { code, body: refusal(&body), message: body["message"].to_string() });
        }
        if body["kind"] == "Scale" {
            // The next read of the object compares it.
            body["metadata"]["resourceVersion"].take();
        }
        let metadata = &body["metadata"];
        if [Method::PUT, Method::PATCH].contains(&ask.method)
            && metadata["deletionGracePeriodSeconds"] == 0
            && metadata["finalizers"][0].is_null()
        {
            // The write removed the object, so the reply wasn't read back from etcd, and is half decoded.
            return Ok(Seen { code, body: "removed".into(), message: String::new() });
        }
        let url = ask.url.split('?').next().unwrap().trim_end_matches("/status");
        let is_gone = ask.method == Method::DELETE && self.raw(&Ask::get(url))?.0 == 404;
        let is_stored = !is_gone && !ask.url.contains("dryRun");
        if let Some(old) = self.objects.get(url).cloned().filter(|_| is_stored) {
            self.excuse_empty_change(&old, &body);
        }
        if ask.method == Method::GET {
            self.objects.insert(ask.url.clone(), body.clone());
        }
        if let Some(items) = body.get_mut("items").and_then(Value::as_array_mut) {
            for item in items {
                self.tidy(item);
            }
            // With no CRD, a kind's name isn't known.
            if ask.url.contains("/blobs") {
                body["kind"].take();
            }
            body["metadata"] = json!({"left": body["metadata"]["remainingItemCount"]});
        } else if body["kind"] == "Status" {
            body = body["status"].take();
        } else {
            self.tidy(&mut body);
        }
        Ok(Seen { code, body, message: String::new() })
    }

    /// A real server may give a new version where nothing changes but a manager's time, or how the
    /// object is spelled in etcd. That version is taken for the old one.
    fn excuse_empty_change(&mut self, old: &Value, new: &Value) {
        let [was, is] = [old, new].map(|it| {
            let mut object = it.clone();
            object["metadata"]["resourceVersion"].take();
            object["metadata"]["managedFields"] = owners(&object);
            object
        });
        if was == is && self.is_real {
            let known =
                self.versions.iter_mut().filter(|it| **it == old["metadata"]["resourceVersion"]);
            known.for_each(|it| *it = new["metadata"]["resourceVersion"].clone());
        }
    }

    /// Each version and UID becomes its place in the order that they were first seen.
    fn tidy(&mut self, object: &mut Value) {
        object["metadata"]["managedFields"] = owners(object);
        for (field, known) in [("resourceVersion", &mut self.versions), ("uid", &mut self.uids)] {
            let value = &mut object["metadata"][field];
            if !known.contains(value) && !value.is_null() {
                known.push(value.clone());
            }
            *value = known.iter().position(|it| it == value).into();
        }
        blank_chance("", object);
    }
}

/// With no times, and in one order.
fn owners(object: &Value) -> Value {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let each = entries.map(|it| {
        let who = ["manager", "operation", "apiVersion", "subresource"]
            .map(|key| it[key].as_str().unwrap_or("-"));
        (who.join(" "), it["fieldsV1"].clone())
    });
    each.collect()
}

/// The clock and the server's random choices.
fn blank_chance(key: &str, value: &mut Value) {
    let is_chance =
        ["Timestamp", "TransitionTime", "controller-uid", "clusterIP", "clusterIPs", "nodePort"];
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| blank_chance(key, it)),
        Value::Array(items) => items.iter_mut().for_each(|it| blank_chance(key, it)),
        _ if value.is_null() || value == "None" => {}
        _ if is_chance.iter().any(|it| key.ends_with(it)) => *value = "(chance)".into(),
        _ => {}
    }
}

/// Its reason, its class, and for an apply, each field and its owner.
fn refusal(status: &Value) -> Value {
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    let owned = causes.filter(|it| it["reason"] == "FieldManagerConflict");
    let mut owned: Vec<_> = owned.map(|it| format!("{} {}", it["field"], it["message"])).collect();
    owned.sort();
    let code = status["code"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(404);
    let class = retry_runtime::__private::class_of_reply(code, status);
    json!([
        status["reason"].as_str().unwrap_or(if code == 404 { "NotFound" } else { "" }),
        class.as_str(),
        owned
    ])
}

pub struct Seen {
    pub code: u16,
    pub body: Value,
    pub message: String,
}

impl Seen {
    /// How the in-memory server's reply differs from this real one.
    pub fn difference(&self, ours: &Self) -> Option<String> {
        if self.code != ours.code {
            return Some(format!(
                "real {} {}, ours {} {}",
                self.code, self.message, ours.code, ours.message
            ));
        }
        let found = first_difference(&self.body, &ours.body)?;
        Some(format!("{found} {} {}", self.message, ours.message))
    }
}

fn first_difference(real: &Value, ours: &Value) -> Option<String> {
    let inside = match (real, ours) {
        _ if real == ours => return None,
        (Value::Object(one), Value::Object(other)) => {
            let mut keys = one.keys().chain(other.keys());
            keys.find_map(|key| {
                Some(format!("/{key}{}", first_difference(&real[key], &ours[key])?))
            })
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => (0..one.len())
            .find_map(|at| Some(format!("/{at}{}", first_difference(&one[at], &other[at])?))),
        _ => None,
    };
    inside.or(Some(format!(": real {real}, ours {ours}")))
}

pub struct Pair {
    pub real: Side,
    pub ours: Side,
}

impl Pair {
    /// Sends each server what `ask` makes for it. Gives the real code, and the difference if any.
    pub fn compare(&mut self, ask: impl Fn(&Side) -> Ask) -> Result<(u16, Option<String>)> {
        let (to_real, to_ours) = (ask(&self.real), ask(&self.ours));
        let real = match self.real.send(&to_real) {
            // Its handler panics on a few odd patches. The next reads show that it stored nothing.
            Err(_) if to_real.method == Method::PATCH => {
                eprintln!("the real server hung up on {to_real}");
                return Ok((0, None));
            }
            real => real?,
        };
        let ours = self.ours.send(&to_ours)?;
        Ok((real.code, real.difference(&ours).map(|it| format!("{to_real}\n    {it}"))))
    }

    /// Gives both a namespace of that name.
    pub fn add_namespace(&self, name: &str) -> Result<()> {
        let ask = Ask::new(Method::POST, "/api/v1/namespaces", json!({"metadata": {"name": name}}));
        anyhow::ensure!([self.real.raw(&ask)?.0, self.ours.raw(&ask)?.0] == [201; 2]);
        Ok(())
    }
}
