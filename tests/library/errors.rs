//! Which errors are retried, in whatever wrapper they come.

use std::error::Error;
use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::entry::CommitError;
use kube::core::Status;
use kube::runtime::finalizer;
use retry_runtime::{Class, Classify, Policy, classify, retry, retry_on_conflict};
use test_cluster::replies::{self, already_exists, conflict};

use crate::flaky::{called, fails};

/// Checks that in this wrapper a conflict is retried, and the other 409s are not.
macro_rules! retries_only_conflicts {
    ($error:ty, $wrap:expr $(, $($options:tt)*)?) => {{
        #[retry_on_conflict($($($options)*)?)]
        async fn wrapped(reply: &str) -> Result<(), $error> {
            called();
            let wrap: fn(kube::Error) -> $error = $wrap;
            Err(wrap(replies::error(reply)))
        }
        // The error is dropped before the wait, so the future is `Send` even if the error isn't.
        fn send<T: Send>(future: T) -> T {
            future
        }
        for (reply, calls) in [("stale-replace", 5), ("already-exists", 1), ("field-manager-conflict", 1), ("denied-409", 1)] {
            assert_eq!(fails(send(wrapped(reply))).await.0, calls, "{reply} in {}", stringify!($error));
        }
    }};
}

/// Also checks that the status itself is found, as text alone can't tell of `AlreadyExists`.
macro_rules! finds_the_status {
    ($error:ty, $wrap:expr) => {{
        retries_only_conflicts!($error, $wrap);
        let wrap: fn(kube::Error) -> $error = $wrap;
        assert_eq!(classify!(&wrap(already_exists())), Class::AlreadyExists, stringify!($error));
    }};
}

#[derive(Debug, thiserror::Error)]
enum Operator {
    #[error("from a source")]
    Source(#[source] kube::Error),
    #[error(transparent)]
    Transparent(kube::Error),
    #[error("from a box")]
    Boxed(#[source] Box<kube::Error>),
    #[error("from an arc")]
    Shared(#[source] Arc<kube::Error>),
    #[error(transparent)]
    Anyhow(anyhow::Error),
    #[error("from a finalizer")]
    Finalizer(#[source] Box<finalizer::Error<Self>>),
    #[error("shown: {0}")]
    Shown(kube::Error),
    #[error("hidden")]
    Hidden(kube::Error),
}

#[derive(Debug, snafu::Snafu)]
enum Snafu {
    #[snafu(display("in context"))]
    Context { source: kube::Error },
    #[snafu(transparent)]
    Transparent { source: Box<kube::Error> },
}

#[tokio::test]
async fn every_captured_reply_gets_its_class() {
    assert_eq!(replies::all().count(), 29);
    for reply in replies::all() {
        let error = kube::Api::<ConfigMap>::default_namespaced(replies::client(&reply))
            .get("a")
            .await
            .unwrap_err();
        assert_eq!(classify!(&error).as_str(), reply.class, "{}", reply.name);
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_only_conflicts_are_retried_and_on_replaces_that() {
    for reply in replies::all().filter(|reply| reply.body.starts_with('{')) {
        let body = || {
            called();
            Err::<(), _>(replies::error(&reply.name))
        };
        let by_default = fails(retry!(async { body() })).await.0;
        assert_eq!(by_default, if reply.class == "conflict" { 5 } else { 1 }, "{}", reply.name);

        let all_else = retry!(
            on = [
                field_manager_conflict,
                already_exists,
                patch_rejected,
                not_found,
                forbidden,
                webhook_unavailable,
                throttled,
                unavailable,
                server_error,
                connection,
            ],
            async { body() }
        );
        let is_listed = reply.class != "conflict" && reply.class != "other";
        assert_eq!(fails(all_else).await.0, if is_listed { 5 } else { 1 }, "{}", reply.name);
    }
}

#[test]
fn a_status_made_by_hand_needs_only_its_code_or_its_reason() {
    let class = |status: Status| classify!(&kube::Error::Api(status.boxed()));
    assert_eq!(class(Status::failure("", "Conflict")), Class::Conflict);
    assert_eq!(class(Status::failure("", "AlreadyExists")), Class::AlreadyExists);
    assert_eq!(class(Status::failure("", "").with_code(409)), Class::Conflict);
    assert_eq!(class(Status::failure("", "").with_code(503)), Class::Unavailable);
}

#[tokio::test(start_paused = true)]
async fn kubes_own_errors() {
    finds_the_status!(kube::Error, |e| e);
    finds_the_status!(CommitError, CommitError::Save);
    finds_the_status!(finalizer::Error<io::Error>, finalizer::Error::AddFinalizer);
    finds_the_status!(finalizer::Error<kube::Error>, finalizer::Error::ApplyFailed);
}

#[tokio::test(start_paused = true)]
async fn thiserror_and_snafu() {
    finds_the_status!(Operator, Operator::Source);
    finds_the_status!(Operator, Operator::Transparent);
    finds_the_status!(Operator, |e| Operator::Boxed(e.into()));
    finds_the_status!(Operator, |e| Operator::Shared(e.into()));
    finds_the_status!(Operator, |e| Operator::Anyhow(e.into()));
    finds_the_status!(Operator, |e| Operator::Finalizer(
        finalizer::Error::CleanupFailed(Operator::Transparent(e)).into()
    ));
    finds_the_status!(Snafu, |source| Snafu::Context { source });
    finds_the_status!(Snafu, |e| Snafu::Transparent { source: e.into() });
}

#[tokio::test(start_paused = true)]
async fn anyhow_eyre_boxes_and_io() {
    finds_the_status!(anyhow::Error, anyhow::Error::new);
    finds_the_status!(anyhow::Error, |e| anyhow::Error::new(e).context("a").context("b"));
    finds_the_status!(Arc<anyhow::Error>, |e| Arc::new(e.into()));
    finds_the_status!(eyre::Report, |e| eyre::Report::new(e).wrap_err("a"));
    finds_the_status!(Box<dyn Error>, Into::into);
    finds_the_status!(Box<dyn Error + Send>, |e| Box::new(e));
    finds_the_status!(Box<dyn Error + Send + Sync>, Into::into);
    finds_the_status!(Box<kube::Error>, Box::new);
    finds_the_status!(Arc<kube::Error>, Arc::new);
    finds_the_status!(io::Error, io::Error::other);
}

#[tokio::test(start_paused = true)]
async fn a_generic_error() {
    #[retry_on_conflict]
    async fn generic<E: Error + 'static>(make: fn() -> E) -> Result<(), E> {
        called();
        Err(make())
    }
    assert_eq!(fails(generic(conflict)).await.0, 5);
    assert_eq!(fails(generic(already_exists)).await.0, 1);
}

#[tokio::test(start_paused = true)]
async fn errors_that_kept_only_the_text() {
    #[derive(Debug)]
    struct OnlyDebug(#[allow(dead_code)] kube::Error);
    struct OnlyDisplay(kube::Error);

    impl Display for OnlyDisplay {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.fmt(f)
        }
    }

    retries_only_conflicts!(String, |e| e.to_string());
    retries_only_conflicts!(String, |e| e.to_string(), kube = none);
    retries_only_conflicts!(kube::Error, |e| e, kube = none);
    retries_only_conflicts!(Operator, Operator::Shown);
    retries_only_conflicts!(Operator, Operator::Hidden);
    retries_only_conflicts!(anyhow::Error, |e| anyhow::anyhow!("{e}").context("a"));
    retries_only_conflicts!(OnlyDebug, OnlyDebug);
    retries_only_conflicts!(OnlyDisplay, OnlyDisplay);
    assert_eq!(
        classify!(&replies::error("invalid-quoting-conflict-text").to_string()),
        Class::Other
    );
}

#[test]
fn a_status_outranks_the_text_around_it() {
    let error = anyhow::Error::new(already_exists()).context(conflict().to_string());
    assert_eq!(classify!(&error), Class::AlreadyExists);
}

#[derive(Debug, thiserror::Error)]
#[error("says the opposite")]
struct Contrary(#[source] kube::Error);

impl Classify for Contrary {
    fn class(&self) -> Class {
        if classify!(&self.0) == Class::Conflict { Class::Other } else { Class::Conflict }
    }
}

#[tokio::test(start_paused = true)]
async fn classify_on_the_declared_type_outranks_the_status() {
    struct Bare<'a>(Class, std::marker::PhantomData<&'a ()>);

    impl Classify for Bare<'_> {
        fn class(&self) -> Class {
            self.0
        }
    }

    #[retry_on_conflict]
    async fn contrary(make: fn() -> kube::Error) -> Result<(), Contrary> {
        called();
        Err(Contrary(make()))
    }

    assert_eq!(fails(contrary(conflict)).await.0, 1);
    assert_eq!(fails(contrary(already_exists)).await.0, 5);
    retries_only_conflicts!(Bare<'static>, |e| Bare(classify!(&e), std::marker::PhantomData));
    finds_the_status!(anyhow::Error, |e| Contrary(e).into());
}

#[test]
fn classify_looks_through_spare_references() {
    let error = &Contrary(already_exists());
    assert_eq!(
        [classify!(*error), classify!(error), classify!(&error), classify!(&&error,)],
        [Class::Conflict; 4]
    );
    let erased: &dyn Error = &conflict();
    assert_eq!([classify!(erased), classify!(erased.to_string().as_str())], [Class::Conflict; 2]);
}

#[tokio::test(start_paused = true)]
async fn when_adds_to_the_classes() {
    fn is_taken(error: &kube::Error) -> bool {
        classify!(error) == Class::AlreadyExists
    }

    #[retry_on_conflict(when = is_taken)]
    async fn by_function(reply: &str) -> kube::Result<()> {
        called();
        Err(replies::error(reply))
    }

    #[retry_on_conflict(when = move |error| error.to_string().contains(&wanted))]
    async fn by_owning_closure(reply: &str, wanted: String) -> kube::Result<()> {
        called();
        Err(replies::error(reply))
    }

    for (reply, calls) in [("stale-replace", 5), ("already-exists", 5), ("not-found", 1)] {
        assert_eq!(fails(by_function(reply)).await.0, calls);
        assert_eq!(fails(by_owning_closure(reply, "exists".into())).await.0, calls);
    }
}

#[tokio::test(start_paused = true)]
async fn when_alone_needs_nothing_of_the_error_and_no_kube() {
    struct Opaque(bool);
    retries_only_conflicts!(
        Opaque,
        |e| Opaque(classify!(&e) == Class::Conflict),
        on = [],
        when = |e| e.0,
        kube = no_such_crate
    );
}

#[test]
fn a_chain_that_loops_does_not_hang() {
    #[derive(Debug)]
    struct Loop;

    impl Display for Loop {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("loop")
        }
    }

    impl Error for Loop {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }

    assert_eq!(classify!(&Loop), Class::Other);
    assert_eq!(classify!(&anyhow::Error::new(Loop)), Class::Other);
}

#[tokio::test]
async fn a_refused_or_closed_connection_is_a_connection_error() {
    use tokio::io::AsyncReadExt;

    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let client = kube::Client::try_from(kube::Config::new(url.parse().unwrap())).unwrap();
    assert_eq!(classify!(&client.apiserver_version().await.unwrap_err()), Class::Connection);

    let listener = socket.listen(1).unwrap();
    let hang_up = async { listener.accept().await.unwrap().0.read(&mut [0; 4096]).await.unwrap() };
    let (_, closed) = tokio::join!(hang_up, client.apiserver_version());
    assert_eq!(classify!(&closed.unwrap_err()), Class::Connection);
}

#[tokio::test(start_paused = true)]
async fn only_the_io_errors_of_a_connection_are_retried_as_one() {
    use io::ErrorKind::{ConnectionReset, NotFound, TimedOut};

    for (kind, calls) in [(ConnectionReset, 5), (TimedOut, 5), (NotFound, 1)] {
        let call = retry!(policy = Policy::DEFAULT.on(&[Class::Connection]), async {
            called();
            Err::<(), _>(kube::Error::Service(io::Error::other(io::Error::from(kind)).into()))
        });
        assert_eq!(fails(call).await.0, calls, "{kind}");
    }
}
