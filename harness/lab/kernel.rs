//! The kernel that the engine runs on, which may be a virtual machine's. It is reached through a passing container,
//! so the user need not be root.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::docker::{Docker, cli};
use super::limits::Limits;
use super::state::folder_names;
use crate::support::descriptors;
use crate::support::embedded::cache;
use crate::support::wait::eventually;

#[derive(Serialize, Deserialize)]
pub struct Kernel {
    /// Any image with a shell, which the host has.
    image: String,
    /// By path under `/proc/sys`.
    settings: BTreeMap<String, String>,
}

impl Kernel {
    pub async fn read(docker: &Docker, image: &str) -> Result<Self> {
        let script = r#"echo "open-files:$(ulimit -Hn)"; echo "cgroups:$(stat -fc %T /sys/fs/cgroup)"
            cd /proc/sys && grep -sH . "$@"; true"#;
        let paths = [BOOT_ID, INOTIFY_INSTANCES].into_iter().chain(CHANGED_BY_NODES).map(str::to_owned).collect();
        let listing = shell(docker, image, &["--network=none"], script, paths)
            .await
            .context("the limits of the Docker engine's machine cannot be read")?;
        let settings = listing.lines().filter_map(|line| line.split_once(':'));
        let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Ok(Self { image: image.to_owned(), settings })
    }

    pub fn limits(&self) -> Result<Limits> {
        let number = |name: &str| match self.settings.get(name).map(String::as_str) {
            Some("unlimited") => Ok(u64::MAX),
            value => value.and_then(|value| value.parse().ok()).with_context(|| format!("{name} cannot be read")),
        };
        Ok(Limits {
            inotify_instances: number(INOTIFY_INSTANCES)?,
            open_files: number("open-files")?.min(descriptors::limit()?),
            has_cgroup_v2: self.settings.get("cgroups").is_some_and(|kind| kind == "cgroup2fs"),
        })
    }

    /// The same where the engine runs on this machine, as far as they can be known without a container.
    pub fn own_limits() -> Result<Limits> {
        Ok(Limits {
            inotify_instances: fs::read_to_string(format!("/proc/sys/{INOTIFY_INSTANCES}"))?.trim().parse()?,
            open_files: descriptors::limit()?,
            has_cgroup_v2: fs::exists("/sys/fs/cgroup/cgroup.controllers")?,
        })
    }

    /// Call it when the lab has its folder, and before its nodes start. While other labs are up, the settings are
    /// their nodes', and the note that the first lab made stays.
    pub(super) async fn read_and_note(docker: &Docker, image: &str) -> Result<Self> {
        let _lock = lock_settings().await?;
        let now = Self::read(docker, image).await?;
        if Self::noted().is_none_or(|noted| noted.settings.get(BOOT_ID) != now.settings.get(BOOT_ID)) {
            fs::write(note(), serde_json::to_vec(&now)?)?;
        }
        Ok(now)
    }

    /// Puts back what was noted, once no lab and no other kind cluster needs the settings as they are.
    pub(super) async fn restore(docker: &Docker) -> Result<()> {
        let _lock = lock_settings().await?;
        let Some(Self { image, settings }) = Self::noted() else { return Ok(()) };
        if !folder_names().is_empty() || docker.has_running_nodes().await? {
            return Ok(());
        }
        let script = r#"cd /proc/sys && [ "$(cat "$1")" = "$2" ] || exit 0
            while shift 2 && [ $# -gt 0 ]; do [ "$(cat "$1")" = "$2" ] || echo "$2" >"$1" || exit; done"#;
        let noted = [BOOT_ID].into_iter().chain(CHANGED_BY_NODES).filter_map(|path| settings.get_key_value(path));
        let pairs = noted.flat_map(|(path, value)| [path.clone(), value.clone()]).collect();
        shell(docker, &image, &["--network=none", "--privileged"], script, pairs).await.with_context(|| {
            format!("the kernel's settings cannot be restored; {} has the earlier settings", note().display())
        })?;
        Ok(fs::remove_file(note())?)
    }

    fn noted() -> Option<Self> {
        serde_json::from_slice(&fs::read(note()).ok()?).ok()
    }
}

/// Runs the script in a passing container, which gets these flags of `docker run`.
pub(super) async fn shell(
    docker: &Docker,
    image: &str,
    flags: &[&str],
    script: &str,
    args: Vec<String>,
) -> Result<String> {
    let run = cli(["run", "--rm", "--pull=never", "--user=0", "--entrypoint=sh"]);
    let run = run.args(flags).args([image, "-c", script, "sh"]).args(args);
    docker.uninterrupted(run.run()).await
}

/// It does not block, since two labs of one process take turns too.
pub(super) async fn lock_settings() -> Result<File> {
    let turn = File::create(note().with_extension("lock"))?;
    eventually("no other lab is changing the kernel's settings", Duration::from_mins(3), async || Ok(turn.try_lock()?))
        .await?;
    Ok(turn)
}

fn note() -> PathBuf {
    cache().join("kernel-settings.json")
}

pub(super) const BOOT_ID: &str = "kernel/random/boot_id";
const INOTIFY_INSTANCES: &str = "fs/inotify/max_user_instances";
/// No namespace holds these. The kubelet sets the first six, and systemd the rest.
const CHANGED_BY_NODES: [&str; 9] = [
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "fs/nr_open",
    "fs/file-max",
    "kernel/pid_max",
];
