//! Random requests. Equal generators give both servers equal ones, but for what each has stored.

use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};

use super::pair::{Ask, Side};
use super::templates::Kind;

pub struct Requests<'a> {
    pub kind: &'a Kind,
    pub side: &'a Side,
    pub namespace: &'a str,
    pub rng: Rng,
}

/// They differ from round to round, since a node has no namespace.
pub fn names(namespace: &str) -> [String; 2] {
    ["a", "b"].map(|it| format!("{namespace}-{it}"))
}

impl Requests<'_> {
    fn rarely(&mut self, one_in: u8) -> bool {
        self.rng.u8(..one_in) == 0
    }

    fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn any(mut self) -> Ask {
        let (all, names) = (self.kind.url(self.namespace), names(self.namespace));
        let name = self.choose(&[&names[0], &names[0], &names[0], &names[1]]);
        let url = format!("{all}/{name}");
        let stored = self.side.objects.get(&url).cloned().unwrap_or_default();
        let query = self.query();
        let part = self.choose(&["", "", "", "/status"]);
        // The kit refuses to create a Service through its status.
        let part = if stored.is_null() && self.kind.plural == "services" { "" } else { part };
        let (one, whole) = (format!("{url}{part}?{query}"), stored.is_null() || self.rng.bool());
        match self.rng.u8(..24) {
            0..3 => {
                Ask::new(Method::POST, format!("{all}?{query}"), self.named(name, true, &stored))
            }
            3 | 4 => Ask::new(Method::PUT, one, self.named(name, true, &stored)),
            5 | 6 if !stored.is_null() => {
                let mut edited = stored.clone();
                json_merge(&mut edited, &self.partial(&stored));
                Ask::new(Method::PUT, one, edited)
            }
            7..10 => Ask::patch("merge", one, self.partial(&stored)),
            10 | 11 => Ask::patch(
                "json",
                one,
                (0..self.rng.u8(1..3)).map(|_| self.operation(&stored)).collect(),
            ),
            12..15 => {
                let mut patch = self.partial(&stored);
                self.add_directives(&mut patch);
                Ask::patch("strategic-merge", one, patch)
            }
            15 => self.delete(&url, &stored),
            16 => self.on_collection(&all),
            17 if ["deployments", "widgets"].contains(&self.kind.plural) => {
                self.scale(&url, name, &query, &stored)
            }
            _ => {
                let force = self.choose(&["", "&force=true"]);
                Ask::patch("apply", one + force, self.named(name, whole, &stored))
            }
        }
    }

    fn query(&mut self) -> String {
        let manager = self.choose(&["one", "two", "three"]);
        let more = self.choose(&[
            "",
            "",
            "",
            "",
            "",
            "",
            "",
            "",
            "&dryRun=All",
            "&fieldValidation=Strict",
        ]);
        if self.rarely(40) { String::new() } else { format!("fieldManager={manager}{more}") }
    }

    /// The current version or UID, an old one, or none.
    fn known(&mut self, field: &str, stored: &Value) -> Value {
        let known = if field == "uid" { &self.side.uids } else { &self.side.versions };
        match self.rng.u8(..12) {
            0 => self.choose(known),
            1 if field != "uid" => "0".into(),
            1..4 => Value::Null,
            _ => stored["metadata"][field].clone(),
        }
    }

    fn body(&mut self, whole: bool, stored: &Value) -> Value {
        let mut object = self.kind.object(&mut self.rng, whole);
        for field in ["resourceVersion", "uid"] {
            if let Some(value) =
                self.rarely(4).then(|| self.known(field, stored)).filter(|it| !it.is_null())
            {
                object["metadata"][field] = value;
            }
        }
        if self.rarely(30) {
            object["unknown"] = 1.into();
        }
        object
    }

    fn partial(&mut self, stored: &Value) -> Value {
        self.body(false, stored)
    }

    fn named(&mut self, name: &str, whole: bool, stored: &Value) -> Value {
        let mut object = self.body(whole, stored);
        object["apiVersion"] = self.kind.api_version.into();
        if !self.rarely(40) {
            object["kind"] = self.kind.name.into();
        }
        object["metadata"]["name"] =
            if self.rarely(30) { names(self.namespace)[1].clone() } else { name.into() }.into();
        object
    }

    fn operation(&mut self, stored: &Value) -> Value {
        let object = self.kind.object(&mut self.rng, true);
        let (mut path, mut value) = (String::new(), &object);
        while path.is_empty() || path == "/metadata" || !self.rarely(4) {
            let steps: Vec<_> = match value {
                Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
                Value::Array(items) => {
                    items.iter().take(1).map(|it| ("0".to_owned(), it)).collect()
                }
                _ => Vec::new(),
            };
            if steps.is_empty() {
                break;
            }
            let (key, inner) = self.choose(&steps);
            (path, value) = (format!("{path}/{key}"), inner);
        }
        match self.rng.u8(..8) {
            _ if path == "/metadata" => {
                json!({"op": "test", "path": "/kind", "value": self.kind.name})
            }
            0 => json!({"op": "test", "path": path, "value": stored.pointer(&path)}),
            1 => json!({"op": "remove", "path": path}),
            2 => {
                json!({"op": "replace", "path": "/metadata/resourceVersion", "value": self.known("resourceVersion", stored)})
            }
            _ => {
                json!({"op": self.choose(&["test", "add", "add", "replace"]), "path": path, "value": value})
            }
        }
    }

    fn add_directives(&mut self, patch: &mut Value) {
        let finalizers = json!([self.choose(&["a.b/c", "a.b/d"])]);
        let (pointer, key, value) = match self.rng.u8(..12) {
            0 => ("/metadata", "$deleteFromPrimitiveList/finalizers", finalizers),
            1 => ("/metadata/labels", "$patch", self.choose(&["replace", "delete"]).into()),
            2 => ("/metadata/ownerReferences/0", "$patch", "delete".into()),
            3 => (
                "/spec/template/spec/containers/0",
                "$patch",
                self.choose(&["replace", "delete"]).into(),
            ),
            4 => ("/spec/strategy", "$retainKeys", json!(["type"])),
            5 => ("/status/conditions/0", "$patch", "delete".into()),
            6 if patch["metadata"]["ownerReferences"].is_null() => (
                "/metadata",
                "$setElementOrder/ownerReferences",
                json!([{"uid": "2"}, {"uid": "1"}]),
            ),
            _ => return,
        };
        let is_directive = |it: &Value| it.get("$deleteFromPrimitiveList/finalizers").is_some();
        if let Some(place) = patch.pointer_mut(pointer).filter(|it| it.is_object()) {
            place[key] = value;
            // The server would take the two in a random order.
            if is_directive(place) {
                place.as_object_mut().unwrap().remove("finalizers");
            }
        }
    }

    fn deletion(&mut self) -> Value {
        let mut options = self.choose(&[
            json!({}),
            json!({}),
            json!({"propagationPolicy": "Background"}),
            json!({"propagationPolicy": "Background"}),
            json!({"propagationPolicy": "Foreground"}),
            json!({"propagationPolicy": "Orphan"}),
            json!({"orphanDependents": false}),
            json!({"dryRun": ["All"]}),
        ]);
        options["gracePeriodSeconds"] = self.choose(&[None, Some(0), Some(0), Some(20)]).into();
        options
    }

    fn delete(&mut self, url: &str, stored: &Value) -> Ask {
        let mut options = self.deletion();
        options["preconditions"] = json!({"uid": self.known("uid", stored), "resourceVersion": self.known("resourceVersion", stored)});
        Ask::new(Method::DELETE, url, options)
    }

    fn on_collection(&mut self, url: &str) -> Ask {
        let labels =
            self.choose(&["", "k", "!k", "k=x", "k!=x,l", "k in (x, y)", "l notin (x)", "k in x"]);
        let fields = self.choose(&["", self.kind.selector]);
        // Other tests have nodes too.
        let name = self.choose(&names(self.namespace));
        let own = if self.kind.plural == "nodes" {
            format!("metadata.name={name}")
        } else {
            String::new()
        };
        let url = format!(
            "{url}?labelSelector={}&fieldSelector={fields},{own}",
            labels.replace(' ', "+")
        );
        if self.rarely(3) { Ask::new(Method::DELETE, url, self.deletion()) } else { Ask::get(url) }
    }

    fn scale(&mut self, url: &str, name: &str, query: &str, stored: &Value) -> Ask {
        // A real server records an owner twice if nothing changes, and fails an apply to a custom resource.
        let is_custom = self.kind.plural == "widgets";
        let step = self.rng.u64(1..3);
        let replicas = (stored["spec"]["replicas"].as_u64().unwrap_or_default() + step) % 3;
        let (url, spec) = (format!("{url}/scale?{query}"), json!({"replicas": replicas}));
        let scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": name}, "spec": spec});
        match self.rng.u8(..if is_custom { 3 } else { 5 }) {
            0 => Ask::get(url),
            1 => Ask::new(Method::PUT, url, scale),
            2 => Ask::patch("merge", url, json!({"spec": spec})),
            _ => Ask::patch("apply", url + self.choose(&["", "&force=true"]), scale),
        }
    }
}

pub fn json_merge(object: &mut Value, patch: &Value) {
    match patch.as_object().filter(|_| object.is_object()) {
        Some(fields) => fields.iter().for_each(|(key, it)| json_merge(&mut object[key], it)),
        None => object.clone_from(patch),
    }
}
