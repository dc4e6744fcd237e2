//! lblab as a library: the same commands, or `cargo test`, with steps of your own.

use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use clap::{CommandFactory, Parser};

use super::commands::Cli;
use super::exit::{Exit, complain};
use super::libtest::{self, Ignored};
use crate::run::steps::{Step, Vocabulary};
use crate::source::stop_renders;

/// The built-in vocabulary, and any steps that you add.
///
/// A lab runs a copy of your binary as its agent, so end `main` with [`Suite::main`] or [`Suite::test`], and do
/// nothing before that which needs your machine.
#[derive(Default)]
pub struct Suite {
    steps: Vec<Step>,
    ignored: Vec<Ignored>,
}

impl Suite {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// [`Suite::test`] leaves out the scenarios with this tag, as `#[ignore]` does a test. `--ignored` runs them.
    pub fn ignoring(mut self, tag: &str) -> Self {
        self.ignored.push(Ignored::Tag(tag.trim_start_matches('@').to_owned()));
        self
    }

    /// Like [`Suite::ignoring`], for the scenarios that need a lab whose `cluster` has this value at this key, such
    /// as `nftables` at `kubeProxyMode`.
    pub fn ignoring_cluster(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.ignored.push(Ignored::Cluster { key: key.to_owned(), value: value.into() });
        self
    }

    /// The `lblab` command line.
    pub fn main(self) -> ExitCode {
        let cli = match Cli::try_parse() {
            Ok(cli) => cli,
            // The error quotes an argument, which may be the name of a stranger's file.
            Err(error) if error.use_stderr() => {
                complain(error.to_string().trim_end());
                return Exit::BadInput.into();
            }
            Err(help) => help.exit(),
        };
        self.block_on(async |vocabulary| cli.command.run(vocabulary).await)
    }

    /// The parser of that command line, with which `tests/manual` judges a command without running it.
    #[doc(hidden)]
    pub fn parser() -> clap::Command {
        Cli::command()
    }

    /// A test target with `harness = false`, in which every scenario under `features` is a test.
    ///
    /// Scenarios that this machine cannot run are ignored with the reason, or fail if `LBLAB_REQUIRE_ALL` is 1.
    /// If it is `except-docker`, only those that lack Docker are ignored.
    ///
    /// A scenario whose topology changes `cluster` cannot use the default lab. Its test is labelled
    /// `[custom cluster]`, which a filter or `--skip` can name.
    pub fn test(self, features: impl Into<PathBuf>) -> ExitCode {
        if std::env::var_os("LBLAB_AGENT_TOKEN").is_some() {
            return self.main();
        }
        let (arguments, features) = (libtest_mimic::Arguments::from_args(), features.into());
        let ignored = self.ignored.clone();
        self.block_on(async |vocabulary| libtest::test(arguments, features, &ignored, vocabulary).await)
    }

    fn block_on(self, command: impl AsyncFnOnce(Rc<Vocabulary>) -> anyhow::Result<Exit>) -> ExitCode {
        // kube asks rustls for the process's provider, which a user's other dependencies can make ambiguous.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        crate::support::descriptors::raise_limit();
        let vocabulary = Rc::new(Vocabulary::with(self.steps));
        let ended = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
            let ended = runtime.block_on(Box::pin(command(vocabulary)));
            // A scenario that a signal has ended may have left a render running.
            let _ = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(5), stop_renders()).await });
            // A name lookup that a probe gave up on must not hold the exit.
            runtime.shutdown_timeout(Duration::from_millis(200));
            ended
        });
        let ended = ended.and_then(|exit| crate::support::output::ensure_all_was_written().map(|()| exit));
        ended.unwrap_or_else(|error| Exit::reporting(&error)).into()
    }
}
