//! The sleep between two attempts.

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

    /// `Break` if `stop` is ready first, or as well.
    #[allow(missing_docs)]
    pub async fn until(mut self, stop: impl IntoFuture) -> ControlFlow<()> {
        let mut stop = pin!(stop.into_future());
        poll_fn(|context| {
            if stop.as_mut().poll(context).is_ready() {
                return Poll::Ready(ControlFlow::Break(()));
            }
            self.0.as_mut().poll(context).map(ControlFlow::Continue)
        })
        .await
    }
}

impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(context)
    }
}
