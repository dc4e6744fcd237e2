//! Runs other programs: never through a shell, never without a deadline, and never left behind.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub struct Program {
    command: Command,
    input: Vec<u8>,
    deadline: Duration,
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(name);
        // In a group of its own, whatever it starts can be ended with it.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Self { command, input: Vec::new(), deadline: Duration::from_secs(120) }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn input_file(mut self, file: std::fs::File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn within(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Lets its progress lines through to the user.
    pub fn showing_progress(mut self) -> Self {
        self.command.stderr(Stdio::inherit());
        self
    }

    /// Its standard output. An error holds the end of what it complained of.
    pub async fn run(self) -> Result<String> {
        let name = self.name();
        let output = self.output().await?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
            let lines: Vec<&str> = said.trim().lines().collect();
            bail!("`{name}` failed ({}): {}", output.status, lines[lines.len().saturating_sub(20)..].join("\n"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The same, for a caller that cannot await. It has a thread of its own, since the caller's may be a runtime's.
    pub fn run_blocking(self) -> Result<String> {
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.run());
        std::thread::spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// All that it did, whether or not it succeeded.
    pub async fn output(mut self) -> Result<std::process::Output> {
        let name = self.name();
        let mut child = self.command.spawn().with_context(|| format!("`{name}` cannot be started"))?;
        let mut group = Group(child.id());
        let stdin = child.stdin.take();
        // A program may exit without reading. Its status tells the rest.
        let feed = async move { stdin?.write_all(&self.input).await.ok() };
        let finished =
            tokio::time::timeout(self.deadline, async { tokio::join!(feed, child.wait_with_output()).1 }).await;
        let output = finished
            .with_context(|| format!("`{name}` did not end within {}", humantime::format_duration(self.deadline)))??;
        group.0 = None;
        Ok(output)
    }

    fn name(&self) -> String {
        let command = self.command.as_std();
        let words = [command.get_program()].into_iter().chain(command.get_args().take(2));
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }
}

/// A process group that is killed when this is dropped.
pub struct Group(pub Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = killpg(Pid::from_raw(leader as i32), Signal::SIGKILL);
        }
    }
}
