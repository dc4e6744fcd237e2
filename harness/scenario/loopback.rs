//! The same balancer on loopback, for scenarios that need no cluster. Nothing here pretends to be Kubernetes.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::TcpSocket;

use super::backend::Backend;
use super::compose;
use crate::balancer::{Balancer, Certificates, Placement};
use crate::client::{Dialer, Failure, FailureKind};
use crate::provider::Input;
use crate::provider::plan::Entrance;
use crate::provider::service::{Node, Service};
use crate::topology::{Topology, Variables};

pub struct Loopback {
    pub address: IpAddr,
    pub backends: Vec<Backend>,
    pub balancer: Option<Balancer>,
    /// HAProxy, in the balancer's place.
    pub sender: Option<Backend>,
}

/// Leads the names and ports of URLs to the sockets that stand for them.
#[derive(Clone)]
pub struct LoopbackDialer(HashMap<(Option<String>, u16), SocketAddr>);

impl Default for Loopback {
    fn default() -> Self {
        Self { address: Ipv4Addr::LOCALHOST.into(), backends: Vec::new(), balancer: None, sender: None }
    }
}

impl Loopback {
    pub fn backend(&self, name: &str) -> Result<&Backend> {
        self.backends
            .iter()
            .find(|backend| backend.name == name)
            .with_context(|| format!("there is no backend \"{name}\""))
    }

    /// Runs what the provider builds for the topology's ingress Service, with the backends as its nodes.
    pub(super) async fn follow(&mut self, topology: &Topology, certificates: &Certificates) -> Result<()> {
        if self.sender.is_some() {
            return Ok(());
        }
        ensure!(!self.backends.is_empty(), "the scenario has no backend yet");
        let (provider, ingress) =
            topology.provider.zip(topology.ingress.as_ref()).context("the topology needs a provider and an ingress")?;
        let manifests = compose::topology(topology, &Variables::sample(), None).await?;
        let manifest =
            manifests.into_iter().find(|manifest| manifest.kind() == "Service" && manifest.name() == ingress.name);
        let service = Service::of(&serde_json::from_value(manifest.context("there is no ingress Service")?.object)?)
            .context("it is no LoadBalancer")?;
        let nodes: Vec<Node> = self
            .backends
            .iter()
            .map(|backend| Node::unlabelled(&backend.name, self.address, Some(backend.address.port())))
            .collect();
        let balancer =
            self.balancer.get_or_insert_with(|| Balancer::new(&ingress.name, Placement::Loopback(self.address)));
        let input =
            Input { service: &service, nodes: &nodes, previous: Some(balancer.plan()), settings: &topology.cloud };
        let plan = provider.build(&input).0.map_err(|refusal| anyhow!(refusal.cause))?.plan;
        balancer.apply(plan, certificates).await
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
            Failure::new(
                FailureKind::Other,
                format!("nothing proxies port {port} on loopback; pass-through needs a cluster"),
            )
        })
    }

    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket> {
        if peer.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
    }
}
