//! Keeps kube from sending a write again.
//!
//! From version 4, kube's client repeats a request after a 429, 503 or 504. If the first had landed,
//! the second gets a 409 like any other, and to retry that would apply the change twice. The client
//! repeats only a body that it can clone, and a streamed one it can't. kube has no public way to
//! make one, but the body of each reply is one. So a write first goes to a client over [`Echo`]:
//!
//! ```text
//! bytes → the echo → a streamed body → the user's client → a refusal → the echo → kube's error
//! ```
//!
//! Only `Client::send` takes such a body, and it doesn't turn a refusal into an error. The second
//! echo has `request_text` do that, as each version of kube does it.

#![allow(missing_docs)]

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Request, Response, StatusCode};

/// Marks a request that kube won't repeat, for the test kit.
#[derive(Clone, Copy)]
pub struct SentOnce;

/// Answers with the request's body.
pub struct Echo;

impl Echo {
    /// The request that gets this reply.
    pub fn of<B>(status: StatusCode, body: B) -> Request<B> {
        let mut request = Request::new(body);
        request.extensions_mut().insert(status);
        request
    }
}

impl<B> tower_service::Service<Request<B>> for Echo {
    type Response = Response<B>;
    type Error = Infallible;
    type Future = Ready<Result<Response<B>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let status = request.extensions().get().copied().unwrap_or_default();
        let mut response = Response::new(request.into_body());
        *response.status_mut() = status;
        ready(Ok(response))
    }
}

/// What a reply says apart from its body. A proxy's error may say nothing else.
#[derive(Clone, Copy, Default)]
pub struct Head {
    pub status: StatusCode,
    pub retry_after: Duration,
}

impl Head {
    pub fn of<B>(reply: &Response<B>) -> Self {
        let seconds =
            reply.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Self { status: reply.status(), retry_after: Duration::from_secs(seconds.unwrap_or(0)) }
    }
}

/// A request that failed. With no reply, the head is the default.
pub struct Failed<Error> {
    pub error: Error,
    pub head: Head,
}

impl<Error> From<Error> for Failed<Error> {
    fn from(error: Error) -> Self {
        Self { error, head: Head::default() }
    }
}
