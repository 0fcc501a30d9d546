//! The sleep between two attempts.

use std::pin::Pin;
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
}

impl Future for Wait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(context)
    }
}
