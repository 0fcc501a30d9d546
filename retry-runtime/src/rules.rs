//! Limits that a team sets on its policies.

use std::fmt::{self, Display};
use std::time::Duration;

use crate::class::{Class, ClassSet};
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

    /// Lets a site use a policy that is known only at run time. The compiler then checks only the
    /// site's own `on`, `when` and literal `steps`, so [`check`](Self::check) the policy at start-up.
    pub const fn allow_run_time_policies(mut self) -> Self {
        self.allows_run_time_policies = true;
        self
    }

    /// Checks a policy at run time, such as one from a flag.
    ///
    /// # Errors
    ///
    /// Names the first rule that it breaks, and that rule's limit.
    pub const fn check(&self, policy: &Policy) -> Result<(), BrokenRule> {
        match *self {
            Self { max_steps: Some(most), .. } if policy.steps > most => {
                Err(BrokenRule(Limit::Steps(most)))
            }
            Self { max_total_wait: Some(most), .. }
                if policy.max_total_wait().as_nanos() > most.as_nanos() =>
            {
                Err(BrokenRule(Limit::TotalWait(most)))
            }
            Self { only_on: Some(only), .. } if !policy.on.is_within(only) => {
                Err(BrokenRule(Limit::On(only)))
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

/// The error of [`Rules::check`]. It names the rule that the policy breaks, and its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrokenRule(pub(crate) Limit);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Steps(u32),
    TotalWait(Duration),
    On(ClassSet),
}

impl Display for BrokenRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the policy breaks the rule ")?;
        match self.0 {
            Limit::Steps(most) => write!(f, "`max_steps`: it may make at most {most} attempts"),
            Limit::TotalWait(most) => {
                write!(f, "`max_total_wait`: it may wait at most {most:?} in all")
            }
            Limit::On(only) => write!(f, "`only_on`: it may retry only {only}"),
        }
    }
}

impl std::error::Error for BrokenRule {}
