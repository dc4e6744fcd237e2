//! `lblab doctor`.

use anyhow::{Result, ensure};

use super::exit::Exit;
use crate::embedded::cache;
use crate::lab::docker::Docker;
use crate::lab::source::{Origin, Source};
use crate::output::say;
use crate::process::Program;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    source: Source,
}

impl Doctor {
    pub async fn run(self) -> Result<Exit> {
        let mut is_ready = true;
        let mut report = |name: &str, is_needed: bool, found: Result<String>, remedy: &str| {
            is_ready &= found.is_ok() || !is_needed;
            say(match found {
                Ok(found) => format!("ok       {name}: {}", found.lines().next().unwrap_or_default()),
                Err(error) => {
                    format!("{} {name}: {error:#}\n         {remedy}", if is_needed { "MISSING " } else { "optional" })
                }
            });
        };
        let engine = Docker::connect().await.map(|_| "it answers".to_owned());
        report(
            "Docker engine",
            true,
            engine,
            "start one, or set DOCKER_HOST; in a checkout, ci/lab starts a private one",
        );
        for (program, flag, is_needed, remedy) in PROGRAMS {
            report(program, is_needed, version(program, flag).await, remedy);
        }
        for (program, flag, remedy) in BUILDERS.into_iter().filter(|_| self.source.origin == Origin::Packages) {
            report(program, true, version(program, flag).await, remedy);
        }
        let is_writable = std::fs::create_dir_all(cache()).and_then(|()| tempfile::tempfile_in(cache()));
        report(
            "cache",
            true,
            is_writable.map(|_| cache().display().to_string()).map_err(Into::into),
            "set LBLAB_CACHE to a folder that you can write",
        );
        if cfg!(target_os = "linux") {
            report(
                "inotify",
                false,
                inotify_instances(),
                "three nodes need more: sudo sysctl fs.inotify.max_user_instances=512",
            );
        } else {
            let agent = std::env::var("LBLAB_AGENT").map_err(Into::into);
            report("agent", true, agent, "set LBLAB_AGENT to a Linux build of this version of lblab");
        }
        Ok(if is_ready { Exit::Passed } else { Exit::NoLab })
    }
}

async fn version(program: &str, flag: &str) -> Result<String> {
    ensure!(which::which(program).is_ok(), "it is not on the PATH");
    let output = Program::new(program).args(flag.split(' ')).output().await?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn inotify_instances() -> Result<String> {
    let limit: u32 = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_instances")?.trim().parse()?;
    ensure!(limit >= 512, "the limit is {limit} instances");
    Ok(format!("{limit} instances"))
}

const PROGRAMS: [(&str, &str, bool, &str); 5] = [
    ("docker", "--version", true, "https://docs.docker.com/engine/install/"),
    ("kind", "version", true, "go install sigs.k8s.io/kind@v0.31.0, or conda-forge's kubernetes-kind"),
    ("helm", "version --short", true, "https://helm.sh/docs/intro/install/, or conda-forge's kubernetes-helm"),
    ("haproxy", "-v", false, "some scenarios on loopback run it: apt-get install haproxy"),
    ("nginx", "-v", false, "some scenarios on loopback run it: apt-get install nginx"),
];
const BUILDERS: [(&str, &str, &str); 3] = [
    ("micromamba", "--version", "https://mamba.readthedocs.io"),
    ("mmdebstrap", "--version", "apt-get install mmdebstrap"),
    ("go", "version", "https://go.dev/dl"),
];
