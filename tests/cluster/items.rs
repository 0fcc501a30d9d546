//! Edits to list items that hold fields which the type doesn't know.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::Resource;
use kube::api::{ObjectMeta, PostParams};
use retry_runtime::{Items as Meaning, Policy, Retrying, retrying};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};
use test_cluster::Cluster;

use crate::stored::{Items, refuses};

/// Declares a type for a built-in kind, which knows only `$spec` of its spec.
macro_rules! partial {
    ($name:ident of $kind:ident { $($field:tt)* }) => {
        #[derive(Clone, Debug, Serialize, Deserialize, Resource)]
        #[resource(inherit = $kind)]
        struct $name {
            metadata: ObjectMeta,
            spec: Spec,
        }
        #[derive(Clone, Debug, Serialize, Deserialize)]
        struct Spec { $($field)* }
    };
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Port {
    port: u16,
}

#[tokio::test]
async fn a_rule_in_anothers_place_does_not_get_its_filter() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Rule {
        matches: serde_json::Value,
    }
    let matches = |path| json!([{"path": {"type": "PathPrefix", "value": path}}]);
    refuses(
        json!({"items": [{"matches": matches("/admin"), "filters": [{"type": "Login"}]}]}),
        |it: &mut Items<Vec<Rule>>| it.items[0] = Rule { matches: matches("/public") },
        "`filters`",
    )
    .await
}

#[tokio::test]
async fn a_secret_that_takes_anothers_key_does_not_become_optional() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Selector {
        name: String,
        key: String,
    }
    refuses(
        json!({"items": [
            {"name": "db", "key": "user"},
            {"name": "db", "key": "password"},
            {"name": "api", "key": "v1"},
            {"name": "tls", "key": "v2", "optional": true},
        ]}),
        |it: &mut Items<Vec<Selector>>| {
            (it.items[2].key, it.items[3].key) = ("v2".into(), "v3".into());
        },
        "`optional`",
    )
    .await
}

#[tokio::test]
async fn a_port_in_anothers_place_does_not_get_its_end_port() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Rule {
        ports: Vec<Port>,
    }
    partial!(Partial of NetworkPolicy { ingress: Vec<Rule> });

    let cluster = Cluster::start().await?;
    let spec =
        json!({"podSelector": {}, "ingress": [{"ports": [{"port": 8000, "endPort": 9000}]}]});
    let policy = from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    let first = cluster.api::<NetworkPolicy>().create(&PostParams::default(), &policy).await?;
    let dns = |live: &mut Partial| live.spec.ingress[0].ports[0] = Port { port: 53 };
    let error = retrying!(cluster.api(), Policy::DEFAULT).modify("a", dns).await.unwrap_err();
    let error = error.to_string();
    assert!(error.contains(".spec.ingress") && error.contains("`ports[].endPort`"), "{error}");
    assert!(error.contains(".match_items(") && !error.contains("protocol"), "{error}");
    assert_eq!(cluster.api::<NetworkPolicy>().get("a").await?, first);
    Ok(())
}

#[tokio::test]
async fn a_renamed_mount_does_not_become_writable() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Mount {
        name: String,
        path: String,
    }
    refuses(
        json!({"items": [{"name": "certs", "path": "/certs", "readOnly": true}]}),
        |it: &mut Items<Vec<Mount>>| it.items[0].name = "tls".into(),
        "`readOnly`",
    )
    .await
}

#[tokio::test]
async fn the_servers_defaults_are_no_reason_to_refuse() -> Result<()> {
    partial!(Partial of Service { ports: Vec<Port> });

    let cluster = Cluster::start().await?;
    let (api, partial) = (cluster.api::<Service>(), cluster.api::<Partial>());
    let helper = retrying!(partial, Policy::DEFAULT);
    for (name, port) in
        [("tcp", json!({"port": 80})), ("udp", json!({"port": 80, "protocol": "UDP"}))]
    {
        let spec = json!({"clusterIP": "None", "ports": [port]});
        let service = from_value(json!({"metadata": {"name": name}, "spec": spec}))?;
        api.create(&PostParams::default(), &service).await?;
    }
    helper.modify("tcp", |live| live.spec.ports[0].port = 81).await?;
    let ports = json!(api.get("tcp").await?.spec.unwrap().ports);
    assert_eq!(ports, json!([{"port": 81, "protocol": "TCP", "targetPort": 81}]));

    let in_place = retrying!(partial, Policy::DEFAULT).match_items(Meaning::InPlace);
    in_place.modify("tcp", |live| live.spec.ports[0].port = 82).await?;
    let ports = json!(api.get("tcp").await?.spec.unwrap().ports);
    assert_eq!(ports, json!([{"port": 82, "protocol": "TCP", "targetPort": 81}]));

    let error = helper.modify("udp", |live| live.spec.ports[0].port = 81).await.unwrap_err();
    assert!(error.to_string().contains("`protocol`"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_node_port_that_the_server_only_remembers_is_no_default() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Named {
        name: String,
        port: u16,
    }
    partial!(Partial of Service { ports: Vec<Named> });

    let cluster = Cluster::start().await?;
    let (api, partial) = (cluster.api::<Service>(), cluster.api::<Partial>());
    let spec = json!({"type": "NodePort", "ports": [{"name": "a", "port": 80, "nodePort": 30010}]});
    let service = from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    api.create(&PostParams::default(), &service).await?;
    let rename = |live: &mut Partial| live.spec.ports[0].name = "b".into();
    let refused = retrying!(partial, Policy::DEFAULT).modify("a", rename).await;
    let kept = json!(api.get("a").await?);
    // The port belongs to the whole cluster.
    api.delete("a", &kube::api::DeleteParams::default()).await?;
    assert_eq!(kept["spec"]["ports"][0]["nodePort"], 30010);
    assert!(refused.unwrap_err().to_string().contains("write `nodePort`, or"));
    Ok(())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Container {
    name: String,
    image: String,
    #[serde(rename = "readinessProbe", skip_serializing_if = "Option::is_none")]
    probe: Option<Probe>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Probe {
    exec: serde_json::Value,
    period_seconds: u8,
}

/// Has `change` edit the containers `a`, which has only defaults, and `b`, which has unknown `args`.
async fn edited(
    meaning: Option<Meaning>,
    change: impl Fn(&mut Vec<Container>),
) -> Result<Vec<serde_json::Value>> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Pod {
        containers: Vec<Container>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Template {
        spec: Pod,
    }
    partial!(Partial of Deployment { template: Template });

    let (cluster, labels) = (Cluster::start().await?, json!({"app": "a"}));
    // The default `failureThreshold` is 3 too.
    let probe = json!({"exec": {"command": ["true"]}, "periodSeconds": 3});
    let a = json!({"name": "a", "image": "a:1", "readinessProbe": probe});
    let pod = json!({"containers": [a, {"name": "b", "image": "b:1", "args": ["kept"]}]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let (api, tap) = (cluster.api::<Deployment>(), cluster.tap());
    let new = from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    api.create(&PostParams::default(), &new).await?;

    tap.lose_races("a", 1);
    let tapped = tap.api::<Partial>();
    let helper =
        meaning.into_iter().fold(retrying!(tapped, Policy::DEFAULT), Retrying::match_items);
    helper.modify("a", |live| change(&mut live.spec.template.spec.containers)).await?;
    let containers = api.get("a").await?.spec.unwrap().template.spec.unwrap().containers;
    Ok(containers.iter().map(|it| json!([it.name, it.args, it.image_pull_policy])).collect())
}

#[tokio::test]
async fn a_container_with_only_defaults_can_be_renamed_whatever_is_said_of_other_lists()
-> Result<()> {
    let rename = |all: &mut Vec<Container>| {
        (all[0].name, all[1].image) = ("z".into(), "b:2".into());
        all[0].probe.as_mut().unwrap().period_seconds = 5;
        all.insert(0, Container { name: "n".into(), image: "n:1".into(), probe: None });
    };
    let policy = "IfNotPresent";
    let expected = json!([["n", null, policy], ["z", null, policy], ["b", ["kept"], policy]]);
    for meaning in [None, Some(Meaning::Equal), Some(Meaning::InPlace), Some(Meaning::By("image"))]
    {
        assert_eq!(json!(edited(meaning, rename).await?), expected, "{meaning:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_caller_has_the_last_word_on_a_list_that_would_be_refused() -> Result<()> {
    let replace =
        |all: &mut Vec<Container>| (all[0].image, all[1].name) = ("a:2".into(), "z".into());
    assert!(edited(None, replace).await.unwrap_err().to_string().contains("`args`"));
    for (meaning, args) in [(Meaning::InPlace, json!(["kept"])), (Meaning::Equal, json!(null))] {
        assert_eq!(edited(Some(meaning), replace).await?[1], json!(["z", args, "IfNotPresent"]));
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server, which requires a port's number: run it under scripts/with-apiserver"]
async fn a_required_field_of_one_list_does_not_put_another_in_doubt() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Container {
        name: String,
        ports: Vec<Named>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Named {
        name: String,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Pod {
        containers: Vec<Container>,
        volumes: Vec<Named>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Template {
        spec: Pod,
    }
    partial!(Partial of Deployment { template: Template });

    let cluster = Cluster::real().await?;
    let labels = json!({"a": "a"});
    let (config, secret) = (json!({"name": "c"}), json!({"secretName": "s"}));
    let ports = [80, 81, 82].map(|it| json!({"name": format!("p{it}"), "containerPort": it}));
    let pod = json!({
        "containers": [{"name": "a", "image": "a", "ports": ports}],
        "volumes": [{"name": "x"}, {"name": "y", "configMap": config}, {"name": "z", "secret": secret}],
    });
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let new = from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    cluster.api::<Deployment>().create(&PostParams::default(), &new).await?;

    // The first volume has only a default. A port can't do without its number.
    let edit = |live: &mut Partial| {
        let pod = &mut live.spec.template.spec;
        for (port, name) in pod.containers[0].ports.iter_mut().zip(["http", "p82", "p81"]) {
            port.name = name.into();
        }
        pod.volumes[0].name = "w".into();
        pod.volumes.swap(1, 2);
    };
    let api = cluster.api();
    retrying!(api, Policy::DEFAULT).match_items(Meaning::InPlace).modify("a", edit).await?;
    let stored = json!(cluster.api::<Deployment>().get("a").await?);
    let pod = &stored["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["ports"][0]["containerPort"], 80);
    assert_eq!(pod["volumes"][1]["name"], "z");
    assert_eq!(pod["volumes"][1]["secret"]["secretName"], "s");
    Ok(())
}
