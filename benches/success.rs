//! The cost of a call that succeeds at once, beside the bare function and its peers.
//!
//!     cargo bench -p benches --bench success

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use divan::Bencher;
use retry_runtime::retry_on_conflict;
use tokio_retry::RetryIf;
use tokio_retry::strategy::FixedInterval;
use tryhard::RetryPolicy;

const WAIT: Duration = Duration::from_millis(10);

/// Stands for a request: the optimiser can't see that it succeeds.
#[inline(never)]
fn request(name: &str) -> kube::Result<usize> {
    if black_box(true) { Ok(name.len()) } else { Err(kube::Error::TlsRequired) }
}

fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_conflict())
}

async fn bare(name: &str) -> kube::Result<usize> {
    std::future::ready(()).await;
    request(name)
}

#[retry_on_conflict]
async fn attribute(name: &str) -> kube::Result<usize> {
    std::future::ready(()).await;
    request(name)
}

async fn by_hand(name: &str) -> kube::Result<usize> {
    let mut attempt = 1;
    loop {
        match bare(name).await {
            Err(error) if attempt < 5 && is_conflict(&error) => attempt += 1,
            result => return result,
        }
        tokio::time::sleep(WAIT).await;
    }
}

async fn backon(name: &str) -> kube::Result<usize> {
    let backoff = ConstantBuilder::new().with_delay(WAIT).with_max_times(4);
    (|| bare(name)).retry(backoff).when(is_conflict).await
}

async fn tokio_retry(name: &str) -> kube::Result<usize> {
    RetryIf::start(FixedInterval::new(WAIT).take(4), || bare(name), is_conflict).await
}

async fn tryhard(name: &str) -> kube::Result<usize> {
    let backoff = |_, error: &_| {
        if is_conflict(error) { RetryPolicy::Delay(WAIT) } else { RetryPolicy::Break }
    };
    tryhard::retry_fn(|| bare(name)).retries(4).custom_backoff(backoff).await
}

/// Makes the future, polls it once and drops it.
fn call<F: Future<Output = kube::Result<usize>>>(function: impl Fn(&'static str) -> F) {
    // A task's future is behind a pointer, so the optimiser can't dissolve it into its caller.
    let future = pin!(function(black_box("name")));
    let polled = black_box(future).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(polled, Poll::Ready(Ok(4))));
}

macro_rules! contenders {
    ($($name:ident),*) => {
        mod time {
            $(
                #[divan::bench(sample_count = 5000, sample_size = 10_000)]
                fn $name(bencher: super::Bencher<'_, '_>) {
                    bencher.bench_local(|| super::call(super::$name));
                }
            )*
        }

        fn print_memory() {
            println!("{:<12}{:>14}{:>13}", "", "future, bytes", "allocations");
            $(
                let allocations = allocation_counter::measure(|| call($name)).count_total;
                println!("{:<12}{:>14}{allocations:>13}", stringify!($name), size_of_val(&$name("")));
            )*
        }
    };
}

contenders!(bare, attribute, by_hand, backon, tokio_retry, tryhard);

fn main() {
    print_memory();
    divan::main();
}
