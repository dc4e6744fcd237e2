//! The same balancer on loopback, for scenarios that need no cluster. Nothing here pretends to be Kubernetes.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::TcpSocket;

use super::backend::Backend;
use super::changes::Changes;
use super::desired::Desired;
use super::notes::Notes;
use super::sources;
use crate::cloud::balancer::{Balancer, Certificates, Placement};
use crate::lab::topology::{Topology, Variables};
use crate::net::client::{Dialer, Failure};
use crate::net::pki::mint::Identity;
use crate::provider::plan::Entrance;
use crate::provider::service::{Node, Service};
use crate::provider::{Input, Provider, Resource};
use crate::support::wait::hopeless;

pub struct Loopback {
    pub address: IpAddr,
    pub backends: Vec<Backend>,
    /// HAProxy, in the balancer's place.
    pub sender: Option<Backend>,
    pub(super) balancer: Option<Balancer>,
    pub(super) certificates: Certificates,
    pub(super) deployed: Option<Desired>,
    pub(super) variables: Variables,
    pub notes: Notes,
    resource: Option<Resource>,
}

/// Leads the names and ports of URLs to the sockets that stand for them.
#[derive(Clone)]
pub struct LoopbackDialer(HashMap<(Option<String>, u16), SocketAddr>);

impl Default for Loopback {
    fn default() -> Self {
        let (backends, sender, balancer, certificates, deployed, notes) = Default::default();
        let (address, variables) = (Ipv4Addr::LOCALHOST.into(), Variables::sample());
        Self { address, backends, sender, balancer, certificates, deployed, variables, notes, resource: None }
    }
}

impl Loopback {
    pub fn backend(&self, name: &str) -> Result<&Backend> {
        let found = self.backends.iter().find(|backend| backend.name == name);
        found.ok_or_else(|| hopeless(format!("there is no backend \"{name}\"")))
    }

    /// Runs what the provider builds for the topology's ingress Service, with the backends as its nodes.
    pub(super) async fn deploy(&mut self, topology: &Topology) -> Result<()> {
        ensure!(!self.backends.is_empty(), "the scenario has no backend yet");
        let desired = sources::with_rendered_charts(topology, &self.variables).await?;
        Changes::between(self.deployed.as_ref(), &desired, self.variables.namespace())?;
        let name = |desired: &Desired| desired.topology.ingress.as_ref().map(|ingress| ingress.name.clone());
        if self.sender.is_some() || self.deployed.as_ref().and_then(name) != name(&desired) {
            self.stop_balancer().await?;
        }
        if self.sender.is_none() {
            self.run_balancer(&desired).await?;
        }
        self.deployed = Some(desired);
        Ok(())
    }

    pub(super) async fn store_certificate(&mut self, id: String, identity: Identity) -> Result<()> {
        self.certificates.insert(id, identity);
        match &mut self.balancer {
            Some(balancer) => balancer.apply(balancer.plan().clone(), &self.certificates).await,
            None => Ok(()),
        }
    }

    pub(super) async fn stop_balancer(&mut self) -> Result<()> {
        match self.balancer.take() {
            Some(balancer) => balancer.stop().await,
            None => Ok(()),
        }
    }

    async fn run_balancer(&mut self, desired: &Desired) -> Result<()> {
        let Topology { provider, ingress, cloud, .. } = &desired.topology;
        let (provider, ingress) =
            provider.zip(ingress.as_ref()).context("the topology needs a provider and an ingress")?;
        anyhow::ensure!(
            !cloud.real_controller,
            "cloud.realController needs a cluster, and this scenario runs on loopback"
        );
        anyhow::ensure!(provider != Provider::Metallb, "MetalLB needs a cluster, and this scenario runs on loopback");
        let manifest = desired.service(&ingress.name).context("there is no ingress Service")?;
        let service = Service::of(&serde_json::from_value(manifest.object.clone())?)
            .context("the ingress Service is not of the type LoadBalancer")?;
        self.notes.add_unsimulated(provider, cloud, &service);
        let as_node = |backend: &Backend| Node::unlabelled(&backend.name, self.address, Some(backend.address.port()));
        let nodes: Vec<Node> = self.backends.iter().map(as_node).collect();
        let balancer =
            self.balancer.get_or_insert_with(|| Balancer::new(&ingress.name, Placement::Loopback(self.address)));
        let built = provider.build(&Input { previous: self.resource.as_ref(), ..Input::new(&service, &nodes, cloud) });
        let plan = built.outcome.map_err(|refusal| anyhow!(refusal.cause))?.plan;
        self.resource = built.effects.resource;
        balancer.apply(plan, &self.certificates).await
    }

    pub fn dialer(&self) -> LoopbackDialer {
        let mut sockets = HashMap::new();
        for port in [80, 443] {
            sockets.extend(self.sender.iter().map(|sender| ((None, port), sender.address)));
            sockets.extend(self.backends.iter().map(|backend| ((Some(backend.name.clone()), port), backend.address)));
        }
        for (balancer, listener) in self
            .balancer
            .iter()
            .flat_map(|balancer| balancer.plan().listeners.iter().map(move |listener| (balancer, listener)))
        {
            let name = (listener.entrance == Entrance::PrivateEndpoint).then(|| "private-endpoint".to_owned());
            sockets.extend(
                balancer.socket(listener.entrance, listener.port).map(|socket| ((name, listener.port), socket)),
            );
        }
        LoopbackDialer(sockets)
    }
}

impl Dialer for LoopbackDialer {
    async fn resolve(&self, host: &str, port: u16) -> Result<SocketAddr, Failure> {
        let found = self.0.get(&(host.split('.').next().map(str::to_owned), port)).or(self.0.get(&(None, port)));
        found.copied().ok_or_else(|| {
            Failure::not_sent(format!("nothing proxies port {port} on loopback; pass-through needs a cluster"))
        })
    }

    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket> {
        if peer.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
    }
}
