//! Ends Helm and kustomize, and removes their files, when a command that waits for them gets a signal.

use std::path::PathBuf;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;

use crate::run::steps::Vocabulary;
use crate::run::suite::{self, Case};
use crate::source::{are_renders_stopping, stop_renders};

/// While this lives, a signal ends the process. A reader blocks its thread, so it cannot return by itself.
pub struct ExitOnSignal(JoinHandle<()>);

impl ExitOnSignal {
    /// For the whole of a command. The terminal's hang-up ends it too.
    pub fn listen() -> std::io::Result<Self> {
        Self::listen_to(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])
    }

    /// A signal that has once been listened to never gets its default effect back, and a run listens to only these.
    pub fn listen_before_a_run() -> std::io::Result<Self> {
        Self::listen_to(&[SignalKind::interrupt(), SignalKind::terminate()])
    }

    fn listen_to(kinds: &[SignalKind]) -> std::io::Result<Self> {
        let mut signals = Vec::new();
        for kind in kinds.iter().copied() {
            let mut stream = signal(kind)?;
            signals.push(Box::pin(async move { stream.recv().await.map_or(0, |()| kind.as_raw_value()) }));
        }
        Ok(Self(tokio::spawn(async move {
            let (number, ..) = futures::future::select_all(signals).await;
            stop_renders().await;
            std::process::exit(128 + number)
        })))
    }

    /// What was read after a signal has gaps that the signal made, and must not be reported.
    pub fn unless_signalled<T>(&self, read: T) -> T {
        while are_renders_stopping() {
            std::thread::park();
        }
        read
    }
}

impl Drop for ExitOnSignal {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Lint builds the kustomizations that the features name.
pub fn load_suite(paths: &[PathBuf], vocabulary: &Vocabulary) -> Result<Vec<Case>> {
    ExitOnSignal::listen_before_a_run()?.unless_signalled(suite::load(paths, vocabulary))
}
