//! The sleep between two attempts, and how `until` ends it.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

/// Boxed, so that the timer takes no room in futures that never wait. It is a named type with no
/// lifetime so that the compiler proves it `Send` once, not for every function.
pub struct Wait(Pin<Box<dyn Future<Output = ()> + Send + Sync>>);

impl Wait {
    pub(crate) fn new(length: Duration) -> Self {
        if length.is_zero() {
            Self(Box::pin(tokio::task::yield_now()))
        } else {
            Self(Box::pin(tokio::time::sleep(length)))
        }
    }

    /// `Break` if `stop` ended it.
    pub async fn until(self, stop: impl IntoFuture) -> ControlFlow<()> {
        unless(stop, self).await.map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }
}

/// `None` if `stop` is ready first, or as well.
pub(crate) async fn unless<F: Future>(stop: impl IntoFuture, future: F) -> Option<F::Output> {
    let (mut stop, mut future) = (pin!(stop.into_future()), pin!(future));
    poll_fn(|context| {
        if stop.as_mut().poll(context).is_ready() {
            return Poll::Ready(None);
        }
        future.as_mut().poll(context).map(Some)
    })
    .await
}

impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(context)
    }
}
