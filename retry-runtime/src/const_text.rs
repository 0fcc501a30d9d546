//! Text that is put together in a `const fn`, where `format!` can't be used. A panic there takes one
//! `&str`, and becomes the compiler's message.

use std::time::Duration;

/// Room for the longest message, which lists every class twice.
const CAPACITY: usize = 640;

pub(crate) struct Text {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl Text {
    pub(crate) const EMPTY: Self = Self { bytes: [0; CAPACITY], length: 0 };

    pub(crate) const fn str(mut self, text: &str) -> Self {
        let mut rest = text.as_bytes();
        while let [byte, after @ ..] = rest {
            self = self.byte(*byte);
            rest = after;
        }
        self
    }

    pub(crate) const fn number(self, number: u128) -> Self {
        let higher = if number < 10 { self } else { self.number(number / 10) };
        higher.byte(b'0' + (number % 10) as u8)
    }

    /// As `Debug` prints it.
    pub(crate) const fn duration(self, duration: Duration) -> Self {
        let nanos = duration.as_nanos();
        let (mut size, unit) = match nanos {
            1_000_000_000.. => (1_000_000_000, "s"),
            1_000_000.. => (1_000_000, "ms"),
            1_000.. => (1_000, "µs"),
            0.. => (1, "ns"),
        };
        let mut text = self.number(nanos / size);
        if nanos % size != 0 {
            text = text.str(".");
        }
        while nanos % size != 0 {
            size /= 10;
            text = text.number(nanos / size % 10);
        }
        text.str(unit)
    }

    pub(crate) const fn as_str(&self) -> &str {
        match std::str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(text) => text,
            Err(_) => panic!("it is made of whole strings"),
        }
    }

    const fn byte(mut self, byte: u8) -> Self {
        self.bytes[self.length] = byte;
        self.length += 1;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_reads_as_debug_prints_it() {
        let rng = &mut fastrand::Rng::with_seed(409);
        let any = (0..1000).map(|_| Duration::from_nanos(rng.u64(..) >> rng.u32(..64)));
        for it in any.chain([Duration::ZERO, Duration::from_millis(1050), Duration::MAX]) {
            assert_eq!(Text::EMPTY.duration(it).as_str(), format!("{it:?}"));
        }
    }
}
