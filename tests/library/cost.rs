//! What a call that succeeds at once does not do. `benches/success.rs` has its time.

use futures::FutureExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, PostParams};
use retry_runtime::{Policy, retry_on_conflict};

#[test]
fn success_allocates_nothing_draws_nothing_and_needs_no_runtime() {
    #[retry_on_conflict]
    async fn by_default(name: &str) -> kube::Result<usize> {
        Ok(name.len())
    }

    #[retry_on_conflict(policy = Policy::CONTENDED)]
    async fn contended(name: &str) -> kube::Result<usize> {
        Ok(name.len())
    }

    let seed = fastrand::get_seed();
    let allocations = allocation_counter::measure(|| {
        assert!(matches!(by_default("a").now_or_never(), Some(Ok(1))));
        assert!(matches!(contended("a").now_or_never(), Some(Ok(1))));
    });
    assert_eq!((allocations.count_total, fastrand::get_seed()), (0, seed));
}

#[tokio::test]
async fn the_future_is_at_most_64_bytes_over_the_bare_one() {
    macro_rules! size {
        ($(#[$attr:meta])?) => {{
            $(#[$attr])?
            async fn scale(api: &Api<Deployment>, name: &str, replicas: i32) -> kube::Result<Deployment> {
                let mut live = api.get(name).await?;
                live.spec.get_or_insert_default().replicas = Some(replicas);
                api.replace(name, &PostParams::default(), &live).await
            }
            size_of_val(&scale(&Api::all(kube::Client::new(retry_testkit::Server::new(), "default")), "", 0))
        }};
    }
    let bare = size!();
    let extra = [
        size!(#[retry_on_conflict]) - bare,
        size!(#[retry_on_conflict(policy = Policy::CONTENDED)]) - bare,
    ];
    assert!(extra.iter().all(|&bytes| bytes <= 64), "{extra:?}");
}

#[tokio::test(start_paused = true)]
async fn a_key_allocates_even_on_success() {
    let call = || retry_runtime::retry!(key = "cost", async { Ok::<_, String>(()) });
    let succeed = || assert_eq!(call().now_or_never(), Some(Ok(())));
    // The first call may allocate for the table of keys.
    succeed();
    assert!(allocation_counter::measure(succeed).count_total > 0);
}
