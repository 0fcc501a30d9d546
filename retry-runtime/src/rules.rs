//! Limits that a team sets on its policies.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::class::{Class, ClassSet};
use crate::const_text::Text;
use crate::event::{GiveUpReason, Site};
use crate::policy::Policy;

/// Limits on every retry policy in a crate. [`enforce!`](crate::enforce!) has the compiler check them.
///
/// ```
/// use retry_runtime::{Class, Policy, Rules};
/// use std::time::Duration;
///
/// pub const RULES: Rules = Rules::new()
///     .max_steps(10)
///     .max_total_wait(Duration::from_millis(500))
///     .only_on(&[Class::Conflict, Class::AlreadyExists]);
///
/// assert!(RULES.check(&Policy::BACKOFF).is_ok());
/// assert!(RULES.check(&Policy::CONTENDED).is_err());
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a builder method returns new rules, and leaves the old ones as they were"]
pub struct Rules {
    max_steps: Option<u32>,
    max_total_wait: Option<Duration>,
    pub(crate) only_on: Option<ClassSet>,
    pub(crate) allows_run_time_policies: bool,
}

impl Rules {
    /// Sets no limit. It only asks that each policy be known at compile time.
    pub const fn new() -> Self {
        Self {
            max_steps: None,
            max_total_wait: None,
            only_on: None,
            allows_run_time_policies: false,
        }
    }

    /// Refuses a policy with more attempts than this.
    pub const fn max_steps(mut self, steps: u32) -> Self {
        self.max_steps = Some(steps);
        self
    }

    /// Refuses a policy whose [`max_total_wait`](Policy::max_total_wait) is longer than this.
    ///
    /// That counts the policy's own waits. A wait that the server asks for comes on top, such as a
    /// second or more after each 429. The policy's `timeout` bounds both.
    pub const fn max_total_wait(mut self, wait: Duration) -> Self {
        self.max_total_wait = Some(wait);
        self
    }

    /// Refuses a policy that retries any other class, and a site that has `when`.
    pub const fn only_on(mut self, classes: &[Class]) -> Self {
        self.only_on = Some(ClassSet::of(classes));
        self
    }

    /// Lets a site use a policy that is known only at run time. Such a policy is
    /// [held to the rules as it runs](crate::enforce!#a-policy-that-is-known-only-at-run-time).
    /// To refuse it at start-up instead, [`check`](Self::check) it.
    pub const fn allow_run_time_policies(mut self) -> Self {
        self.allows_run_time_policies = true;
        self
    }

    /// Checks a policy at run time, such as one from a flag.
    ///
    /// # Errors
    ///
    /// Names the first rule that it breaks, with that rule's limit and the policy's value.
    pub const fn check(&self, policy: &Policy) -> Result<(), BrokenRule> {
        let breach = match *self {
            Self { max_steps: Some(most), .. } if policy.steps > most => {
                Breach::Steps { steps: policy.steps, most }
            }
            Self { max_total_wait: Some(most), .. }
                if policy.max_total_wait().as_nanos() > most.as_nanos() =>
            {
                Breach::TotalWait { total: policy.max_total_wait(), most }
            }
            Self { only_on: Some(only), .. } if !policy.on.is_within(only) => {
                Breach::On { on: policy.on, only }
            }
            _ => return Ok(()),
        };
        Err(BrokenRule(breach))
    }

    /// For a running call that would retry this class.
    pub(crate) fn check_class(&self, policy: &Policy, class: Class) -> Result<(), BrokenRule> {
        match self.only_on {
            Some(only) if !only.contains(class) => {
                Err(BrokenRule(Breach::On { on: policy.on, only }))
            }
            _ => Ok(()),
        }
    }

    /// For a running call that has made `attempts`, and would wait for another. `waited` is the sum
    /// of the policy's own waits, with that one.
    pub(crate) fn check_wait(
        &self,
        policy: &Policy,
        attempts: u32,
        waited: Duration,
    ) -> Result<(), BrokenRule> {
        match *self {
            Self { max_steps: Some(most), .. } if attempts >= most => {
                Err(BrokenRule(Breach::Steps { steps: policy.steps, most }))
            }
            Self { max_total_wait: Some(most), .. } if waited > most => {
                Err(BrokenRule(Breach::TotalWait { total: policy.max_total_wait(), most }))
            }
            _ => Ok(()),
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::new()
    }
}

/// The error of [`Rules::check`]. It names the rule that the policy breaks, with the rule's limit and
/// the policy's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrokenRule(pub(crate) Breach);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Breach {
    Steps { steps: u32, most: u32 },
    TotalWait { total: Duration, most: Duration },
    On { on: ClassSet, only: ClassSet },
    When { only: ClassSet },
}

impl BrokenRule {
    const fn rule(self) -> &'static str {
        match self.0 {
            Breach::Steps { .. } => "max_steps",
            Breach::TotalWait { .. } => "max_total_wait",
            Breach::On { .. } | Breach::When { .. } => "only_on",
        }
    }

    /// Why a call that it cuts short gives up.
    pub(crate) const fn reason(self) -> GiveUpReason {
        match self.0 {
            Breach::Steps { .. } => GiveUpReason::Steps,
            Breach::TotalWait { .. } => GiveUpReason::Timeout,
            Breach::On { .. } | Breach::When { .. } => GiveUpReason::NotRetryable,
        }
    }

    pub(crate) fn trace_cut_short(self, site: Site<'_>, attempt: u32) {
        tracing::warn!(
            target: "retry_runtime",
            operation = site.operation(),
            object = site.object,
            attempt,
            rule = self.rule(),
            "cut short: {self}"
        );
    }

    /// The value, then `breaks`, then the rule and its limit.
    pub(crate) const fn text(self, breaks: &str) -> Text {
        let text = Text::EMPTY.str("with ");
        let text = match self.0 {
            Breach::Steps { steps: u32::MAX, .. } => text.str("`steps = unlimited`"),
            Breach::Steps { steps, .. } => text.str("`steps = ").number(steps as u128).str("`"),
            Breach::TotalWait { total, .. } => {
                text.str("waits of up to ").duration(total).str(" in all")
            }
            Breach::On { on, .. } => on.write(text.str("`on = ")).str("`"),
            Breach::When { .. } => text.str("a `when`"),
        };
        let text = text.str(", ").str(breaks).str(" `").str(self.rule()).str("`: it may ");
        match self.0 {
            Breach::Steps { most: 1, .. } => text.str("make only 1 attempt"),
            Breach::Steps { most, .. } => {
                text.str("make at most ").number(most as u128).str(" attempts")
            }
            Breach::TotalWait { most, .. } => {
                text.str("wait at most ").duration(most).str(" in all")
            }
            Breach::On { only, .. } | Breach::When { only } => only.write(text.str("retry only ")),
        }
    }
}

impl Display for BrokenRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text("the policy breaks the rule").as_str())
    }
}

impl std::error::Error for BrokenRule {}
