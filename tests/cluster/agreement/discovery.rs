//! Both forms of discovery.

use http::{Method, Request};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, Discovery};
use retry_testkit::Server;
use serde_json::{Value, json};

use super::pair::{Ask, Seen, Side};
use super::script::{Script, version};
use crate::table::published::AGGREGATED;

impl Script {
    /// The reply, without the groups of other tests, and what only a real server can know.
    #[track_caller]
    fn discover(&self, url: &str, accept: &str) -> Seen {
        let own = |side: &Side| {
            let request = Request::get(url).header("accept", accept).body(Vec::new()).unwrap();
            let (code, lines) = side.exchange(request).unwrap();
            let mut body = if code == 200 { lines[0].clone() } else { Value::Null };
            for (key, list) in body.as_object_mut().into_iter().flatten() {
                let Some(list) = list.as_array_mut() else { continue };
                match &**key {
                    "serverAddressByClientCIDRs" => list.clear(),
                    "resources" => {
                        list.sort_by_key(|it| it["name"].to_string());
                        for resource in list {
                            resource["storageVersionHash"] = Value::Null;
                        }
                    }
                    _ => list.retain(|it| {
                        let name = it["name"]
                            .as_str()
                            .or(it["metadata"]["name"].as_str())
                            .unwrap_or_default();
                        let is_built_in = !name.contains('.') || name.ends_with("k8s.io");
                        name.starts_with(&self.namespace)
                            || (is_built_in && !name.starts_with("script-"))
                    }),
                }
            }
            Seen { code, body, message: String::new() }
        };
        let ours = own(&self.ours);
        if let Some(real) = &self.real {
            // A real server's discovery follows its CRDs a moment later.
            let mut tries = (0..40).map(|attempt| {
                std::thread::sleep(std::time::Duration::from_millis(10 * attempt));
                own(real).difference(&ours)
            });
            assert!(tries.any(|it| it.is_none()), "{url}: {:?}", own(real).difference(&ours));
        }
        ours
    }
}

#[test]
fn discovery_has_each_built_in_kind_and_each_crd() {
    let script = Script::new();
    let mut versions =
        ["v1alpha1", "next", "v1", "v2beta1", "v10", "v2", "v3"].map(|it| version(it, &json!({})));
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
    versions[2]["subresources"] = json!({"status": {}, "scale": scale});
    versions[6]["served"] = false.into();
    let group = script.define("found.io", "Namespaced", &json!(versions));
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let names =
        json!({"kind": "Axle", "plural": "axles", "shortNames": ["ax"], "categories": ["parts"]});
    let spec = json!({"group": group, "scope": "Cluster", "names": names, "versions": [version("v1", &json!({}))]});
    for side in script.real.iter().chain([&script.ours]) {
        let crd = json!({"metadata": {"name": format!("axles.{group}")}, "spec": spec});
        assert_eq!(side.raw(&Ask::new(Method::POST, crds, crd)).unwrap().0, 201);
    }

    let plain = "application/json";
    let groups = script.discover("/apis", plain).body["groups"].take();
    let order = groups[20]["versions"].as_array().unwrap().iter().map(|it| &it["version"]);
    assert_eq!(order.collect::<Vec<_>>(), ["v10", "v2", "v1", "v2beta1", "v1alpha1", "next"]);
    for group in groups.as_array().unwrap() {
        script.discover(&format!("/apis/{}", group["name"].as_str().unwrap()), plain);
        for version in group["versions"].as_array().unwrap() {
            let url = format!("/apis/{}", version["groupVersion"].as_str().unwrap());
            assert!(script.discover(&url, plain).body["resources"][0].is_object());
        }
    }
    for (url, accept) in
        [("/api", plain), ("/api/v1/", plain), ("/api", AGGREGATED), ("/apis", AGGREGATED)]
    {
        assert_eq!(script.discover(url, accept).code, 200);
    }
    for url in [
        "/api/v2",
        "/apis/absent.io",
        "/apis/absent.io/v1",
        "/apis/apps/v9",
        &format!("/apis/{group}/v3"),
    ] {
        assert_eq!(script.discover(url, plain).code, 404);
    }
}

#[tokio::test]
async fn discovery_is_refused_while_a_kind_is_in_use_with_no_crd() -> anyhow::Result<()> {
    let client = Client::new(Server::new(), "default");
    assert!(Discovery::new(client.clone()).run().await?.has_group("apps"));

    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("a.io", "v1", "Gear"));
    let gears = Api::default_namespaced_with(client.clone(), &kind);
    gears.create(&kube::api::PostParams::default(), &DynamicObject::new("a", &kind)).await?;
    let error = client.list_api_groups().await.unwrap_err().to_string();
    assert!(error.contains("discovery of gears.a.io, whose CRD it hasn't been given"), "{error}");
    Ok(())
}
