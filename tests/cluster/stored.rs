//! What the helpers store. Each case runs undisturbed and against a rival, from a read and from a copy.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::Result;
use http::Method;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, ResourceQuota, Service};
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use retry_runtime::{Class, Items as Meaning, Outcome, Policy, Retrying, classify, retrying};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};
use test_cluster::{Cluster, counter};

use crate::thing::{self, Thing};

/// Whether there is a cached copy, and how many races are lost.
const WAYS: [(bool, u32); 4] = [(false, 0), (false, 1), (true, 0), (true, 1)];

/// Checks that `change` turns the spec `stored` into `expected`.
pub async fn turns<Spec>(stored: Value, change: impl Fn(&mut Spec), expected: Value) -> Result<()>
where
    Spec: Clone + Debug + Serialize + DeserializeOwned,
{
    turns_as(None, stored, change, expected).await
}

/// As [`turns`], with `match_items`.
pub async fn turns_as<Spec>(
    meaning: Option<Meaning>,
    stored: Value,
    change: impl Fn(&mut Spec),
    expected: Value,
) -> Result<()>
where
    Spec: Clone + Debug + Serialize + DeserializeOwned,
{
    for (is_cached, races) in WAYS {
        let (raw, tap) = thing::stored(stored.clone()).await?;
        let api = tap.api::<Thing<Spec>>();
        let (helper, copy) = (retrying!(api, Policy::DEFAULT), api.get("a").await?);
        let helper = if is_cached { helper.cached(&copy) } else { helper };
        let helper = meaning.into_iter().fold(helper, Retrying::match_items);
        tap.lose_races("a", races);
        let outcome = helper.modify("a", |live| change(&mut live.spec)).await?;
        assert!(matches!(outcome, Outcome::Updated(_)), "{outcome:?}");
        let live = raw.get("a").await?;
        assert_eq!(live.spec, expected, "cached: {is_cached}, {:?}", tap.summary());
        assert_eq!(live.annotations().contains_key("rival"), races > 0);
        api.list(&ListParams::default()).await?;
    }
    Ok(())
}

/// Checks that `change` is refused with `why`, and that nothing is written.
pub async fn refuses<Spec>(stored: Value, change: impl Fn(&mut Spec), why: &str) -> Result<()>
where
    Spec: Clone + Debug + Serialize + DeserializeOwned,
{
    let (raw, tap) = thing::stored(stored).await?;
    let first = raw.get("a").await?;
    let change = |live: &mut Thing<Spec>| change(&mut live.spec);
    let error = retrying!(tap.api(), Policy::DEFAULT).modify("a", change).await.unwrap_err();
    assert!(error.to_string().contains(why), "{error}");
    assert_eq!(raw.get("a").await?, first);
    Ok(())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Items<T> {
    pub items: T,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Port {
    name: Option<String>,
    port: u16,
}

type Ports = Items<Vec<Port>>;

#[tokio::test]
async fn a_field_under_an_alias_is_stored_once() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        #[serde(alias = "size")]
        replicas: Option<u8>,
        #[serde(alias = "labels", default, skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
    }
    let stored = || json!({"size": 1, "other": 1});
    turns(stored(), |it: &mut Spec| it.replicas = Some(3), json!({"size": 3, "other": 1})).await?;
    turns(stored(), |it: &mut Spec| it.replicas = None, json!({"other": 1})).await?;
    turns(json!({"labels": []}), |it: &mut Spec| it.tags.push(1), json!({"labels": [1]})).await?;
    turns_as(
        Some(Meaning::InPlace),
        json!({"items": [{"size": 1}, {"replicas": 2}, {"x": 0}]}),
        |it: &mut Items<Vec<Spec>>| it.items.iter_mut().for_each(|it| it.replicas = Some(9)),
        json!({"items": [{"size": 9}, {"replicas": 9}, {"replicas": 9, "x": 0}]}),
    )
    .await
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Rollout {
    mode: String,
    surge: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct WithDefaults {
    #[serde(default)]
    rollout: Rollout,
    #[serde(default)]
    paused: bool,
}

#[tokio::test]
async fn a_struct_that_is_not_stored_yet_is_sent_whole_and_no_other_default_is() -> Result<()> {
    let whole = json!({"rollout": {"mode": "", "surge": 5}});
    turns(json!({}), |it: &mut WithDefaults| it.rollout.surge = 5, whole).await?;
    turns(json!({}), |it: &mut WithDefaults| it.paused = true, json!({"paused": true})).await
}

#[tokio::test]
async fn a_status_is_stored_with_its_defaults() -> Result<()> {
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Status {
        ready: bool,
        count: u8,
    }
    for ((is_cached, races), count) in WAYS.into_iter().flat_map(|way| [(way, 0), (way, 1)]) {
        let (raw, tap) = thing::stored(json!({})).await?;
        thing::set_status(&raw, json!({"theirs": 1})).await?;
        let api = tap.api::<Thing<WithDefaults, Status>>();
        let (helper, copy) = (retrying!(api, Policy::DEFAULT), api.get("a").await?);
        let helper = if is_cached { helper.cached(&copy) } else { helper };
        let set = |live: &mut Thing<_, _>| live.status = Some(Status { ready: false, count });
        tap.lose_races("a", races);
        assert!(matches!(helper.modify_status("a", set).await?, Outcome::Updated(_)));
        let live = raw.get("a").await?;
        let status = json!({"ready": false, "count": count, "theirs": 1});
        assert_eq!((live.spec, live.status), (json!({}), Some(status)));
        assert!(matches!(helper.modify_status("a", set).await?, Outcome::Unchanged(_)));
    }
    Ok(())
}

#[tokio::test]
async fn an_items_unknown_fields_stay_with_it() -> Result<()> {
    let port = |name: &str, port| Port { name: Some(name.into()), port };
    let [a, b] =
        [json!({"name": "a", "port": 1, "x": "a"}), json!({"name": "b", "port": 2, "x": "b"})];
    let stored = || json!({"items": [a, b]});

    let nameless = |port| json!({"items": [{"port": port, "appProtocol": "http"}]});
    let renumber = |it: &mut Ports| it.items[0].port = 81;
    refuses(nameless(80), renumber, "`appProtocol`").await?;
    turns_as(Some(Meaning::InPlace), nameless(80), renumber, nameless(81)).await?;
    turns(stored(), |it: &mut Ports| it.items.reverse(), json!({"items": [b, a]})).await?;
    turns(stored(), |it: &mut Ports| drop(it.items.remove(0)), json!({"items": [b]})).await?;
    let c = json!({"name": "c", "port": 1});
    let replace = |it: &mut Ports| it.items[0] = port("c", 1);
    turns_as(Some(Meaning::Equal), stored(), replace, json!({"items": [c, b]})).await?;
    turns(
        stored(),
        |it: &mut Ports| it.items = vec![port("c", 1), port("b", 7), port("a", 2)],
        json!({"items": [c, {"name": "b", "port": 7, "x": "b"}, {"name": "a", "port": 2, "x": "a"}]}),
    )
    .await?;
    refuses(
        json!({"items": [{"port": 1, "x": 1}, {"port": 2, "x": 2}]}),
        |it: &mut Ports| it.items = vec![it.items[1].clone(), Port { name: None, port: 3 }],
        "unclear which item",
    )
    .await
}

#[tokio::test]
async fn typed_order_need_not_be_stored_order() -> Result<()> {
    turns(
        json!({"items": [{"port": 3, "x": 3}, {"port": 1, "x": 1}, {"port": 2, "x": 2}]}),
        |it: &mut Items<BTreeSet<Port>>| drop(it.items.pop_first()),
        json!({"items": [{"port": 2, "x": 2}, {"port": 3, "x": 3}]}),
    )
    .await?;
    let remove = |it: &mut Items<BTreeSet<u8>>| _ = it.items.remove(&1);
    turns(json!({"items": [1, 2, 1]}), remove, json!({"items": [2]})).await
}

#[tokio::test]
async fn what_the_type_skips_or_respells_is_kept() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    enum Mode {
        Fast,
        #[serde(other)]
        Unknown,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(from = "Vec<Value>")]
    struct Numbers(Vec<u64>);

    impl From<Vec<Value>> for Numbers {
        fn from(items: Vec<Value>) -> Self {
            Self(items.iter().filter_map(Value::as_u64).collect())
        }
    }

    let push = |it: &mut Items<Vec<Mode>>| it.items.push(Mode::Fast);
    turns(json!({"items": ["Newer"]}), push, json!({"items": ["Newer", "Fast"]})).await?;
    let push = |it: &mut Items<Numbers>| it.items.0.push(3);
    turns(json!({"items": [1, "two"]}), push, json!({"items": [1, "two", 3]})).await
}

#[tokio::test]
async fn a_new_variant_reads_back_as_the_closure_made_it() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(tag = "via")]
    enum Source {
        Git {
            #[serde(default)]
            depth: u8,
        },
        Http {
            depth: u8,
            proxy: Option<String>,
        },
    }
    turns(
        json!({"via": "Git", "proxy": "left over", "x": 1}),
        |it: &mut Source| *it = Source::Http { depth: 0, proxy: None },
        json!({"via": "Http", "depth": 0, "x": 1}),
    )
    .await
}

#[tokio::test]
async fn a_containers_newer_field_outlives_a_new_image() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Container {
        name: String,
        image: String,
    }
    #[derive(kube::Resource, Clone, Debug, Serialize, Deserialize)]
    #[resource(inherit = Pod)]
    struct OldPod {
        metadata: kube::api::ObjectMeta,
        spec: OldSpec,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct OldSpec {
        containers: Vec<Container>,
    }

    for races in [0, 1] {
        let tap = Cluster::start().await?.tap();
        let container = json!({"name": "a", "image": "old", "workingDir": "/kept"});
        let pod = json!({"metadata": {"name": "a"}, "spec": {"containers": [container]}});
        tap.api::<Pod>().create(&PostParams::default(), &from_value(pod)?).await?;
        tap.lose_races("a", races);
        let upgrade = |pod: &mut OldPod| pod.spec.containers[0].image = "new".into();
        retrying!(tap.api(), Policy::DEFAULT).modify("a", upgrade).await?;
        let live = tap.api::<Pod>().get("a").await?.spec.unwrap().containers.remove(0);
        assert_eq!((live.image, live.working_dir), (Some("new".into()), Some("/kept".into())));
    }
    Ok(())
}

#[tokio::test]
async fn stored_nulls_are_kept_and_those_in_a_map_or_a_value_are_stored() -> Result<()> {
    type Charts = Items<Vec<BTreeMap<String, Value>>>;
    let chart = json!({"values": {"resources": null}});
    turns(
        json!({"items": [chart], "top": null}),
        |it: &mut Charts| it.items.push([("a".into(), json!(1)), ("b".into(), Value::Null)].into()),
        json!({"items": [chart, {"a": 1, "b": null}], "top": null}),
    )
    .await?;
    let turn_off = |it: &mut Value| it["probe"] = Value::Null;
    turns(json!({"b": null}), turn_off, json!({"b": null, "probe": null})).await?;
    turns(json!({"probe": {"port": 1}}), turn_off, json!({"probe": null})).await?;
    let remove = |it: &mut BTreeMap<String, Value>| drop(it.remove("b"));
    turns(json!({"a": 1, "b": null}), remove, json!({"a": 1})).await?;
    let push = |it: &mut Items<Vec<Option<u8>>>| it.items.push(None);
    turns(json!({"items": [null, 1]}), push, json!({"items": [null, 1, null]})).await
}

#[tokio::test]
async fn numbers_are_stored_as_replace_stores_them() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Spec {
        ratio: f32,
    }
    turns(json!({"ratio": 0.1}), |it: &mut Spec| it.ratio = 0.3, json!({"ratio": 0.3})).await?;
    let with =
        |port| json!({"items": [{"port": port, "x": 51.248_178_375_505_404, "n": i64::MAX}]});
    turns_as(Some(Meaning::InPlace), with(1), |it: &mut Ports| it.items[0].port = 2, with(2)).await
}

#[tokio::test]
async fn a_change_that_would_lose_something_is_refused() -> Result<()> {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Required {
        value: Value,
    }
    let twins = json!({"items": [{"port": 1, "x": 1}, {"port": 1, "x": 2}]});
    refuses(twins, |it: &mut Ports| drop(it.items.remove(0)), "items of .spec.items hold").await?;
    let two = |it: &mut Ports| it.items = [2, 3].map(|port| Port { name: None, port }).into();
    refuses(json!({"items": [{"port": 1, "x": 1}]}), two, "unclear which item").await?;
    let both = json!({"items": [{"port": 2}, {"port": 3}]});
    turns(json!({"items": [{"port": 1}]}), two, both).await?;
    let clear = |it: &mut Required| it.value = Value::Null;
    turns(json!({"value": 1}), clear, json!({"value": null})).await
}

#[tokio::test]
async fn clearing_the_last_finalizer_is_an_update() -> Result<()> {
    for (is_cached, races) in WAYS {
        let (api, tap) = thing::stored(json!({})).await?;
        let hold = |live: &mut Thing| live.finalizers_mut().push("example.com/hold".into());
        retrying!(api, Policy::DEFAULT).modify("a", hold).await?;
        api.delete("a", &DeleteParams::default()).await?;
        let tapped = tap.api::<Thing>();
        let (helper, copy) = (retrying!(tapped, Policy::DEFAULT), api.get("a").await?);
        let helper = if is_cached { helper.cached(&copy) } else { helper };
        tap.lose_races("a", races);
        let outcome = helper.modify("a", |live| live.finalizers_mut().clear()).await?;
        assert!(matches!(outcome, Outcome::Updated(_)), "{outcome:?}");
        assert_eq!(api.get_opt("a").await?, None);
    }
    Ok(())
}

#[tokio::test]
async fn a_stale_copy_cannot_be_put_back() -> Result<()> {
    let (api, tap) = thing::stored(json!({"n": 0})).await?;
    let tapped = tap.api::<Thing>();
    let helper = retrying!(tapped, Policy::DEFAULT);
    let mut old = api.get("a").await?;
    old.spec["n"] = 1.into();

    tap.lose_races("a", 1);
    for _ in 0..2 {
        let error = helper.modify("a", |live| *live = old.clone()).await.unwrap_err();
        assert!(error.to_string().contains("stale copy") && classify!(&error) == Class::Other);
    }
    assert_eq!(tap.summary(), ["GET 200", "PATCH 409", "GET 200", "GET 200"]);

    let mut current = api.get("a").await?;
    assert!(current.annotations().contains_key("rival"));
    current.spec["n"] = 2.into();
    for copy in [current, thing::new("a", json!({"n": 3}))] {
        helper.modify("a", |live| *live = copy.clone()).await?;
        assert_eq!(api.get("a").await?.spec, copy.spec);
    }
    Ok(())
}

#[tokio::test]
async fn an_object_of_another_namespace_is_an_error() -> Result<()> {
    let tap = Cluster::start().await?.tap();
    let api = tap.api::<ConfigMap>();
    let own = counter::create(&api, "a").await?;
    let mut foreign = counter::new("a");
    foreign.metadata.namespace = Some("elsewhere".into());
    let helper = retrying!(api, Policy::DEFAULT);
    let errors = [
        helper.upsert(&foreign, counter::add_one).await,
        helper.ensure_created(&foreign).await,
        helper.modify("a", |live| *live = foreign.clone()).await,
    ];
    for error in errors.map(|result| result.unwrap_err().to_string()) {
        assert!(error.contains(r#"is in the namespace "elsewhere""#), "{error}");
    }
    assert_eq!(tap.summary(), ["POST 201", "GET 200"]);
    assert!(matches!(helper.upsert(&own, counter::add_one).await?, Outcome::Updated(_)));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a real API server, for quotas: run it under scripts/with-apiserver"]
async fn ensure_created_is_charged_to_a_quota_once() -> Result<()> {
    for races in [0, 1] {
        let cluster = Cluster::real().await?;
        let (quotas, hard) = (cluster.api::<ResourceQuota>(), json!({"configmaps": "5"}));
        let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": hard}});
        quotas.create(&PostParams::default(), &from_value(quota)?).await?;
        // No controller runs here, to work out the quota's first status.
        let status = Patch::Merge(json!({"status": {"hard": hard, "used": {"configmaps": "0"}}}));
        quotas.patch_status("q", &PatchParams::default(), &status).await?;
        let (api, tap, new) = (cluster.api::<ConfigMap>(), cluster.tap(), counter::new("a"));
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        retry_runtime::retry!(steps = 100, on = [forbidden], async {
            api.create(&dry_run, &new).await
        })
        .await?;

        if races > 0 {
            tap.before(
                Method::POST,
                async move { drop(counter::create(&api, "a").await.unwrap()) },
            );
        }
        for _ in 0..5 {
            retrying!(tap.api(), Policy::DEFAULT).ensure_created(&new).await?;
        }
        assert_eq!(tap.log().iter().filter(|it| it.method == Method::POST).count(), 1);
        let used = quotas.get("q").await?.status.unwrap().used.unwrap();
        assert!(used["configmaps"].0.parse::<u8>()? <= 1 + races, "{used:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_service_with_a_fixed_node_port_is_created_once() -> Result<()> {
    let service = |port: u16| -> Result<Service> {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]});
        Ok(from_value(json!({"metadata": {"name": format!("port-{port}")}, "spec": spec}))?)
    };
    let cluster = Cluster::start().await?;
    let (api, tap): (Api<Service>, _) = (cluster.api(), cluster.tap());
    let tapped = tap.api::<Service>();
    let helper = retrying!(tapped, Policy::DEFAULT);
    let rival_creates = |new: Service| {
        let api = api.clone();
        tap.before(Method::POST, async move { _ = api.create(&PostParams::default(), &new).await });
        // A rival that failed would show as `Created`.
    };

    assert!(matches!(helper.ensure_created(&service(30001)?).await?, Outcome::Created(_)));
    assert!(matches!(helper.ensure_created(&service(30001)?).await?, Outcome::Unchanged(_)));
    rival_creates(service(30002)?);
    assert!(matches!(helper.ensure_created(&service(30002)?).await?, Outcome::Unchanged(_)));
    rival_creates(service(30003)?);
    let label = |live: &mut Service| drop(live.labels_mut().insert("k".into(), "v".into()));
    assert!(matches!(helper.upsert(&service(30003)?, label).await?, Outcome::Updated(_)));

    // The ports belong to the whole cluster.
    for port in 30001..=30003 {
        api.delete(&format!("port-{port}"), &DeleteParams::default()).await?;
    }
    Ok(())
}
