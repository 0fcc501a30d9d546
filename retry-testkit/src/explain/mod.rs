//! From a run that went wrong to the words for it.
//!
//! A likely cause is given only where the requests show it, and code that follows its advice must
//! pass. Each has a test that does so.

mod apply;
pub(crate) mod call;
pub(crate) mod operator;
pub(crate) mod reconciler;
#[cfg(test)]
mod tests;
mod text;
mod wrong;

use crate::trace::{Abort, Trace};
pub(crate) use text::{Explanation, brief, counted, length, shortened, side_by_side};
pub(crate) use wrong::Wrong;

/// Adds what a run did, in the way that suits its subject.
pub(crate) type Account = fn(Explanation, &Trace) -> Explanation;

const BLOCKS: &str = "it calls `block_on`, as inside `block_in_place`, and the kit answers on that same \
    thread. Await the request, or run the code in a task: `tokio::spawn(…).await`.";

const TOO_LARGE: &str = "each request gets runs of its own, so twice the children take four times as long. \
    Give the object in `setup` fewer children. Two or three of each kind take the same paths.";

/// `left` has a line for each object that is left on a real server.
pub(crate) fn aborted(why: &Abort, run: &Trace, left: &[String], account: Account) -> Explanation {
    let (summary, cause) = match why {
        Abort::Setup(who, outcome) => (format!("`{}` {outcome}", who.name()), None),
        Abort::RivalHangs => ("the rival never ended".to_owned(), None),
        Abort::Unserved(why) => {
            (why.clone(), Some("the call needs a real server. Give the check one with `.against`."))
        }
        Abort::Refused(why) | Abort::Backend(why) => (why.clone(), None),
        Abort::Blocked => {
            ("the code blocked its thread while it waited for a reply.".to_owned(), Some(BLOCKS))
        }
        Abort::TooLong(most) => {
            return too_large(&format!("a run made over {most} requests, and hadn't settled"))
                .with_list("Left on the server", left, 0);
        }
        Abort::TooWide(most) => {
            return too_large(&format!(
                "one step made over {most} changes, unless the operator never stops creating objects"
            ));
        }
        Abort::TooBusy(most) => {
            let summary = format!(
                "the operator made over {most} requests in an hour in which nothing changed."
            );
            (
                summary,
                Some(
                    "a timer or a requeue is so short that the hour is too long to play. Set it to several seconds.",
                ),
            )
        }
        Abort::WaitsByWall => (
            "the operator had work left, and did it only once the wall's clock had moved on."
                .to_owned(),
            Some(operator::BY_WALL),
        ),
        Abort::Leftovers => ("the kit couldn't remove all that a run had made".to_owned(), None),
    };
    account(Explanation::new(summary), run)
        .with_list("Left on the server", left, 0)
        .with_cause(cause)
}

pub(crate) fn too_large(why: &str) -> Explanation {
    Explanation::new(format!("this is too large to check: {why}.")).with_cause(Some(TOO_LARGE))
}
