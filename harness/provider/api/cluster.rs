//! What an API must know of the cluster: whose balancer a request is about, and which node a server is.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use super::{AZURE_NAME, AZURE_SUBSCRIPTION};
use crate::provider::service::{Node, Service};
use crate::provider::settings::Settings;
use crate::provider::{Input, Provider};

pub struct Cluster<'a> {
    /// By name.
    pub services: &'a BTreeMap<String, KnownService>,
    pub nodes: &'a [Node],
    pub certificates: &'a [String],
    pub settings: &'a Settings,
    /// The address of a Service's balancer, which is set aside at the first call. `None` if the lab has none left.
    pub address_for: &'a dyn Fn(&str) -> Option<Ipv4Addr>,
}

#[derive(Clone)]
pub struct KnownService {
    pub uid: String,
    pub service: Service,
}

impl<'a> Cluster<'a> {
    pub fn input(&self, service: &'a Service) -> Input<'a> {
        Input { certificates: Some(self.certificates), ..Input::new(service, self.nodes, self.settings) }
    }

    pub(super) fn find(&self, is_it: impl Fn(&KnownService) -> bool) -> Option<&'a KnownService> {
        self.services.values().find(|known| is_it(known))
    }

    pub(super) fn node_with_id(&self, id: u64) -> Option<&'a Node> {
        self.nodes.iter().find(|node| server_id(node) == id)
    }

    pub(super) fn id_of_node(&self, name: &str) -> Option<u64> {
        self.nodes.iter().find(|node| node.backend.name == name).map(server_id)
    }
}

impl KnownService {
    /// What every controller calls a balancer, or its parts, unless it is given a name.
    pub(super) fn default_name(&self) -> String {
        format!("a{}", self.uid.replace('-', "")).chars().take(32).collect()
    }
}

/// What the provider's node controller would write into a node's spec.
pub fn provider_id(provider: Provider, node: &Node, kubernetes_name: &str) -> String {
    match provider {
        Provider::Azure => format!(
            "azure:///subscriptions/{AZURE_SUBSCRIPTION}/resourceGroups/{AZURE_NAME}/providers/Microsoft.Compute/\
             virtualMachines/{kubernetes_name}"
        ),
        Provider::Hetzner => format!("hcloud://{}", server_id(node)),
        other => format!("{other}://{}", server_id(node)),
    }
}

pub fn balancer_id(address: Ipv4Addr) -> String {
    format!("lb-{}", address.to_string().replace('.', "-"))
}

fn server_id(node: &Node) -> u64 {
    match node.backend.address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits() as u32 as u64,
    }
}
