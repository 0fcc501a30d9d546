//! Errors whose `source()` chain doesn't lead to the server's reply, or that hide their chain.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::Status;
use miette::{IntoDiagnostic, WrapErr};
use retry_runtime::{Class, classify, retry, retry_on_conflict};
use test_cluster::replies::{self, Reply, conflict};

use crate::flaky::{called, fails, lands, write};

#[derive(Debug, thiserror::Error)]
enum Operator {
    #[error("hidden")]
    NoSource(kube::Error),
    #[error("as a string")]
    Text(String),
    #[error(transparent)]
    Anyhow(anyhow::Error),
}

#[derive(Debug)]
struct AppError(#[allow(dead_code)] anyhow::Error);

async fn error(reply: &Reply) -> kube::Error {
    kube::Api::<ConfigMap>::default_namespaced(replies::client(reply)).get("a").await.unwrap_err()
}

fn status(error: kube::Error) -> Status {
    let kube::Error::Api(status) = error else { panic!("{error}") };
    *status
}

#[tokio::test]
async fn every_reply_gets_its_class_wherever_the_text_shows_it() {
    let mut wrong = Vec::new();
    macro_rules! check {
        ($($wrap:expr,)*) => {$(
            for reply in replies::all() {
                let wrap: fn(kube::Error) -> _ = $wrap;
                let class = classify!(&wrap(error(&reply).await));
                if class.as_str() != reply.class {
                    wrong.push(format!("{} is {class} in {}", reply.name, stringify!($wrap)));
                }
            }
        )*};
    }
    check! {
        Operator::NoSource,
        |e| e.to_string(),
        |e| format!("{e:#?}"),
        |e| Operator::Text(e.to_string()),
        |e| AppError(anyhow::Error::new(e).context("saving")),
        |e| error_stack::Report::new(e).change_context(std::fmt::Error),
        status,
        |e| Operator::Anyhow(status(e).into()),
        |e| Err::<(), _>(e).into_diagnostic().wrap_err("saving").unwrap_err(),
        |e| Arc::new(miette::Report::from_err(e)),
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn a_message_with_its_reason_is_enough() {
    // This one has no reason, and no sentence of its own.
    for reply in replies::all().filter(|reply| reply.name != "internal-error") {
        let text = format!("saving: {}", status(error(&reply).await));
        assert_eq!(classify!(&text).as_str(), reply.class, "{text}");
    }
}

#[test]
fn text_that_only_quotes_a_conflict_is_none() {
    for quoted in [conflict().to_string(), status(conflict()).message] {
        let invalid = format!("ConfigMap \"a\" is invalid: data: Invalid value: {quoted:?}");
        let denied = format!("admission webhook \"h\" denied the request: {quoted}");
        for (outer, class) in [
            (Status::failure(&invalid, "Invalid").with_code(422), Class::Other),
            (Status::failure(&denied, "").with_code(400), Class::Forbidden),
        ] {
            assert_eq!(classify!(&outer.to_string()), class, "{outer}");
            let outer = kube::Error::Api(outer.boxed());
            assert_eq!(classify!(&outer.to_string()), class, "{outer}");
            assert_eq!(classify!(&Operator::NoSource(outer)), class);
        }
    }
}

#[test]
fn a_programs_own_words_are_no_reply() {
    for text in [
        "merge failed: Conflict",
        "file \"a\" already exists",
        "user \"a\" not found",
        "deleting is forbidden: ask an admin",
        "Error { kind: InternalError }",
        "failed: ServiceUnavailableException",
        "Status { code: 409 }",
        "Status { code: Aborted, message: \"conflict\", reason: \"Conflict\" }",
        "Status { message: \"unterminated",
    ] {
        assert_eq!(classify!(text), Class::Other, "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn miette_is_retried_by_its_chain() {
    #[retry_on_conflict]
    async fn save() -> miette::Result<()> {
        write().await.into_diagnostic().wrap_err("saving")
    }
    lands(save()).await;
    let reset = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
    let lost = miette::Report::from_err(kube::Error::Service(reset.into())).wrap_err("saving");
    assert_eq!(classify!(&lost), Class::Connection);
}

#[tokio::test(start_paused = true)]
async fn the_servers_delay_is_heard_in_text_and_a_429_waits_a_second() {
    for (name, millis) in [("eviction-blocked", 10_000), ("shed-load", 1000)] {
        let reply = &replies::named(name);
        let typed = retry!(steps = 2, on = [throttled], async {
            called();
            Err::<(), _>(error(reply).await)
        });
        let text = retry!(steps = 2, on = [throttled], async {
            called();
            Err::<(), _>(error(reply).await.to_string())
        });
        assert_eq!([fails(typed).await, fails(text).await], [(2, millis); 2], "{name}");
    }
}

#[test]
fn a_wrapper_that_hides_an_io_error_hides_a_lost_connection_unless_kube_holds_it() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Hidden<E>(E);

    let reset = || std::io::Error::from(std::io::ErrorKind::ConnectionReset);
    let in_kube = || kube::Error::Service(reset().into());
    let bare = [classify!(&Hidden(reset())), classify!(&miette::Report::from_err(reset()))];
    assert_eq!((bare, classify!(&Hidden(in_kube()))), ([Class::Other; 2], Class::Connection));
}
