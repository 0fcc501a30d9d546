//! What each attempt gets of the arguments.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use kube::Result;
use retry_runtime::retry_on_conflict;

use crate::flaky::{lands, write};

#[derive(Debug, PartialEq)]
enum Unique {
    Named(&'static str),
}

#[tokio::test(start_paused = true)]
async fn each_attempt_gets_a_cloneable_argument_as_it_was_passed() {
    #[retry_on_conflict]
    async fn changes(
        mut list: Vec<u8>,
        mut number: u8,
        mut rest: &[u8],
        drained: impl Iterator<Item = u8> + Clone,
    ) -> Result<Vec<u8>> {
        number += 1;
        rest = &rest[1..];
        list.push(number);
        list.extend(rest.iter().copied().chain(drained));
        write().await?;
        Ok(list)
    }
    assert_eq!(lands(changes(vec![1], 1, &[0, 3], 4..6)).await, [1, 2, 3, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn an_argument_that_is_not_clone_keeps_its_type_and_can_be_read() {
    #[retry_on_conflict]
    async fn reads<T: std::fmt::Debug>(
        unique: Unique,
        maybe: Option<Unique>,
        any: T,
    ) -> Result<String> {
        write().await?;
        let Unique::Named(name) = unique;
        assert!(matches!(&maybe, Some(other) if *other == unique));
        Ok(format!("{name} {any:?}"))
    }
    assert_eq!(lands(reads(Unique::Named("a"), Some(Unique::Named("a")), 1)).await, "a 1");
}

#[tokio::test(start_paused = true)]
async fn arguments_that_are_send_but_not_sync() {
    #[retry_on_conflict]
    #[allow(clippy::needless_pass_by_ref_mut)]
    async fn unshared(cloned: Cell<u8>, lent: Receiver<u8>, borrowed: &mut Cell<u8>) -> Result<u8> {
        cloned.set(cloned.get() + 1);
        write().await?;
        Ok(cloned.get() + lent.recv().unwrap() + borrowed.get())
    }
    let (sender, receiver) = channel();
    sender.send(10).unwrap();
    assert_eq!(
        lands(async { unshared(Cell::new(0), receiver, &mut Cell::new(100)).await }).await,
        111
    );
}

#[tokio::test(start_paused = true)]
async fn closures_are_lent_to_call() {
    type Boxed = Box<dyn FnMut() -> u8 + Send>;

    #[retry_on_conflict]
    async fn calls<F, Fut>(
        mut change: impl FnMut(&mut Vec<u8>, &str),
        mut boxed: Boxed,
        read: F,
    ) -> Result<Vec<u8>>
    where
        F: Fn(u8) -> Fut,
        Fut: Future<Output = u8>,
    {
        let mut list = vec![boxed(), read(1).await];
        change(&mut list, "");
        write().await?;
        Ok(list)
    }

    #[retry_on_conflict]
    async fn awaits(mut change: impl AsyncFnMut(&mut u8)) -> Result<u8> {
        let mut number = 0;
        change(&mut number).await;
        write().await.map(|()| number)
    }

    let (mut changes, mut counted) = (0, 10);
    let change = move |list: &mut Vec<u8>, _: &str| {
        changes += 1;
        list.push(changes);
    };
    let boxed = Box::new(move || {
        counted += 1;
        counted
    });
    assert_eq!(lands(calls(change, boxed, std::future::ready)).await, [13, 1, 3]);
    assert_eq!(lands(awaits(async |number: &mut u8| *number = 7)).await, 7);
}

#[tokio::test(start_paused = true)]
async fn changes_through_an_exclusive_reference_stay() {
    type Aliased<'a> = &'a mut u8;

    #[retry_on_conflict]
    async fn counts(
        list: &mut Vec<u8>,
        aliased: Aliased<'_>,
        maybe: Option<&mut u8>,
        pinned: Pin<&mut u8>,
        mut rest: &mut [u8],
    ) -> Result<()> {
        for item in list {
            *item += 1;
        }
        *aliased += 1;
        *maybe.unwrap() += 1;
        *pinned.get_mut() += 1;
        rest = &mut rest[1..];
        rest[0] += 1;
        write().await
    }
    let counted = lands(async {
        let (mut list, [mut a, mut b, mut c], mut rest) = (vec![0], [0; 3], [0; 3]);
        counts(&mut list, &mut a, Some(&mut b), Pin::new(&mut c), &mut rest).await?;
        Result::<_>::Ok((list[0], a, b, c, rest))
    });
    assert_eq!(counted.await, (3, 3, 3, 3, [0, 3, 0]));
}

#[tokio::test(start_paused = true)]
async fn patterns() {
    struct Marker;
    struct Parts {
        list: Vec<u8>,
        unique: Unique,
    }

    #[retry_on_conflict]
    async fn destructures(
        Parts { mut list, unique }: Parts,
        (a, b): &(u8, u8),
        &c: &u8,
        Marker: Marker,
        (out, _): (&mut u8, u8),
    ) -> Result<Vec<u8>> {
        list.extend([*a, *b, c]);
        *out += 1;
        write().await?;
        assert_eq!(unique, Unique::Named("a"));
        Ok(list)
    }

    #[retry_on_conflict]
    #[allow(clippy::toplevel_ref_arg)]
    async fn by_ref(
        ref name: String,
        ref mut list: Vec<u8>,
        (ref mut nested, ref other): (Vec<u8>, Unique),
    ) -> Result<usize> {
        list.push(1);
        nested.push(1);
        write().await?;
        assert_eq!(other, &Unique::Named("a"));
        Ok(String::len(name) + list.len() + nested.len())
    }

    let call = async {
        let (parts, mut out) = (Parts { list: vec![1], unique: Unique::Named("a") }, 0);
        destructures(parts, &(2, 3), &4, Marker, (&mut out, 0)).await.map(|list| (list, out))
    };
    assert_eq!(lands(call).await, (vec![1, 2, 3, 4], 3));
    assert_eq!(lands(by_ref("a".into(), vec![], (vec![], Unique::Named("a")))).await, 3);
}

#[tokio::test(start_paused = true)]
async fn parameters_under_cfg() {
    #[retry_on_conflict]
    async fn configured(
        #[cfg(test)] mut list: Vec<u8>,
        #[cfg(not(test))] list: Missing,
        #[cfg(not(test))] gone: &mut Missing,
    ) -> Result<Vec<u8>> {
        #[cfg(not(test))]
        drop(gone);
        list.push(1);
        write().await.map(|()| list)
    }
    assert_eq!(lands(configured(vec![])).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn guards_live_to_the_end_and_drop_in_their_usual_order() {
    type Log = Arc<Mutex<Vec<&'static str>>>;
    struct Guard(Log, &'static str);

    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.lock().unwrap().push(self.1);
        }
    }

    #[retry_on_conflict]
    async fn guarded(_: Guard, used: Guard, _unused: Guard) -> Result<()> {
        used.0.lock().unwrap().push("attempt");
        write().await
    }

    let log = Log::default();
    let guard = |name| Guard(Arc::clone(&log), name);
    lands(guarded(guard("first"), guard("second"), guard("third"))).await;
    assert_eq!(*log.lock().unwrap(), ["attempt", "attempt", "attempt", "third", "second", "first"]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_sees_an_argument_that_the_body_consumed() {
    #[retry_on_conflict(on = [], when = |_| name == "a", key = ("pods", name))]
    async fn consumes(name: String) -> Result<()> {
        drop(name);
        write().await
    }
    lands(consumes("a".into())).await;
}
