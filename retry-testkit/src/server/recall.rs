//! Spares the runs of a check the work of serving the same request again.
//!
//! They mostly repeat one another. Within one second of the wall's clock, and while no delete is
//! under way, a reply and its effect follow from the request and the store alone. So what is recalled
//! is exactly what would be served.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde_json::Value;

use super::route::answer;
use super::store::{Defined, Store};
use crate::path::Path;
use crate::wire::{self, Request, Response};

/// A request's method, URI and headers, and its body.
type Asked = (Vec<u8>, Bytes);

/// A store, and a number that no store with other contents has.
#[derive(Clone)]
struct Snapshot {
    store: Rc<Store>,
    number: u64,
}

/// What the runs of one check have been served in the present second.
#[derive(Default)]
pub(crate) struct Recall {
    second: u64,
    numbers: u64,
    /// By seed.
    empty: BTreeMap<u64, Snapshot>,
    /// With the store after it, if the request changed that.
    by_store: BTreeMap<(u64, Asked), (Response, Option<Snapshot>)>,
    /// For a request that left its object as it was, by the address of that. Other objects don't
    /// matter to it, unless they are CRDs.
    by_object: BTreeMap<(*const Value, Asked), Unchanged>,
}

struct Unchanged {
    reply: Response,
    kinds: Arc<Defined>,
    /// Keeps its address from going to another.
    _object: Arc<Value>,
}

/// The store of one run.
pub(crate) struct Recalling<'a> {
    recall: &'a mut Recall,
    now: Snapshot,
}

impl Recall {
    /// A check has the same `without_status` in each run.
    pub(crate) fn open(&mut self, seed: u64, without_status: &[String]) -> Recalling<'_> {
        self.forget_last_second();
        let number = self.next_number();
        let empty = self.empty.entry(seed).or_insert_with(|| {
            let mut store = Store::new(seed);
            for plural in without_status {
                store.without_status(plural);
            }
            Snapshot { store: Rc::new(store), number }
        });
        Recalling { now: empty.clone(), recall: self }
    }

    fn forget_last_second(&mut self) {
        let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if second != self.second {
            *self = Self { second, numbers: self.numbers, ..Self::default() };
        }
    }

    fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }
}

impl Recalling<'_> {
    pub(crate) fn serve(&mut self, request: &Request) -> Response {
        if self.now.store.is_deleting() {
            return self.serve_anew(request).0;
        }
        self.recall.forget_last_second();
        let key = (self.now.number, asked(request));
        if let Some((reply, after)) = self.recall.by_store.get(&key) {
            self.now = after.as_ref().unwrap_or(&self.now).clone();
            return reply.clone();
        }
        let Store { objects, defined, .. } = &*self.now.store;
        let object = Path::parse(request.uri().path()).and_then(|it| objects.get(&it.id).cloned());
        let own_key = (object.as_ref().map_or(std::ptr::null(), Arc::as_ptr), key.1.clone());
        let known = self.recall.by_object.get(&own_key);
        if let Some(known) = known.filter(|it| Arc::ptr_eq(&it.kinds, defined)) {
            return known.reply.clone();
        }

        let (reply, has_changed) = self.serve_anew(request);
        let is_dry_run = request.uri().query().is_some_and(|it| it.contains("dryRun"));
        let is_about_itself = !has_changed && !is_dry_run && reply.status().is_success();
        if let Some(object) = object.filter(|_| is_about_itself) {
            let kinds = Arc::clone(&self.now.store.defined);
            self.recall
                .by_object
                .insert(own_key, Unchanged { reply: reply.clone(), kinds, _object: object });
        }
        if !self.now.store.is_deleting() {
            self.recall
                .by_store
                .insert(key, (reply.clone(), has_changed.then(|| self.now.clone())));
        }
        reply
    }

    pub(crate) fn finish_deletes(&mut self) {
        if self.now.store.is_deleting() {
            Rc::make_mut(&mut self.now.store).finish_deletes();
            self.now.number = self.recall.next_number();
        }
    }

    /// Also says whether that changed the store.
    fn serve_anew(&mut self, request: &Request) -> (Response, bool) {
        let store = Rc::make_mut(&mut self.now.store);
        let before = store.progress();
        let answered = answer(store, request);
        let has_changed = store.progress() != before;
        if has_changed {
            self.now.number = self.recall.next_number();
        }
        (
            answered
                .map_or_else(|refusal| *refusal, |(code, body)| wire::parsed_response(code, body)),
            has_changed,
        )
    }
}

fn asked(request: &Request) -> Asked {
    let mut head = format!("{} {}", request.method(), request.uri()).into_bytes();
    for (name, value) in request.headers() {
        for part in [b"\n", name.as_str().as_bytes(), b":", value.as_bytes()] {
            head.extend_from_slice(part);
        }
    }
    (head, request.body().clone())
}
