//! From a run that went wrong to a failure that names the likely cause and its fix.

use http::Method;
use retry_runtime::{Class, classify};

use super::actor::PANIC;
use super::compare::Difference;
use super::disturbance::ANNOTATION;
use super::failure::{Failure, FailureKind};
use super::log::{Exchange, Who};
use super::play::Played;

const SELF_CONFLICT: &str = "the call conflicts with itself. Its first write gives the object a new \
    resourceVersion, and its second sends the old one. Keep the reply, as in \
    `live = api.replace(…).await?`, or give each write a retry of its own.";

const NO_BOUND: &str = "a loop has no bound, or waits for something that never comes. Limit its \
    attempts, as `#[retry_on_conflict]` does.";

const DRAINED: &str = "the next attempt didn't make the same change. The first may have used up its \
    input, as `take`, `drain` and `pop` do. Clone the input inside the retried code.";

pub(super) fn undisturbed(played: &Played) -> Option<Failure> {
    let writes: Vec<_> = played.log.iter().filter(|it| it.is_calls_write()).collect();
    // Whether a write is followed by one with the same version, and with `is_repeated`, then redone.
    // Calls that run side by side conflict too, but the winner doesn't write again.
    let conflicts_with_itself = |is_repeated: bool| {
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
    };
    let (summary, cause) = match &played.call {
        Some(Ok(())) if !conflicts_with_itself(true) => return None,
        Some(Ok(())) => (
            "with no rival, the call met a conflict and repeated a write.".to_owned(),
            SELF_CONFLICT,
        ),
        Some(Err(error)) => (
            format!("with no rival, the call failed:\n  {error}"),
            "the call is wrong by itself, or `setup` doesn't create what it needs.",
        ),
        None => ("with no rival, the call never ended.".to_owned(), NO_BOUND),
    };
    let cause = if conflicts_with_itself(false) { SELF_CONFLICT } else { cause };
    Some(
        Failure::new(FailureKind::Undisturbed, summary)
            .with_requests(&played.log)
            .with_cause(cause),
    )
}

pub(super) fn nothing_to_check(log: &[Exchange]) -> Failure {
    let (summary, cause) = if log.iter().any(Exchange::is_calls_write) {
        (
            "no rival had a write to race.",
            "the call writes only objects that don't exist yet, and the kit's rival only annotates. \
             Create the object in `setup`, or add `.rival` with the same function.",
        )
    } else {
        (
            "the call made no write.",
            "`setup` leaves the object as the call wants it, or the call uses another client than the one it is given.",
        )
    };
    Failure::new(FailureKind::NothingToCheck, summary).with_requests(log).with_cause(cause)
}

/// The call's requests around the raced write.
struct Around<'a> {
    before: Vec<&'a Exchange>,
    raced: &'a Exchange,
    after: Vec<&'a Exchange>,
    is_resent: bool,
}

impl<'a> Around<'a> {
    fn of(log: &'a [Exchange]) -> Option<Self> {
        let mut calls = log.iter().filter(|it| it.who == Who::Call);
        let raced = calls.clone().find(|it| it.is_raced)?;
        Some(Self {
            before: calls.by_ref().take_while(|it| !it.is_raced).collect(),
            raced,
            after: calls.collect(),
            is_resent: log.iter().any(|it| it.who == Who::Lost),
        })
    }

    fn retries(&self) -> impl Iterator<Item = &'a Exchange> {
        self.after.iter().copied().filter(|it| it.aim == self.raced.aim)
    }

    fn reads_again(&self) -> bool {
        self.after
            .iter()
            .any(|it| it.aim.method == Method::GET && it.aim.object == self.raced.aim.object)
    }

    /// A write that landed before the raced one, and was made again after it.
    fn repeated(&self) -> Option<&'a Exchange> {
        let kind = |it: &Exchange| it.aim.object.split('/').next().map(str::to_owned);
        let has_landed = |it: &&Exchange| it.aim.is_write && it.class.is_none();
        self.before.iter().copied().filter(has_landed).find(|first| {
            let is_same = |it: &&Exchange| {
                it.aim == first.aim || (it.aim.method == Method::POST && kind(it) == kind(first))
            };
            // The raced write's own retry is no repeat.
            self.after.iter().copied().filter(has_landed).filter(is_same).count()
                > usize::from(first.aim == self.raced.aim)
        })
    }
}

pub(super) fn not_retried(story: &str, played: &Played) -> Failure {
    let error = played.call.as_ref().and_then(|outcome| outcome.as_ref().err());
    let ending = error.map_or_else(|| "never ended.".to_owned(), |it| format!("failed:\n  {it}"));
    let summary = format!("{story}, and the call {ending}");
    let cause = Around::of(&played.log).map_or_else(
        || "the call doesn't do the same in every run.".to_owned(),
        |around| why_it_failed(&around, error.map(String::as_str)),
    );
    Failure::new(FailureKind::NotRetried, summary).with_requests(&played.log).with_cause(&cause)
}

fn why_it_failed(around: &Around<'_>, error: Option<&str>) -> String {
    let (version, retries) = (around.raced.sent_version(), around.retries().count());
    if let Some(version) =
        version.filter(|_| retries > 0 && around.retries().all(|it| it.sent_version() == version))
    {
        let why = if around.reads_again() {
            "The call reads the object again, but writes the old copy. Change and write what it has just read."
        } else {
            "The object is read outside the retried code, or from a cache that lags. Read it from the API server in each attempt."
        };
        let bound = if error.is_none() { " And limit the attempts." } else { "" };
        return format!(
            "all {} attempts sent resourceVersion {version}. {why}{bound}",
            retries + 1
        );
    }
    let Some(error) = error else { return NO_BOUND.to_owned() };
    let is_last = retries == 0 && !around.reads_again();
    match around.raced.class {
        None => "the write landed, and the call then failed on what the rival had done.".to_owned(),
        Some(class) if around.is_resent && class != Class::Conflict => format!(
            "the first copy did the work, so the second got `{class}`. Count that reply as done, as `ensure_created` does for a create."
        ),
        Some(_) if !is_last => "the call tried again, and that attempt failed. It may depend on \
            something that the first attempt or the rival changed.".to_owned(),
        Some(Class::Conflict) if error.starts_with(PANIC) => {
            "the call panics on a conflict. Return the error with `?`, inside `#[retry_on_conflict]`.".to_owned()
        }
        Some(Class::Conflict) if classify!(error, kube = none) == Class::Conflict => {
            "nothing retries the conflict. Put `#[retry_on_conflict]` on a function that reads, changes and writes.".to_owned()
        }
        Some(Class::Conflict) => "the reply was a conflict, and the error no longer shows it, as after \
            `.map_err(|_| …)`. Keep kube's error as the source of yours, inside `#[retry_on_conflict]`."
            .to_owned(),
        Some(Class::Other) => "the server refused the write for a reason that no class covers. Pick it out with `when`.".to_owned(),
        Some(class) => {
            let helper = if class == Class::AlreadyExists { ", or use `upsert`" } else { "" };
            format!("the reply was `{class}`, which `on` doesn't hold. Write `on = [conflict, {class}]`{helper}.")
        }
    }
}

pub(super) fn wrong_state(story: &str, played: &Played, found: &[Difference]) -> Failure {
    let summary = format!("{story}. The call returned `Ok`, but left the wrong state.");
    let cause = match (&played.rival, Around::of(&played.log)) {
        (Some(Err(error)), _) => {
            format!("the rival failed at this point, so its change is missing: {error}")
        }
        (_, Some(around)) => why_it_differs(&around, found),
        (_, None) => "the call doesn't do the same in every run.".to_owned(),
    };
    let failure = Failure::new(FailureKind::WrongState, summary).with_requests(&played.log);
    failure.with_list("Differences", found, 0).with_cause(&cause)
}

fn why_it_differs(around: &Around<'_>, found: &[Difference]) -> String {
    let Around { raced, .. } = around;
    if around.is_resent {
        return "the change was made twice, since the call can't tell that its first write landed. Make it \
            safe to repeat, by setting a value or by recording that it was done, or turn off kube's `default_retry`."
            .to_owned();
    }
    if let Some(repeated) = around.repeated().filter(|_| raced.class.is_some()) {
        let fix = if found.iter().any(Difference::is_extra_object) {
            "Create Events and other objects after the retried code, or give them a fixed name."
        } else {
            "Give each write a retry of its own, or make the first safe to repeat."
        };
        return format!(
            "the retry repeated an earlier write, {} {}. {fix}",
            repeated.aim.method, repeated.aim.object
        );
    }
    let lost_mark = found.iter().any(|it| it.path.last().is_some_and(|key| key == ANNOTATION));
    match (raced.class, around.retries().find(|it| it.class.is_none())) {
        (None, _) if raced.sent_version().is_none() && raced.aim.method != Method::POST => {
            "the write has no resourceVersion, so the server couldn't refuse it, and it overwrote the rival's \
             change. A patch replaces a list whole. Send the version that was read, and retry, as `retrying!` does."
        }
        (None, _) => "the write was made on what the call read before the rival ran, and nothing tied it to that read.",
        (Some(_), Some(retry)) if lost_mark || differ_only_in_version(raced, retry) => {
            "the retry put a fresh resourceVersion on an old copy, which overwrote the rival's change. \
             Make the change to the object that was just read, and write that."
        }
        (Some(_), _) if found.iter().any(Difference::is_extra_object) => {
            "each attempt creates an object. Create Events and other objects after the retried code."
        }
        (Some(_), None) if !around.reads_again() => {
            "the write was refused, and its error was thrown away, as by `let _ =` or `.ok()`. Return it \
             with `?`, inside `#[retry_on_conflict]`."
        }
        (Some(_), _) => DRAINED,
    }
    .to_owned()
}

fn differ_only_in_version(one: &Exchange, other: &Exchange) -> bool {
    let rest = |exchange: &Exchange| {
        let mut body = exchange.body.clone();
        if let Some(metadata) = body.get_mut("metadata").and_then(|it| it.as_object_mut()) {
            metadata.retain(|key, _| {
                !["resourceVersion", "generation", "managedFields"].contains(&&**key)
            });
        }
        body
    };
    rest(one) == rest(other)
}
