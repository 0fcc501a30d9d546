//! Hides the types of a user's closure and client, so that the layers below are compiled once.

use std::cell::RefCell;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use crate::sim::Program;
use crate::trace::Outcome;
use crate::wire::{Local, Service};

/// The user's `Client::new`.
pub(super) type Connect<'a, C> = Rc<dyn Fn(Service, String) -> C + 'a>;

/// The object that `read` last found.
type Cache<K> = RefCell<Option<Arc<K>>>;

struct Closure<'a, C, F> {
    connect: Connect<'a, C>,
    run: F,
}

impl<C: 'static, E: Debug, F: AsyncFnMut(C) -> Result<String, E>> Program for Closure<'_, C, F> {
    fn start(&mut self, service: Service, namespace: &str) -> Local<'_, Outcome> {
        let client = (self.connect)(service, namespace.to_owned());
        Box::pin(async move {
            match (self.run)(client).await {
                Ok(value) => Outcome::Returned(value),
                Err(error) => Outcome::Failed(format!("{error:?}")),
            }
        })
    }
}

/// For a closure whose value is compared as this text.
pub(super) fn with_value<'a, C: 'static, E: Debug>(
    connect: &Connect<'a, C>,
    run: impl AsyncFnMut(C) -> Result<String, E> + 'a,
) -> Box<dyn Program + 'a> {
    Box::new(Closure { connect: Rc::clone(connect), run })
}

pub(super) fn program<'a, C: 'static, T, E: Debug>(
    connect: &Connect<'a, C>,
    mut run: impl AsyncFnMut(C) -> Result<T, E> + 'a,
) -> Box<dyn Program + 'a> {
    with_value(connect, async move |client| run(client).await.map(|_| String::new()))
}

pub(super) fn read<'a, C: 'static, K, E: Debug>(
    connect: &Connect<'a, C>,
    cache: &'a Cache<K>,
    mut read: impl AsyncFnMut(C) -> Result<Option<K>, E> + 'a,
) -> Box<dyn Program + 'a> {
    program(connect, async move |client| {
        read(client).await.map(|it| cache.replace(it.map(Arc::new)))
    })
}

pub(super) fn pass<'a, C: 'static, K, T, E: Debug>(
    connect: &Connect<'a, C>,
    cache: &'a Cache<K>,
    mut pass: impl AsyncFnMut(Arc<K>, C) -> Result<T, E> + 'a,
) -> Box<dyn Program + 'a> {
    program(connect, async move |client| {
        let object = cache.borrow().clone().expect("`read` has found it");
        pass(object, client).await
    })
}
