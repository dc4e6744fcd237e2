//! What a provider builds for a Service.

use crate::check::ingress::ServiceBackend;
use crate::provider::plan::{Entrance, Listener, Protocol};
use crate::provider::service::{Port, Service, TrafficPolicy};
use crate::provider::{Provider, Provisioned};

/// A Service with the balancer that its provider builds.
pub struct Balancer {
    pub provider: Provider,
    pub service: Service,
    pub provisioned: Provisioned,
}

impl Balancer {
    pub fn port(&self, number: u16) -> Option<&Port> {
        self.service.tcp_ports().find(|port| port.number == number)
    }

    /// With Private Link, the private endpoint is the way in that the ingress is set up for.
    pub fn used_listeners(&self) -> impl Iterator<Item = &Listener> {
        let listeners = &self.provisioned.plan.listeners;
        let has_endpoint = listeners.iter().any(|listener| listener.entrance == Entrance::PrivateEndpoint);
        listeners
            .iter()
            .filter(|listener| listener.protocol == Protocol::Tcp)
            .filter(move |listener| has_endpoint == (listener.entrance == Entrance::PrivateEndpoint))
    }

    pub fn is_local(&self) -> bool {
        self.service.policy != TrafficPolicy::Cluster
    }
}

/// A balancer with what stands behind it.
pub struct BalancedService<'a> {
    /// Its position among the set's Services.
    pub at: usize,
    pub balanced: Balancer,
    pub behind: Vec<ServiceBackend<'a>>,
}
