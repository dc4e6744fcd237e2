//! Where a scenario runs. It is chosen once, before the first step, and what serves both asks it here.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::cleanup::Removal;
use super::cluster::ClusterScenario;
use super::desired::Desired;
use super::loopback::Loopback;
use super::service_controller::ServiceController;
use super::wire::{Client, Wire};
use crate::cloud::agent::command;
use crate::cloud::balancer::record::Snapshot;
use crate::cloud::balancer::{Certificates, Faults};
use crate::lab::topology::{Topology, Variables};
use crate::net::client::now_ms;
use crate::net::pki::mint::Identity;
use crate::provider::plan::Entrance;
use crate::support::wait::hopeless;

pub enum Ground {
    Cluster(Box<ClusterScenario>),
    /// Also that of a scenario which needs no balancer at all.
    Loopback(Box<Loopback>),
}

impl Ground {
    pub fn cluster(&self) -> Result<&ClusterScenario> {
        let Self::Cluster(cluster) = self else { return Err(hopeless(NO_CLUSTER)) };
        Ok(cluster)
    }

    pub fn cluster_mut(&mut self) -> Result<&mut ClusterScenario> {
        let Self::Cluster(cluster) = self else { return Err(hopeless(NO_CLUSTER)) };
        Ok(cluster)
    }

    pub fn loopback(&self) -> Result<&Loopback> {
        let Self::Loopback(loopback) = self else { return Err(hopeless(NO_LOOPBACK)) };
        Ok(loopback)
    }

    pub fn loopback_mut(&mut self) -> Result<&mut Loopback> {
        let Self::Loopback(loopback) = self else { return Err(hopeless(NO_LOOPBACK)) };
        Ok(loopback)
    }

    pub fn variables(&self) -> &Variables {
        match self {
            Self::Cluster(cluster) => &cluster.variables,
            Self::Loopback(loopback) => &loopback.variables,
        }
    }

    pub fn deployed(&self) -> Option<&Desired> {
        match self {
            Self::Cluster(cluster) => cluster.deployed(),
            Self::Loopback(loopback) => loopback.deployed.as_ref(),
        }
    }

    /// The topology that is deployed, with its variables filled in.
    pub fn topology(&self) -> Result<&Topology> {
        Ok(&self.deployed().context("the topology is not deployed yet")?.topology)
    }

    pub async fn open(&mut self) -> Result<()> {
        match self {
            Self::Cluster(cluster) => cluster.open().await,
            Self::Loopback(_) => Ok(()),
        }
    }

    /// Call it after the last step. It looks for what would make a pass mean nothing.
    pub async fn ensure_verdict_is_valid(&mut self) -> Result<()> {
        match self {
            Self::Cluster(cluster) => {
                let verdict = cluster.lab().ensure_it_is_whole(cluster.tenant.is_alone).await;
                verdict.map_err(|cause| cluster.tenant.notes.cannot_run(format!("{cause:#}")))?;
                let verdict = cluster.tenant.controllers.ensure_sound(cluster.lab()).await;
                verdict.map_err(|cause| cluster.tenant.notes.cannot_run(format!("{cause:#}")))?;
                cluster.note_unused_replacements().await?;
                super::acme_orders::after_the_steps(cluster).await?;
                super::network_policy::after_the_steps(&mut cluster.tenant).await
            }
            Self::Loopback(_) => Ok(()),
        }
    }

    /// Why the scenario cannot run here, once that is known.
    pub fn reason_not_run(&self) -> Option<&str> {
        self.cluster().ok()?.tenant.notes.reason_not_run()
    }

    pub async fn deploy(&mut self, topology: &Topology) -> Result<()> {
        match self {
            Self::Cluster(cluster) => cluster.deploy(topology).await,
            Self::Loopback(loopback) => loopback.deploy(topology).await,
        }
    }

    /// Waits until what carries traffic has caught up with the changes so far, and answers with its time.
    pub async fn caught_up(&self, timeout: Duration) -> Result<u64> {
        let Self::Cluster(cluster) = self else { return Ok(now_ms()) };
        if cluster.tenant.service_controller() == ServiceController::MetalLb {
            super::metallb::wait_for_announcements(cluster, timeout).await?;
        }
        cluster.lab().kube_proxy.wait_until_synced(timeout).await?;
        cluster.balancers_follow_pods(timeout).await?;
        cluster.lab().agent.call(command::Clock {}).await
    }

    /// The time by the clock of the balancers' records.
    pub async fn now_ms(&self) -> Result<u64> {
        let Self::Cluster(cluster) = self else { return Ok(now_ms()) };
        cluster.lab().agent.call(command::Clock {}).await
    }

    pub async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        Ok(self.balancers(None).await?.into_iter().map(|(_, snapshot)| snapshot).collect())
    }

    /// Without a name, the ingress's balancer, or the only frontend.
    pub async fn snapshot(&self, name: Option<&str>) -> Result<Snapshot> {
        Ok(self.balancer(name).await?.1)
    }

    /// The same, with the namespace that it is in.
    pub async fn balancer(&self, name: Option<&str>) -> Result<(String, Snapshot)> {
        if self.cluster().is_ok_and(|cluster| cluster.tenant.service_controller() == ServiceController::MetalLb) {
            return Err(hopeless(
                "MetalLB has no probes and keeps no records of connections. Use a step that asks which node announces \
                 the address",
            ));
        }
        let name = self.balancer_name(name)?;
        let mut found = self.balancers(Some(&name)).await?;
        match found.len() {
            0 => {
                let others: Vec<String> = self.snapshots().await?.into_iter().map(|one| one.name).collect();
                let others =
                    if others.is_empty() { String::new() } else { format!("; there is {}", others.join(", ")) };
                bail!("there is no load balancer \"{name}\"{others}")
            }
            1 => Ok(found.remove(0)),
            _ => Err(hopeless(format!("several of the scenario's load balancers are named \"{name}\""))),
        }
    }

    pub fn balancer_name(&self, name: Option<&str>) -> Result<String> {
        let topology = self.topology()?;
        let frontends: Vec<&String> = topology.frontends.keys().collect();
        Ok(match (name, &topology.ingress, &frontends[..]) {
            (Some(name), ..) => name.to_owned(),
            (None, Some(ingress), _) => ingress.name.clone(),
            (None, None, [only]) => only.to_string(),
            (None, ..) => return Err(hopeless("the topology has no ingress, so say which load balancer is meant")),
        })
    }

    pub async fn change_faults(&mut self, name: Option<&str>, change: impl FnOnce(&mut Faults)) -> Result<()> {
        let (scope, Snapshot { name, mut faults, .. }) = self.balancer(name).await?;
        change(&mut faults);
        match self {
            Self::Cluster(cluster) => cluster.lab().agent.call(command::SetFaults { scope, name, faults }).await,
            Self::Loopback(loopback) => {
                loopback.balancer.as_mut().context("no load balancer runs")?.set_faults(faults).await
            }
        }
    }

    pub fn stored_certificates(&self) -> &Certificates {
        match self {
            Self::Cluster(cluster) => &cluster.tenant.account.certificates,
            Self::Loopback(loopback) => &loopback.certificates,
        }
    }

    pub async fn store_certificate(&mut self, id: String, identity: Identity) -> Result<()> {
        match self {
            Self::Cluster(cluster) => cluster.tenant.store_certificate(id, identity).await,
            Self::Loopback(loopback) => loopback.store_certificate(id, identity).await,
        }
    }

    /// The full form of a step's host name. A literal one becomes this scenario's, and gets no record by that.
    pub async fn claim_host(&mut self, name: &str) -> Result<String> {
        let host = self.variables().host(name);
        if let Self::Cluster(cluster) = self {
            cluster.claim_host(&host).await?;
        }
        Ok(host)
    }

    /// Ask for it anew in each step: sockets on loopback, and cert-manager's pod, change with edits.
    pub(super) async fn wire(&self, client: &Client) -> Result<Wire> {
        match self {
            Self::Cluster(cluster) => Ok(Wire::Lab {
                agent: cluster.lab().agent.clone(),
                scope: cluster.tenant.namespace().to_owned(),
                from: cluster.vantage(client).await?,
            }),
            Self::Loopback(loopback) => {
                ensure_client_fits(loopback, client)?;
                Ok(Wire::Loopback(loopback.dialer()))
            }
        }
    }

    pub async fn close(&mut self, removal: Removal) -> Result<()> {
        match self {
            Self::Cluster(cluster) => cluster.tenant.leave(removal).await,
            Self::Loopback(loopback) => loopback.stop_balancer().await,
        }
    }

    async fn balancers(&self, name: Option<&str>) -> Result<Vec<(String, Snapshot)>> {
        let loopback = match self {
            Self::Cluster(cluster) => return cluster.balancers(name).await,
            Self::Loopback(loopback) => loopback,
        };
        let Some(balancer) = &loopback.balancer else { return Ok(Vec::new()) };
        let snapshot = balancer.snapshot().await?;
        match name.filter(|name| *name != snapshot.name) {
            Some(name) => Err(hopeless(format!(
                "there is no load balancer \"{name}\"; on loopback only \"{}\" runs",
                snapshot.name
            ))),
            None => Ok(vec![(loopback.variables.namespace().to_owned(), snapshot)]),
        }
    }
}

/// Loopback has one client. It is a machine in the nodes' network if the balancer is private, and outside otherwise.
fn ensure_client_fits(loopback: &Loopback, client: &Client) -> Result<()> {
    let is_private = loopback.balancer.as_ref().is_some_and(|balancer| {
        let plan = balancer.plan();
        plan.is_internal || plan.listeners.iter().any(|listener| listener.entrance == Entrance::PrivateEndpoint)
    });
    let is_known = |name| loopback.deployed.as_ref().is_some_and(|it| it.topology.machines.contains_key(name));
    match (client, is_private) {
        (Client::Outside, false) => Ok(()),
        (Client::Machine(name), true) if is_known(name) => Ok(()),
        (_, true) => Err(hopeless(
            "the load balancer is private. On loopback, only a machine of the topology can send requests to it",
        )),
        (_, false) => Err(hopeless("on loopback there is only an outside client")),
    }
}

const NO_CLUSTER: &str = "this step needs a cluster, and the scenario has none. Declare a custom step that needs a \
                          cluster with `on_cluster`";
const NO_LOOPBACK: &str = "this step needs backends on loopback, and the scenario runs in a cluster";
