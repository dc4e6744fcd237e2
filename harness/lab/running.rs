//! A lab that is up.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::sync::OnceCell;

use super::agent_program::AgentProgram;
use super::docker::Docker;
use super::kubernetes::Kubernetes;
use super::once::OncePerKey;
use super::source::Component;
use super::state::{Folder, Kept};
use super::{AgentClient, Recipe};
use crate::cloud::agent::command::{self, ResourceVersions};
use crate::cloud::stand_in::Servers;
use crate::net::addresses::{CONTROL_PORT, Family, NodeNetwork};
use crate::objects::reference::Reference;
use crate::provider::service::Service;
use crate::support::json::text;
use crate::support::wait::require;

pub struct Lab {
    pub recipe: Recipe,
    pub folder: Arc<Folder>,
    pub docker: Docker,
    pub kubernetes: Kubernetes,
    pub agent: AgentClient,
    pub network: NodeNetwork,
    /// Held by a scenario that uses literal host names, other namespaces, or objects without one.
    pub shared_names: Arc<tokio::sync::Mutex<()>>,
    pub(super) loaded_images: OncePerKey<()>,
    pub(super) preloaded_images: OnceCell<HashSet<String>>,
    pub(super) echo: OnceCell<()>,
    /// Nodes that a scenario has stopped.
    pub(super) resting: Mutex<HashSet<String>>,
}

impl Lab {
    pub(super) fn new(
        recipe: Recipe,
        folder: Arc<Folder>,
        docker: Docker,
        kubernetes: Kubernetes,
        agent: AgentClient,
        network: NodeNetwork,
    ) -> Self {
        let (shared_names, loaded_images, preloaded_images, echo, resting) = Default::default();
        Self {
            recipe,
            folder,
            docker,
            kubernetes,
            agent,
            network,
            shared_names,
            loaded_images,
            preloaded_images,
            echo,
            resting,
        }
    }

    /// Takes up a lab that an earlier command left running.
    pub async fn resume(docker: Docker, folder: Arc<Folder>, kept: Kept) -> Result<Self> {
        let port = docker.running(&format!("{}-agent", folder.name)).await?.host_port(CONTROL_PORT)?;
        let agent = AgentClient::new(port, kept.token);
        let (network, kubernetes) =
            (agent.call(command::Hello {}).await?, Kubernetes::connect(&folder.kubeconfig()).await?);
        Ok(Self::new(kept.recipe, folder, docker, kubernetes, agent, network))
    }

    /// From now on only `lblab down` removes it.
    pub fn keep(&self) -> Result<()> {
        self.folder.keep(&Kept {
            recipe: self.recipe.clone(),
            agent_digest: AgentProgram::read()?.digest(),
            token: self.agent.token.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.folder.name
    }

    pub fn container(&self, part: &str) -> String {
        format!("{}-{part}", self.name())
    }

    pub fn node_names(&self) -> Vec<String> {
        self.recipe.cluster.node_names()
    }

    /// The cluster's first.
    pub fn family(&self) -> Family {
        self.recipe.cluster.families().primary()
    }

    pub fn has_metallb(&self) -> bool {
        self.recipe.cluster.metallb.is_some()
    }

    pub fn servers(&self) -> Servers {
        Servers { family: self.family(), router: self.network.v4.addr() }
    }

    /// The agent's address as pods reach it, with the nodes' subnet.
    pub fn agent_on_subnet(&self) -> ipnet::IpNet {
        self.network.of(self.family()).unwrap_or(self.network.v4.into())
    }

    /// Those that a name for that outside host needs: the outside client uses IPv4, and the pods may have none.
    pub fn addresses_of(&self, host: Ipv4Addr) -> Vec<IpAddr> {
        let mut addresses = vec![host.into(), self.family().twin(host)];
        addresses.dedup();
        addresses
    }

    pub fn image(&self, component: Component) -> String {
        self.recipe.source.image(component, &self.recipe.cluster)
    }

    /// Whether the Service's balancer follows it and its namespace as they now are.
    pub async fn ensure_cloud_has_seen(&self, namespace: &str, name: &str) -> Result<()> {
        let Some(service) = self.kubernetes.find(&Reference::new("Service", namespace, name)).await? else {
            return Ok(());
        };
        if Service::of(&serde_json::from_value(service.clone())?).is_none() {
            return Ok(());
        }
        let around = self.kubernetes.get(&Reference::cluster_wide("Namespace", namespace)).await?;
        let [service, around] = [service, around].map(|object| text(&object["metadata"]["resourceVersion"]).to_owned());
        let seen = self.agent.call(command::Reconciled { scope: namespace.to_owned(), name: name.to_owned() }).await?;
        require!(seen == Some(ResourceVersions { service, namespace: around }), "it has seen an older version, or none")
    }

    /// An error names the part that has died.
    pub async fn is_alive(&self) -> Result<()> {
        let verdict = tokio::select! {
            verdict = self.containers_run() => verdict,
            cause = self.docker.stops_answering() => Err(cause),
        };
        verdict.context("the lab has died")
    }

    async fn containers_run(&self) -> Result<()> {
        for part in ["agent".to_owned(), "pebble".to_owned()].into_iter().chain(self.node_names()) {
            let was_resting = self.resting.lock().unwrap().contains(&part);
            let running = self.docker.running(&self.container(&part)).await;
            let is_resting = was_resting || self.resting.lock().unwrap().contains(&part);
            if let (Err(cause), false) = (running, is_resting) {
                self.docker.ensure_it_answers().await?;
                return Err(cause);
            }
        }
        Ok(())
    }
}
