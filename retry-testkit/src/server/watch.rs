//! Watches. Each is a place in its kind's recent changes, and moves on as its client reads.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, Sleep, sleep_until};

use super::changes::{Change, Expired};
use super::kinds::{Kind, Resource};
use super::list::{in_order, only_metadata};
use super::options::Options;
use super::refusal::Refusal;
use super::selector::Selector;
use super::shared::Shared;
use super::store::{Defined, Store, in_version};
use crate::path::Path;
use crate::wire::{self, Event, EventKind, Events};

/// A real server picks a time between this and twice as much.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);

/// What a watch shows, and how far it has come.
pub(super) struct Watch {
    path: Path,
    resource: Resource,
    kind: Kind,
    /// The CRDs from which `kind` was read.
    defined: Arc<Defined>,
    selector: Selector,
    is_metadata_only: bool,
    /// Those that come before any change.
    initial: VecDeque<Event>,
    /// That of the last change that it has looked at.
    version: u64,
    /// The last that its client was told.
    told: u64,
    next_bookmark: Option<Instant>,
    end: Instant,
}

impl Watch {
    pub(super) fn open(
        store: &Store,
        path: Path,
        kind: Kind,
        options: &Options,
    ) -> Result<Self, Refusal> {
        let (from, now) = (options.version.filter(|&it| it != 0), Instant::now());
        let timeout = options.timeout_seconds.filter(|&it| it != 0);
        let timeout = timeout.map_or(DEFAULT_TIMEOUT, |it| Duration::from_secs(it.into()));
        let sends_initial = options.sends_initial_events.unwrap_or(from.is_none());
        let version = from.filter(|_| !sends_initial).unwrap_or(store.version);
        let mut watch = Self {
            resource: (path.id.group.clone(), path.id.plural.clone()),
            selector: Selector::parse(&options.labels, &options.fields, &kind)?,
            path,
            kind,
            defined: Arc::clone(&store.defined),
            is_metadata_only: options.is_metadata_only,
            initial: VecDeque::new(),
            version,
            told: version,
            next_bookmark: options.allows_bookmarks.then(|| now + BOOKMARK_INTERVAL),
            end: now + timeout,
        };
        // Once the reply has begun, it is too late to refuse a version that can't be converted to.
        let objects = in_order(store, &watch.path.id).into_iter();
        let shown =
            objects.map(|(_, object)| watch.shown(&object)).collect::<Result<Vec<_>, _>>()?;
        if let Some(asked) = from.filter(|&it| sends_initial && it > store.version) {
            let error = watch.fail(Refusal::FutureVersion { asked, current: store.version });
            watch.initial.push_back(error);
        } else if sends_initial {
            let added = shown.into_iter().flatten().map(|it| watch.event(EventKind::Added, it));
            let end = json!({"annotations": {"k8s.io/initial-events-end": "true"}});
            watch.initial =
                added.chain(options.allows_bookmarks.then(|| watch.bookmark(end))).collect();
        }
        Ok(watch)
    }

    /// `Pending` until the store changes, or until it is [due](Self::due).
    fn next(&mut self, store: &Store) -> Poll<Option<Event>> {
        if let Some(event) = self.initial.pop_front() {
            return Poll::Ready(Some(event));
        }
        let now = Instant::now();
        match self.next_change(store) {
            Ok(Some(event)) => return Poll::Ready(Some(event)),
            Err(refusal) => return Poll::Ready(Some(self.fail(refusal))),
            Ok(None) if now >= self.end || !self.is_still_served(store) => {
                self.version = u64::MAX;
                return Poll::Ready(None);
            }
            Ok(None) => {}
        }
        if self.next_bookmark.is_some_and(|due| due <= now) && self.told < self.version {
            (self.next_bookmark, self.told) = (Some(now + BOOKMARK_INTERVAL), self.version);
            return Poll::Ready(Some(self.bookmark(json!({}))));
        }
        Poll::Pending
    }

    /// When it has something to do, though no request comes.
    fn due(&self, store: &Store) -> Instant {
        let bookmark = self.next_bookmark.filter(|_| self.told < self.version);
        [bookmark, store.next_catch_up()].into_iter().flatten().fold(self.end, Instant::min)
    }

    /// An object that leaves the selector is `Deleted`, and one that enters it is `Added`. What is
    /// deleted is shown as it was before, with the version of the change.
    fn next_change(&mut self, store: &Store) -> Result<Option<Event>, Refusal> {
        loop {
            let change = store.changes.next(&self.resource, self.version);
            let change = change
                .map_err(|Expired(oldest)| Refusal::Expired { asked: self.version, oldest })?;
            let Some(Change { version, namespace, before, after }) = change else {
                return Ok(None);
            };
            self.version = *version;
            if self.path.id.namespace.is_some() && self.path.id.namespace != *namespace {
                continue;
            }
            let [before, after] =
                [before, after].map(|it| it.as_ref().map_or(Ok(None), |it| self.shown(it)));
            let event = match (before?, after?) {
                (None, None) => continue,
                (None, Some(object)) => self.event(EventKind::Added, object),
                (Some(_), Some(object)) => self.event(EventKind::Modified, object),
                (Some(mut object), None) => {
                    Arc::make_mut(&mut object)["metadata"]["resourceVersion"] =
                        version.to_string().into();
                    self.event(EventKind::Deleted, object)
                }
            };
            self.told = *version;
            return Ok(Some(event));
        }
    }

    /// The object in the watch's API version, if the selector picks it.
    fn shown(&self, object: &Arc<Value>) -> Result<Option<Arc<Value>>, Refusal> {
        let object = if object["apiVersion"] == self.kind.api_version {
            Arc::clone(object)
        } else {
            in_version(Value::clone(object), &self.kind)?.into()
        };
        Ok(self.selector.selects(&object).then_some(object))
    }

    /// It isn't once its CRD has been deleted.
    fn is_still_served(&mut self, store: &Store) -> bool {
        if !Arc::ptr_eq(&self.defined, &store.defined) {
            let Ok(kind) = store.kind(&self.path) else { return false };
            (self.kind, self.defined) = (kind, Arc::clone(&store.defined));
        }
        true
    }

    fn event(&self, kind: EventKind, object: Arc<Value>) -> Event {
        let object = if self.is_metadata_only { only_metadata(&object).into() } else { object };
        Event { kind, object }
    }

    fn bookmark(&self, mut metadata: Value) -> Event {
        metadata["resourceVersion"] = self.version.to_string().into();
        let (version, name) =
            (&self.kind.api_version, self.kind.name.as_deref().unwrap_or_default());
        let object = json!({"apiVersion": version, "kind": name, "metadata": metadata});
        self.event(EventKind::Bookmark, object.into())
    }

    /// The error is its last event.
    fn fail(&mut self, refusal: Refusal) -> Event {
        (self.end, self.version) = (Instant::now(), u64::MAX);
        Event { kind: EventKind::Error, object: wire::parsed(&refusal.into_response(None)) }
    }
}

/// A watch whose client can wait for it.
pub(super) struct Open {
    watch: Watch,
    store: Shared,
    timer: Pin<Box<Sleep>>,
}

impl Open {
    pub(super) fn new(watch: Watch, store: Shared) -> Self {
        Self { timer: Box::pin(sleep_until(watch.end)), watch, store }
    }
}

impl Events for Open {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Event>> {
        loop {
            let (next, due) = self.store.wait_after(context.waker(), |store| {
                store.catch_up();
                (self.watch.next(store), self.watch.due(store))
            });
            if next.is_ready() {
                return next;
            }
            if due != self.timer.deadline() {
                self.timer.as_mut().reset(due);
            }
            ready!(self.timer.as_mut().poll(context));
        }
    }
}
