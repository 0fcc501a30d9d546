//! `retry!`.

use retry_runtime::{Class, Classify, retry};

use crate::flaky::{fails, lands, refuse, write};

#[tokio::test(start_paused = true)]
async fn a_block_may_borrow_locals_mutably() {
    let call = async {
        let mut seen = Vec::new();
        retry!(steps = 3, attempt = attempt, async {
            seen.push(attempt);
            write().await
        },)
        .await
        .map(|()| seen)
    };
    assert_eq!(lands(call).await, [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn an_async_move_block_owns_what_it_uses_across_attempts() {
    let name = "a".to_owned();
    assert_eq!(lands(retry!(async move { write().await.map(|()| name.len()) })).await, 1);
}

#[tokio::test(start_paused = true)]
async fn the_error_type_may_be_inferred_from_what_follows_the_block() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct Final(#[from] kube::Error);

    impl Classify for Final {
        fn class(&self) -> Class {
            Class::Other
        }
    }

    macro_rules! returning {
        ($error:ty) => {{
            async fn tail() -> Result<u8, $error> {
                retry!(async {
                    refuse()?;
                    Ok(1)
                })
                .await
            }
            fails(tail()).await.0
        }};
    }
    assert_eq!([returning!(kube::Error), returning!(anyhow::Error), returning!(Final)], [5, 5, 1]);
}

#[tokio::test(start_paused = true)]
async fn blocks_nest() {
    let nested = retry!(steps = 2, async { retry!(steps = 3, async { refuse() }).await });
    assert_eq!(fails(nested).await.0, 6);
}
