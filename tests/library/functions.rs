//! The shapes that a function can have.

use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::pin::Pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::Result;
use retry_runtime::retry_on_conflict;

use crate::flaky::{lands, write};

/// `Send`, but neither `Sync` nor `Clone`.
#[derive(Debug, Default)]
struct Tally {
    count: Cell<u32>,
    name: String,
}

fn bump(tally: impl std::borrow::BorrowMut<Tally>) {
    *{ tally }.borrow_mut().count.get_mut() += 1;
}

impl Tally {
    const STEPS: u32 = 3;

    #[retry_on_conflict(steps = Self::STEPS)]
    async fn exclusive(&mut self) -> Result<u32> {
        *self.count.get_mut() += 1;
        write().await?;
        Ok(self.count.get())
    }

    #[retry_on_conflict]
    #[allow(clippy::needless_pass_by_ref_mut)]
    async fn exclusive_but_only_read(&mut self) -> Result<String> {
        write().await?;
        assert_eq!(self.count.get(), Self::default().count.get());
        Ok(format!("{self:?}"))
    }

    #[retry_on_conflict]
    async fn exclusive_and_moved(&mut self) -> Result<u32> {
        bump(&mut *self);
        let this = self;
        write().await?;
        Ok(this.count.get())
    }

    #[retry_on_conflict]
    #[allow(clippy::needless_pass_by_ref_mut)]
    async fn exclusive_and_borrowed_from(&mut self) -> Result<&str> {
        // The `?` becomes a `match`, where a struct literal needs parentheses.
        Self { count: Cell::new(0), name: String::new() }.exclusive_once().await?;
        Ok(&self.name)
    }

    async fn exclusive_once(&mut self) -> Result<()> {
        *self.count.get_mut() += 1;
        write().await
    }

    #[retry_on_conflict]
    async fn lent(self) -> Result<String> {
        write().await?;
        Ok(format!("{} {self:?}", self.count.get()))
    }

    #[retry_on_conflict]
    async fn pinned(self: Pin<&mut Self>) -> Result<u32> {
        struct Nested;
        impl Nested {
            fn own_self(&self) -> &Self {
                self
            }
        }
        Nested.own_self();
        let this = self.get_mut();
        bump(&mut *this);
        write().await?;
        Ok(this.count.get())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Names(Vec<&'static str>);

impl Names {
    #[retry_on_conflict]
    async fn shared(&self) -> Result<&[&'static str]> {
        write().await?;
        Ok(&self.0)
    }

    #[retry_on_conflict]
    async fn owned(mut self) -> Result<Self> {
        self.0.push("once");
        assert_eq!(format!("{self:?}"), format!("{:?}", Self(vec!["once"])));
        let taken = self;
        write().await?;
        Ok(taken)
    }

    #[retry_on_conflict]
    async fn counted(self: Arc<Self>) -> Result<usize> {
        let length = tokio::spawn(async move { self.0.len() }).await.unwrap();
        write().await?;
        Ok(length)
    }

    #[retry_on_conflict]
    async fn boxed(mut self: Box<Self>) -> Result<Box<Self>> {
        self.0.push("once");
        write().await.map(|()| self)
    }
}

#[tokio::test(start_paused = true)]
async fn any_receiver() {
    assert_eq!(lands(async { Names(vec!["a"]).shared().await.map(<[_]>::to_vec) }).await, ["a"]);
    assert_eq!(lands(Names::default().owned()).await.0, ["once"]);
    assert_eq!(lands(Box::new(Names::default()).boxed()).await.0, ["once"]);
    assert_eq!(lands(Arc::new(Names(vec!["a"])).counted()).await, 1);
    assert!(lands(Tally::default().lent()).await.starts_with("0 Tally"));
}

#[tokio::test(start_paused = true)]
async fn changes_through_an_exclusive_receiver_stay() {
    assert_eq!(lands(async { Tally::default().exclusive().await }).await, 3);
    assert_eq!(lands(async { Tally::default().exclusive_and_moved().await }).await, 3);
    assert_eq!(lands(async { Pin::new(&mut Tally::default()).pinned().await }).await, 3);
}

#[tokio::test(start_paused = true)]
async fn an_exclusive_receiver_that_is_only_read() {
    assert!(
        lands(async { Tally::default().exclusive_but_only_read().await })
            .await
            .starts_with("Tally")
    );
    assert_eq!(
        lands(async { Tally::default().exclusive_and_borrowed_from().await.map(str::len) }).await,
        0
    );
}

#[tokio::test(start_paused = true)]
async fn trait_impls_and_default_methods() {
    trait Store {
        type Error;

        async fn required(&self) -> std::result::Result<u8, Self::Error>;

        #[retry_on_conflict]
        async fn provided(&self, name: String) -> Result<String> {
            write().await?;
            Ok(name)
        }

        #[retry_on_conflict]
        fn provided_and_send(&self, name: String) -> impl Future<Output = Result<String>> + Send {
            async { write().await.map(|()| name) }
        }
    }

    impl Store for Names {
        type Error = kube::Error;

        #[retry_on_conflict]
        async fn required(&self) -> std::result::Result<u8, Self::Error> {
            write().await?;
            Ok(1)
        }
    }

    assert_eq!(lands(async { Names::default().required().await }).await, 1);
    assert_eq!(lands(async { Names::default().provided("a".into()).await }).await, "a");
    assert_eq!(lands(async { Names::default().provided_and_send("a".into()).await }).await, "a");
}

#[tokio::test(start_paused = true)]
async fn functions_that_return_an_async_block() {
    type Aliased = Pin<Box<dyn Future<Output = Result<u8>> + Send>>;

    #[retry_on_conflict]
    fn with_prelude(
        first: &str,
        consumed: Vec<u8>,
    ) -> impl Future<Output = Result<Vec<String>>> + use<> {
        let mut names = vec![first.to_owned()];
        let sum: u8 = consumed.into_iter().sum();
        async move {
            names.push(sum.to_string());
            write().await?;
            Ok(names)
        }
    }

    #[retry_on_conflict]
    fn pinned(name: &str) -> Pin<Box<dyn Future<Output = Result<usize>> + Send + '_>> {
        Box::pin(async move { write().await.map(|()| name.len()) })
    }

    #[retry_on_conflict]
    fn boxed(name: &str) -> BoxFuture<'_, Result<Box<dyn Display + Send>>> {
        async move {
            write().await?;
            Ok(Box::new(name.len()))
        }
        .boxed()
    }

    #[retry_on_conflict]
    fn aliased() -> Aliased {
        Box::pin(async {
            write().await?;
            Ok(1)
        })
    }

    assert_eq!(lands(with_prelude("a", vec![1, 2])).await, ["a", "3"]);
    assert_eq!(lands(pinned("ab")).await, 2);
    assert_eq!(lands(boxed("ab")).await.to_string(), "2");
    assert_eq!(lands(aliased()).await, 1);
}

#[tokio::test(start_paused = true)]
async fn generics_lifetimes_and_impl_trait() {
    #[retry_on_conflict(steps = STEPS)]
    async fn generic<'a, T, const STEPS: u32>(
        items: &'a [T],
        _: &str,
        label: impl Display,
    ) -> Result<(&'a T, impl Debug)>
    where
        T: Sync,
    {
        write().await?;
        Ok((&items[0], label.to_string()))
    }

    #[retry_on_conflict]
    async fn opaque_error() -> std::result::Result<impl Display, impl std::error::Error> {
        write().await.map(|()| 1)
    }

    let (first, label) = lands(generic::<_, 3>(&[7], "", "a")).await;
    assert_eq!((*first, format!("{label:?}")), (7, "\"a\"".to_owned()));
    assert_eq!(lands(opaque_error()).await.to_string(), "1");
}

#[tokio::test(start_paused = true)]
async fn the_result_coerces_as_in_a_plain_function() {
    #[retry_on_conflict]
    async fn coerced(early: bool) -> Result<Box<dyn Display + Send>> {
        write().await?;
        if early {
            return Ok(Box::new(1));
        }
        Ok(Box::new("late"))
    }
    assert_eq!(lands(coerced(true)).await.to_string(), "1");
    assert_eq!(lands(coerced(false)).await.to_string(), "late");
}

#[tokio::test(start_paused = true)]
async fn return_and_bail_end_the_attempt_and_not_the_call() {
    #[retry_on_conflict(attempt = attempt)]
    async fn leaves_early() -> anyhow::Result<u32> {
        match write().await {
            Err(error) if attempt == 1 => anyhow::bail!(error),
            Err(error) => return Err(error.into()),
            Ok(()) => {}
        }
        Ok(attempt)
    }
    assert_eq!(lands(leaves_early()).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_ends_in_a_return() {
    #[retry_on_conflict]
    #[allow(clippy::needless_return)]
    async fn diverges() -> Result<u8> {
        write().await?;
        return Ok(1);
    }
    assert_eq!(lands(diverges()).await, 1);
}
