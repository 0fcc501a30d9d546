//! Why a call fails with no rival.

use retry_runtime::Class;

use super::with_account;
use crate::check::failure::Failure;
use crate::check::log::{Exchange, Who};
use crate::check::played::Played;

const SELF_CONFLICT: &str = "the call conflicts with itself. Its first write gives the object a new \
    resourceVersion, and its second sends the old one. Keep the reply, as in \
    `live = api.replace(…).await?`, or give each write a retry of its own.";

const ABSENT: &str = "the call is wrong by itself, or `setup` doesn't create what it needs.";

/// Gives `run` back if nothing is wrong with it.
pub(in crate::check) fn undisturbed(run: Played) -> Result<Played, Failure> {
    let summary = match &run.call {
        Some(Ok(_)) if !conflicts_with_itself(&run, true) => {
            return verified_undisturbed(&run).map(|()| run);
        }
        Some(Ok(_)) => "with no rival, the call met a conflict and repeated a write.".to_owned(),
        Some(Err(error)) => format!("with no rival, the call failed:\n  {error}"),
        None => "with no rival, the call never ended.".to_owned(),
    };
    let is_absent =
        run.requests(Who::Call).last().is_some_and(|it| it.class == Some(Class::NotFound));
    let cause = conflicts_with_itself(&run, false).then_some(SELF_CONFLICT);
    let failure = Failure::undisturbed(summary).with_requests(&run.log);
    Err(failure.with_cause(cause.or(is_absent.then_some(ABSENT))))
}

pub(in crate::check) fn verified_undisturbed(run: &Played) -> Result<(), Failure> {
    run.verify_fault.as_ref().map_or(Ok(()), |ending| {
        let summary = format!("with no race, `verify` {ending}");
        Err(with_account(Failure::undisturbed(summary), run, &[]))
    })
}

/// Whether a write is followed by one with the same version, and with `is_repeated`, then redone.
/// Calls that run side by side conflict too, but the winner doesn't write again.
fn conflicts_with_itself(run: &Played, is_repeated: bool) -> bool {
    let writes: Vec<_> = run.log.iter().filter(|it| it.is_calls_write()).collect();
    (1..writes.len()).any(|index| {
        let (first, second) = (writes[index - 1], writes[index]);
        let is_redone = || {
            let is_again =
                |next: &&Exchange| next.aim == first.aim && differ_only_in_version(first, next);
            first.aim != second.aim && writes.get(index + 1).is_some_and(is_again)
        };
        (first.class, second.class) == (None, Some(Class::Conflict))
            && first.aim.object == second.aim.object
            && first.sent_version() == second.sent_version()
            && (!is_repeated || is_redone())
    })
}

fn differ_only_in_version(one: &Exchange, other: &Exchange) -> bool {
    let rest = |exchange: &Exchange| {
        let mut body = exchange.body().clone();
        if let Some(metadata) = body.get_mut("metadata").and_then(|it| it.as_object_mut()) {
            metadata.retain(|key, _| {
                !["resourceVersion", "generation", "managedFields"].contains(&&**key)
            });
        }
        body
    };
    rest(one) == rest(other)
}
