//! The observer of the whole process.

use std::fmt::{self, Display};
use std::sync::OnceLock;

use crate::event::RetryEvent;

type Observer = Box<dyn Fn(&RetryEvent<'_>) + Send + Sync>;

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// Adds an observer that hears every [`RetryEvent`] in the process, from dependencies too.
///
/// It is called after the policy's observer and the site's, on the task that retries, so keep it quick.
///
/// ```
/// retry_runtime::set_observer(|event| {
///     eprintln!("{}::{} {}", event.module_path(), event.operation(), event.kind());
/// })?;
/// assert!(retry_runtime::set_observer(|_| {}).is_err());
/// # Ok::<_, Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the process already has one, which stays.
pub fn set_observer(
    observer: impl Fn(&RetryEvent<'_>) + Send + Sync + 'static,
) -> Result<(), AlreadySet> {
    OBSERVER.set(Box::new(observer)).map_err(|_| AlreadySet(()))
}

pub(crate) fn notify(event: &RetryEvent<'_>) {
    if let Some(observer) = OBSERVER.get() {
        observer(event);
    }
}

/// The error of [`set_observer`]: the process already has an observer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlreadySet(());

impl Display for AlreadySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`set_observer` was already called: a process has one such observer")
    }
}

impl std::error::Error for AlreadySet {}
