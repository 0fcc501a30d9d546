//! The two closures of `reconcile`, which hand the object from one to the other.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::Arc;

use crate::check::actor::{Local, Outcome, Step, as_process};

/// The value of a `read` that found no object.
pub(super) const GONE: &str = "None";

/// The object that `read` last found.
pub(in crate::check) type Cache<K> = RefCell<Option<Arc<K>>>;

pub(in crate::check) struct Read<'a, K, F>(pub &'a Cache<K>, pub F);

pub(in crate::check) struct Pass<'a, K, F>(pub &'a Cache<K>, pub F);

impl<C: 'static, K, E: Debug, F> Step<C> for Read<'_, K, F>
where
    F: AsyncFnMut(C) -> Result<Option<K>, E>,
{
    fn run(&mut self, client: C) -> Local<'_, Outcome> {
        as_process(async move {
            let found = self.1(client).await?;
            let value = if found.is_some() { "" } else { GONE };
            self.0.replace(found.map(Arc::new));
            Ok::<_, E>(value.to_owned())
        })
    }
}

impl<C: 'static, K, T, E: Debug, F> Step<C> for Pass<'_, K, F>
where
    F: AsyncFnMut(Arc<K>, C) -> Result<T, E>,
{
    fn run(&mut self, client: C) -> Local<'_, Outcome> {
        let object = self.0.borrow().clone().expect("`read` has found it");
        as_process(async move { self.1(object, client).await.map(|_| String::new()) })
    }
}
