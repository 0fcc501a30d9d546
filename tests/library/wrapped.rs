//! Beside other attribute macros, which rewrite the function before or after ours.

use std::cell::Cell;
use std::sync::Arc;

use async_trait::async_trait;
use kube::Result;
use retry_runtime::{Policy, retry_on_conflict};
use test_cluster::logged;
use tracing::instrument;

use crate::flaky::{lands, write};

#[derive(Debug)]
struct Unique(u8);

#[derive(Default)]
struct Worker {
    calls: Cell<u8>,
    policy: Policy,
}

#[async_trait]
trait Job: Send {
    async fn run(
        &mut self,
        list: Vec<u8>,
        unique: Unique,
        pair: (String, u8),
        out: &mut u8,
    ) -> Result<Vec<u8>>;

    async fn traced(&mut self, unique: Unique) -> Result<u8>;

    #[retry_on_conflict]
    async fn provided(&mut self, mut list: Vec<u8>, _: Unique) -> Result<Vec<u8>> {
        list.push(1);
        write().await?;
        Ok(list)
    }
}

#[async_trait]
impl Job for Worker {
    #[retry_on_conflict(policy = self.policy, observe = |_| self.calls.set(self.calls.get() + 10))]
    async fn run(
        &mut self,
        mut list: Vec<u8>,
        unique: Unique,
        (name, _): (String, u8),
        out: &mut u8,
    ) -> Result<Vec<u8>> {
        self.calls.set(self.calls.get() + 1);
        *out += 1;
        list.extend(name.into_bytes());
        write().await?;
        list.extend([unique.0, self.calls.get(), *out]);
        Ok(list)
    }

    #[instrument(skip(self), err)]
    #[retry_on_conflict]
    async fn traced(&mut self, unique: Unique) -> Result<u8> {
        write().await?;
        Ok(unique.0 + self.calls.get())
    }
}

#[async_trait]
trait Shared {
    async fn borrowed(&self) -> Result<&str>;
    async fn counted(self: Arc<Self>) -> Result<usize>;
    async fn owned(self) -> Result<String>;
}

#[async_trait]
impl Shared for String {
    #[retry_on_conflict(key = self)]
    #[instrument]
    async fn borrowed(&self) -> Result<&str> {
        write().await?;
        Ok(self)
    }

    #[retry_on_conflict]
    async fn counted(self: Arc<Self>) -> Result<usize> {
        let length = Arc::unwrap_or_clone(self).len();
        write().await.map(|()| length)
    }

    #[retry_on_conflict]
    async fn owned(mut self) -> Result<Self> {
        self.push('!');
        write().await.map(|()| self)
    }
}

#[tokio::test(start_paused = true)]
async fn async_trait_methods() {
    let job = || -> Box<dyn Job> { Box::new(Worker::default()) };
    let run = async move { job().run(vec![1], Unique(2), ("a".into(), 0), &mut 0).await };
    assert_eq!(lands(run).await, [1, b'a', 2, 23, 3]);
    assert_eq!(lands(async move { job().provided(vec![], Unique(0)).await }).await, [1]);
    assert_eq!(lands(async { "a".to_owned().borrowed().await.map(str::len) }).await, 1);
    assert_eq!(lands(Arc::new("a".to_owned()).counted()).await, 1);
    assert_eq!(lands("a".to_owned().owned()).await, "a!");
}

#[tokio::test(start_paused = true)]
async fn instrument_above_or_below_makes_one_span_for_the_call() {
    macro_rules! check {
        ($($attr:meta),*) => {{
            $(#[$attr])*
            async fn traced(unique: Unique, mut list: Vec<u8>) -> Result<Vec<u8>> {
                list.push(unique.0);
                write().await?;
                Ok(list)
            }

            $(#[$attr])*
            #[allow(clippy::manual_async_fn)]
            fn returned(unique: Unique) -> impl Future<Output = Result<u8>> {
                async move { write().await.map(|()| unique.0) }
            }

            let log = logged(async { assert_eq!(lands(traced(Unique(1), vec![])).await, [1]) }).await;
            assert_in_one_span(&log, "traced{unique=Unique(1) list=[]}");
            let log = logged(async { assert_eq!(lands(returned(Unique(1))).await, 1) }).await;
            assert_in_one_span(&log, "returned{unique=Unique(1)}");
        }};
    }

    fn assert_in_one_span(log: &[String], span: &str) {
        assert!(log.iter().all(|line| line.contains(span) && !line.contains("ERROR")), "{log:#?}");
        assert_eq!(log.iter().filter(|line| line.contains("retrying")).count(), 2, "{log:#?}");
    }

    check!(retry_on_conflict, instrument(err));
    check!(instrument, retry_on_conflict);
    check!(instrument(err), retry_on_conflict);
    check!(instrument(ret), retry_on_conflict);
    check!(instrument(ret, err), retry_on_conflict);

    let log = logged(async {
        assert_eq!(lands(async { Worker::default().traced(Unique(1)).await }).await, 1);
    })
    .await;
    assert_in_one_span(&log, "traced{unique=Unique(1)}");
}
