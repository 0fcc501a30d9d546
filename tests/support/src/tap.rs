//! Watches a client's requests, and lets a rival in between its read and its write.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Method, Request};
use k8s_openapi::NamespaceResourceScope;
use kube::client::Body;
use kube::{Api, Client, Resource};
use serde_json::json;

/// A request, and the code of its reply.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The request's method.
    pub method: Method,
    /// The request's path.
    pub path: String,
    /// The reply's HTTP status code.
    pub code: u16,
}

/// A client whose requests are recorded.
pub struct Tap {
    client: Client,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    log: Vec<Exchange>,
    rivals: VecDeque<(Method, BoxFuture<'static, ()>)>,
    /// How many more races the writes of each object name are to lose.
    losses: HashMap<String, u32>,
}

impl Tap {
    /// Taps `inner`.
    pub fn new(inner: Client) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let namespace = inner.default_namespace().to_owned();
        let shared = Arc::clone(&state);
        let service = tower::service_fn(move |request: Request<Body>| {
            let (inner, state) = (inner.clone(), Arc::clone(&shared));
            async move {
                let (method, path) = (request.method().clone(), request.uri().path().to_owned());
                let rival =
                    state.lock().unwrap().rivals.pop_front_if(|(before, _)| *before == method);
                if let Some((_, rival)) = rival {
                    rival.await;
                }
                let lost = state.lock().unwrap().take_loss(&method, &path);
                if let Some(object) = lost {
                    annotate(&inner, object).await?;
                }
                let response = inner.send(request).await?;
                state.lock().unwrap().log.push(Exchange {
                    method,
                    path,
                    code: response.status().as_u16(),
                });
                Ok::<_, kube::Error>(response)
            }
        });
        Self { client: Client::new(service, namespace), state }
    }

    /// The tapped client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Objects in the default namespace, through the tapped client.
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType: Default>>(&self) -> Api<K> {
        Api::default_namespaced(self.client())
    }

    /// Holds back the next request with this method until `rival` has run. Calls queue up.
    pub fn before(&self, method: Method, rival: impl Future<Output = ()> + Send + 'static) {
        self.state.lock().unwrap().rivals.push_back((method, rival.boxed()));
    }

    /// Has a rival set the annotation "rival" on the objects of this name, just before each of
    /// the next `times` updates of them.
    pub fn lose_races(&self, name: &str, times: u32) {
        self.state.lock().unwrap().losses.insert(name.to_owned(), times);
    }

    /// The requests that have been answered.
    pub fn log(&self) -> Vec<Exchange> {
        self.state.lock().unwrap().log.clone()
    }

    /// Each answered request, as "PUT 409".
    pub fn summary(&self) -> Vec<String> {
        self.log().iter().map(|it| format!("{} {}", it.method, it.code)).collect()
    }

    /// How many replies had this code.
    pub fn count(&self, code: u16) -> usize {
        self.log().iter().filter(|it| it.code == code).count()
    }
}

impl State {
    /// The object's path, if this request is to lose a race.
    fn take_loss<'a>(&mut self, method: &Method, path: &'a str) -> Option<&'a str> {
        let object = path.trim_end_matches("/status");
        let is_update = matches!(*method, Method::PUT | Method::PATCH);
        let left = self.losses.get_mut(object.rsplit('/').next()?).filter(|_| is_update)?;
        *left = left.checked_sub(1)?;
        Some(object)
    }
}

async fn annotate(client: &Client, path: &str) -> kube::Result<String> {
    let change = json!({"metadata": {"annotations": {"rival": fastrand::u64(..).to_string()}}});
    let request = Request::patch(path).header("content-type", "application/merge-patch+json");
    client.request_text(request.body(change.to_string().into_bytes()).unwrap()).await
}
