//! The options' names, and which macro takes which.

use std::fmt::{self, Display};

/// Which macro the options are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// The attribute or `retry!`.
    Retry,
    Policy,
    Classify,
    /// `retrying!`.
    Helpers,
}

macro_rules! names {
    ($($name:ident $text:literal in $usages:pat,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Name {
            $($name,)*
        }

        impl Name {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }

            pub fn belongs_to(self, usage: Usage) -> bool {
                use Usage::*;
                match self {
                    $(Self::$name => matches!(usage, $usages),)*
                }
            }
        }
    };
}

names! {
    Steps "steps" in Retry | Policy,
    Base "base" in Retry | Policy,
    Factor "factor" in Retry | Policy,
    Cap "cap" in Retry | Policy,
    Jitter "jitter" in Retry | Policy,
    Timeout "timeout" in Retry | Policy,
    On "on" in Retry | Policy,
    AlsoOn "also_on" in Retry | Policy,
    Observe "observe" in Retry | Policy,
    Policy "policy" in Retry | Policy,
    Crate "crate" in Retry | Policy | Classify | Helpers,
    Kube "kube" in Retry | Classify | Helpers,
    When "when" in Retry,
    Attempt "attempt" in Retry,
    Key "key" in Retry,
    Until "until" in Retry,
    GiveUp "give_up" in Retry,
    Waive "waive" in Retry | Helpers,
    Allow "allow" in Retry,
}

impl Name {
    pub fn takes_code(self) -> bool {
        matches!(
            self,
            Self::Observe | Self::Policy | Self::When | Self::Key | Self::Until | Self::GiveUp
        )
    }

    /// What it takes, and an example.
    pub fn usage(self) -> String {
        let duration = "a duration with its unit, in quotes, or a `Duration` constant";
        let (takes, example) = match self {
            Self::Steps => ("a whole number, an integer constant or `unlimited`", "5"),
            Self::Base => (
                "a duration with its unit, in quotes, a `Duration` constant or `adaptive`",
                "\"10ms\"",
            ),
            Self::Cap | Self::Timeout => (duration, "\"10ms\""),
            Self::Factor => ("a number", "2"),
            Self::Jitter => ("a number or `full`", "0.1"),
            Self::On => ("a list of classes", "[conflict, already_exists]"),
            Self::AlsoOn => ("a list of classes", "[already_exists]"),
            Self::Observe => ("a function or a closure", "|event| println!(\"{event:?}\")"),
            Self::Policy => ("an expression of type `Policy`", "Policy::BACKOFF"),
            Self::Crate => ("a path, with no quotes", "platform::retry"),
            Self::Kube => ("a path, with no quotes, or `none`", "kube_client"),
            Self::When => ("a function or a closure", "|error| error.is_transient()"),
            Self::Attempt => ("a name for the body to read", "attempt"),
            Self::Key => ("an expression that implements `Hash`", "(namespace, name)"),
            Self::Until => ("a future", "token.cancelled()"),
            Self::GiveUp => (
                "a function or a closure",
                "|error, attempts| Error::Exhausted(attempts, error.into())",
            ),
            Self::Waive => ("the reason, in quotes", "\"the API is slow to start\""),
            Self::Allow => ("a list of warnings", "[stale_write]"),
        };
        format!("`{self}` takes {takes}, as in `{self} = {example}`")
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
