//! What a provider builds for a Service.

use std::borrow::Cow;

use super::context::CheckContext;
use crate::check::ingress::{Ingress, ServiceBackend};
use crate::check::providers::Server;
use crate::objects::gateway::Gateway;
use crate::objects::{self, Manifest};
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

    pub fn ends_tls(&self) -> bool {
        self.used_listeners().any(|listener| listener.port == 443 && listener.mode.certificate().is_some())
    }

    pub fn is_local(&self) -> bool {
        self.service.policy != TrafficPolicy::Cluster
    }
}

/// A balancer with what stands behind it.
pub struct BalancedService<'a> {
    /// Its position among the report's Services, if it is listed there.
    pub at: Option<usize>,
    pub service: Cow<'a, objects::Service>,
    pub server: Server,
    pub balanced: Balancer,
    pub behind: Vec<ServiceBackend<'a>>,
}

/// A balancer, and one of the workloads behind it.
#[derive(Clone, Copy)]
pub struct Way<'a, 'f> {
    pub front: &'f BalancedService<'a>,
    pub behind: &'f ServiceBackend<'a>,
}

impl<'a, 'f> Way<'a, 'f> {
    pub fn all(fronts: &'f [BalancedService<'a>]) -> impl Iterator<Item = Self> + Clone {
        fronts.iter().flat_map(|front| front.behind.iter().map(move |behind| Self { front, behind }))
    }

    /// Those that carry a Gateway's traffic.
    pub fn to(gateway: &Gateway, fronts: &'f [BalancedService<'a>]) -> impl Iterator<Item = Self> {
        Self::all(fronts).filter(move |way| way.behind.gateways().any(|one| std::ptr::eq(one, gateway)))
    }

    pub fn ingress(self) -> Option<&'f Ingress<'a>> {
        self.behind.ingress.as_ref().ok()
    }

    /// The Pod objects that the Service selects.
    pub fn pods(self, context: &CheckContext<'a, '_>) -> impl Iterator<Item = &'a objects::Workload> {
        context.index.selected_by(&self.front.service).into_iter().filter(|one| one.is_bare_pod())
    }

    /// The lines of the ingress's log that pass the test.
    pub fn log(self, context: &CheckContext<'a, '_>, test: impl Fn(&str) -> bool) -> Vec<String> {
        self.pods(context).flat_map(|pod| context.observed.log(pod, &test)).collect()
    }

    /// The Service, and the workload if the input has it.
    pub fn objects(self) -> impl Iterator<Item = &'f Manifest> {
        [&**self.front.service].into_iter().chain(self.behind.workload.map(|workload| &**workload))
    }
}
