//! Errors that borrow, and the error at the top of a chain, which is never downcast since it may.

use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use kube::core::Status;
use retry_runtime::{Class, classify, retry, retry_on_conflict};
use test_cluster::replies::{self, already_exists, conflict};
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::flaky::{called, fails, measure, ms, refuse};

/// Its text hides the reply, so only `source()` finds that.
#[derive(thiserror::Error)]
#[error("can't save {name}")]
struct Sourced<'a> {
    name: &'a str,
    source: kube::Error,
}

impl Debug for Sourced<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("can't save {0}: {1}")]
struct Shown<'a>(&'a str, String);

/// Is no `Error` itself, as miette's report isn't.
#[derive(Debug)]
struct Lent<'a>(Box<dyn Error + 'a>);

impl<'a> AsRef<dyn Error + 'a> for Lent<'a> {
    fn as_ref(&self) -> &(dyn Error + 'a) {
        &*self.0
    }
}

/// Checks that a conflict is retried in this error, and another 409 is not, inside a timeout and alone.
macro_rules! retries_only_conflicts {
    ($error:ty, |$name:ident, $source:ident| $wrap:expr) => {{
        fn failure<'a>($name: &'a str, $source: kube::Error) -> Result<(), $error> {
            called();
            Err($wrap)
        }

        #[retry_on_conflict]
        async fn inner<'a>(
            name: &'a str,
            make: fn() -> kube::Error,
        ) -> Result<Result<(), $error>, Elapsed> {
            timeout(ms(10), async { failure(name, make()) }).await
        }

        #[retry_on_conflict]
        async fn outer<'a>(name: &'a str, make: fn() -> kube::Error) -> Result<(), $error> {
            failure(name, make())
        }

        let name = String::from("web");
        let cases: [(fn() -> _, _); 2] = [(conflict, 5), (already_exists, 1)];
        for (make, calls) in cases {
            let block = retry!(until = std::future::pending::<()>(), async {
                timeout(ms(10), async { failure(&name, make()) }).await
            });
            let made = [
                measure(inner(&name, make)).await.1,
                measure(block).await.1,
                fails(outer(&name, make)).await.0,
            ];
            assert_eq!(made, [calls; 3], stringify!($error));
        }
    }};
}

#[tokio::test(start_paused = true)]
async fn an_error_that_borrows_is_read_by_its_source_or_its_text() {
    retries_only_conflicts!(Sourced<'a>, |name, source| Sourced { name, source });
    retries_only_conflicts!(Shown<'a>, |name, source| Shown(name, source.to_string()));
    retries_only_conflicts!(Arc<Sourced<'a>>, |name, source| Arc::new(Sourced { name, source }));
    retries_only_conflicts!(Box<dyn Error + 'a>, |name, source| Sourced { name, source }.into());
    retries_only_conflicts!(Lent<'a>, |name, source| Lent(Sourced { name, source }.into()));
    retries_only_conflicts!(Arc<Box<dyn Error + Send + Sync + 'a>>, |name, source| {
        Arc::new(Sourced { name, source }.into())
    });
}

#[tokio::test(start_paused = true)]
async fn a_generic_error_need_not_be_static() {
    #[retry_on_conflict]
    async fn generic<E: Error>(error: &E) -> Result<Result<(), &E>, Elapsed> {
        called();
        timeout(ms(10), async { Err(error) }).await
    }
    assert_eq!(measure(generic(&conflict())).await.1, 5);
    assert_eq!(measure(generic(&already_exists())).await.1, 1);
}

#[tokio::test(start_paused = true)]
async fn a_generic_error_is_read_by_the_traits_that_its_bounds_give() {
    #[derive(Debug, thiserror::Error)]
    #[error("the plugin failed")]
    struct Plugin<E>(#[from] E);

    #[retry_on_conflict]
    async fn unbounded<E: From<kube::Error>>() -> Result<Result<(), E>, Elapsed> {
        timeout(ms(10), async { Ok(refuse()?) }).await
    }

    #[retry_on_conflict]
    async fn bounded<E: From<kube::Error> + Debug>() -> Result<Result<(), E>, Elapsed> {
        timeout(ms(10), async { Ok(refuse()?) }).await
    }

    #[retry_on_conflict]
    async fn wrapped<E: From<kube::Error> + Error + 'static>() -> Result<(), Plugin<E>> {
        Ok(refuse().map_err(E::from)?)
    }

    assert_eq!(measure(unbounded::<kube::Error>()).await.1, 1);
    assert_eq!(measure(bounded::<kube::Error>()).await.1, 5);
    assert_eq!(measure(wrapped::<kube::Error>()).await.1, 5);
}

/// The class of `error` alone, behind a generic, in a box and in anyhow, which must all agree.
fn class_at_top<E: Error + Send + Sync + 'static>(make: impl Fn() -> E) -> Class {
    let class = classify!(&make());
    assert_eq!(classify!(&Box::<dyn Error>::from(make())), class);
    assert_eq!(classify!(&anyhow::Error::new(make())), class);
    class
}

#[test]
fn an_io_error_has_the_same_class_at_the_top_as_further_down() {
    let closed = || {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut stream = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        drop(listener);
        stream.read(&mut [0]).unwrap_err()
    };
    let cases: [(&dyn Fn() -> io::Error, _); 10] = [
        (&closed, Class::Connection),
        (&|| ErrorKind::BrokenPipe.into(), Class::Connection),
        (&|| io::Error::new(ErrorKind::TimedOut, "slow"), Class::Connection),
        (&|| io::empty().read_exact(&mut [0]).unwrap_err(), Class::Connection),
        (&|| io::Error::other(io::Error::other(closed())), Class::Connection),
        (&|| io::Error::other(Status::failure("", "Conflict")), Class::Conflict),
        (&|| io::Error::new(ErrorKind::TimedOut, conflict()), Class::Conflict),
        (&|| std::fs::read("").unwrap_err(), Class::Other),
        (&|| ErrorKind::NotFound.into(), Class::Other),
        (&|| io::Error::other("Kind(TimedOut)"), Class::Other),
    ];
    for (make, class) in cases {
        let further_down = classify!(&kube::Error::Service(make().into()));
        assert_eq!([class_at_top(make), further_down], [class; 2], "{:?}", make());
        if class != Class::Conflict {
            assert_eq!(class_at_top(|| Arc::new(make())), class, "{:?}", make());
        }
    }
}

#[test]
fn an_error_that_only_resembles_an_io_error_is_no_lost_connection() {
    #[derive(Debug, thiserror::Error)]
    #[error("{message}")]
    struct Error {
        kind: ErrorKind,
        message: &'static str,
    }
    #[derive(Debug)]
    enum Why {
        TimedOut,
    }
    #[derive(Debug, thiserror::Error)]
    enum Job {
        #[error("the job failed: {0:?}")]
        Kind(Why),
        #[error("step {step} failed: {kind:?}")]
        Custom { kind: Why, step: u8 },
    }

    let error = || Error { kind: ErrorKind::TimedOut, message: "the job took too long" };
    assert_eq!(class_at_top(error), Class::Other);

    for make in [|| Job::Kind(Why::TimedOut), || Job::Custom { kind: Why::TimedOut, step: 3 }] {
        let further_down = classify!(&kube::Error::Service(make().into()));
        assert_eq!([class_at_top(make), further_down], [Class::Other; 2], "{:?}", make());
    }
}

#[test]
fn a_status_has_the_same_class_at_the_top_as_further_down() {
    let captured = replies::all().filter_map(|reply| serde_json::from_str(&reply.body).ok());
    let captured: Vec<Status> = captured.collect();
    let quoted = captured.iter().map(|status| format!("{status} \t\\ ({status:?})"));
    for text in quoted.chain([String::new()]) {
        for mut status in captured.iter().cloned() {
            status.details = serde_json::from_value(serde_json::json!({"name": text})).unwrap();
            for message in [format!("{}\n{text}", status.message), text.clone(), String::new()] {
                let status = Status { message, ..status.clone() };
                let further_down = classify!(&kube::Error::Api(status.clone().boxed()));
                assert_eq!(class_at_top(|| status.clone()), further_down, "{status:?}");
            }
        }
    }
}
