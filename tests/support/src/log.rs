//! Captures what `tracing` prints.

use std::cell::RefCell;
use std::io;
use std::sync::Once;

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The lines that `tracing` prints on this thread while `run` runs.
pub async fn logged(run: impl Future<Output = ()>) -> Vec<String> {
    struct ToThread;

    impl io::Write for ToThread {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            LOG.with_borrow_mut(|log| log.push(String::from_utf8_lossy(line).trim().to_owned()));
            Ok(line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    // One global subscriber: with one for each thread, tests race on tracing's cache of call sites.
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .without_time()
            .with_writer(|| ToThread)
            .init();
    });
    LOG.take();
    run.await;
    LOG.take()
}
