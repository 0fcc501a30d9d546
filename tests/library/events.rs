//! What observers and `tracing` hear.

use std::cell::RefCell;

use retry_runtime::EventKind::{self, GaveUp, Recovered, Retrying};
use retry_runtime::{Class, Policy, RetryEvent, policy, retry, retry_on_conflict, retrying};
use test_cluster::replies::{self, conflict};
use test_cluster::{Cluster, counter, logged};

use crate::flaky::{fails, lands, ms, refuse, write};

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The events of a call whose attempts get these replies, and then succeed.
async fn events_of(policy: Policy, replies: &[&str]) -> Vec<(EventKind, u32, Option<Class>)> {
    let (mut events, mut replies) = (Vec::new(), replies.iter());
    let _ = retry!(
        policy = policy,
        observe = |event| {
            assert_eq!(event.wait().is_some(), event.kind() == Retrying);
            assert_eq!(event.error().is_some(), event.kind() != Recovered);
            assert_eq!(event.operation(), "events_of");
            events.push((event.kind(), event.attempt(), event.class()));
        },
        async { replies.next().map_or(Ok(()), |name| Err(replies::error(name))) }
    )
    .await;
    events
}

#[tokio::test(start_paused = true)]
async fn a_call_that_met_a_retryable_error_ends_with_exactly_one_more_event() {
    let (stale, two) = ("stale-replace", policy!(steps = 2));
    let first = (Retrying, 1, Some(Class::Conflict));
    assert_eq!(events_of(two, &[stale]).await, [first, (Recovered, 2, None)]);
    assert_eq!(events_of(two, &[stale, stale]).await, [first, (GaveUp, 2, Some(Class::Conflict))]);
    assert_eq!(
        events_of(two, &[stale, "forbidden"]).await,
        [first, (GaveUp, 2, Some(Class::Forbidden))]
    );
    assert_eq!(events_of(two.steps(1), &[stale]).await, [(GaveUp, 1, Some(Class::Conflict))]);
    assert_eq!(events_of(two.timeout(ms(1)), &[stale]).await, [(GaveUp, 1, Some(Class::Conflict))]);
}

#[tokio::test(start_paused = true)]
async fn other_calls_emit_none() {
    assert_eq!(events_of(Policy::DEFAULT, &[]).await, []);
    assert_eq!(events_of(Policy::DEFAULT, &["forbidden"]).await, []);
    let keyed =
        retry!(key = "quiet", observe = |event| panic!("{event:?}"), async { Ok::<_, String>(1) });
    assert_eq!(keyed.await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn the_functions_observer_is_called_as_well_as_the_policys() {
    fn note(who: &str, event: &RetryEvent<'_>) {
        LOG.with_borrow_mut(|log| {
            log.push(format!("heard by {who} {} {:?}", event.operation(), event.wait()));
        });
    }

    const OBSERVED: Policy =
        policy!(steps = 2, jitter = 0, observe = |event| note("policy", event));

    #[retry_on_conflict(policy = OBSERVED, observe = move |event| note(&who, event))]
    async fn observed(who: String) -> kube::Result<()> {
        refuse()
    }

    fails(observed("closure".into())).await;
    let heard: Vec<_> = LOG
        .take()
        .iter()
        .filter_map(|line| Some(line.strip_prefix("heard by ")?.to_owned()))
        .collect();
    let expected = [
        "policy observed Some(10ms)",
        "closure observed Some(10ms)",
        "policy observed None",
        "closure observed None",
    ];
    assert_eq!(heard, expected);
}

#[tokio::test(start_paused = true)]
async fn an_observer_may_use_what_the_body_borrows_mutably() {
    #[retry_on_conflict(observe = |event| log.push(event.attempt()))]
    async fn shares(log: &mut Vec<u32>) -> kube::Result<()> {
        log.push(0);
        write().await
    }
    let call = async {
        let mut log = Vec::new();
        shares(&mut log).await.map(|()| log)
    };
    assert_eq!(lands(call).await, [0, 1, 0, 2, 0, 3]);
}

#[tokio::test(start_paused = true)]
async fn an_unclassified_error_is_shown_if_it_can_be() {
    struct Opaque;
    let mut seen = Vec::new();
    let mut note =
        |event: &RetryEvent<'_>| seen.push((event.class(), event.error().map(ToString::to_string)));
    fails(retry!(steps = 1, on = [], when = |_| true, observe = &mut note, async {
        Err::<(), _>("busy")
    }))
    .await;
    fails(retry!(steps = 1, on = [], when = |_| true, observe = note, async {
        Err::<(), _>(Opaque)
    }))
    .await;
    assert_eq!(seen, [(None, Some("busy".to_owned())), (None, None)]);
}

#[tokio::test(start_paused = true)]
async fn tracing_gets_giving_up_at_warn_and_the_rest_at_debug() {
    #[retry_on_conflict(steps = 2, jitter = 0)]
    async fn save() -> kube::Result<()> {
        write().await
    }
    let log = logged(async {
        save().await.unwrap_err();
        lands(retry!(async { write().await })).await;
    });
    let (log, error) = (log.await, conflict());
    let fields = r#"operation="save" attempt"#;
    assert_eq!(
        log[0],
        format!(
            "DEBUG retry_runtime: retrying {fields}=1 class=\"conflict\" wait=10ms error={error}"
        )
    );
    assert_eq!(
        log[1],
        format!(
            r#"WARN retry_runtime: gave up {fields}=2 reason="steps" class="conflict" error={error}"#
        )
    );
    assert!(
        log[4].starts_with("DEBUG retry_runtime: recovered operation=\"tracing_gets_"),
        "{log:#?}"
    );
    assert_eq!(log.len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_first_error_that_is_not_retried_gets_one_line_at_debug() {
    let log = logged(async { assert_eq!(events_of(Policy::DEFAULT, &["forbidden"]).await, []) });
    let error = replies::error("forbidden");
    let fields = format!(r#"operation="events_of" attempt=1 class="forbidden" error={error}"#);
    assert_eq!(log.await, [format!("DEBUG retry_runtime: not retried {fields}")]);
}

#[tokio::test(start_paused = true)]
async fn the_line_for_giving_up_says_why() {
    let stale = "stale-replace";
    let log = logged(async {
        events_of(Policy::DEFAULT.steps(1), &[stale]).await;
        events_of(Policy::DEFAULT.timeout(ms(1)), &[stale]).await;
        fails(retry!(until = async {}, async { refuse() })).await;
        events_of(Policy::DEFAULT, &[stale, "forbidden"]).await;
    });
    let log = log.await;
    let warnings = log.iter().filter(|line| line.starts_with("WARN"));
    let reasons = warnings.map(|line| line.split_once(" reason=")?.1.split('"').nth(1));
    assert!(reasons.eq(["steps", "timeout", "stopped", "not_retryable"].map(Some)), "{log:#?}");
}

#[tokio::test(start_paused = true)]
async fn an_event_has_the_line_of_its_site_and_a_helpers_resource() {
    static HEARD: std::sync::Mutex<Vec<(u32, Option<String>)>> = std::sync::Mutex::new(Vec::new());
    const HEARING: Policy = policy!(
        steps = 1,
        observe = |event| {
            HEARD.lock().unwrap().push((event.line(), event.resource().map(str::to_owned)));
        }
    );
    const FIRST: u32 = line!() + 2;

    #[retry_runtime::retry_on_conflict(policy = HEARING)]
    async fn function() -> kube::Result<()> {
        Err(conflict())
    }

    let tap = Cluster::in_memory().await.unwrap().tap();
    counter::create(&tap.api(), "a").await.unwrap();
    tap.lose_races("a", 1);
    function().await.unwrap_err();
    let refused = || Err::<(), _>(conflict());
    let last = line!() + 1;
    retry_runtime::retry!(policy = HEARING, async { refused() }).await.unwrap_err();
    retrying!(tap.api(), HEARING).modify("a", counter::add_one).await.unwrap_err();
    let expected = [(FIRST, None), (last, None), (last + 1, Some("configmaps".to_owned()))];
    assert_eq!(*HEARD.lock().unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn each_line_of_a_helper_names_its_object() {
    let tap = Cluster::in_memory().await.unwrap().tap();
    counter::create(&tap.api(), "web").await.unwrap();
    tap.lose_races("web", 2);
    let log = logged(async {
        for name in ["web", "absent"] {
            let api = tap.api();
            retrying!(api, policy!(steps = 2)).modify(name, counter::add_one).await.unwrap_err();
        }
    });
    let log = log.await;
    let ours = log
        .iter()
        .filter_map(|line| line.split_once(" retry_runtime: ")?.1.split(" attempt").next());
    let expected = [
        r#"retrying operation="modify" object="web""#,
        r#"gave up operation="modify" object="web""#,
        r#"not retried operation="modify" object="absent""#,
    ];
    assert!(ours.eq(expected), "{log:#?}");
}
