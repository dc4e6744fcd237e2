//! The nodes and pods that a balancer may send to.

use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;

use super::hosts::Hosts;
use crate::provider::go_bool;
use crate::provider::plan::Backend;
use crate::provider::service::{Node, Service};

/// On an EndpointSlice.
pub const SERVICE_LABEL: &str = "kubernetes.io/service-name";

/// As the service controller decides it: a label that is no boolean excludes the node too.
pub fn gets_traffic(node: &core::Node) -> bool {
    let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let label = node.labels().get("node.kubernetes.io/exclude-from-external-load-balancers");
    node.metadata.deletion_timestamp.is_none()
        && !taints.any(|taint| taint.key == "ToBeDeletedByClusterAutoscaler")
        && label.is_none_or(|value| go_bool(value) == Some(false))
}

/// `None` until it has an address. A node of an IPv6 cluster has an IPv4 one too, which only the cloud knows.
pub fn describe(node: &core::Node, hosts: &Hosts) -> Option<Node> {
    let entries = node.status.as_ref()?.addresses.iter().flatten().filter(|entry| entry.type_ == "InternalIP");
    let written: Vec<&String> = entries.map(|entry| &entry.address).collect();
    let name = node.labels().get("lblab.test/node").cloned().unwrap_or_else(|| node.name_any());
    let address: Ipv4Addr =
        written.iter().find_map(|one| one.parse().ok()).or(hosts.find(&name).ok().map(|host| host.address))?;
    let ipv6 = written.iter().find_map(|one| one.parse().ok());
    Some(Node {
        backend: Backend { name, address: address.into(), ipv6, only_port: None },
        labels: node.labels().clone(),
    })
}

/// In the order of their names, and by their IPv4 addresses.
pub fn ready_pods(slices: &[EndpointSlice]) -> Vec<Node> {
    // The field is optional in some versions of k8s-openapi, and a user's crate chooses the version.
    let endpoints = slices.iter().filter_map(|slice| Option::<Vec<Endpoint>>::from(slice.endpoints.clone())).flatten();
    let ready = endpoints.filter(|one| one.conditions.as_ref().and_then(|conditions| conditions.ready) != Some(false));
    let mut pods: Vec<Node> = ready
        .filter_map(|endpoint| {
            let address = endpoint.addresses.first()?;
            let name = endpoint.target_ref.as_ref().and_then(|pod| pod.name.as_ref()).unwrap_or(address);
            Some(Node::unlabelled(name, address.parse::<Ipv4Addr>().ok()?.into(), None))
        })
        .collect();
    pods.sort_by(|one, other| one.backend.name.cmp(&other.backend.name));
    pods
}

/// Gives each targetPort the number that the pods have for it.
pub fn resolve_target_ports(service: &mut Service, slices: &[EndpointSlice]) {
    for port in &mut service.ports {
        let mut known = slices.iter().flat_map(|slice| slice.ports.iter().flatten());
        if let Some(number) =
            known.find(|one| one.name.as_deref().unwrap_or_default() == port.name).and_then(|one| one.port)
        {
            port.target = IntOrString::Int(number);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_node_is_left_out_as_the_service_controller_leaves_it_out() {
        let labelled =
            |value: &str| json!({"labels": {"node.kubernetes.io/exclude-from-external-load-balancers": value}});
        for (metadata, gets_traffic) in [
            (json!({}), true),
            (labelled("false"), true),
            (labelled("true"), false),
            (labelled(""), false),
            (json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), false),
        ] {
            let node = serde_json::from_value(json!({"metadata": metadata})).unwrap();
            assert_eq!(super::gets_traffic(&node), gets_traffic, "{metadata}");
        }
    }
}
