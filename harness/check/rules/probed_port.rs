//! Which port of the ingress's pods a probe arrives at.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::listener_path::ListenerPath;
use crate::check::ingress::Unknown;
use crate::objects::Workload;
use crate::provider::plan::Target;
use crate::provider::service::Port;

pub enum Probed {
    KubeProxy,
    /// A port of the Service, or one made up to lead to a port of the pods.
    Pods(Port),
    /// A number that the Service or its pods have, and the nodes do not.
    Nothing(u16),
    Unknown(Unknown),
}

pub fn of(target: Target, way: &ListenerPath<'_, '_>) -> Option<Probed> {
    let on_pods = |number: u16| {
        let own = way.balanced.port(way.listener.port)?.clone();
        Some(Probed::Pods(Port { number, target: IntOrString::Int(number.into()), ..own }))
    };
    let number = match target {
        Target::KubeProxy | Target::HealthCheckNodePort(_) => return Some(Probed::KubeProxy),
        Target::Floating(_) => return None,
        Target::NodePort { service_port, .. } | Target::Pod { service_port, .. } => {
            return way.balanced.port(service_port).cloned().map(Probed::Pods);
        }
        Target::PodPort(number) => return on_pods(number),
        Target::Port(number) => number,
    };
    let workload = way.behind.workload;
    let declared = || workload.into_iter().flat_map(Workload::container_ports);
    if workload.is_some_and(|workload| workload.pod().spec.host_network == Some(true)) {
        return on_pods(number);
    }
    if let Some(mapped) = declared().find(|port| port.host_port == Some(number.into())) {
        return on_pods(mapped.container_port.try_into().ok()?);
    }
    let is_its_own = way
        .balanced
        .service
        .ports
        .iter()
        .any(|port| port.number == number || port.target == IntOrString::Int(number.into()))
        || declared().any(|port| port.container_port == i32::from(number))
        || way.behind.ingress.iter().flat_map(|ingress| &ingress.sockets).any(|socket| socket.port == number);
    Some(match is_its_own && workload.is_some() {
        true => Probed::Nothing(number),
        false => Probed::Unknown(Unknown(format!("no port of the Service has the nodePort {number}"))),
    })
}
