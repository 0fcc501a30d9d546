//! The names that `allow` takes.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warning {
    StaleWrite,
    HiddenConflict,
    DrainedInput,
    KeptArgument,
}

impl Warning {
    pub const ALL: [Self; 4] =
        [Self::StaleWrite, Self::HiddenConflict, Self::DrainedInput, Self::KeptArgument];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::StaleWrite => "stale_write",
            Self::HiddenConflict => "hidden_conflict",
            Self::DrainedInput => "drained_input",
            Self::KeptArgument => "kept_argument",
        }
    }
}
