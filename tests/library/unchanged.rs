//! Code that means the same with the attribute as without it.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use kube::Result;
use retry_runtime::retry_on_conflict;
use serde_json::{Value, json};
use test_cluster::logged;

use crate::flaky::{lands, measure, write};

#[tokio::test(start_paused = true)]
async fn an_argument_that_only_a_macro_names() {
    #[retry_on_conflict]
    async fn label(key: String, value: String) -> Result<Value> {
        let patch = json!({"labels": {key: value}});
        write().await.map(|()| patch)
    }
    assert_eq!(lands(label("a".into(), "b".into())).await, json!({"labels": {"a": "b"}}));
}

#[tokio::test(start_paused = true)]
async fn an_argument_that_is_assigned_a_borrow_of_a_local() {
    #[retry_on_conflict]
    async fn longer(
        mut name: &str,
        mut maybe: Option<&str>,
        mut cow: Cow<'_, str>,
    ) -> Result<String> {
        let local = format!("{name}{maybe:?}{cow}");
        (name, maybe, cow) = (&local, Some(&local[..1]), Cow::Borrowed(&local[..1]));
        write().await?;
        Ok(format!("{name} {maybe:?} {cow}"))
    }
    assert_eq!(lands(longer("a", None, "b".into())).await, "aNoneb Some(\"a\") a");
}

#[derive(Default)]
struct Unshared {
    name: String,
    n: Cell<u8>,
}

impl Unshared {
    fn name(&self) -> &str {
        &self.name
    }

    #[retry_on_conflict]
    #[allow(clippy::needless_pass_by_ref_mut)]
    async fn borrowed_from(&mut self, mut early: Vec<u8>) -> Result<&str> {
        early.push(1);
        self.n.set(self.n.get() + 1);
        if let Err(error) = write().await {
            assert_eq!(early, [1]);
            if self.n.get() == 1 {
                return Err(error);
            }
            Err(error)?;
        }
        let length = || Some(self.name.find('x')? + 1);
        tracing::debug!(length = ?length());
        Ok(self.name())
    }

    #[retry_on_conflict]
    async fn traced(&mut self, extra: usize) -> Result<()> {
        let add = move |n: usize| n + extra;
        tracing::info!(self.name, sum = add(1));
        write().await
    }

    #[retry_on_conflict]
    async fn traced_and_moved(&mut self) -> Result<()> {
        tracing::info!(?self.n, self.name, "{}", self.name);
        async move { self.name.push('!') }.await;
        write().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_borrow_from_a_receiver_that_is_not_sync_stays_send() {
    let call = async {
        let mut unshared = Unshared { name: "a".into(), ..Default::default() };
        unshared.borrowed_from(vec![]).await.map(str::to_owned)
    };
    assert_eq!(lands(call).await, "a");
}

#[tokio::test(start_paused = true)]
async fn tracing_fields_keep_their_names() {
    let log = logged(async {
        lands(async { Unshared::default().traced(1).await }).await;
        lands(async { Unshared::default().traced_and_moved().await }).await;
    });
    let log = log.await.join("\n");
    assert!(log.contains(" self.name=\"\" sum=2") && log.contains(" self.n=Cell"), "{log}");
    assert!(!log.contains("__self"), "{log}");
}

type Log = Arc<Mutex<Vec<u8>>>;

struct Guard(Log, u8);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.lock().unwrap().push(self.1);
    }
}

struct Pair {
    used: Guard,
    _idle: Guard,
}

macro_rules! dropping {
    ($module:ident $(, $attr:meta)?) => {
        mod $module {
            use super::*;

            $(#[$attr])?
            async fn plain((a, _b): (Guard, Guard), c: Guard, Pair { used, .. }: Pair, _: Guard) -> Result<u8> {
                write().await.map(|()| a.1 + c.1 + used.1)
            }

            #[async_trait]
            trait Store: Sized + Send {
                $(#[$attr])?
                async fn boxed(self, a: Guard, _: Guard, (c, _d): (Guard, Guard), _e: Guard) -> Result<u8> {
                    let _ = &self;
                    write().await.map(|()| a.1 + c.1)
                }
            }

            impl Store for Guard {}

            pub async fn order() -> Vec<u8> {
                let log = Log::default();
                let g = |n| Guard(Arc::clone(&log), n);
                let pair = Pair { used: g(4), _idle: g(5) };
                drop(measure(plain((g(1), g(2)), g(3), pair, g(6))).await);
                drop(measure(g(7).boxed(g(8), g(9), (g(10), g(11)), g(12))).await);
                log.lock().unwrap().clone()
            }
        }
    };
}

dropping!(bare);
dropping!(retried, retry_on_conflict);

#[tokio::test(start_paused = true)]
async fn arguments_drop_in_their_usual_order() {
    assert_eq!(retried::order().await, bare::order().await);
}
