//! Generated code and the user's names keep out of each other's way.

use retry_runtime::retry_on_conflict;

use crate::flaky::{called, fails, lands, write};

#[tokio::test(start_paused = true)]
#[allow(dead_code, non_camel_case_types, non_upper_case_globals, clippy::items_after_statements)]
async fn user_items_with_the_names_of_the_prelude() {
    mod std {}
    mod core {}
    struct Result;
    struct Ok;
    struct Err;
    struct Some;
    struct Box;
    struct u32;
    trait Clone {}
    const VALUE: usize = 1;

    #[retry_on_conflict(policy = retry_runtime::Policy::DEFAULT, steps = 3, base = "1ms", key = name)]
    async fn shadowed(name: String) -> kube::Result<usize> {
        write().await.map(|()| name.len() + VALUE)
    }
    assert_eq!(lands(shadowed("a".into())).await, 2);
}

#[tokio::test(start_paused = true)]
#[allow(clippy::used_underscore_binding)]
async fn user_variables_with_the_names_of_generated_ones() {
    #[retry_on_conflict]
    async fn same(
        __retry_call: u8,
        __retry_policy: String,
        __retry_backup1: u8,
        _kept_for_the_next_attempt: u8,
    ) -> kube::Result<String> {
        write().await?;
        Ok(format!("{__retry_call}{__retry_policy}{__retry_backup1}{_kept_for_the_next_attempt}"))
    }
    assert_eq!(lands(same(1, "2".into(), 3, 4)).await, "1234");
}

#[tokio::test(start_paused = true)]
async fn raw_identifiers_inner_attributes_and_local_items() {
    #[retry_on_conflict(attempt = r#loop, observe = |event| assert_eq!(event.operation(), "match"))]
    async fn r#match(mut r#type: Vec<u32>) -> kube::Result<Vec<u32>> {
        //! Inner docs.
        #![allow(non_snake_case)]
        const FIRST: u32 = 1;
        let Second = r#loop;
        r#type.extend([FIRST, Second]);
        write().await.map(|()| r#type)
    }
    assert_eq!(lands(r#match(vec![])).await, [1, 3]);
}

#[tokio::test(start_paused = true)]
async fn functions_made_by_macro_rules() {
    macro_rules! define {
        ($vis:vis $name:ident($list:ident: $owned:ty, $out:ident: $borrowed:ty) -> $output:ty, $steps:expr, $base:literal, $class:ident, $body:block) => {
            #[retry_on_conflict(steps = $steps, base = $base, on = [$class])]
            $vis async fn $name(mut $list: $owned, $out: $borrowed) -> $output $body
        };
    }
    macro_rules! annotate {
        ($item:item) => {
            #[retry_on_conflict]
            $item
        };
    }

    define!(made(list: Vec<u8>, out: &mut u8) -> kube::Result<Vec<u8>>, 3, "1ms", conflict, {
        *out += 1;
        list.push(*out);
        write().await.map(|()| list)
    });
    annotate!(
        async fn annotated(name: String) -> kube::Result<String> {
            write().await.map(|()| name)
        }
    );

    assert_eq!(lands(async { made(vec![], &mut 0).await }).await, [3]);
    assert_eq!(lands(annotated("a".into())).await, "a");
}

#[tokio::test(start_paused = true)]
async fn the_runtime_and_kube_under_other_paths() {
    /// Here `not_found` stands for a conflict.
    mod runtime {
        pub use retry_runtime::*;
        pub struct Class;
        impl Class {
            #[allow(non_upper_case_globals)]
            pub const NotFound: retry_runtime::Class = retry_runtime::Class::Conflict;
        }
    }

    /// Its reply shows in no text, so only this path leads to it.
    mod client {
        #[derive(thiserror::Error, serde::Serialize)]
        #[error("hidden")]
        pub struct Status {
            pub code: u16,
        }

        impl std::fmt::Debug for Status {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("hidden")
            }
        }

        #[derive(Debug, thiserror::Error)]
        pub enum Error {
            #[error("api")]
            Api(#[source] Status),
        }
    }

    #[retry_on_conflict(crate = runtime, kube = client, on = [not_found])]
    async fn conflicts() -> Result<(), client::Error> {
        called();
        Err(client::Error::Api(client::Status { code: 409 }))
    }
    assert_eq!(fails(conflicts()).await.0, 5);
}
