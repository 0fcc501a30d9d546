//! `until`, `give_up`, and the reason that an event gives.

use std::cell::Cell;
use std::future::{pending, ready};
use std::rc::Rc;
use std::sync::Mutex;

use async_trait::async_trait;
use retry_runtime::GiveUpReason::{NotRetryable, Steps, Stopped, Timeout};
use retry_runtime::{EventKind, Policy, retry, retry_on_conflict, retrying, set_observer};
use test_cluster::{Cluster, counter, replies};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::flaky::{called, fails, lands, measure, ms, refuse, write};

#[derive(Debug, thiserror::Error)]
enum Operator {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("gave up on {0} after {1} attempts")]
    Exhausted(String, u32, #[source] Box<Self>),
}

#[tokio::test(start_paused = true)]
async fn until_ends_a_wait_and_never_an_attempt() {
    struct Controller(watch::Receiver<bool>);

    impl Controller {
        #[retry_on_conflict(steps = unlimited, base = "1min", until = self.0.wait_for(|stop| *stop))]
        async fn reconcile(&mut self, took: u64) -> kube::Result<Rc<()>> {
            sleep(ms(took)).await;
            refuse().map(Rc::new)
        }
    }

    for (attempt, expected) in [(100, (1, 500)), (900, (1, 900))] {
        let (stop, stopping) = watch::channel(false);
        // The future is `Send`, though what it would return is not.
        let call =
            tokio::spawn(async move { Controller(stopping).reconcile(attempt).await.map(drop) });
        let stopped = async {
            sleep(ms(500)).await;
            stop.send_replace(true);
            call.await.unwrap()
        };
        assert_eq!(fails(stopped).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn until_is_evaluated_for_each_wait_and_wins_a_tie() {
    let evaluated = Cell::new(0);
    let never = || {
        evaluated.set(evaluated.get() + 1);
        pending::<()>()
    };
    assert_eq!(fails(retry!(jitter = 0, until = never(), async { refuse() })).await, (5, 40));
    assert_eq!(evaluated.get(), 4);
    assert_eq!(fails(retry!(base = "0s", until = ready(()), async { refuse() })).await, (1, 0));
    assert_eq!(fails(retry!(jitter = 0, until = sleep(ms(10)), async { refuse() })).await, (1, 10));

    let nested = retry!(until = ready(()), async { timeout(ms(1), async { refuse() }).await });
    assert!(matches!(measure(nested).await, (Ok(Err(kube::Error::Api(_))), 1, 0)));
}

#[tokio::test(start_paused = true)]
async fn both_may_use_self_and_an_argument_that_the_body_consumes() {
    #[async_trait]
    trait Save {
        async fn save(&self, name: String) -> Result<(), Operator>;
    }

    #[async_trait]
    impl Save for u64 {
        #[retry_on_conflict(
            until = sleep(ms(*self + name.len() as Self)),
            give_up = move |error, attempts| Operator::Exhausted(name, attempts, error.into()),
        )]
        async fn save(&self, name: String) -> Result<(), Operator> {
            drop(name);
            Ok(write().await?)
        }
    }

    lands(async { 100.save("a".into()).await }).await;
    let (stopped, _, took) = measure(2.save("a".into())).await;
    assert_eq!((&*stopped.unwrap_err().to_string(), took), ("gave up on a after 1 attempts", 3));
}

#[tokio::test(start_paused = true)]
async fn give_up_maps_only_an_error_that_was_one_to_retry() {
    let (stale, three) = ("stale-replace", Policy::DEFAULT.steps(3).jitter(0.0));
    let cases: [(_, &[_], _, _, _); 6] = [
        (three, &[stale; 3], 100, Some(Steps), Some(3)),
        (three.steps(1), &[stale], 100, Some(Steps), Some(1)),
        (three.timeout(ms(15)), &[stale; 3], 100, Some(Timeout), Some(2)),
        (three, &[stale; 3], 5, Some(Stopped), Some(1)),
        (three, &[stale, "forbidden"], 100, Some(NotRetryable), None),
        (three, &["forbidden"], 100, None, None),
    ];
    for (policy, names, stop, reason, mapped) in cases {
        let (mut reasons, mut attempts) = (Vec::new(), None);
        let call = retry!(
            policy = policy,
            until = sleep(ms(stop)),
            observe = |event| {
                assert_eq!(event.reason().is_some(), event.kind() == EventKind::GaveUp);
                assert!(event.class().is_some() && event.error().is_some());
                reasons.extend(event.reason());
            },
            give_up = |error, made| {
                attempts = Some((made, error.to_string().contains("modified")));
                error
            },
            async { Err::<(), _>(replies::error(names[called() as usize - 1])) }
        );
        fails(call).await;
        assert_eq!((reasons, attempts), (Vec::from_iter(reason), mapped.map(|it| (it, true))));
    }
}

#[tokio::test(start_paused = true)]
async fn the_process_observer_hears_every_site_with_its_module_and_object() {
    static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let this_test = std::thread::current().id();
    let note = move |event: &retry_runtime::RetryEvent<'_>| {
        let (module, operation, class) = (event.module_path(), event.operation(), event.class());
        let line = format!(
            "{module} {operation} {:?} {} {:?}",
            event.object(),
            event.kind(),
            class.map(|it| it.to_string())
        );
        HEARD.lock().unwrap().extend((std::thread::current().id() == this_test).then_some(line));
    };
    set_observer(note).unwrap();
    assert!(set_observer(|_| panic!()).unwrap_err().to_string().contains("already"));

    let tap = Cluster::in_memory().await.unwrap().tap();
    counter::create(&tap.api(), "a").await.unwrap();
    tap.lose_races("a", 2);
    retrying!(tap.api(), Policy::DEFAULT.steps(1)).modify("a", counter::add_one).await.unwrap_err();
    acme_operator::claim(&tap.api(), "a", "team").await.unwrap();
    let expected = [
        r#"library::ending modify Some("a") gave_up Some("conflict")"#,
        r#"acme_operator claim None retrying Some("conflict")"#,
        "acme_operator claim None recovered None",
    ];
    assert_eq!(*HEARD.lock().unwrap(), expected);
}
