//! The parts of a Service and of a node that a cloud controller reads.

use std::collections::BTreeMap;
use std::net::IpAddr;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::plan::{Backend, Target};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Service {
    pub name: String,
    pub annotations: BTreeMap<String, String>,
    pub ports: Vec<Port>,
    pub policy: TrafficPolicy,
    pub source_ranges: Vec<String>,
    pub client_affinity: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: String,
    pub number: u16,
    pub node_port: u16,
    pub target: IntOrString,
    pub protocol: String,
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

impl Service {
    /// `None` unless a cloud controller would pick it up. Ports that the API server has yet to allocate are 0.
    pub fn of(service: &core::Service) -> Option<Self> {
        let spec = service.spec.as_ref()?;
        if spec.type_.as_deref() != Some("LoadBalancer") || spec.load_balancer_class.is_some() {
            return None;
        }
        let narrow = |port: Option<i32>| port.and_then(|port| u16::try_from(port).ok()).unwrap_or(0);
        let ports = spec.ports.iter().flatten().map(|port| Port {
            name: port.name.clone().unwrap_or_default(),
            number: narrow(Some(port.port)),
            node_port: narrow(port.node_port),
            target: port.target_port.clone().unwrap_or(IntOrString::Int(port.port)),
            protocol: port.protocol.clone().unwrap_or_else(|| "TCP".to_owned()),
            app_protocol: port.app_protocol.clone(),
        });
        Some(Self {
            name: service.metadata.name.clone().unwrap_or_default(),
            annotations: service.metadata.annotations.clone().unwrap_or_default(),
            ports: ports.collect(),
            policy: match spec.external_traffic_policy.as_deref() {
                Some("Local") => TrafficPolicy::Local { health_check_node_port: narrow(spec.health_check_node_port) },
                _ => TrafficPolicy::Cluster,
            },
            source_ranges: spec.load_balancer_source_ranges.clone().unwrap_or_default(),
            client_affinity: spec.session_affinity.as_deref() == Some("ClientIP"),
        })
    }

    /// A frontend that is no Service, in the form of one whose nodePorts equal its ports.
    pub fn standing_for(name: &str, annotations: BTreeMap<String, String>, ports: &[u16]) -> Self {
        let ports = ports.iter().map(|&number| Port {
            name: number.to_string(),
            number,
            node_port: number,
            target: IntOrString::Int(number.into()),
            protocol: "TCP".to_owned(),
            app_protocol: None,
        });
        Self { name: name.to_owned(), annotations, ports: ports.collect(), ..Self::default() }
    }

    pub fn tcp_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.protocol == "TCP")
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
    pub fn unlabelled(name: &str, address: IpAddr, only_port: Option<u16>) -> Self {
        Self { backend: Backend { name: name.to_owned(), address, only_port }, labels: BTreeMap::new() }
    }
}
