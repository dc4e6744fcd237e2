//! Ends Helm and kustomize, and removes their files, when a command that waits for them gets a signal.

use std::path::PathBuf;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;

use crate::run::steps::Vocabulary;
use crate::run::suite::{self, Case};
use crate::source::{are_renders_stopping, stop_renders};

/// While this lives, SIGINT and SIGTERM end the process. A reader blocks its thread, so it cannot return by itself.
pub struct ExitOnSignal(JoinHandle<()>);

impl ExitOnSignal {
    pub fn listen() -> std::io::Result<Self> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(Self(tokio::spawn(async move {
            let number = tokio::select! { _ = interrupt.recv() => 2, _ = terminate.recv() => 15 };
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
    ExitOnSignal::listen()?.unless_signalled(suite::load(paths, vocabulary))
}
