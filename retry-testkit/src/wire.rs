//! Requests, replies and a watch's events, and the tower service that any kube's client takes.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use serde_json::Value;

pub type Request = http::Request<Bytes>;
pub type Response = http::Response<Bytes>;
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Pending<T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send>>;

/// A reply as a client gets it.
pub type Streamed = http::Response<BoxBody<Bytes, Infallible>>;

/// A future that may borrow, and needn't be `Send`.
pub(crate) type Local<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// A function from request to reply. It takes any body, so it fits `Client::new` in every kube.
#[derive(Clone)]
pub struct Service(Arc<dyn Fn(Request) -> Pending<Response> + Send + Sync>);

impl Service {
    pub fn new<F>(serve: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Response, BoxError>> + Send + 'static,
    {
        Self(Arc::new(move |request| Box::pin(serve(request))))
    }

    pub fn send(&self, request: Request) -> Pending<Response> {
        self.0(request)
    }
}

impl<B> tower_service::Service<http::Request<B>> for Service
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Streamed;
    type Error = BoxError;
    type Future = Pending<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await.map_err(Into::into)?.to_bytes();
            let mut reply = service.send(Request::from_parts(head, body)).await?;
            Ok(match take_events(&mut reply) {
                Some(events) => reply.map(|_| Lines(events).boxed()),
                None => reply.map(|body| Full::new(body).boxed()),
            })
        })
    }
}

/// One line of a watch.
pub(crate) struct Event {
    pub kind: EventKind,
    pub object: Arc<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EventKind {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl EventKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
            Self::Bookmark => "BOOKMARK",
            Self::Error => "ERROR",
        }
    }
}

pub(crate) trait Events: Send + Sync {
    /// `None` once the watch has ended.
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Event>>;
}

/// The events travel beside a reply's empty body. An extension has to be `Clone`.
#[derive(Clone)]
struct Attached(Arc<Mutex<Option<Box<dyn Events>>>>);

/// The reply to a watch.
pub(crate) fn streaming(events: impl Events + 'static) -> Response {
    let mut reply = response(http::StatusCode::OK, &Value::Null).map(|_| Bytes::new());
    reply.extensions_mut().insert(Attached(Arc::new(Mutex::new(Some(Box::new(events))))));
    reply
}

pub(crate) fn take_events(reply: &mut Response) -> Option<Box<dyn Events>> {
    let Attached(events) = reply.extensions_mut().remove()?;
    events.lock().unwrap_or_else(PoisonError::into_inner).take()
}

struct Lines(Box<dyn Events>);

impl Body for Lines {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let line = |Event { kind, object }| {
            format!("{{\"type\":\"{}\",\"object\":{object}}}\n", kind.name())
        };
        self.0.poll_next(context).map(|event| event.map(|it| Ok(Frame::data(line(it).into()))))
    }
}

/// Reads a reply to its end.
pub(crate) async fn buffered<B: Body<Error: Into<BoxError>>>(
    response: http::Response<B>,
) -> Result<Response, BoxError> {
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, body.collect().await.map_err(Into::into)?.to_bytes()))
}

/// A request of the kit's own. A `PATCH` is a merge patch.
pub(crate) fn request(method: http::Method, path: &str, body: &Value) -> Request {
    let is_patch = method == http::Method::PATCH;
    let kind = if is_patch { "application/merge-patch+json" } else { "application/json" };
    let body = if body.is_null() { Bytes::new() } else { bytes(body) };
    let request = http::Request::builder().method(method).uri(path).header("content-type", kind);
    request.body(body).expect("the path is from a request, or is encoded")
}

pub(crate) fn response(code: http::StatusCode, body: &Value) -> Response {
    let mut response = Response::new(bytes(body));
    *response.status_mut() = code;
    response
        .headers_mut()
        .insert("content-type", http::HeaderValue::from_static("application/json"));
    response
}

/// One that [`parsed`] needn't parse. Nothing may change its body before that.
pub(crate) fn parsed_response(code: http::StatusCode, body: Value) -> Response {
    let mut response = response(code, &body);
    response.extensions_mut().insert(Parsed(Arc::new(body)));
    response
}

#[derive(Clone)]
struct Parsed(Arc<Value>);

/// Its body, or `Null` if that is not JSON.
pub(crate) fn parsed(response: &Response) -> Arc<Value> {
    let known = response.extensions().get::<Parsed>();
    known.map_or_else(|| Arc::new(json(response.body())), |it| Arc::clone(&it.0))
}

fn bytes(body: &Value) -> Bytes {
    serde_json::to_vec(body).expect("a `Value` is JSON").into()
}

/// `Null` if the body is not JSON.
pub(crate) fn json(body: &Bytes) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}
