//! The schedules to search among, and the peer to beat.

use std::fmt::{self, Display};

#[derive(Clone, Copy, PartialEq)]
pub enum Backoff {
    /// 10ms, factor 2, cap 1s, and jitter that adds up to the whole wait.
    Backon,
    Adaptive(Adaptive),
}

/// Full jitter up to `multiple × an attempt's time × factorⁿ`, or up to `cap`.
#[derive(Clone, Copy, PartialEq)]
pub struct Adaptive {
    pub follows: Follows,
    pub multiple: f64,
    pub factor: f64,
    pub cap: f64,
}

/// Which of a call's failed attempts sets its wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Follows {
    Last,
    Slowest,
    Mean,
}

impl Backoff {
    /// The wait after attempts that failed in these times. `draw` is from 0 to 1.
    #[expect(clippy::cast_precision_loss, reason = "a count of attempts is exact in an f64")]
    pub fn wait(self, failed: &[f64], draw: f64) -> f64 {
        let growth = |factor: f64| failed[1..].iter().map(|_| factor).product::<f64>();
        let Self::Adaptive(Adaptive { follows, multiple, factor, cap }) = self else {
            return (10.0 * growth(2.0)).min(1000.0) * (1.0 + draw);
        };
        let took = match follows {
            Follows::Last => failed[failed.len() - 1],
            Follows::Slowest => failed.iter().copied().fold(0.0, f64::max),
            Follows::Mean => failed.iter().sum::<f64>() / failed.len() as f64,
        };
        (multiple * took.max(1.0) * growth(factor)).min(cap) * draw
    }
}

impl Adaptive {
    pub fn grid() -> Vec<Self> {
        let mut grid = Vec::new();
        for follows in [Follows::Last, Follows::Slowest, Follows::Mean] {
            for multiple in [1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0] {
                for factor in [1.0, 1.1, 1.25, 1.5, 2.0] {
                    for cap in [1000.0, 2000.0, 5000.0] {
                        grid.push(Self { follows, multiple, factor, cap });
                    }
                }
            }
        }
        grid
    }
}

impl Display for Adaptive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { follows, multiple, factor, cap } = self;
        write!(f, "{multiple} × {follows:?}, factor {factor}, cap {cap} ms")
    }
}
