//! The parts of a Service and of a node that a cloud controller reads.

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::plan::{Backend, Protocol, Target};
use crate::net::addresses::Families;

pub const AWS_CLASS: &str = "service.k8s.aws/nlb";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Service {
    pub name: String,
    pub annotations: BTreeMap<String, String>,
    pub ports: Vec<Port>,
    pub policy: TrafficPolicy,
    pub source_ranges: Vec<String>,
    pub client_affinity: bool,
    pub families: Families,
    /// It is PreferDualStack, and no API server has said yet which families it gets.
    pub may_get_both: bool,
    /// Its `loadBalancerClass` is the AWS Load Balancer Controller's.
    pub has_aws_class: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: String,
    pub number: u16,
    /// 0 if it has none.
    pub node_port: u16,
    pub target: IntOrString,
    pub protocol: Protocol,
    pub app_protocol: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TrafficPolicy {
    #[default]
    Cluster,
    Local {
        health_check_node_port: u16,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub backend: Backend,
    pub labels: BTreeMap<String, String>,
}

pub fn is_load_balancer(service: &core::Service) -> bool {
    service.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer"))
}

impl Service {
    /// `None` unless a cloud controller would pick it up. Ports that the API server has yet to allocate get numbers.
    pub fn of(service: &core::Service) -> Option<Self> {
        let spec = service.spec.as_ref()?;
        let class = spec.load_balancer_class.as_deref();
        if !is_load_balancer(service) || class.is_some_and(|class| class != AWS_CLASS) {
            return None;
        }
        let narrow = |port: Option<i32>| port.and_then(|port| u16::try_from(port).ok()).unwrap_or(0);
        let ports = spec.ports.iter().flatten().map(|port| Port {
            name: port.name.clone().unwrap_or_default(),
            number: narrow(Some(port.port)),
            node_port: narrow(port.node_port),
            target: port.target_port.clone().unwrap_or(IntOrString::Int(port.port)),
            protocol: port.protocol.as_deref().and_then(|name| name.parse().ok()).unwrap_or_default(),
            app_protocol: port.app_protocol.clone(),
        });
        let families = spec.ip_families.as_deref().unwrap_or_default();
        let mut service = Self {
            name: service.metadata.name.clone().unwrap_or_default(),
            annotations: service.metadata.annotations.clone().unwrap_or_default(),
            ports: ports.collect(),
            policy: match spec.external_traffic_policy.as_deref() {
                Some("Local") => TrafficPolicy::Local { health_check_node_port: narrow(spec.health_check_node_port) },
                _ => TrafficPolicy::Cluster,
            },
            source_ranges: spec.load_balancer_source_ranges.clone().unwrap_or_default(),
            client_affinity: spec.session_affinity.as_deref() == Some("ClientIP"),
            families: match families {
                _ if spec.ip_family_policy.as_deref() == Some("RequireDualStack") => Families::Both,
                [_, _] => Families::Both,
                [only] if only == "IPv6" => Families::V6,
                _ => Families::V4,
            },
            may_get_both: families.is_empty() && spec.ip_family_policy.as_deref() == Some("PreferDualStack"),
            has_aws_class: class.is_some(),
        };
        service.allocate(spec.allocate_load_balancer_node_ports != Some(false));
        Some(service)
    }

    /// The numbers are made up, so they are none that a port or an annotation has.
    fn allocate(&mut self, has_node_ports: bool) {
        let mut taken: HashSet<u16> = self.ports.iter().flat_map(|port| [port.number, port.node_port]).collect();
        taken.extend(self.annotations.values().filter_map(|value| value.parse::<u16>().ok()));
        let mut free = (1..=u16::MAX).rev().filter(|number| !taken.contains(number));
        if let TrafficPolicy::Local { health_check_node_port: unset @ 0 } = &mut self.policy {
            *unset = free.next().unwrap_or_default();
        }
        for port in self.ports.iter_mut().filter(|port| has_node_ports && port.node_port == 0) {
            port.node_port = free.next().unwrap_or_default();
        }
    }

    /// A frontend that is no Service, in the form of one whose nodePorts equal its ports.
    pub fn standing_for(name: &str, annotations: BTreeMap<String, String>, ports: &[u16]) -> Self {
        let ports = ports.iter().map(|&number| Port {
            name: number.to_string(),
            number,
            node_port: number,
            target: IntOrString::Int(number.into()),
            protocol: Protocol::Tcp,
            app_protocol: None,
        });
        Self { name: name.to_owned(), annotations, ports: ports.collect(), ..Self::default() }
    }

    pub fn tcp_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.protocol == Protocol::Tcp)
    }

    /// What a port of the nodes is to this Service.
    pub fn on_node(&self, number: u16) -> Target {
        let own = self.tcp_ports().chain(&self.ports).find(|port| port.node_port == number).map(Port::on_node);
        let of_kube_proxy = [self.node_health(), Target::KubeProxy].into_iter().find(|one| one.number() == number);
        own.or(of_kube_proxy).unwrap_or(Target::Port(number))
    }

    /// Where kube-proxy says whether a node should get this Service's traffic.
    pub fn node_health(&self) -> Target {
        match self.policy {
            TrafficPolicy::Cluster => Target::KubeProxy,
            TrafficPolicy::Local { health_check_node_port } => Target::HealthCheckNodePort(health_check_node_port),
        }
    }
}

impl Port {
    pub fn on_node(&self) -> Target {
        Target::NodePort { service_port: self.number, number: self.node_port }
    }
}

impl Node {
    /// For a cluster whose nodes are unknown.
    pub fn any() -> Self {
        Self::unlabelled("any", std::net::Ipv4Addr::LOCALHOST.into(), None)
    }

    pub fn unlabelled(name: &str, address: IpAddr, only_port: Option<u16>) -> Self {
        Self { backend: Backend { name: name.to_owned(), address, ipv6: None, only_port }, labels: BTreeMap::new() }
    }
}
