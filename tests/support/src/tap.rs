//! Watches a client's requests, and lets a rival in between its read and its write.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use http::{Method, Request, Response};
use k8s_openapi::NamespaceResourceScope;
use kube::client::Body;
use kube::{Api, Client, Resource};
use retry_testkit::__private::Losses;

/// A request, and the code of its reply.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The request's method.
    pub method: Method,
    /// Its path, without the query.
    pub path: String,
    /// The reply's code.
    pub code: u16,
}

/// A client whose requests are recorded, and can be made to lose races.
pub struct Tap {
    client: Client,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    log: Mutex<Vec<Exchange>>,
    rivals: Mutex<VecDeque<(Method, BoxFuture<'static, ()>)>>,
    losses: Losses,
}

impl Tap {
    /// Taps `inner`.
    pub fn new(inner: Client) -> Self {
        let (state, namespace) = (Arc::<State>::default(), inner.default_namespace().to_owned());
        let shared = Arc::clone(&state);
        let service = tower::service_fn(move |request| {
            let (state, inner) = (Arc::clone(&shared), inner.clone());
            async move { state.pass(request, &inner).await }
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
        self.state.rivals.lock().unwrap().push_back((method, Box::pin(rival)));
    }

    /// Has a rival set the annotation "rival" on the objects of this name, just before each of
    /// the next `times` writes to them.
    pub fn lose_races(&self, name: &str, times: u32) {
        self.state.losses.set(name, times);
    }

    /// The requests that have been answered.
    pub fn log(&self) -> Vec<Exchange> {
        self.state.log.lock().unwrap().clone()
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
    /// Runs what must come before `request`, sends it, and records the reply.
    async fn pass(&self, request: Request<Body>, inner: &Client) -> kube::Result<Response<Body>> {
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let rival = self.rivals.lock().unwrap().pop_front_if(|(before, _)| *before == method);
        if let Some((_, rival)) = rival {
            rival.await;
        }
        if let Some(annotation) = self.losses.next_rival(&request) {
            inner.send(annotation.map(Body::from)).await?;
        }
        let response = inner.send(request).await?;
        self.log.lock().unwrap().push(Exchange { method, path, code: response.status().as_u16() });
        Ok(response)
    }
}
