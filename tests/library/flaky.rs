//! Bodies that conflict, and ways to see how often they ran.

use std::cell::Cell;
use std::fmt::Debug;
use std::time::Duration;

use test_cluster::replies::conflict;
use tokio::time::Instant;

thread_local! {
    static CALLS: Cell<u32> = const { Cell::new(0) };
}

/// Counts a call, and returns its number.
pub fn called() -> u32 {
    CALLS.set(CALLS.get() + 1);
    CALLS.get()
}

/// Conflicts twice, then succeeds. It yields, so whatever the body holds is held across an await.
pub async fn write() -> kube::Result<()> {
    tokio::task::yield_now().await;
    if called() < 3 { Err(conflict()) } else { Ok(()) }
}

/// Always conflicts.
pub fn refuse() -> kube::Result<()> {
    called();
    Err(conflict())
}

/// Spawns `call`, which proves it `Send`, and checks that it took three attempts to succeed.
pub async fn lands<T: Send + 'static, E: Debug + Send + 'static>(
    call: impl Future<Output = Result<T, E>> + Send + 'static,
) -> T {
    let (result, calls, _) = measure(tokio::spawn(call)).await;
    let value = result.unwrap().unwrap();
    assert_eq!(calls, 3);
    value
}

/// What `call` returns, how many calls it counted, and how many milliseconds it took.
pub async fn measure<T>(call: impl Future<Output = T>) -> (T, u32, u128) {
    CALLS.set(0);
    let started = Instant::now();
    let output = call.await;
    (output, CALLS.get(), started.elapsed().as_millis())
}

/// How many calls `call` counted before it failed, and how many milliseconds it took.
pub async fn fails<T, E>(call: impl Future<Output = Result<T, E>>) -> (u32, u128) {
    let (result, calls, took) = measure(call).await;
    assert!(result.is_err());
    (calls, took)
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
