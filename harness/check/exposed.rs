//! Finds the Services for which a cloud would make a balancer: those that are written, and those that a controller
//! makes for a Gateway.

use std::borrow::Cow;
use std::collections::HashSet;

use super::ingress::{Gateways, Program, ServiceBackend, Unknown, backends_of, dedicated, makes_no_service};
use crate::objects::gateway::Gateway;
use crate::objects::{Body, Gap, Index, Manifest, Service, Subject, edge, gap_in};
use crate::provider::plan::Plan;
use crate::provider::service::{self, Node};
use crate::provider::settings::Settings;
use crate::provider::{Input, Provider};

pub struct ExposedServices<'a> {
    pub services: Vec<ExposedService<'a>>,
    /// The Gateways and Ingress objects whose Service cannot be worked out.
    pub gaps: Vec<Gap>,
}

/// A Service whose author may expect a balancer.
pub struct ExposedService<'a> {
    pub service: Cow<'a, Service>,
    /// The Gateway that it was worked out from. `None` for a Service of the input.
    pub generated_for: Option<&'a Gateway>,
    /// Never empty.
    pub backends: Vec<ServiceBackend<'a>>,
}

impl<'a> ExposedServices<'a> {
    pub fn of(index: &Index<'a>) -> Self {
        let (gateways, mut services, mut gaps) = (Gateways::of(index), Vec::new(), Vec::new());
        let mut served: HashSet<*const Gateway> = HashSet::new();
        for service in index.services().filter(|service| may_expect_a_balancer(service)) {
            let backends = backends_of(service, index, &gateways);
            if service.is_load_balancer() {
                served.extend(backends.iter().flat_map(ServiceBackend::gateways).map(std::ptr::from_ref));
            }
            services.push(ExposedService { service: Cow::Borrowed(service), generated_for: None, backends });
        }
        for (gateway, generated) in &gateways.all {
            match generated {
                _ if served.contains(&std::ptr::from_ref(*gateway)) => {}
                Ok(generated) => {
                    let (backend, object) = (ServiceBackend::of(generated), generated.parse());
                    served.extend(backend.gateways().map(std::ptr::from_ref));
                    gaps.extend(gap_in(&object).map(|gap| gap.in_edge(true)));
                    if let Body::Service(service) = object.body {
                        let (service, generated_for) = (Cow::Owned(*service), Some(*gateway));
                        services.push(ExposedService { service, generated_for, backends: vec![backend] });
                    }
                }
                Err(Unknown(reason)) => {
                    let subject =
                        if makes_no_service(gateway, index) { Subject::SharedGateway } else { Subject::Gateway };
                    let is_web = gateway.spec.listeners.iter().any(|listener| listener.protocol.starts_with("HTTP"));
                    gaps.push(Gap::object(subject, gateway, reason).in_edge(is_web || gateway.unfilled().is_some()));
                }
            }
        }
        let reason = "Cilium may make a separate Service for it, and lblab cannot predict that Service";
        gaps.extend(dedicated(index).map(|ingress| Gap::object(Subject::Ingress, ingress, reason).in_edge(true)));
        Self { services, gaps }
    }
}

impl<'a> ExposedService<'a> {
    /// The Gateway that a controller makes it for, whether or not the input has the Service.
    pub fn gateway(&self) -> Option<&'a Gateway> {
        self.backends.iter().find_map(|backend| backend.gateway)
    }

    /// The namespace and the start of the name of a Service that its controller names and places by itself.
    pub fn generated_name_pattern(&self) -> Option<(&'static str, String)> {
        let gateway = self.generated_for?;
        let is_envoys = self.backends[0].ingress.as_ref().is_ok_and(|it| it.program == Program::EnvoyGateway);
        let has_default_name = [gateway.name(), gateway.class_name()]
            .map(|name| format!("envoy-{name}"))
            .iter()
            .any(|name| name == self.service.name());
        // Envoy Gateway runs its proxies beside itself, and adds a hash to their names.
        (is_envoys && has_default_name).then(|| ("envoy-gateway-system", "envoy-*".to_owned()))
    }

    /// The Service as the cloud reads it, and the balancer that a lab would have. `None` if the provider refuses it.
    pub fn plan(&self, provider: Provider) -> Option<(service::Service, Plan)> {
        let service = service::Service::of(&self.service.to_api())?;
        let built = provider.build(&Input::new(&service, &[Node::any()], &Settings::default().in_a_lab()));
        Some((service, built.outcome.ok()?.plan))
    }

    pub(super) fn unjudged(&self, Unknown(reason): Unknown) -> Gap {
        let gap = match self.generated_for {
            Some(gateway) => Gap::object(Subject::Gateway, gateway, reason),
            None if !is_without_a_balancer(&self.service) => Gap::object(Subject::Service, &self.service, reason),
            None => Gap::object(Subject::Annotations, &self.service, reason),
        };
        gap.in_edge(!is_without_a_balancer(&self.service) && self.may_serve_hosts())
    }

    /// Whether it has an ingress behind it, or port 80 or 443.
    pub fn may_serve_hosts(&self) -> bool {
        self.backends.iter().any(|backend| backend.is_recognised) || edge::has_web_port(&self.service)
    }

    /// The object that a person has written: the Service, or its Gateway.
    pub(super) fn written(&self) -> &Manifest {
        self.generated_for.map_or(&self.service, |gateway| gateway)
    }
}

pub(super) fn may_expect_a_balancer(service: &Service) -> bool {
    !is_without_a_balancer(service)
        || Provider::owning(service.metadata.annotations.keys().map(String::as_str)).is_some()
}

/// A misspelt type and a variable may both stand for LoadBalancer.
fn is_without_a_balancer(service: &Service) -> bool {
    ["ClusterIP", "NodePort", "ExternalName"].contains(&service.service_type())
}
