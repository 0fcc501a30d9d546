//! Sends requests in memory, and holds each answer against the real server's if there is one.

use http::Method;
use serde_json::{Value, json};

use super::pair::{Ask, Side};

pub struct Script {
    pub ours: Side,
    pub real: Option<Side>,
    pub namespace: String,
}

impl Script {
    pub fn new() -> Self {
        let has_server = std::env::var_os("RETRY_TEST_CLUSTER").is_some();
        let real =
            has_server.then(|| Side::real(async || test_cluster::config("admin").await).unwrap());
        let namespace = format!("script-{:08x}", fastrand::u32(..));
        let mut script = Self { ours: Side::in_memory().unwrap(), real, namespace };
        script.post("/api/v1/namespaces", json!({"metadata": {"name": script.namespace}}), 201);
        script
    }

    pub fn url(&self, api_version: &str, rest: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{api_version}/namespaces/{}/{rest}", self.namespace)
    }

    #[track_caller]
    pub fn send(&mut self, ask: &Ask, code: u16) -> Value {
        let ours = self.ours.send(ask).unwrap();
        assert_eq!(ours.code, code, "{ask}: {}", ours.message);
        if let Some(real) = &mut self.real {
            assert_eq!(real.send(ask).unwrap().difference(&ours), None, "{ask}");
        }
        if code < 400 { ours.body } else { ours.message.into() }
    }

    #[track_caller]
    pub fn post(&mut self, url: &str, mut body: Value, code: u16) -> Value {
        if body["metadata"].is_null() {
            body["metadata"] = json!({"name": "a"});
        }
        self.send(&Ask::new(Method::POST, url, body), code)
    }

    #[track_caller]
    pub fn merge(&mut self, url: &str, patch: Value, code: u16) -> Value {
        self.send(&Ask::patch("merge", url, patch), code)
    }

    /// Defines `Gear` in a group of its own that ends with `suffix`, and gives that group.
    pub fn define(&self, suffix: &str, scope: &str, versions: &Value) -> String {
        let group = format!("{}.{suffix}", self.namespace);
        let crd = json!({
            "metadata": {"name": format!("gears.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {"group": group, "scope": scope, "names": {"kind": "Gear", "plural": "gears"}, "versions": versions},
        });
        let ask =
            Ask::new(Method::POST, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd);
        for side in self.real.iter().chain([&self.ours]) {
            assert_eq!(side.raw(&ask).unwrap().0, 201);
            while side.raw(&Ask::get(format!("/apis/{group}/v1/gears"))).unwrap().0 != 200 {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        }
        group
    }
}

pub fn version(name: &str, spec: &Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
    json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}})
}
