//! The check that users build, and what it is given.

mod actor;
mod compare;
mod diagnose;
mod disturbance;
mod edit;
mod failure;
mod log;
mod plan;
mod play;
mod report;
mod script;
mod stage;
mod state;
mod verdict;
mod world;

use std::fmt::{self, Debug};

use bytes::Bytes;
use http_body::Body;

use crate::wire::{self, BoxError, Request, Service};
use actor::Step;
pub use failure::{Failure, FailureKind};
use play::Player;
pub use report::Report;
use world::Remote;

/// Runs a call once for each of its writes, with a rival just before it, and checks what is stored.
///
/// [The crate's page](crate) has an example, and says what is checked. `C` is your `kube::Client`.
#[must_use = "a check does nothing until `run` is awaited"]
pub struct Check<'a, C> {
    connect: Box<dyn Fn(Service, String) -> C + 'a>,
    setups: Vec<Box<dyn Step<C> + 'a>>,
    rivals: Vec<Box<dyn Step<C> + 'a>>,
    loses_replies: bool,
    ignored: Vec<String>,
    without_status: Vec<String>,
    remote: Option<Box<dyn Remote + 'a>>,
}

impl<'a, C: 'static> Check<'a, C> {
    /// Takes `kube::Client::new`, which is how the kit works with any version of kube.
    pub fn new(connect: impl Fn(Service, String) -> C + 'a) -> Self {
        Self {
            connect: Box::new(connect),
            setups: Vec::new(),
            rivals: Vec::new(),
            loses_replies: false,
            ignored: Vec::new(),
            without_status: Vec::new(),
            remote: None,
        }
    }

    /// Creates what the call needs. It runs before every run of the call, on an empty server.
    /// Several run in order.
    pub fn setup<T, E: Debug>(mut self, setup: impl AsyncFnMut(C) -> Result<T, E> + 'a) -> Self {
        self.setups.push(Box::new(setup));
        self
    }

    /// Adds a rival of your own, such as the same function. It gets in before each write in turn.
    ///
    /// Each object must end as it does when the two run one after the other, in either order. The
    /// rival stands for another process, so it shares no `key` with the call. Each of several gets runs of its own.
    pub fn rival<T, E: Debug>(mut self, rival: impl AsyncFnMut(C) -> Result<T, E> + 'a) -> Self {
        self.rivals.push(Box::new(rival));
        self
    }

    /// Also sends each write twice, and shows the call only the second reply. kube does that after
    /// a 504, from version 4. The call must leave what it does undisturbed.
    pub fn lose_replies(mut self) -> Self {
        self.loses_replies = true;
        self
    }

    /// Leaves a field of every object out of the comparison, such as `"/status/attempts"`.
    ///
    /// # Panics
    ///
    /// If `json_pointer` doesn't start with a `/`.
    #[track_caller]
    pub fn ignore(mut self, json_pointer: impl Into<String>) -> Self {
        let pointer = json_pointer.into();
        assert!(
            pointer.starts_with('/'),
            "`ignore` takes a JSON pointer, such as \"/status/attempts\", and got {pointer:?}"
        );
        self.ignored.push(pointer);
        self
    }

    /// As [`Server::without_status`](crate::Server::without_status).
    pub fn without_status(mut self, plural: &str) -> Self {
        self.without_status.push(plural.to_owned());
        self
    }

    /// Runs on your server in place of the one in memory:
    /// `.against(async |request| client.send(request).await)`.
    ///
    /// Each run gets a new namespace, which is the client's default and is deleted afterwards. A
    /// watch, or a write outside that namespace, is [`Unsupported`](FailureKind::Unsupported). Don't
    /// pause tokio's clock: it would jump ahead while a request is on the network.
    pub fn against<B, R, E>(
        mut self,
        send: impl AsyncFn(http::Request<B>) -> Result<http::Response<R>, E> + 'a,
    ) -> Self
    where
        B: From<Bytes>,
        R: Body<Error: Into<BoxError>>,
        E: Into<BoxError>,
    {
        let send = async move |request: Request| {
            wire::buffered(send(request.map(B::from)).await.map_err(Into::into)?).await
        };
        self.remote = Some(Box::new(send));
        self
    }

    /// Checks `call`, which runs several times.
    ///
    /// # Errors
    ///
    /// The first [`Failure`] that is found.
    pub async fn run<T, E: Debug>(
        mut self,
        call: impl AsyncFnMut(C) -> Result<T, E>,
    ) -> Result<Report, Failure> {
        let rivals = std::mem::take(&mut self.rivals);
        let (count, mut roles): (_, Vec<Box<dyn Step<C>>>) = (rivals.len(), vec![Box::new(call)]);
        for rival in rivals {
            roles.push(rival);
        }
        verdict::judge(Player::new(self, roles), count).await
    }
}

impl<C> Debug for Check<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check").finish_non_exhaustive()
    }
}
