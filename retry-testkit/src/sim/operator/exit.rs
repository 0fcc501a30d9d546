//! Says why a test ends with no result, if its operator calls `std::process::exit`.
//!
//! Nothing can stop that call. But on Linux it still drops the calling thread's locals.

use std::cell::Cell;
use std::io::{Write, stderr};

const EXITED: &str = "retry-testkit: the operator called `std::process::exit`, which ends the whole test. Have it \
    return an error or panic, and the kit will start it again.";

thread_local! {
    static LAST_WORDS: LastWords = const { LastWords(Cell::new(false)) };
}

/// Whether an operator is running on this thread.
struct LastWords(Cell<bool>);

impl Drop for LastWords {
    fn drop(&mut self) {
        if self.0.get() {
            // The harness would keep back what `eprintln!` writes.
            _ = writeln!(stderr(), "\n{EXITED}");
        }
    }
}

pub(super) struct ExitNotice(());

impl ExitNotice {
    pub(super) fn arm() -> Self {
        LAST_WORDS.with(|it| it.0.set(true));
        Self(())
    }
}

impl Drop for ExitNotice {
    fn drop(&mut self) {
        LAST_WORDS.with(|it| it.0.set(false));
    }
}
