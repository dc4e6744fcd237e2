//! A lab that is up: the connections to it, and its parts.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::add_ons::cert_manager::CertManager;
use super::add_ons::echo::SharedEcho;
use super::add_ons::gateway_api::GatewayApi;
use super::add_ons::kube_proxy::KubeProxy;
use super::add_ons::metallb::MetalLb;
use super::add_ons::pebble::Pebble;
use super::add_ons::webhook::Webhook;
use super::agent_program::AgentProgram;
use super::containers::Containers;
use super::docker::Docker;
use super::images::Images;
use super::kubernetes::Kubernetes;
use super::machines::MachineLauncher;
use super::nodes::Nodes;
use super::outside::Outside;
use super::own_pods::{self, OwnPods};
use super::state::{Folder, Kept};
use super::system::KubeSystem;
use super::{AgentClient, Recipe};
use crate::cloud::agent::command::{self, ResourceVersions};
use crate::cloud::stand_in::Servers;
use crate::net::addresses::{CONTROL_PORT, Family, NodeNetwork};
use crate::objects::reference::Reference;
use crate::provider::service::Service;
use crate::support::json::text;
use crate::support::wait::require;

pub struct Lab {
    pub recipe: Arc<Recipe>,
    pub folder: Arc<Folder>,
    pub docker: Docker,
    pub kubernetes: Kubernetes,
    pub agent: AgentClient,
    pub network: NodeNetwork,
    /// Held by a scenario that uses literal host names, other namespaces, or objects without one.
    pub shared_names: Arc<tokio::sync::Mutex<()>>,
    pub containers: Containers,
    pub images: Arc<Images>,
    pub nodes: Arc<Nodes>,
    pub machines: MachineLauncher,
    pub outside: Outside,
    pub cert_manager: CertManager,
    pub echo: SharedEcho,
    pub kube_proxy: KubeProxy,
    pub metallb: Option<MetalLb>,
    pub pebble: Pebble,
    pub(super) gateway_api: GatewayApi,
    pub(super) own_pods: Mutex<OwnPods>,
    pub(super) system: KubeSystem,
    pub(super) webhook: Webhook,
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
        let recipe = Arc::new(recipe);
        let (cluster, family) = (&recipe.cluster, recipe.cluster.families().primary());
        let containers = Containers::new(docker.clone(), folder.name.clone(), recipe.clone());
        let node_containers = cluster.node_names().iter().map(|node| containers.name_of(node)).collect();
        let images = Arc::new(Images::new(recipe.clone(), folder.clone(), agent.clone(), node_containers));
        let nodes = Arc::new(Nodes::new(recipe.clone(), containers.clone(), kubernetes.clone(), agent.clone()));
        Self {
            machines: MachineLauncher::new(containers.clone(), agent.clone()),
            outside: Outside { containers: containers.clone(), agent: agent.clone(), family },
            cert_manager: CertManager::new(
                recipe.clone(),
                folder.clone(),
                containers.clone(),
                kubernetes.clone(),
                images.clone(),
            ),
            echo: SharedEcho::new(recipe.clone(), kubernetes.clone(), images.clone()),
            kube_proxy: KubeProxy::new(nodes.clone(), agent.clone(), cluster.families()),
            metallb: MetalLb::new(recipe.clone(), folder.clone(), kubernetes.clone(), agent.clone(), images.clone()),
            pebble: Pebble::new(containers.clone(), agent.clone(), cluster.acme_lifetime_seconds),
            gateway_api: GatewayApi::new(kubernetes.clone(), recipe.source.kubernetes_of(cluster)),
            system: KubeSystem::new(containers.clone(), kubernetes.clone(), agent_on_subnet(network, family).addr()),
            webhook: Webhook::new(kubernetes.clone(), agent.clone(), servers(network, family)),
            shared_names: Arc::default(),
            own_pods: Mutex::default(),
            recipe,
            folder,
            docker,
            kubernetes,
            agent,
            network,
            containers,
            images,
            nodes,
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
            recipe: Recipe::clone(&self.recipe),
            agent_digest: AgentProgram::read()?.digest(),
            token: self.agent.token.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.folder.name
    }

    /// The cluster's first.
    pub fn family(&self) -> Family {
        self.recipe.cluster.families().primary()
    }

    /// The agent's address as pods reach it, with the nodes' subnet.
    pub fn agent_on_subnet(&self) -> ipnet::IpNet {
        agent_on_subnet(self.network, self.family())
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
        require!(
            seen == Some(ResourceVersions { service, namespace: around }),
            "the agent has seen an older version of the object, or none"
        )
    }

    /// Returns when the lab's own pods on the node run again. It can be called again after it was interrupted.
    pub async fn start_node(&self, node: &str, timeout: Duration) -> Result<()> {
        self.nodes.start(node, &own_pods::NAMESPACES, timeout).await?;
        self.cert_manager.wait_until_ready(timeout).await
    }
}

fn servers(network: NodeNetwork, family: Family) -> Servers {
    Servers { family, router: network.v4.addr() }
}

fn agent_on_subnet(network: NodeNetwork, family: Family) -> ipnet::IpNet {
    network.of(family).unwrap_or(network.v4.into())
}
