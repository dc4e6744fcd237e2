//! The labs of one run: taken warm where one fits exactly, or started and removed.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};

use super::agent_program::AgentProgram;
use super::docker::Docker;
use super::kernel::Kernel;
use super::limits::Limits;
use super::source::{Component, Source};
use super::start::start;
use super::state::{self, Folder};
use super::{Lab, Recipe, images};
use crate::lab::topology::Cluster;
use crate::provider::Provider;

pub struct Labs {
    source: Source,
    tell: Box<dyn Fn(&str)>,
    /// Those that this run made, from before their first container on.
    made: RefCell<Vec<(Docker, Arc<Folder>)>>,
    /// It reads the limits with a passing container, which a run that is stopped must not leave behind.
    reader: RefCell<Option<Docker>>,
}

impl Labs {
    pub fn new(source: Source, tell: impl Fn(&str) + 'static) -> Self {
        Self { source, tell: Box::new(tell), made: RefCell::default(), reader: RefCell::default() }
    }

    pub fn made(&self, lab: &Lab) -> bool {
        self.made.borrow().iter().any(|(_, folder)| folder.name == lab.name())
    }

    /// Starts a lab whether or not a warm one would do.
    pub async fn start(&self, cluster: &Cluster, default_provider: Option<Provider>) -> Result<Lab> {
        self.source.ensure_it_has(cluster)?;
        let (docker, started) = (Docker::connect().await?, Instant::now());
        let recipe = Recipe { source: self.source.clone(), cluster: self.source.complete(cluster), default_provider };
        let folder = Arc::new(Folder::create()?);
        self.made.borrow_mut().push((docker.clone(), folder.clone()));
        let versions = (self.source.kubernetes_of(cluster), self.source.cert_manager_of(cluster));
        (self.tell)(&format!(
            "starting the lab {} (Kubernetes {}, cert-manager {})",
            folder.name, versions.0, versions.1
        ));
        self.source.caveats(cluster).iter().for_each(|caveat| (self.tell)(caveat));
        let lab = start(docker, folder, recipe).await?;
        lab.ensure_it_is_whole(false).await?;
        (self.tell)(&format!("the lab {} is ready after {} s", lab.name(), started.elapsed().as_secs()));
        Ok(lab)
    }

    pub async fn limits(&self, cluster: &Cluster) -> Result<Limits> {
        let docker = Docker::connect().await?;
        let tools = images::obtain(&self.source, Component::Tools, cluster).await?;
        self.reader.replace(Some(docker.clone()));
        Kernel::read(&docker, &tools).await?.limits()
    }

    /// Removes the lab now, if this run made it and did not keep it.
    pub async fn release(&self, lab: &Lab) -> Result<()> {
        if self.made(lab) && !lab.folder.is_kept() {
            self.made.borrow_mut().retain(|(_, folder)| folder.name != lab.name());
            lab.folder.remove(&lab.docker).await?;
        }
        Ok(())
    }

    /// Removes every lab that this run made and did not keep.
    pub async fn close(&self) -> Result<()> {
        if let Some(docker) = self.reader.take() {
            docker.finish_creations().await;
        }
        let made = self.made.take();
        let removals =
            made.iter().filter(|(_, folder)| !folder.is_kept()).map(|(docker, folder)| folder.remove(docker));
        futures::future::join_all(removals).await.into_iter().collect()
    }

    /// Removes the labs of runs that were killed, and those whose agent has stopped. Answers with the warm ones.
    pub async fn sweep(&self, docker: &Docker) -> Result<Vec<Folder>> {
        let ((free, busy), mut warm) = (state::survey(docker).await?, Vec::new());
        for name in busy.iter().filter(|name| Folder::visit(name).is_kept()) {
            (self.tell)(&format!("not using the lab {name}: another run is using it"));
        }
        for folder in free {
            if folder.is_kept() && docker.running(&format!("{}-agent", folder.name)).await.is_ok() {
                warm.push(folder);
            } else {
                (self.tell)(&format!("removing what is left of the lab {}", folder.name));
                folder.remove(docker).await?;
            }
        }
        Ok(warm)
    }

    /// The lab that `LBLAB_LAB` names, as `lblab up` sets it.
    pub fn named_by_environment() -> Option<String> {
        std::env::var("LBLAB_LAB").ok().filter(|name| !name.is_empty())
    }

    /// The cluster has its versions filled in. A warm lab is used only if `repair` can rid it of what earlier runs left.
    pub async fn warm(&self, cluster: &Cluster, repair: impl AsyncFn(&Lab) -> Result<()>) -> Result<Option<Lab>> {
        self.source.ensure_it_has(cluster)?;
        let docker = Docker::connect().await?;
        // The other labs may be those of other people.
        let named = Self::named_by_environment();
        for folder in self.sweep(&docker).await? {
            let name = folder.name.clone();
            let same_images = |other: &Source| {
                Source { kubernetes: self.source.kubernetes, cert_manager: self.source.cert_manager, ..other.clone() }
                    == self.source
            };
            let resumed = match folder.kept() {
                _ if named.as_ref().is_some_and(|named| *named != name) => Err(anyhow!("LBLAB_LAB names another lab")),
                Some(kept) if kept.recipe.cluster != *cluster => Err(anyhow!("it has other versions, nodes or values")),
                Some(kept) if !same_images(&kept.recipe.source) => Err(anyhow!("its images come from elsewhere")),
                Some(kept) if kept.agent_digest == AgentProgram::read()?.digest() => {
                    Self::resume(docker.clone(), folder, kept, &repair).await
                }
                _ => Err(anyhow!("another build of lblab made it")),
            };
            (self.tell)(&match &resumed {
                Ok(_) => format!("using the warm lab {name}"),
                Err(reason) => format!("not using the lab {name}: {reason:#}"),
            });
            if resumed.is_ok() {
                return resumed.map(Some);
            }
        }
        Ok(None)
    }

    async fn resume(
        docker: Docker,
        folder: Folder,
        kept: state::Kept,
        repair: impl AsyncFn(&Lab) -> Result<()>,
    ) -> Result<Lab> {
        let lab = Lab::resume(docker, Arc::new(folder), kept).await?;
        lab.ensure_containers_run().await.context("the lab has died")?;
        repair(&lab).await?;
        lab.ensure_it_is_whole(false).await?;
        Ok(lab)
    }
}
