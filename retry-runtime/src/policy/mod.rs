//! What to retry, how often and for how long.

pub mod keywords;
mod parse;
mod print;
pub mod ranges;
mod read;

/// The macros' own rules for names and values, so that text and code can't disagree.
#[allow(dead_code, reason = "some of it is about options that only the macros have")]
mod grammar {
    retry_macros::__grammar!();
}

use std::time::Duration;

use crate::class::{Class, ClassSet};
use crate::event::{GiveUpReason, RetryEvent};
use crate::schedule::{Base, Jitter, Schedule};
use ranges::{valid_factor, valid_jitter, valid_steps};
pub use read::PolicyError;

/// With no `timeout`, a server that asks for a longer wait than this gets none.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Which errors to retry, how often, and how long to wait in between.
///
/// Write one with [`policy!`](crate::policy!), or with the builder methods for values known only
/// at run time. Each is named after its [option](macro@crate::retry_on_conflict#options).
///
/// ```
/// use retry_runtime::Policy;
/// use std::time::Duration;
///
/// # let steps_from_config = 3;
/// let policy = Policy::DEFAULT.steps(steps_from_config).base(Duration::from_millis(50));
/// assert_eq!(policy.max_total_wait(), Duration::from_millis(110));
/// ```
///
/// # As text
///
/// A policy can come from a flag, a variable or a file. Its text is the options of `policy!`, apart
/// from `observe` and `crate`:
///
/// - Quotes are optional, and so are the brackets around classes. A line break does for a comma.
/// - A preset is one of this type's constants, in any case. It may stand alone, as in `contended` or
///   `contended, timeout=10s`, or be the value of `policy`.
/// - A JSON object of the same options does too, and with serde so does any map.
///
/// ```
/// use retry_runtime::Policy;
///
/// let policy: Policy = "steps = 7, base = 20ms, on = [conflict, already_exists]".parse()?;
/// assert_eq!(
///     policy.to_string(),
///     r#"steps = 7, base = "20ms", factor = 1, jitter = 0.1, on = [conflict, already_exists]"#
/// );
///
/// let from_map: Policy = serde_json::from_str(r#"{"policy": "CONTENDED", "timeout": "10s"}"#)?;
/// assert_eq!(from_map.max_total_wait().as_secs(), 10);
/// assert!("steps = 0".parse::<Policy>().is_err());
/// # Ok::<_, Box<dyn std::error::Error>>(())
/// ```
///
/// Text builds on [`DEFAULT`](Self::DEFAULT), or on your own policy with [`with_options`](Self::with_options)
/// or `DeserializeSeed`. An option that is left out keeps that policy's value, and empty text or `null` keeps all of it.
/// An unknown option or a bad value is an error, with the macro's message. What `Display` prints
/// parses back to the same policy, without its observer. On top of another policy, it keeps that one's
/// `cap` and `timeout` where it has none.
#[derive(Clone, Copy)]
#[must_use = "a builder method returns a new policy, and leaves the old one as it was"]
pub struct Policy {
    pub(crate) steps: u32,
    schedule: Schedule,
    pub(crate) timeout: Option<Duration>,
    pub(crate) on: ClassSet,
    pub(crate) observer: Option<fn(&RetryEvent<'_>)>,
}

impl Policy {
    /// client-go's `DefaultRetry`: up to 5 attempts, 10 ms apart. Its
    /// [own waits](Self::max_total_wait) come to at most 44 ms.
    pub const DEFAULT: Self = Self {
        steps: 5,
        schedule: Schedule {
            base: Base::Fixed(Duration::from_millis(10)),
            factor: 1.0,
            cap: Duration::MAX,
            jitter: Jitter::Share(0.1),
        },
        timeout: None,
        on: ClassSet::of(&[Class::Conflict]),
        observer: None,
    };

    /// client-go's `DefaultBackoff`: up to 4 attempts, 10, 50 and 250 ms apart. Its
    /// [own waits](Self::max_total_wait) come to at most 341 ms.
    pub const BACKOFF: Self = Self::DEFAULT.steps(4).factor(5.0);

    /// For objects with many writers. The waits follow how long the attempts take, so it needs no
    /// tuning, and it gives up after a minute.
    ///
    /// Its schedule may be tuned in later releases, but its
    /// [`max_total_wait`](Self::max_total_wait) never grows.
    pub const CONTENDED: Self = Self {
        steps: u32::MAX,
        schedule: Schedule {
            base: Base::Adaptive,
            factor: 1.25,
            cap: Duration::from_secs(2),
            jitter: Jitter::Full,
        },
        timeout: Some(Duration::from_secs(60)),
        ..Self::DEFAULT
    };

    /// Sets the number of attempts in all, the first included.
    ///
    /// # Panics
    ///
    /// If `steps` is 0.
    #[track_caller]
    pub const fn steps(mut self, steps: u32) -> Self {
        self.steps = valid_steps(steps);
        self
    }

    /// Sets the first wait. No wait is longer than 24 hours.
    pub const fn base(mut self, base: Duration) -> Self {
        self.schedule.base = Base::Fixed(base);
        self
    }

    /// Multiplies the delay by `factor` after each attempt.
    ///
    /// # Panics
    ///
    /// If `factor` is below 1 or not finite.
    #[track_caller]
    pub const fn factor(mut self, factor: f64) -> Self {
        self.schedule.factor = valid_factor(factor);
        self
    }

    /// Sets the most that a wait grows to, before jitter. Reaching it doesn't end the attempts.
    pub const fn cap(mut self, cap: Duration) -> Self {
        self.schedule.cap = cap;
        self
    }

    /// Adds a random part to each wait, of up to this share of it.
    ///
    /// # Panics
    ///
    /// If `jitter` is not from 0 to 1.
    #[track_caller]
    pub const fn jitter(mut self, jitter: f64) -> Self {
        self.schedule.jitter = Jitter::Share(valid_jitter(jitter));
        self
    }

    /// Starts no wait that would end later than this after the start of the call.
    /// It never cancels an attempt, and `steps` still applies.
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Replaces the set of classes to retry.
    ///
    /// # Panics
    ///
    /// If `classes` holds [`Class::Other`].
    #[track_caller]
    pub const fn on(mut self, classes: &[Class]) -> Self {
        self.on = ClassSet::of(&[]);
        self.also_on(classes)
    }

    /// Adds to the set of classes to retry.
    ///
    /// # Panics
    ///
    /// If `classes` holds [`Class::Other`].
    #[track_caller]
    pub const fn also_on(mut self, classes: &[Class]) -> Self {
        self.on = self.on.union(ClassSet::of(classes));
        assert!(
            !self.on.contains(Class::Other),
            "`on` can't hold `Class::Other`: pick those errors out with `when`"
        );
        self
    }

    /// Sets the function that is called with each [`RetryEvent`].
    pub const fn observe(mut self, observer: fn(&RetryEvent<'_>)) -> Self {
        self.observer = Some(observer);
        self
    }

    /// A bound on the sum of this policy's own waits, which is at most its `timeout`.
    ///
    /// It leaves out the attempts themselves, the wait for a `key`'s turn, longer waits that the
    /// server asks for, and the rounding of each wait up to tokio's millisecond.
    #[must_use]
    pub const fn max_total_wait(&self) -> Duration {
        let total = self.schedule.max_total(self.steps - 1);
        match self.timeout {
            Some(timeout) if timeout.as_nanos() < total.as_nanos() => timeout,
            _ => total,
        }
    }

    #[inline]
    pub(crate) const fn reads_clock(&self) -> bool {
        self.timeout.is_some() || matches!(self.schedule.base, Base::Adaptive)
    }

    /// The wait before the next attempt, or why there is none. `asked` is the least that the server
    /// asked for, and `draw` is from 0 to 1.
    pub(crate) fn next_wait(
        &self,
        so_far: SoFar,
        asked: Duration,
        draw: f64,
    ) -> Result<NextWait, GiveUpReason> {
        if so_far.attempts >= self.steps {
            return Err(GiveUpReason::Steps);
        }
        let own = self.schedule.wait(so_far.attempts, so_far.mean_attempt, draw);
        let length = own.max(asked);
        let allowed = match self.timeout {
            Some(timeout) => so_far.elapsed.saturating_add(length) <= timeout,
            None => asked <= LONGEST_RETRY_AFTER,
        };
        if allowed { Ok(NextWait { length, own }) } else { Err(GiveUpReason::Timeout) }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// A call up to the end of its last attempt.
#[derive(Clone, Copy)]
pub(crate) struct SoFar {
    pub(crate) attempts: u32,
    /// The first attempt tells most of how crowded the server is, and going by the last alone
    /// would forget it.
    pub(crate) mean_attempt: Duration,
    pub(crate) elapsed: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct NextWait {
    pub(crate) length: Duration,
    /// What it would be, had the server asked for none.
    pub(crate) own: Duration,
}
