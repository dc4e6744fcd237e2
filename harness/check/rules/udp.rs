//! What can be told of a UDP port without knowing the program behind it.

use crate::provider::plan::{Listener, Target};
use crate::provider::{Code, Finding};

use super::balancer::Balancer;

pub fn findings(balanced: &Balancer, listener: &Listener) -> impl Iterator<Item = Finding> {
    [probe(balanced, listener), not_judged(balanced, listener)].into_iter().flatten()
}

/// Kubernetes gives a TCP and a UDP port of one number the same nodePort, so such a twin answers the probe.
fn probe(balanced: &Balancer, listener: &Listener) -> Option<Finding> {
    let (Target::NodePort { service_port, .. } | Target::Pod { service_port, .. }) = listener.probe.as_ref()?.target
    else {
        return None;
    };
    let cause = format!("the probe for port {} is TCP, and goes to a port that has only UDP", listener.port);
    let fix = "point the probe at a TCP port, or use traffic policy Local with node targets";
    balanced.port(service_port).is_none().then(|| Finding::warning(Code::ProbeWillFail, cause, fix))
}

fn not_judged(balanced: &Balancer, Listener { port, protocol, .. }: &Listener) -> Option<Finding> {
    let cause = format!(
        "port {port} is {protocol}. The provider forwards the port, but lblab did not check what answers there"
    );
    let is_all = balanced.used_listeners().next().is_none();
    is_all.then(|| Finding::warning(Code::UnknownIngress, cause, "send a datagram to the port in a scenario"))
}
