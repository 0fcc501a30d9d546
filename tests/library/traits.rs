//! Every mix of `Classify`, `Error`, `Display` and `Debug`, bare and behind a pointer.

use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use retry_runtime::{Class, Classify, classify, retry, retry_on_conflict};
use test_cluster::replies::conflict;

use crate::flaky::{called, fails};

macro_rules! implement {
    (Classify) => {
        impl Classify for Mixed {
            fn class(&self) -> Class {
                Class::NotFound
            }
        }
    };
    (Error) => {
        impl Error for Mixed {}
    };
    ($format:ident) => {
        impl $format for Mixed {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", conflict())
            }
        }
    };
}

/// The text tells of a conflict, and `Classify` says `NotFound`.
macro_rules! check {
    ($class:ident: $($traits:ident)*) => {{
        struct Mixed;
        $(implement!($traits);)*
        check!(@in $class, Mixed, Mixed);
        check!(@in $class, Box<Mixed>, Box::new(Mixed));
        check!(@in $class, Arc<Mixed>, Arc::new(Mixed));
    }};
    (@in $class:ident, $ty:ty, $error:expr) => {{
        #[retry_on_conflict(on = [not_found])]
        async fn attribute() -> Result<(), $ty> {
            called();
            Err($error)
        }
        let calls = if Class::$class == Class::NotFound { 5 } else { 1 };
        assert_eq!(classify!(&$error), Class::$class);
        assert_eq!(fails(attribute()).await.0, calls);
    }};
}

#[tokio::test(start_paused = true)]
async fn classify_decides_beside_any_other_trait() {
    check!(NotFound: Classify);
    check!(NotFound: Classify Debug);
    check!(NotFound: Classify Display);
    check!(NotFound: Classify Debug Display);
    check!(NotFound: Classify Debug Display Error);
}

#[tokio::test(start_paused = true)]
async fn without_classify_the_text_decides() {
    check!(Conflict: Debug);
    check!(Conflict: Display);
    check!(Conflict: Debug Display);
    check!(Conflict: Debug Display Error);
}

#[tokio::test(start_paused = true)]
async fn an_impl_on_the_box_outranks_that_on_its_content_which_may_borrow() {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Inner<'a>(&'a str);

    impl Classify for Inner<'_> {
        fn class(&self) -> Class {
            Class::Conflict
        }
    }

    impl Classify for Box<Inner<'_>> {
        fn class(&self) -> Class {
            Class::Forbidden
        }
    }

    let local = "a".to_owned();
    assert_eq!(classify!(&Box::new(Inner(&local))), Class::Forbidden);
    let shared = retry!(async {
        called();
        Err::<(), _>(Arc::new(Inner(&local)))
    });
    assert_eq!(fails(shared).await.0, 5);
}
