//! An API server in memory.

mod apply;
mod changes;
mod controllers;
mod delete;
mod discovery;
mod kinds;
mod list;
mod options;
mod patch;
mod propose;
mod refusal;
mod route;
mod scale;
mod schema;
mod selector;
mod shared;
mod size;
mod store;
mod watch;
mod write;

use std::fmt;
use std::task::{Context, Poll};

use crate::losses::Losses;
use crate::wire::{Request, Response, Service};
pub(crate) use kinds::{fold_string_data, is_built_in};
pub(crate) use refusal::{Unsupported, internal_error, unsupported};
pub(crate) use route::{new_store, serve};
pub(crate) use shared::Shared;
pub(crate) use store::Store;

/// An API server in memory, as a tower service: `kube::Client::new(server.clone(), "default")`.
///
/// Clones share their objects.
///
#[doc = include_str!("../../docs/server.md")]
#[derive(Clone)]
pub struct Server {
    store: Shared,
    losses: Losses,
    service: Service,
}

impl Server {
    /// A server with no objects but the namespace `default`.
    pub fn new() -> Self {
        let (store, losses) = (new_store(0), Losses::default());
        let shared = (store.clone(), losses.clone());
        let service = Service::new(move |request| {
            let (store, losses) = shared.clone();
            async move {
                if let Some(rival) = losses.next_rival(&request) {
                    serve_after_yield(&store, &rival).await;
                }
                Ok(serve_after_yield(&store, &request).await)
            }
        });
        Self { store, losses, service }
    }

    /// Declares that the kind with this plural, such as `"widgets"`, has no status subresource.
    /// Its `status` is then written with the rest of the object.
    #[must_use]
    pub fn without_status(self, plural: &str) -> Self {
        self.store.with(|store| store.without_status(plural));
        self
    }

    /// Makes the next `times` writes to an object of this name lose their race: just before each,
    /// a rival changes the object's annotation `rival`. A create is not counted.
    pub fn lose_races(&self, name: &str, times: u32) {
        self.losses.set(name, times);
    }
}

/// Lets other tasks run between a read and its write, as a network would.
async fn serve_after_yield(store: &Shared, request: &Request) -> Response {
    tokio::task::yield_now().await;
    serve(store, request)
}

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}

impl<B> tower_service::Service<http::Request<B>> for Server
where
    B: http_body::Body<Data: Send, Error: Into<crate::wire::BoxError>> + Send + 'static,
{
    type Response = crate::wire::Streamed;
    type Error = crate::wire::BoxError;
    type Future = crate::wire::Pending<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        self.service.call(request)
    }
}
