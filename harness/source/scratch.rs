//! The private folder in which Helm or kustomize runs. They read copies in it, and never the user's own files.

use std::cell::{Cell, RefCell};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use anyhow::Result;
use aws_lc_rs::digest::{Context, SHA256};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::support::process::Program;

pub struct Scratch {
    folder: TempDir,
    /// The files and the bytes that have been written.
    written: Cell<(usize, usize)>,
    /// Of the paths and the contents that have been written.
    digest: RefCell<Context>,
    /// It is dropped after the folder is removed.
    _in_use: TaskTrackerToken,
}

/// What a program may do with the network, and so what it gets of the user's environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Closed,
    /// It fetches what a kustomization, or the schema of a trusted chart, names.
    Render,
    /// It downloads a chart, and runs nothing of it.
    Pull,
}

static STOPPING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static IN_USE: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Ends every render, lets no new one start, and returns when all of their folders are removed.
pub async fn stop_renders() {
    STOPPING.cancel();
    IN_USE.close();
    IN_USE.wait().await;
}

/// While the token lives, `stop_renders` waits. So its holder can remove a folder of its own before the process ends.
pub fn delay_stop() -> TaskTrackerToken {
    IN_USE.token()
}

pub fn are_renders_stopping() -> bool {
    STOPPING.is_cancelled()
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let in_use = IN_USE.token();
        ensure_not_stopping()?;
        let folder =
            tempfile::Builder::new().prefix("lblab-").permissions(fs::Permissions::from_mode(0o700)).tempdir()?;
        Ok(Self { folder, written: Cell::default(), digest: Context::new(&SHA256).into(), _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file at a path below the folder, and answers with its whole path.
    pub fn write(&self, below: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        self.count(contents.as_ref().len())?;
        for part in [below.as_ref().as_os_str().as_encoded_bytes(), contents.as_ref()] {
            self.digest.borrow_mut().update(&part.len().to_le_bytes());
            self.digest.borrow_mut().update(part);
        }
        let path = self.path().join(below);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
        fs::write(&path, contents).map(|()| path)
    }

    /// The same for any two folders into which the same files were written.
    pub fn digest(&self) -> Vec<u8> {
        self.digest.borrow().clone().finish().as_ref().to_vec()
    }

    /// Counts one file or folder against the limits. Links can make a small repository expand without end.
    pub fn count(&self, size: usize) -> io::Result<()> {
        ensure_not_stopping()?;
        let (files, bytes) = (self.written.get().0 + 1, self.written.get().1 + size);
        self.written.set((files, bytes));
        if files > MOST_FILES || bytes > MOST_MIB << 20 {
            return Err(io::Error::other(format!("it has more than {MOST_FILES} files or {MOST_MIB} MiB")));
        }
        Ok(())
    }

    /// The program's standard output.
    pub fn run(&self, program: Program, network: Network) -> Result<String> {
        let temporary = self.path().join("tmp");
        fs::create_dir_all(&temporary)?;
        let program = program
            .with_only_variables(|name| is_passed_on(name, network))
            .env("TMPDIR", &temporary)
            .env("KUBECONFIG", "/dev/null")
            .env("GIT_TERMINAL_PROMPT", "0");
        let program = match network {
            Network::Pull => program.within(Duration::from_mins(5)),
            Network::Render => without_helm_plugins(program, &temporary).within(RENDER_DEADLINE),
            Network::Closed => without_network(without_helm_plugins(program, &temporary)).within(RENDER_DEADLINE),
        };
        program.limiting_output(OUTPUT_MIB).until(STOPPING.clone()).run_blocking()
    }
}

/// A version manager's shim finds the real program through `HOME`.
fn is_passed_on(name: &str, network: Network) -> bool {
    const FOR_FETCHING: [&str; 12] = [
        "SSL_CERT_",
        "SSH_",
        "GIT_SSH",
        "GIT_SSL",
        "GIT_CONFIG",
        "GIT_ASKPASS",
        "GH_",
        "GITHUB_TOKEN",
        "NETRC",
        "XDG_",
        "DBUS_SESSION_BUS_ADDRESS",
        "GIT_PROXY",
    ];
    const FOR_REGISTRIES: [&str; 6] = ["HELM_", "DOCKER_CONFIG", "AWS_", "AZURE_", "CLOUDSDK_", "GOOGLE_"];
    let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_proxy = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"].contains(&name.to_lowercase().as_str());
    ["PATH", "HOME"].contains(&name)
        || (network != Network::Closed && (is_proxy || starts_with(&FOR_FETCHING)))
        || (network == Network::Pull && starts_with(&FOR_REGISTRIES))
}

fn without_helm_plugins(program: Program, empty: &Path) -> Program {
    ["HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"].into_iter().fold(program, |it, name| it.env(name, empty))
}

/// Remote parts are taken out beforehand. This stops a program that finds another way to a remote host.
fn without_network(program: Program) -> Program {
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY"];
    let program = proxies.into_iter().fold(program, |program, name| program.env(name, "http://127.0.0.1:0"));
    program.env("GIT_ALLOW_PROTOCOL", "none")
}

fn ensure_not_stopping() -> io::Result<()> {
    if are_renders_stopping() { Err(io::Error::other("the command is stopping")) } else { Ok(()) }
}

const RENDER_DEADLINE: Duration = Duration::from_mins(1);
const OUTPUT_MIB: u64 = 64;
const MOST_FILES: usize = 50_000;
pub const MOST_MIB: usize = 256;
