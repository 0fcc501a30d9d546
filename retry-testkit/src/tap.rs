//! Watches a client's requests, and lets a rival in between its read and its write.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Method;
use serde_json::json;

use crate::path::Path;
use crate::wire::{self, Request, Service};

/// A request, and the code of its reply.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: Method,
    pub path: String,
    pub code: u16,
}

/// The state of a tap, which may be put on any number of services.
#[derive(Clone, Default)]
pub struct Tap(Arc<Mutex<State>>);

type Rival = Pin<Box<dyn Future<Output = ()> + Send>>;

#[derive(Default)]
struct State {
    log: Vec<Exchange>,
    rivals: VecDeque<(Method, Rival)>,
    /// How many more races the writes of each object name are to lose.
    losses: HashMap<String, u32>,
}

impl Tap {
    /// The rival's request to go before `request`, if that is to lose a race.
    fn loss(&self, request: &http::request::Parts) -> Option<Request> {
        let path = Path::parse(request.uri.path()).filter(|_| request.method != Method::GET)?;
        let mut state = self.state();
        let left = state.losses.get_mut(&path.id.name)?;
        *left = left.checked_sub(1)?;
        // Not fastrand, whose seed a test may have set, or be watching.
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        Some(annotation(&path, "rival", &unique.to_string()))
    }

    /// Runs what must come before `request`, and then `send`, whose reply it records.
    pub async fn pass<B, R, E, F>(
        &self,
        request: http::Request<B>,
        send: impl Fn(http::Request<B>) -> F,
    ) -> Result<http::Response<R>, E>
    where
        B: From<bytes::Bytes>,
        F: Future<Output = Result<http::Response<R>, E>>,
    {
        let (head, body) = request.into_parts();
        let rival = {
            let rivals = &mut self.state().rivals;
            let is_due = rivals.front().is_some_and(|(before, _)| *before == head.method);
            if is_due { rivals.pop_front() } else { None }
        };
        if let Some((_, rival)) = rival {
            rival.await;
        }
        if let Some(annotation) = self.loss(&head) {
            send(annotation.map(B::from)).await?;
        }
        let (method, path) = (head.method.clone(), head.uri.path().to_owned());
        let response = send(http::Request::from_parts(head, body)).await?;
        self.state().log.push(Exchange { method, path, code: response.status().as_u16() });
        Ok(response)
    }

    pub(crate) fn on(&self, inner: Service) -> Service {
        let tap = self.clone();
        Service::new(move |request| {
            let (tap, inner) = (tap.clone(), inner.clone());
            async move { tap.pass(request, move |request| inner.send(request)).await }
        })
    }

    /// Holds back the next request with this method until `rival` has run. Calls queue up.
    pub fn before(&self, method: Method, rival: impl Future<Output = ()> + Send + 'static) {
        self.state().rivals.push_back((method, Box::pin(rival)));
    }

    /// Has a rival set the annotation "rival" on the objects of this name, just before each of
    /// the next `times` writes to them.
    pub fn lose_races(&self, name: &str, times: u32) {
        self.state().losses.insert(name.to_owned(), times);
    }

    /// The requests that have been answered.
    pub fn log(&self) -> Vec<Exchange> {
        self.state().log.clone()
    }

    /// Each answered request, as "PUT 409".
    pub fn summary(&self) -> Vec<String> {
        self.log().iter().map(|it| format!("{} {}", it.method, it.code)).collect()
    }

    /// How many replies had this code.
    pub fn count(&self, code: u16) -> usize {
        self.log().iter().filter(|it| it.code == code).count()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The request that sets an annotation on the object that `path` is in.
pub(crate) fn annotation(path: &Path, key: &str, value: &str) -> Request {
    let change = json!({"metadata": {"annotations": {key: value}}});
    wire::request(Method::PATCH, &path.object_url(), &change)
}
