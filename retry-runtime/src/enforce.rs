//! How the compiler holds every site in a crate to that crate's rules.
//!
//! `enforce!` declares a constant at the crate's root. Each site looks for it through a glob, where
//! it shadows this module's constant of the same name, which has no rules:
//!
//! ```text
//! const POLICY: Policy = enforce({ use runtime::__RETRY_RULES; { use crate::*; __RETRY_RULES } }, …);
//! ```
//!
//! Where the policy is known only at run time, the site hands the rules to `Call` instead.

#![allow(missing_docs, clippy::missing_panics_doc)]

use std::time::Duration;

use crate::class::Class;
use crate::policy::Policy;
use crate::rules::{Breach, BrokenRule, Rules};

#[doc = include_str!("../docs/enforce.md")]
#[macro_export]
macro_rules! enforce {
    ($rules:expr $(,)?) => {
        const __RETRY_RULES: $crate::__private::Enforced =
            $crate::__private::Enforced::at($rules, ::core::line!(), ::core::column!());
        const _: () = ::core::assert!(
            __RETRY_RULES.is_at_root($crate::__private::rules!(), ::core::module_path!()),
            "`enforce!` must stand at the root of the crate, in lib.rs or main.rs and outside any item"
        );
    };
}

#[doc(hidden)]
#[macro_export]
#[expect(clippy::crate_in_macro_def, reason = "it means the user's crate")]
macro_rules! __rules {
    () => {{
        use $crate::__private::__RETRY_RULES;
        {
            use crate::*;
            __RETRY_RULES
        }
    }};
}

pub const __RETRY_RULES: Enforced = Enforced { rules: None, line: 0, column: 0 };

#[derive(Clone, Copy)]
pub struct Enforced {
    rules: Option<Rules>,
    line: u32,
    column: u32,
}

impl Enforced {
    pub const fn at(rules: Rules, line: u32, column: u32) -> Self {
        Self { rules: Some(rules), line, column }
    }

    pub const fn rules(&self) -> Option<&Rules> {
        self.rules.as_ref()
    }

    /// The path rules out a module, and what sites will find rules out a function.
    pub const fn is_at_root(self, found: Self, module_path: &str) -> bool {
        let mut rest = module_path.as_bytes();
        while let [byte, after @ ..] = rest {
            if *byte == b':' {
                return false;
            }
            rest = after;
        }
        self.line == found.line && self.column == found.column
    }
}

#[track_caller]
pub const fn enforce(enforced: Enforced, has_when: bool, policy: Policy) -> Policy {
    let Some(rules) = enforced.rules else { return policy };
    let broken = match (rules.check(&policy), rules.only_on) {
        (Err(broken), _) => broken,
        (Ok(()), Some(only)) if has_when => BrokenRule(Breach::When { only }),
        (Ok(()), _) => return policy,
    };
    let fix = match broken.0 {
        Breach::Steps { .. } => "Lower `steps`",
        Breach::TotalWait { .. } => "Shorten the waits or set a short `timeout`",
        Breach::On { .. } => "Remove the other classes",
        Breach::When { .. } => "Remove `when`",
    };
    let message = broken.text("this breaks the crate's retry rule").str(". ").str(fix);
    panic!("{}", message.str(", or add `waive = \"the reason\"`").as_str())
}

/// For a policy that is known only at run time, and the options beside it.
#[track_caller]
pub const fn enforce_overrides(enforced: Enforced, has_when: bool, steps: u32, on: &[Class]) {
    if let Some(Rules { allows_run_time_policies: false, .. }) = enforced.rules {
        panic!(
            "this policy is known only at run time, so the crate's retry rules can't check it: name a \
             constant, wrap it in `const {{ }}`, add `allow_run_time_policies()` to the rules, or add \
             `waive = \"the reason\"`"
        );
    }
    // A `steps` of 0 has an error of its own.
    let steps = if steps == 0 { 1 } else { steps };
    _ = enforce(enforced, has_when, Policy::DEFAULT.steps(steps).timeout(Duration::ZERO).on(on));
}
