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
    /// Each with its seed.
    empty: Vec<(u64, Snapshot)>,
    served: BTreeMap<(Basis, Asked), Served>,
}

/// What a reply follows from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    /// The snapshot with this number.
    Store(u64),
    /// The object at this address, which the request left as it was. Other objects don't matter to
    /// it, unless they are CRDs.
    Object(*const Value),
}

struct Served {
    reply: Response,
    /// The store after it, if the request changed that.
    after: Option<Snapshot>,
    /// Keeps the object's address from going to another.
    object: Option<(Arc<Value>, Arc<Defined>)>,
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
        let known = self.empty.iter().find(|it| it.0 == seed).map(|it| it.1.clone());
        let now = known.unwrap_or_else(|| {
            let mut store = Store::new(seed);
            for plural in without_status {
                store.without_status(plural);
            }
            let empty = Snapshot { store: Rc::new(store), number: self.next_number() };
            self.empty.push((seed, empty.clone()));
            empty
        });
        Recalling { recall: self, now }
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
        let key = (Basis::Store(self.now.number), asked(request));
        if let Some(Served { reply, after, .. }) = self.recall.served.get(&key) {
            self.now = after.as_ref().unwrap_or(&self.now).clone();
            return reply.clone();
        }
        let Store { objects, defined, .. } = &*self.now.store;
        let object = Path::parse(request.uri().path()).and_then(|it| objects.get(&it.id).cloned());
        let own_key =
            (Basis::Object(object.as_ref().map_or(std::ptr::null(), Arc::as_ptr)), key.1.clone());
        let has_same_kinds =
            |it: &&Served| it.object.as_ref().is_some_and(|it| Arc::ptr_eq(&it.1, defined));
        if let Some(known) = self.recall.served.get(&own_key).filter(has_same_kinds) {
            return known.reply.clone();
        }

        let (reply, has_changed) = self.serve_anew(request);
        let is_dry_run = request.uri().query().is_some_and(|it| it.contains("dryRun"));
        let is_about_itself = !has_changed && !is_dry_run && reply.status().is_success();
        let object =
            object.filter(|_| is_about_itself).map(|it| (it, Arc::clone(&self.now.store.defined)));
        if !self.now.store.is_deleting() {
            let key = if object.is_some() { own_key } else { key };
            let after = has_changed.then(|| self.now.clone());
            self.recall.served.insert(key, Served { reply: reply.clone(), after, object });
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
        let reply =
            answered.map_or_else(|it| *it, |(code, body)| wire::parsed_response(code, body));
        (reply, has_changed)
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
