//! A topology's `cluster`: all that makes it need a lab of its own. The comments here are in the JSON Schema too.

use ipnet::{IpNet, Ipv4Net};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::variables::Variables;
use crate::net::addresses::{Families, Family, PODS, PODS_V6};
use crate::provider::Provider;
use crate::provider::settings::Version;

/// Scenarios whose clusters are alike share one lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Cluster {
    /// A kindest/node version, such as v1.34.3.
    #[schemars(with = "Option<String>")]
    pub kubernetes: Option<Version>,
    /// Nodes besides the control plane, named worker, worker2 and so on.
    #[schemars(range(min = 1, max = 8))]
    pub workers: u8,
    /// The families of the nodes, pods and Services. With any value, balancers have the IPv6 addresses that their
    /// provider gives. Default: ipv4, and no IPv6 anywhere.
    pub ip_family: Option<IpFamily>,
    pub kube_proxy_mode: KubeProxyMode,
    /// A private range of /24 or larger, for the nodes and for what balancers send from. Default: Docker chooses.
    pub node_subnet: Option<Ipv4Net>,
    /// A private range with a /24 for each node. Default: 10.244.0.0/16.
    pub pod_subnet: Option<Ipv4Net>,
    /// Ranges beyond the lab that nodes, pods and machines may reach, such as 192.0.2.7/32. Default: none.
    pub allowed_egress: Vec<IpNet>,
    /// How long Pebble's certificates last. cert-manager renews one after two thirds of that. Default: years.
    #[schemars(range(min = 30))]
    pub acme_lifetime_seconds: Option<u32>,
    pub cert_manager: CertManager,
    /// Only with the provider metallb.
    pub metallb: Option<MetalLb>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct CertManager {
    #[schemars(with = "Option<String>")]
    pub version: Option<Version>,
    /// Values of the official chart, merged over lblab's. Images named here are loaded into the nodes.
    pub values: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IpFamily {
    Ipv4,
    Dual,
    Ipv6,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KubeProxyMode {
    #[default]
    Iptables,
    /// From Kubernetes 1.31.
    Nftables,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct MetalLb {
    /// Values of the official chart, merged over lblab's.
    pub values: serde_json::Map<String, Value>,
    /// The AS number of the lab's router, which is a BGPPeer's `peerASN`.
    pub router_asn: std::num::NonZeroU32,
}

impl Cluster {
    /// `None` if it names a variable that only a scenario has.
    pub fn expanded(&self) -> Option<Self> {
        let mut whole = serde_json::to_value(self).ok()?;
        Variables::of_lab(self).expand_within(&mut whole).ok()?;
        serde_json::from_value(whole).ok()
    }

    pub fn serving(mut self, provider: Option<Provider>) -> Self {
        if provider == Some(Provider::Metallb) {
            self.metallb.get_or_insert_default();
        }
        self
    }

    pub fn families(&self) -> Families {
        match self.ip_family {
            None | Some(IpFamily::Ipv4) => Families::V4,
            Some(IpFamily::Dual) => Families::Both,
            Some(IpFamily::Ipv6) => Families::V6,
        }
    }

    /// One for each of its families.
    pub fn pod_ranges(&self) -> Vec<IpNet> {
        let range = |family: &Family| if *family == Family::V4 { self.pods().into() } else { PODS_V6.into() };
        self.families().all().iter().map(range).collect()
    }

    /// The ranges from which nodes pass traffic on, as far as they are given. Empty without the nodes' own range.
    pub fn source_ranges(&self) -> Vec<IpNet> {
        let nodes = self.node_subnet.filter(|_| self.families().has(Family::V4));
        nodes.into_iter().flat_map(|nodes| [nodes].into_iter().chain(self.pod_subnet)).map(IpNet::from).collect()
    }

    pub fn pods(&self) -> Ipv4Net {
        self.pod_subnet.unwrap_or(PODS)
    }

    pub fn node_names(&self) -> Vec<String> {
        let workers =
            (1..=self.workers).map(|number| if number == 1 { "worker".to_owned() } else { format!("worker{number}") });
        ["control-plane".to_owned()].into_iter().chain(workers).collect()
    }
}

impl Default for Cluster {
    fn default() -> Self {
        let (kubernetes, node_subnet, pod_subnet, acme_lifetime_seconds, cert_manager) = Default::default();
        let (ip_family, kube_proxy_mode, allowed_egress, metallb) = Default::default();
        Self {
            kubernetes,
            workers: 2,
            ip_family,
            kube_proxy_mode,
            node_subnet,
            pod_subnet,
            allowed_egress,
            acme_lifetime_seconds,
            cert_manager,
            metallb,
        }
    }
}

impl Default for MetalLb {
    fn default() -> Self {
        Self { values: serde_json::Map::new(), router_asn: const { std::num::NonZeroU32::new(64512).unwrap() } }
    }
}
