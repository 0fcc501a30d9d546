//! The names that `allow` takes.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warning {
    UnversionedPatch,
    StaleWrite,
    HiddenConflict,
    DrainedInput,
    KeptArgument,
    UnreachedTimeout,
}

impl Warning {
    pub const ALL: [Self; 6] = [
        Self::UnversionedPatch,
        Self::StaleWrite,
        Self::HiddenConflict,
        Self::DrainedInput,
        Self::KeptArgument,
        Self::UnreachedTimeout,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnversionedPatch => "unversioned_patch",
            Self::StaleWrite => "stale_write",
            Self::HiddenConflict => "hidden_conflict",
            Self::DrainedInput => "drained_input",
            Self::KeptArgument => "kept_argument",
            Self::UnreachedTimeout => "unreached_timeout",
        }
    }

    /// Whether it stops the build.
    pub fn is_error(self) -> bool {
        self == Self::UnversionedPatch
    }
}
