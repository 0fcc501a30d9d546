//! An API server in memory: objects of any kind, with resourceVersions, the status subresource,
//! merge patches and finalizers. It has no watches, schemas, selectors or admission.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::request::Parts;
use http::{Method, Request};
use kube::Client;
use kube::client::Body;
use serde_json::{Value, json};

use crate::replies::{self, Reply};

/// Lets other tasks run between a read and its write, as a network would.
const LATENCY: Duration = Duration::from_millis(1);

pub(crate) fn client(namespace: &str) -> Client {
    let store = Arc::new(Mutex::new(Store::default()));
    let service = tower::service_fn(move |request: Request<Body>| {
        let store = Arc::clone(&store);
        async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
            tokio::time::sleep(LATENCY).await;
            let served = store.lock().unwrap().serve(&head, body);
            let code = if head.method == Method::POST { 201 } else { 200 };
            let reply = served.map_or_else(|refusal| refusal, |object| reply(code, &object));
            Ok::<_, tower::BoxError>(reply.response()?)
        }
    });
    Client::new(service, namespace)
}

#[derive(Default)]
struct Store {
    /// By collection and name.
    objects: BTreeMap<(String, String), Value>,
    version: u64,
}

/// What a path names.
struct Target<'a> {
    collection: String,
    namespace: Option<&'a str>,
    plural: &'a str,
    name: &'a str,
    subresource: Option<&'a str>,
}

impl Store {
    fn serve(&mut self, head: &Parts, body: Value) -> Result<Value, Reply> {
        let target = Target::of(head.uri.path()).ok_or_else(|| replies::named("no-such-api"))?;
        let query = head.uri.query().unwrap_or_default();
        let is_merge =
            head.headers.get("content-type").is_some_and(|it| it == "application/merge-patch+json");
        match (&head.method, target.name, target.subresource) {
            _ if query.contains("watch=")
                || query.contains("Selector=")
                || query.contains("dryRun=") =>
            {
                Err(unsupported(head))
            }
            (&Method::GET, "", _) => Ok(self.list(&target)),
            (&Method::POST, "", _) => self.create(&target, body),
            (&Method::GET, _, None | Some("status")) => self.get(&target),
            (&Method::PUT, _, None | Some("status")) => self.update(&target, body),
            (&Method::PATCH, _, None | Some("status")) if is_merge => {
                let mut object = self.get(&target)?;
                json_patch::merge(&mut object, &body);
                self.update(&target, object)
            }
            (&Method::DELETE, name, None) if !name.is_empty() => {
                let mut object = self.get(&target)?;
                object["metadata"]["deletionTimestamp"] = "2000-01-01T00:00:00Z".into();
                Ok(self.save(&target, object))
            }
            _ => Err(unsupported(head)),
        }
    }

    fn get(&self, target: &Target<'_>) -> Result<Value, Reply> {
        self.objects.get(&target.key()).cloned().ok_or_else(|| target.refusal("not-found"))
    }

    fn list(&self, target: &Target<'_>) -> Value {
        let items =
            self.objects.iter().filter(|((collection, _), _)| *collection == target.collection);
        let items: Vec<_> = items.map(|(_, object)| object).collect();
        json!({"metadata": {"resourceVersion": self.version.to_string()}, "items": items})
    }

    fn create(&mut self, collection: &Target<'_>, mut object: Value) -> Result<Value, Reply> {
        if let Some(namespace) = collection.namespace {
            self.get(&Target::of(&format!("/api/v1/namespaces/{namespace}")).unwrap())?;
            object["metadata"]["namespace"] = namespace.into();
        }
        let name = object["metadata"]["name"]
            .as_str()
            .ok_or_else(|| replies::named("invalid"))?
            .to_owned();
        let target =
            Target { name: &name, collection: collection.collection.clone(), ..*collection };
        if self.get(&target).is_ok() {
            return Err(target.refusal("already-exists"));
        }
        object["metadata"]["uid"] = format!("uid-{}", self.version).into();
        Ok(self.save(&target, with_field(object, "status", &Value::Null)))
    }

    fn update(&mut self, target: &Target<'_>, mut sent: Value) -> Result<Value, Reply> {
        let old = self.get(target)?;
        let version = &sent["metadata"]["resourceVersion"];
        if !version.is_null() && *version != old["metadata"]["resourceVersion"] {
            return Err(target.refusal("stale-replace"));
        }
        for field in ["resourceVersion", "uid", "namespace", "deletionTimestamp"] {
            sent["metadata"] = with_field(sent["metadata"].take(), field, &old["metadata"]);
        }
        let new = match target.subresource {
            Some(_) => with_field(old.clone(), "status", &sent),
            None => with_field(sent, "status", &old),
        };
        Ok(if new == old { old } else { self.save(target, new) })
    }

    fn save(&mut self, target: &Target<'_>, mut object: Value) -> Value {
        self.version += 1;
        let metadata = &mut object["metadata"];
        metadata["resourceVersion"] = self.version.to_string().into();
        if metadata.get("deletionTimestamp").is_some() && metadata["finalizers"].get(0).is_none() {
            self.objects.remove(&target.key());
        } else {
            self.objects.insert(target.key(), object.clone());
        }
        object
    }
}

impl<'a> Target<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let (group, rest) = match parts[..] {
            ["api", _, ref rest @ ..] => ("", rest),
            ["apis", group, _, ref rest @ ..] => (group, rest),
            _ => return None,
        };
        let (namespace, rest) = match *rest {
            ["namespaces", namespace, ref rest @ ..] if !rest.is_empty() => (Some(namespace), rest),
            _ => (None, rest),
        };
        let plural = *rest.first()?;
        Some(Self {
            collection: format!("{group}/{}/{plural}", namespace.unwrap_or_default()),
            namespace,
            plural,
            name: rest.get(1).copied().unwrap_or_default(),
            subresource: rest.get(2).copied(),
        })
    }

    fn key(&self) -> (String, String) {
        (self.collection.clone(), self.name.to_owned())
    }

    /// A captured reply, which is about the config map "a", made to be about this object.
    fn refusal(&self, captured: &str) -> Reply {
        let captured = replies::named(captured);
        let mut status: Value = serde_json::from_str(&captured.body).unwrap();
        let subject = format!("{} {:?}", self.plural, self.name);
        status["message"] =
            status["message"].as_str().unwrap().replace("configmaps \"a\"", &subject).into();
        status["details"] = json!({"name": self.name, "kind": self.plural});
        reply(captured.http, &status)
    }
}

/// `object`, with `field` as `source` has it or lacks it.
fn with_field(mut object: Value, field: &str, source: &Value) -> Value {
    match source.get(field) {
        Some(value) => object[field] = value.clone(),
        None => drop(object.as_object_mut().and_then(|fields| fields.remove(field))),
    }
    object
}

fn unsupported(head: &Parts) -> Reply {
    let message = format!(
        "the in-memory cluster can't serve {} {}: use scripts/with-apiserver",
        head.method, head.uri
    );
    reply(
        405,
        &json!({"status": "Failure", "reason": "MethodNotAllowed", "code": 405, "message": message}),
    )
}

fn reply(http: u16, body: &Value) -> Reply {
    Reply { name: String::new(), class: String::new(), http, body: body.to_string() }
}
