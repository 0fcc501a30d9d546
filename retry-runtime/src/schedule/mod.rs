//! How long to wait after each failed attempt: arithmetic only, with no clock and no randomness.

use std::time::Duration;

const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// An adaptive base is this many times the mean failed attempt. `benches/simulation` searches for it.
const ADAPTIVE_MULTIPLE: u32 = 4;

/// An attempt counts as at least this long, so that one that fails at once still backs off.
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub(crate) base: Base,
    pub(crate) factor: f64,
    pub(crate) cap: Duration,
    pub(crate) jitter: Jitter,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Base {
    Fixed(Duration),
    Adaptive,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Jitter {
    /// Adds up to this share of the wait.
    Share(f64),
    /// Draws from zero up to the wait.
    Full,
}

impl Schedule {
    /// The wait after attempt number `attempt`, from 1, where attempts ran for `took` on average.
    /// `draw` is from 0 to 1, and a larger one never gives a shorter wait.
    pub(crate) const fn wait(&self, attempt: u32, took: Duration, draw: f64) -> Duration {
        let base = match self.base {
            Base::Fixed(base) => nanos(base),
            Base::Adaptive => nanos(took).max(nanos(SHORTEST_ATTEMPT)) * ADAPTIVE_MULTIPLE as f64,
        };
        if base == 0.0 {
            // The growth may be infinite, and the product would be NaN.
            return Duration::ZERO;
        }
        let capped = (base * power(self.factor, attempt - 1)).min(nanos(self.cap));
        from_nanos(match self.jitter {
            Jitter::Share(share) => capped + capped * share * draw,
            Jitter::Full => capped * draw,
        })
    }

    /// A bound on the sum of the first `waits` waits, exact for up to 64 and for a flat schedule.
    pub(crate) const fn max_total(&self, waits: u32) -> Duration {
        // Waits never shrink, so the last of a run bounds all of it. The runs lengthen,
        // which keeps billions of steps within what the compiler will evaluate.
        let mut total = Duration::ZERO;
        let mut counted = 0;
        while counted < waits {
            let left = waits - counted;
            let run = if counted / 64 < left { counted / 64 + 1 } else { left };
            counted += run;
            let longest = self.wait(counted, Duration::MAX, 1.0);
            total = total.saturating_add(longest.saturating_mul(run));
        }
        total
    }
}

#[expect(clippy::cast_precision_loss, reason = "a day in nanoseconds is exact in an f64")]
const fn nanos(duration: Duration) -> f64 {
    (duration.as_nanos() as f64).min(LONGEST_WAIT.as_nanos() as f64)
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "from 0 to a day")]
const fn from_nanos(wait: f64) -> Duration {
    Duration::from_nanos((wait.min(nanos(LONGEST_WAIT)) + 0.5) as u64)
}

/// `f64::powi`, which is not `const`.
const fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            product *= base;
        }
        base *= base;
        exponent /= 2;
    }
    product
}

#[cfg(test)]
mod tests;
