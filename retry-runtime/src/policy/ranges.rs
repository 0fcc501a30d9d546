//! The range of each number. The macros evaluate these in constants, so a breach is a compile error too.

#![allow(missing_docs, clippy::missing_panics_doc)]
#![allow(clippy::manual_range_contains, reason = "`contains` is not `const`")]

use super::grammar::values::TOO_MANY_STEPS;

/// Each range as a function that panics, for the builder and the macros, and one for the parser.
macro_rules! ranges {
    ($($valid:ident $checked:ident($value:ident: $ty:ty) { $holds:expr, $message:literal })*) => {$(
        #[track_caller]
        pub const fn $valid($value: $ty) -> $ty {
            assert!($holds, $message);
            $value
        }

        pub(super) fn $checked($value: $ty) -> Result<$ty, &'static str> {
            if $holds { Ok($value) } else { Err($message) }
        }
    )*};
}

ranges! {
    valid_steps checked_steps(steps: u32) {
        steps >= 1, "`steps` must be at least 1: it counts the first attempt too"
    }
    valid_factor checked_factor(factor: f64) {
        factor >= 1.0 && factor.is_finite(), "`factor` must be a finite number, at least 1"
    }
    valid_jitter checked_jitter(jitter: f64) {
        jitter >= 0.0 && jitter <= 1.0, "`jitter` must be from 0 to 1, or `full`"
    }
}

#[diagnostic::on_unimplemented(message = "`steps` takes a whole number, not a `{Self}`")]
#[expect(unnameable_types, reason = "only generated code meets it")]
pub trait Integer {}

macro_rules! integers {
    ($($ty:ty)*) => {$(#[diagnostic::do_not_recommend] impl Integer for $ty {})*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// Comes before a cast, which would round a float.
pub const fn integer<T: Integer>(value: T) -> T {
    value
}

/// For a constant of any integer type.
#[track_caller]
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is in range")]
pub const fn valid_wide_steps(steps: i128) -> u32 {
    assert!(steps <= u32::MAX as i128, "{}", TOO_MANY_STEPS);
    valid_steps(if steps < 0 { 0 } else { steps as u32 })
}
