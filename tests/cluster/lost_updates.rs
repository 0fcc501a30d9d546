//! Each body that draws a message, and the same with the fix that the message gives. Eight writers
//! add an item each to one list, and all of them read before any writes.

use anyhow::Result;
use futures::future::join_all;
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams, PostParams};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Event;
use retry_runtime::retry_on_conflict;
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::thing::{self, Thing};

const WRITERS: usize = 8;

type List = Thing<Value, Items>;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Items {
    items: Vec<usize>,
}

struct Race {
    api: Api<List>,
    /// From before any write.
    old: List,
    store: Store<List>,
    all_are_ready: Barrier,
}

impl Race {
    async fn start(&self, attempt: u32) {
        if attempt == 1 {
            self.all_are_ready.wait().await;
        }
    }
}

fn add(list: &mut List, items: impl IntoIterator<Item = usize>) {
    list.status.get_or_insert_default().items.extend(items);
}

/// How many writers returned `Ok`, and how many of their items are stored.
async fn race<T>(writer: impl AsyncFn(&Race, usize) -> kube::Result<T>) -> Result<(usize, usize)> {
    let cluster = thing::cluster().await?;
    cluster.api().create(&PostParams::default(), &thing::new("a", json!({}))).await?;
    let api = cluster.api::<List>();
    let (old, (store, mut cache)) = (api.get("a").await?, reflector::store());
    cache.apply_watcher_event(&Event::Apply(old.clone()));
    let race = Race { api, old, store, all_are_ready: Barrier::new(WRITERS) };

    let results = join_all((0..WRITERS).map(|item| writer(&race, item))).await;
    let mut items = race.api.get("a").await?.status.unwrap_or_default().items;
    items.sort_unstable();
    assert!(items.is_sorted_by(|a, b| a < b), "an item is stored twice: {items:?}");
    Ok((results.iter().flatten().count(), items.len()))
}

#[tokio::test]
async fn a_patch_needs_the_version_that_it_was_built_from() -> Result<()> {
    #[retry_on_conflict(steps = 8, attempt = attempt, allow = [unversioned_patch])]
    async fn wrong(race: &Race, item: usize) -> kube::Result<List> {
        let mut items = race.api.get_status("a").await?.status.unwrap_or_default().items;
        race.start(attempt).await;
        items.push(item);
        let patch = Patch::Merge(json!({ "status": { "items": items } }));
        race.api.patch_status("a", &PatchParams::default(), &patch).await
    }

    #[retry_on_conflict(steps = 8, attempt = attempt)]
    async fn fixed(race: &Race, item: usize) -> kube::Result<List> {
        let live = race.api.get_status("a").await?;
        let mut items = live.status.unwrap_or_default().items;
        race.start(attempt).await;
        items.push(item);
        let patch = Patch::Merge(json!({
            "metadata": { "resourceVersion": live.metadata.resource_version },
            "status": { "items": items },
        }));
        race.api.patch_status("a", &PatchParams::default(), &patch).await
    }

    assert_eq!((race(wrong).await?, race(fixed).await?), ((8, 1), (8, 8)));
    Ok(())
}

/// The fix for most of the others.
#[retry_on_conflict(steps = 8, attempt = attempt)]
async fn read_change_write(race: &Race, item: usize) -> kube::Result<List> {
    let mut live = race.api.get("a").await?;
    race.start(attempt).await;
    add(&mut live, [item]);
    race.api.replace_status("a", &PostParams::default(), &live).await
}

#[tokio::test]
async fn an_error_must_be_returned() -> Result<()> {
    #[expect(deprecated)]
    #[retry_on_conflict(steps = 8, attempt = attempt)]
    async fn logs(race: &Race, item: usize) -> kube::Result<()> {
        let mut live = race.api.get("a").await?;
        race.start(attempt).await;
        add(&mut live, [item]);
        if let Err(error) = race.api.replace_status("a", &PostParams::default(), &live).await {
            tracing::warn!(%error, "not saved");
        }
        Ok(())
    }

    #[expect(deprecated)]
    #[retry_on_conflict(steps = 8, attempt = attempt)]
    async fn tests(race: &Race, item: usize) -> kube::Result<bool> {
        let mut live = race.api.get("a").await?;
        race.start(attempt).await;
        add(&mut live, [item]);
        Ok(race.api.replace_status("a", &PostParams::default(), &live).await.is_ok())
    }

    let counts = [race(logs).await?, race(tests).await?, race(read_change_write).await?];
    assert_eq!(counts, [(8, 1), (8, 1), (8, 8)]);
    Ok(())
}

#[tokio::test]
async fn a_store_serves_only_the_first_attempt() -> Result<()> {
    #[expect(deprecated)]
    #[retry_on_conflict(steps = 8)]
    async fn wrong(race: &Race, item: usize) -> kube::Result<List> {
        let cached = race.store.get(&ObjectRef::from_obj(&race.old)).unwrap();
        let mut list = List::clone(&cached);
        add(&mut list, [item]);
        race.api.replace_status("a", &PostParams::default(), &list).await
    }

    #[retry_on_conflict(steps = 8, attempt = attempt)]
    async fn fixed(race: &Race, item: usize) -> kube::Result<List> {
        let cached = race.store.get(&ObjectRef::from_obj(&race.old)).unwrap();
        let mut list = if attempt == 1 { List::clone(&cached) } else { race.api.get("a").await? };
        add(&mut list, [item]);
        race.api.replace_status("a", &PostParams::default(), &list).await
    }

    assert_eq!((race(wrong).await?, race(fixed).await?), ((1, 1), (8, 8)));
    Ok(())
}

#[tokio::test]
async fn an_old_object_under_a_fresh_version_overwrites_the_others() -> Result<()> {
    #[expect(deprecated)]
    #[retry_on_conflict(steps = 8)]
    async fn save(api: &Api<List>, mut desired: List) -> kube::Result<List> {
        desired.metadata.resource_version = api.get("a").await?.resource_version();
        api.replace_status("a", &PostParams::default(), &desired).await
    }

    let wrong = async |race: &Race, item| {
        let mut desired = race.old.clone();
        add(&mut desired, [item]);
        save(&race.api, desired).await
    };
    assert_eq!((race(wrong).await?, race(read_change_write).await?), ((8, 1), (8, 8)));
    Ok(())
}

#[tokio::test]
async fn a_queue_is_emptied_after_the_write() -> Result<()> {
    #[expect(deprecated)]
    #[retry_on_conflict(steps = 8, attempt = attempt)]
    async fn wrong(race: &Race, queue: &mut Vec<usize>) -> kube::Result<List> {
        let mut live = race.api.get("a").await?;
        race.start(attempt).await;
        add(&mut live, queue.pop());
        race.api.replace_status("a", &PostParams::default(), &live).await
    }

    #[retry_on_conflict(steps = 8, attempt = attempt)]
    async fn fixed(race: &Race, queue: &mut Vec<usize>) -> kube::Result<List> {
        let mut live = race.api.get("a").await?;
        race.start(attempt).await;
        add(&mut live, queue.last().copied());
        let saved = race.api.replace_status("a", &PostParams::default(), &live).await?;
        queue.pop();
        Ok(saved)
    }

    let wrong = race(async |race, item| wrong(race, &mut vec![item]).await).await?;
    let fixed = race(async |race, item| fixed(race, &mut vec![item]).await).await?;
    assert_eq!((wrong, fixed), ((8, 1), (8, 8)));
    Ok(())
}
