//! How a command ends, and what it prints.

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use crate::support::output::complain;
use crate::support::output::say;
use crate::support::{Problem, Problems};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Passed,
    Failed,
    BadInput,
    NoLab,
    NothingSelected,
    Signal(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// SIGINT and SIGTERM ask a command to stop, and leave it the time to clean up.
pub struct Interrupt {
    pub token: CancellationToken,
    signal: tokio::task::JoinHandle<u8>,
}

impl Exit {
    pub fn passed_if(condition: bool) -> Self {
        if condition { Self::Passed } else { Self::Failed }
    }

    pub fn reporting(error: &anyhow::Error) -> Self {
        complain(&format!("{error:#}"));
        if error.chain().any(|cause| cause.is::<Problem>() || cause.is::<Problems>()) {
            Self::BadInput
        } else {
            Self::NoLab
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Passed => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::NoLab => 3,
            Exit::NothingSelected => 4,
            Exit::Signal(number) => 128 + number,
        })
    }
}

impl Interrupt {
    pub fn listen() -> std::io::Result<Self> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let token = CancellationToken::new();
        let cancel = token.clone();
        let signal = tokio::spawn(async move {
            let number = tokio::select! { _ = interrupt.recv() => 2, _ = terminate.recv() => 15 };
            complain("stopping, and cleaning up");
            cancel.cancel();
            number
        });
        Ok(Self { token, signal })
    }

    /// `otherwise`, unless a signal came.
    pub async fn exit_or(self, otherwise: Exit) -> Exit {
        if self.token.is_cancelled() { self.signal.await.map_or(otherwise, Exit::Signal) } else { otherwise }
    }
}

impl Format {
    pub fn print(self, text: impl std::fmt::Display, json: &impl serde::Serialize) -> anyhow::Result<()> {
        say(if self == Self::Json { serde_json::to_string_pretty(json)? } else { text.to_string() });
        Ok(())
    }
}
