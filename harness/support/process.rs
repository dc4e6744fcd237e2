//! Runs other programs: never through a shell, never without a deadline, and never left behind.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

pub struct Program {
    command: Command,
    input: Vec<u8>,
    deadline: Duration,
    /// For each of its two streams.
    output_limit_mib: u64,
    stop: CancellationToken,
}

impl Program {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(name);
        // In a group of its own, whatever it starts can be ended with it.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Self {
            command,
            input: Vec::new(),
            deadline: Duration::from_secs(120),
            output_limit_mib: 1024,
            stop: CancellationToken::new(),
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Of lblab's own environment it gets only these variables. Those that were set for it stay.
    pub fn with_only_variables(mut self, is_passed_on: impl Fn(&str) -> bool) -> Self {
        let is_set = |name: &OsStr| self.command.as_std().get_envs().any(|(own, _)| own == name);
        let inherited = std::env::vars_os().map(|(name, _)| name).filter(|name| !is_set(name));
        for name in inherited.filter(|name| !name.to_str().is_some_and(&is_passed_on)).collect::<Vec<_>>() {
            self.command.env_remove(name);
        }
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

    pub fn limiting_output(self, output_limit_mib: u64) -> Self {
        Self { output_limit_mib, ..self }
    }

    /// It is killed when the token is cancelled.
    pub fn until(self, stop: CancellationToken) -> Self {
        Self { stop, ..self }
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
        on_own_thread(self.run())
    }

    /// [`Self::output`], for a caller that cannot await.
    pub fn output_blocking(self) -> Result<std::process::Output> {
        on_own_thread(self.output())
    }

    /// All that it did, whether or not it succeeded.
    pub async fn output(mut self) -> Result<std::process::Output> {
        let name = self.name();
        let mut child = self.command.spawn().with_context(|| format!("`{name}` cannot be started"))?;
        let mut group = Group(child.id());
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // A program may exit without reading. Its status tells the rest.
        let feed = async move { stdin?.write_all(&self.input).await.ok() };
        let finish = async {
            let read = (read_all(stdout, &name, self.output_limit_mib), read_all(stderr, &name, self.output_limit_mib));
            let (_, stdout, stderr) = tokio::try_join!(async { Ok(feed.await) }, read.0, read.1)?;
            Ok(std::process::Output { status: child.wait().await?, stdout, stderr })
        };
        let output = tokio::select! {
            output = finish => output,
            () = self.stop.cancelled() => Err(anyhow!("`{name}` was stopped")),
            () = tokio::time::sleep(self.deadline) => {
                Err(anyhow!("`{name}` did not end within {}", humantime::format_duration(self.deadline)))
            }
        };
        if output.is_ok() {
            group.0 = None;
        }
        drop(group);
        // Once it is gone it writes no more files, so the caller can remove them.
        child.wait().await?;
        output
    }

    fn name(&self) -> String {
        let command = self.command.as_std();
        let words = [command.get_program()].into_iter().chain(command.get_args().take(2));
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }
}

fn on_own_thread<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work);
    std::thread::spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn read_all(stream: Option<impl AsyncRead + Unpin>, program: &str, limit_mib: u64) -> Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), limit_mib << 20);
    if let Some(stream) = stream {
        stream.take(limit + 1).read_to_end(&mut bytes).await?;
    }
    ensure!(bytes.len() as u64 <= limit, "`{program}` printed more than the limit of {limit_mib} MiB");
    Ok(bytes)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_program_is_killed_at_its_deadline() {
        let error = Program::new("sleep").args(["1000"]).within(Duration::from_mins(1)).run().await.unwrap_err();
        assert_eq!(error.to_string(), "`sleep 1000` did not end within 1m");
    }
}
