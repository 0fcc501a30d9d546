//! A user's program on an older kube. This builds and runs it, and also takes `kube-3` and `kube-4`:
//!
//!     scripts/check-versions kube-0.95

use std::cell::Cell;
use std::convert::Infallible;
use std::future::ready;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, ListParams, Patch, PatchParams, PostParams};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use kube::{Client, Config, Discovery, Resource};
use retry_runtime::{Class, Outcome, Policy, classify, policy, retry, retry_on_conflict, retrying};
use retry_testkit::{Check, FailureKind};
use serde_json::json;
use tokio::sync::Barrier;
use tokio::task::JoinSet;

const QUICK: Policy = policy!(steps = 3, base = "0s");

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Wrapped(#[from] Box<kube::Error>);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    every_reply_gets_its_class_and_only_conflicts_are_retried().await?;
    the_kit_checks_a_whole_operator().await?;
    let client = real_client().await?;
    the_kit_gives_its_verdicts(&client).await?;
    let api = Api::namespaced(client, "kube-public");
    five_racing_writers_all_land(&api).await?;
    a_write_is_applied_at_most_once(&api).await?;
    every_helper_works_and_can_be_spawned(&api).await
}

async fn every_reply_gets_its_class_and_only_conflicts_are_retried() -> Result<()> {
    #[retry_on_conflict(policy = QUICK)]
    async fn get(api: &Api<ConfigMap>, calls: &Cell<u32>) -> Result<ConfigMap, Wrapped> {
        calls.set(calls.get() + 1);
        Ok(api.get("a").await.map_err(Box::new)?)
    }

    for reply in retry_testkit::__private::replies() {
        let (name, class) = (&reply.name, &reply.class);
        let api = &always_replying(reply.http, &reply.body)?;

        let calls = Cell::new(0);
        let error = get(api, &calls).await.unwrap_err();
        assert_eq!(classify!(&error).as_str(), class, "{name}");
        assert_eq!(classify!(&error.to_string()).as_str(), class, "{name} as text");
        assert_eq!(calls.get(), if class == "conflict" { 3 } else { 1 }, "{name}");

        let mut last = 0;
        let block = retry!(policy = QUICK, attempt = attempt, async {
            last = attempt;
            api.get("a").await.context("reading")
        });
        assert!(block.await.is_err());
        assert_eq!(last, calls.get(), "{name} in anyhow");
    }
    assert_eq!(
        classify!(&kube::Error::Api(retry_testkit::status(Class::Conflict))),
        Class::Conflict
    );
    println!("Every captured reply got its class.");
    Ok(())
}

fn always_replying(code: u16, body: &str) -> Result<Api<ConfigMap>> {
    let (status, body) = (http::StatusCode::from_u16(code)?, body.as_bytes().to_vec());
    let service = tower::service_fn(move |_| {
        let mut response = http::Response::new(Body::from(body.clone()));
        *response.status_mut() = status;
        ready(Ok::<_, Infallible>(response))
    });
    Ok(Api::default_namespaced(Client::new(service, "default")))
}

async fn real_client() -> Result<Client> {
    let folder =
        std::env::var_os("RETRY_TEST_CLUSTER").context("run this under scripts/with-apiserver")?;
    let kubeconfig = Kubeconfig::read_from(Path::new(&folder).join("kubeconfig"))?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    Ok(config.try_into()?)
}

fn add_mark(live: &mut ConfigMap) {
    live.data.get_or_insert_default().entry("tally".to_owned()).or_default().push('|');
}

async fn five_racing_writers_all_land(api: &Api<ConfigMap>) -> Result<()> {
    /// Returns how many attempts it took.
    #[retry_on_conflict(steps = 5, base = "10ms", attempt = attempt)]
    async fn increment(
        api: Api<ConfigMap>,
        name: String,
        all_have_read: Arc<Barrier>,
    ) -> kube::Result<u32> {
        let mut live = api.get(&name).await?;
        if attempt == 1 {
            all_have_read.wait().await;
        }
        add_mark(&mut live);
        api.replace(&name, &PostParams::default(), &live).await.map(|_| attempt)
    }

    let new = serde_json::from_value(json!({"metadata": {"generateName": "tally-"}}))?;
    let name = api.create(&PostParams::default(), &new).await?.metadata.name.context("no name")?;

    let barrier = Arc::new(Barrier::new(5));
    let writers: JoinSet<_> =
        (0..5).map(|_| increment(api.clone(), name.clone(), Arc::clone(&barrier))).collect();
    let attempts = writers.join_all().await.into_iter().sum::<kube::Result<u32>>()?;
    assert_eq!(api.get(&name).await?.data.unwrap_or_default()["tally"], "|||||");
    assert!(attempts >= 9, "four first attempts must have conflicted");
    println!("5 racing writers landed, in {attempts} attempts.");
    Ok(())
}

/// The client's first write gets `code`. With `has_landed`, it has reached the server.
fn behind_a_gateway(api: &Api<ConfigMap>, code: u16, has_landed: bool) -> Api<ConfigMap> {
    let (server, mut is_first) = (api.clone().into_client(), true);
    let gateway = tower::service_fn(move |request: http::Request<Body>| {
        let server = server.clone();
        let fails = request.method() != http::Method::GET && std::mem::take(&mut is_first);
        async move {
            if !fails {
                return Ok(server.send(request).await?);
            }
            if has_landed {
                server.send(request).await?;
            }
            anyhow::Ok(http::Response::builder().status(code).body(Body::empty())?)
        }
    });
    Api::namespaced(Client::new(gateway, "default"), "kube-public")
}

async fn a_write_is_applied_at_most_once(api: &Api<ConfigMap>) -> Result<()> {
    const EAGER: Policy = policy!(on = [conflict, unavailable, server_error]);
    for code in [500, 503, 504] {
        let name = &format!("once-{code}-{}", std::process::id());
        let new: ConfigMap = serde_json::from_value(json!({"metadata": {"name": name}}))?;
        let class = Err(if code == 500 { Class::ServerError } else { Class::Unavailable });
        let unseen = || behind_a_gateway(api, code, true);
        let created = retrying!(unseen(), EAGER).ensure_created(&new).await;
        assert_eq!(created.map_err(|it| classify!(&it)), class);
        let changed = retrying!(unseen(), EAGER).modify(name, add_mark).await;
        assert_eq!(changed.map_err(|it| classify!(&it)), class);
        let (copy, once) = (api.get(name).await?, EAGER.steps(1));
        let changed = retrying!(unseen(), once).cached(&copy).modify(name, add_mark).await;
        assert_eq!(changed.map_err(|it| classify!(&it)), class);

        let refused = behind_a_gateway(api, code, false);
        let last = retrying!(refused, if code == 500 { EAGER } else { QUICK });
        let stored = last.modify(name, add_mark).await?.into_inner();
        assert_eq!(stored.data.unwrap_or_default()["tally"], "|||");
    }
    println!("No write was applied twice.");
    Ok(())
}

async fn every_helper_works_and_can_be_spawned(api: &Api<ConfigMap>) -> Result<()> {
    let name = format!("helpers-{}", std::process::id());
    let new: ConfigMap = serde_json::from_value(json!({"metadata": {"name": name}}))?;
    let helper = || retrying!(api, Policy::DEFAULT).field_manager("outside");
    assert!(helper().dry_run().ensure_created(&new).await?.is_changed());
    let Outcome::Created(first) = helper().upsert(&new, add_mark).await? else { panic!("exists") };
    assert!(!helper().ensure_created(&new).await?.is_changed());

    let mut writers = JoinSet::new();
    for _ in 0..5 {
        let (api, name, first) = (api.clone(), name.clone(), first.clone());
        writers.spawn(async move {
            let helper = retrying!(api, Policy::DEFAULT.steps(1)).in_turn().cached(&first);
            helper.modify(&name, add_mark).await
        });
    }
    writers.join_all().await.into_iter().try_for_each(|outcome| outcome.map(drop))?;

    let tally = |live: &mut ConfigMap| live.data.clone().context("no data");
    let (outcome, data) = helper().try_modify(&name, tally).await?;
    assert_eq!((outcome.is_changed(), &*data["tally"]), (false, "||||||"));
    let managers = outcome.into_inner().metadata.managed_fields.unwrap_or_default();
    assert!(managers.iter().any(|entry| entry.manager.as_deref() == Some("outside")));

    let stale = helper().modify(&name, |live| *live = first.clone()).await.unwrap_err();
    assert!(stale.to_string().contains("resourceVersion"), "{stale}");
    let no_status = helper().modify_status(&name, add_mark).await.unwrap_err();
    assert_eq!(classify!(&no_status), Class::NotFound);
    assert!(no_status.to_string().contains("no status subresource"), "{no_status}");
    println!("Every helper worked.");
    Ok(())
}

async fn the_kit_gives_its_verdicts(real: &Client) -> Result<()> {
    let new: ConfigMap = serde_json::from_value(json!({"metadata": {"name": "a"}}))?;
    let unretried = async |client| {
        let api = Api::default_namespaced(client);
        let mut live = api.get("a").await?;
        add_mark(&mut live);
        api.replace("a", &PostParams::default(), &live).await
    };
    let sound = async |client| {
        retrying!(Api::default_namespaced(client), QUICK).modify("a", add_mark).await
    };
    for is_real in [false, true] {
        let check = || {
            let check = Check::new(Client::new).setup(async |client| {
                Api::default_namespaced(client).create(&PostParams::default(), &new).await
            });
            if is_real { check.against(async |request| real.send(request).await) } else { check }
        };
        check().rival(sound).run(sound).await?;
        assert_eq!(check().run(unretried).await.unwrap_err().kind(), FailureKind::NotRetried);
        check().lose_replies().run(sound).await?;
        let retried =
            async |client: Client| retry!(async { unretried(client.clone()).await }).await;
        let twice = check().lose_replies().run(retried).await.unwrap_err();
        assert_eq!(twice.kind(), FailureKind::WrongState);
        let applies = async |client| {
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": {"k": "v"}}});
            let api = Api::<ConfigMap>::default_namespaced(client);
            api.patch("a", &PatchParams::apply("outside").force(), &Patch::Apply(map)).await?;
            api.list(&ListParams::default().labels("k=v").limit(1)).await
        };
        check().bystander(sound).run(applies).await?;
        let exists = async |client| Api::<ConfigMap>::default_namespaced(client).get("a").await;
        let both = check().verify(exists).run_replicas(async |it, _| sound(it).await.map(drop));
        both.await?;

        let cache = async |client| Api::<ConfigMap>::default_namespaced(client).get_opt("a").await;
        check().reconcile(cache, async |_, client| applies(client).await).await?;
        let marks_once = async |cached: Arc<ConfigMap>, client| {
            if cached.data.is_none() { sound(client).await.map(drop) } else { Ok(()) }
        };
        let twice = check().reconcile(cache, marks_once).await.unwrap_err();
        assert_eq!(twice.kind(), FailureKind::WrongState, "{twice}");
        let always = check().reconcile(cache, async |_, client| sound(client).await).await;
        assert_eq!(always.unwrap_err().kind(), FailureKind::NeverSettles);
    }
    println!("The kit gave its verdicts, in memory and on the real server.");
    Ok(())
}

async fn the_kit_checks_a_whole_operator() -> Result<()> {
    async fn reconcile(map: Arc<ConfigMap>, client: Arc<Client>) -> kube::Result<Action> {
        let metadata = json!({"name": "a", "ownerReferences": [map.controller_owner_ref(&())]});
        let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": map.data});
        let secrets = Api::<Secret>::default_namespaced(Client::clone(&client));
        secrets.patch("a", &PatchParams::apply("outside").force(), &Patch::Apply(copy)).await?;
        Ok(Action::await_change())
    }
    let start = async |client: Client, owns: bool| {
        anyhow::ensure!(
            Discovery::new(client.clone()).filter(&["apps"]).run().await?.has_group("apps")
        );
        let mut controller =
            Controller::new(Api::default_namespaced(client.clone()), watcher::Config::default());
        if owns {
            let streaming = watcher::Config::default().streaming_lists();
            controller =
                controller.owns(Api::<Secret>::default_namespaced(client.clone()), streaming);
        }
        let requeue = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
        controller.run(reconcile, requeue, Arc::new(client)).for_each(|_| ready(())).await;
        Ok(())
    };
    let new: ConfigMap =
        serde_json::from_value(json!({"metadata": {"name": "a"}, "data": {"k": "v"}}))?;
    let check = || {
        let deletion = kube::api::DeleteParams::default();
        Check::new(Client::new)
            .setup(async |client| {
                Api::default_namespaced(client).create(&PostParams::default(), &new).await
            })
            .then(async move |client| {
                Api::<Secret>::default_namespaced(client).delete("a", &deletion).await
            })
    };
    tokio::time::pause();
    check().operator(async |client| start(client, true).await).await?;
    let failure = check().operator(async |client| start(client, false).await).await.unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Stalled, "{failure}");
    tokio::time::resume();
    println!("The kit checked a whole operator.");
    Ok(())
}
