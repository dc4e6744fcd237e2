//! What the steps of one scenario share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::LocalBoxFuture;

use super::loopback::Loopback;
use super::traffic::Traffic;
use super::{ClusterScenario, compose};
use crate::agent::command;
use crate::balancer::Faults;
use crate::balancer::record::Snapshot;
use crate::check::{self, Report};
use crate::input::Attachment;
use crate::lab::Lab;
use crate::pki::mint::Identity;
use crate::topology::{Library, Topology, Variables};

/// One scenario's state. A step of your own gets it, and can run other steps on it.
pub struct World {
    pub(crate) setting: Setting,
    pub(crate) topology: Topology,
    /// How long a wait lasts.
    pub(crate) timeout: Duration,
    pub(crate) cluster: Option<ClusterScenario>,
    pub(crate) loopback: Loopback,
    pub(crate) traffic: Traffic,
    pub(crate) faults: HashMap<String, Faults>,
    /// The chain that steps speak of. Its key is empty if it was only read.
    pub(crate) chain: Option<Identity>,
    /// The certificate store, by id.
    pub(crate) stored: crate::balancer::Certificates,
    /// The last revision that a step saw of each Certificate.
    pub(crate) revisions: HashMap<String, u64>,
    /// What the last program that a step ran said, and whether it succeeded.
    pub(crate) certbot: Option<(bool, String)>,
    pub(crate) infrastructure: Option<serde_json::Value>,
}

/// What is settled before the first step.
pub struct Setting {
    pub library: Library,
    pub steps: std::rc::Rc<dyn StepRunner>,
    /// `None` for a scenario that needs no cluster.
    pub lab: Option<Arc<Lab>>,
    /// No other scenario runs meanwhile.
    pub is_alone: bool,
    pub timeout: Duration,
}

/// Runs a step by its line. The vocabulary does, and it lies in a higher layer.
pub trait StepRunner {
    fn run<'a>(&'a self, world: &'a mut World, line: &'a str, attachment: Attachment)
    -> LocalBoxFuture<'a, Result<()>>;
}

impl World {
    /// Runs a step that takes no table or doc string, written without its Given, When or Then.
    ///
    /// # Errors
    /// If there is no such step, or it fails.
    pub async fn run(&mut self, line: &str) -> Result<()> {
        ensure!(!line.ends_with(':'), "`{line}` takes a table or a doc string, so it cannot be run from another step");
        self.run_with(line, Attachment::None).await
    }

    pub(crate) async fn run_with(&mut self, line: &str, attachment: Attachment) -> Result<()> {
        self.setting.steps.clone().run(self, line, attachment).await
    }

    /// The scenario's namespace, once a step has used the cluster.
    pub fn namespace(&self) -> Option<&str> {
        self.cluster.as_ref().map(|cluster| cluster.variables.namespace())
    }

    /// The lab's kubeconfig, once a step has used the cluster.
    pub fn kubeconfig(&self) -> Option<std::path::PathBuf> {
        self.cluster.as_ref().map(|cluster| cluster.lab.folder.kubeconfig())
    }

    pub(crate) fn new(setting: Setting) -> Self {
        Self {
            timeout: setting.timeout,
            setting,
            topology: Topology::default(),
            cluster: None,
            loopback: Loopback::default(),
            traffic: Traffic::default(),
            faults: HashMap::new(),
            chain: None,
            stored: HashMap::new(),
            revisions: HashMap::new(),
            certbot: None,
            infrastructure: None,
        }
    }

    /// Gives the scenario its namespace, if it has none yet.
    pub(crate) async fn open(&mut self) -> Result<()> {
        if self.cluster.is_none() {
            let lab =
                self.setting.lab.clone().context("this step needs a cluster, and its definition does not say so")?;
            self.cluster
                .insert(ClusterScenario::new(lab, self.setting.is_alone))
                .label_namespace(&self.topology)
                .await?;
        }
        Ok(())
    }

    /// Makes the lab, or the loopback balancer, match the topology as it now stands.
    pub(crate) async fn deploy(&mut self) -> Result<()> {
        if self.setting.lab.is_none() {
            return self.loopback.follow(&self.topology, &self.stored).await;
        }
        self.open().await?;
        self.cluster.as_mut().context("it was just opened")?.deploy(&self.topology).await
    }

    pub(crate) fn is_deployed(&self) -> bool {
        self.cluster.as_ref().map_or(self.loopback.balancer.is_some(), |cluster| cluster.deployed.is_some())
    }

    pub(crate) fn cluster(&self) -> Result<&ClusterScenario> {
        self.cluster.as_ref().context("this needs a cluster")
    }

    pub(crate) fn cluster_mut(&mut self) -> Result<&mut ClusterScenario> {
        self.cluster.as_mut().context("this needs a cluster")
    }

    pub(crate) fn variables(&self) -> Variables {
        self.cluster.as_ref().map_or_else(Variables::sample, |cluster| cluster.variables.clone())
    }

    /// An empty name means the ingress's balancer, or the only frontend.
    pub(crate) fn balancer_name(&self, name: &str) -> Result<String> {
        let frontends: Vec<&String> = self.topology.frontends.keys().collect();
        Ok(match (name, &self.topology.ingress, &frontends[..]) {
            ("", Some(ingress), _) => ingress.name.clone(),
            ("", None, [only]) => only.to_string(),
            ("", ..) => bail!("the topology has no ingress, so say which load balancer is meant"),
            _ => name.to_owned(),
        })
    }

    pub(crate) async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        match (&self.cluster, &self.loopback.balancer) {
            (Some(cluster), _) => cluster.snapshots(None).await,
            (None, Some(balancer)) => Ok(vec![balancer.snapshot().await?]),
            (None, None) => Ok(Vec::new()),
        }
    }

    pub(crate) async fn snapshot(&self, name: &str) -> Result<Snapshot> {
        let name = self.balancer_name(name)?;
        let found = match &self.cluster {
            Some(cluster) => cluster.snapshots(Some(name.clone())).await?,
            None => self.snapshots().await?,
        };
        found.into_iter().next().with_context(|| format!("there is no load balancer \"{name}\""))
    }

    pub(crate) async fn change_faults(&mut self, name: &str, change: impl FnOnce(&mut Faults)) -> Result<()> {
        let name = self.balancer_name(name)?;
        let faults = self.faults.entry(name.clone()).or_default();
        change(faults);
        match (&self.cluster, &mut self.loopback.balancer) {
            (Some(cluster), _) => {
                cluster
                    .lab
                    .agent
                    .call(command::SetFaults { scope: cluster.scope(), name, faults: faults.clone() })
                    .await
            }
            (None, Some(balancer)) => balancer.set_faults(faults.clone()).await,
            (None, None) => bail!("no load balancer is running"),
        }
    }

    /// `lblab check` on all that the scenario has applied, or before that on its topology.
    pub(crate) async fn check(&self) -> Result<Report> {
        let manifests = match &self.cluster {
            Some(cluster) if self.is_deployed() => cluster.applied.clone(),
            _ => compose::topology(&self.topology, &self.variables(), None).await?,
        };
        Ok(check::check(&manifests, self.topology.provider, &self.topology.cloud)?)
    }
}
