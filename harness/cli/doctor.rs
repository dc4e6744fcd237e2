//! `lblab doctor`.

use anyhow::{Result, anyhow, ensure};

use super::exit::Exit;
use super::runner::default_jobs;
use crate::lab::agent_program::AgentProgram;
use crate::lab::docker::Docker;
use crate::lab::images;
use crate::lab::kernel::Kernel;
use crate::lab::limits::Limits;
use crate::lab::source::{Component, Origin, Source};
use crate::lab::topology::Cluster;
use crate::support::embedded::cache;
use crate::support::output::say;
use crate::support::process::Program;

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
        let engine = Docker::connect().await;
        let answers = engine.as_ref().map(|_| "it answers".to_owned()).map_err(|cause| anyhow!("{cause:#}"));
        report(
            "Docker engine",
            true,
            answers,
            "start Docker, or choose an engine with `docker context use` or DOCKER_HOST. In lblab's source folder, \
             ci/lab starts a private engine",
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
        report("agent", true, agent(engine.as_ref().ok()).await, &AgentProgram::remedy());
        if let Some(limits) = self.limits(engine.as_ref().ok()).await {
            let room = limits.and_then(|limits| limits.room(1, Cluster::default().node_names().len() as u64));
            let is_needed = room.is_err();
            let found = room.and_then(|room| {
                ensure!(room.scenarios.get() >= default_jobs(), "{}", room.shortage);
                Ok("the limits on inotify instances and open files are high enough".to_owned())
            });
            report(
                "limits",
                is_needed,
                found,
                "until you raise the limit, lblab runs fewer scenarios at a time, or none",
            );
        }
        Ok(if is_ready { Exit::Passed } else { Exit::NoLab })
    }

    /// The engine's, if an image is at hand to read them with, and otherwise this machine's. Nothing is pulled.
    async fn limits(&self, engine: Option<&Docker>) -> Option<Result<Limits>> {
        let image = self.source.image(Component::Tools, &Cluster::default());
        match engine {
            Some(docker) if images::is_on_host(&image).await => {
                Some(Kernel::read(docker, &image).await.and_then(|kernel| kernel.limits()))
            }
            _ => cfg!(target_os = "linux").then(Kernel::own_limits),
        }
    }
}

async fn agent(engine: Option<&Docker>) -> Result<String> {
    let architecture = match engine {
        Some(docker) => docker.architecture().await?,
        None => "unknown".to_owned(),
    };
    AgentProgram::read()?.ensure_it_can_run(&architecture)?;
    Ok("lblab's agent, which simulates the cloud, can run in a container of Debian 13".to_owned())
}

async fn version(program: &str, flag: &str) -> Result<String> {
    ensure!(which::which(program).is_ok(), "it is not on the PATH");
    let output = Program::new(program).args(flag.split(' ')).output().await?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

const PROGRAMS: [(&str, &str, bool, &str); 5] = [
    ("docker", "--version", true, "https://docs.docker.com/engine/install/"),
    ("kind", "version", true, "run `go install sigs.k8s.io/kind@v0.31.0`, or install conda-forge's kubernetes-kind"),
    ("helm", "version --short", true, "https://helm.sh/docs/intro/install/, or conda-forge's kubernetes-helm"),
    ("haproxy", "-v", false, "only some scenarios that run without a cluster need HAProxy: apt-get install haproxy"),
    ("nginx", "-v", false, "only some scenarios that run without a cluster need nginx: apt-get install nginx"),
];
const BUILDERS: [(&str, &str, &str); 3] = [
    ("micromamba", "--version", "https://mamba.readthedocs.io"),
    ("mmdebstrap", "--version", "apt-get install mmdebstrap"),
    ("go", "version", "https://go.dev/dl"),
];
