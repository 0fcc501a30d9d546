//! A `Result` inside the `Ok` of another.

use retry_runtime::{retry, retry_on_conflict};
use test_cluster::replies::already_exists;
use tokio::spawn;
use tokio::task::JoinError;
use tokio::time::timeout;

use crate::flaky::{called, fails, lands, measure, ms, refuse, write};

#[tokio::test(start_paused = true)]
async fn a_conflict_inside_a_timeout_or_a_task_is_retried() {
    #[retry_on_conflict]
    async fn spawned() -> Result<anyhow::Result<()>, JoinError> {
        spawn(async { Ok(write().await?) }).await
    }
    lands(spawned()).await.unwrap();
    lands(retry!(async { timeout(ms(10), write()).await })).await.unwrap();
    lands(retry!(async { timeout(ms(10), spawn(write())).await })).await.unwrap().unwrap();

    let (last, calls, _) =
        measure(retry!(async { timeout(ms(1), async { refuse() }).await })).await;
    assert!(matches!((last, calls), (Ok(Err(kube::Error::Api(_))), 5)));
}

#[tokio::test(start_paused = true)]
async fn other_inner_errors_and_the_outer_one_are_returned() {
    struct Opaque;
    async fn once<E>(error: E) -> Result<(), E> {
        called();
        tokio::time::sleep(ms(5)).await;
        Err(error)
    }
    let exists = retry!(async { timeout(ms(10), once(already_exists())).await });
    assert!(matches!(measure(exists).await, (Ok(Err(_)), 1, 5)));
    let opaque = retry!(async { timeout(ms(10), once(Opaque)).await });
    assert!(matches!(measure(opaque).await, (Ok(Err(Opaque)), 1, 5)));
    assert_eq!(fails(retry!(async { timeout(ms(1), once(Opaque)).await })).await, (1, 1));
}

#[tokio::test(start_paused = true)]
async fn any_other_ok_is_a_success() {
    let unretried = retry!(async { Ok::<_, kube::Error>(refuse()) });
    assert!(matches!(measure(unretried).await, (Ok(Err(_)), 1, 0)));
}
