//! Shows on standard error that a long `lblab check` is at work.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use crate::source::Results;
use crate::support::output::complain;

/// While this lives, a line appears every few seconds. Plain lines suit a terminal and the log of a CI job alike.
pub struct Progress {
    _ends_when_dropped: Sender<()>,
}

impl Progress {
    pub fn show(results: Arc<Results>) -> Self {
        let (start, (sender, receiver)) = (Instant::now(), channel());
        std::thread::spawn(move || {
            while receiver.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let (count, seconds) = (results.count(), start.elapsed().as_secs());
                complain(&format!("still reading after {seconds} s; downloads, renders and builds so far: {count}"));
            }
        });
        Self { _ends_when_dropped: sender }
    }
}

const INTERVAL: Duration = Duration::from_secs(5);
