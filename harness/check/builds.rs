//! Asks whoever serves a Service for its balancer, and runs the rules on each port of that.

use super::ingress::{Program, ServiceBackend, Unknown};
use super::premises;
use super::providers::Server;
use super::rules::{Balancer, CheckContext, PortFinding, ports};
use crate::objects::Index;
use crate::provider::digitalocean::{ID_ANNOTATION, TYPE_ANNOTATION};
use crate::provider::service::{Node, Service};
use crate::provider::settings::Settings;
use crate::provider::{Built, Code, Input, Provider, Severity, Status, alternatives};

/// The balancer is `None` if the provider refuses the Service.
pub type Outcome = (Vec<PortFinding>, Option<Balancer>);

pub struct Builder<'b, 'a> {
    pub service: &'b Service,
    /// The status of a running Service, which wins over the predicted one.
    pub status: Option<Status>,
    pub behind: &'b [ServiceBackend<'a>],
    pub context: &'b CheckContext<'a, 'b>,
}

impl Builder<'_, '_> {
    pub fn build(&self, server: Server) -> Result<Outcome, Unknown> {
        let (mut plain, balancer) = match server {
            Server::Provider(provider) => return self.by(provider),
            _ => self.once(Provider::Metallb, self.service, &Settings::default()),
        };
        if server == Server::Any {
            let others = CLOUDS.map(|provider| Ok((provider, self.by(provider)?.0)));
            plain = premises::whoever_serves(plain, &others.into_iter().collect::<Result<Vec<_>, _>>()?);
        }
        if server == Server::Foreign {
            plain.retain(|one| one.finding.code == Code::PortNotServed);
        }
        Ok((plain, balancer))
    }

    /// Where it is open which controller takes the Service, the balancer is that of the first.
    fn by(&self, provider: Provider) -> Result<Outcome, Unknown> {
        let settings = self.context.controllers.settings(provider, &self.context.options.settings)?;
        let outcomes = alternatives(provider, self.service, settings).into_iter().map(|(words, settings)| {
            let (raised, balancer) = self.of_any_age(provider, &settings);
            (words, raised, balancer)
        });
        let joined = outcomes.reduce(|first, second| {
            (first.0, premises::either((first.0, first.1), (second.0, second.1)), first.2.or(second.2))
        });
        let (mut raised, balancer) = joined.map(|(_, raised, balancer)| (raised, balancer)).unwrap_or_default();
        if provider == Provider::Azure && self.may_be_managed_istio() {
            for finding in raised.iter_mut().map(|one| &mut one.finding).filter(|one| one.code == Code::ProbeWillFail) {
                finding.severity = Severity::Warning;
                finding.cause += ". This applies if you installed Istio yourself. The Istio add-on of AKS gives the \
                                  Service a probe that passes";
            }
        }
        Ok((raised, balancer))
    }

    fn of_any_age(&self, provider: Provider, settings: &Settings) -> Outcome {
        let as_older = || {
            let mut older = self.service.clone();
            older.annotations.insert(TYPE_ANNOTATION.to_owned(), "REGIONAL".to_owned());
            self.once(provider, &older, settings)
        };
        // Every controller that makes another type by default writes the type beside the id.
        let has = |key: &str| self.service.annotations.contains_key(key);
        if provider == Provider::Digitalocean && has(ID_ANNOTATION) && !has(TYPE_ANNOTATION) && self.status.is_some() {
            return as_older();
        }
        let (raised, balancer) = self.once(provider, self.service, settings);
        let Some(if_new) = balancer.as_ref().and_then(|one| one.provisioned.if_new.as_ref()) else {
            return (raised, balancer);
        };
        let older = (!self.context.options.are_balancers_new).then(|| as_older().0);
        (premises::new_or_older(raised, older, if_new), balancer)
    }

    fn once(&self, provider: Provider, service: &Service, settings: &Settings) -> Outcome {
        let Built { outcome, findings, .. } = provider.build(&Input::new(service, &[Node::any()], settings));
        let mut raised = outcome.as_ref().err().cloned().into_iter().chain(findings).map(PortFinding::from).collect();
        let mut balancer = outcome.ok().map(|provisioned| Balancer { provider, service: service.clone(), provisioned });
        if let Some(balancer) = &mut balancer {
            self.status.iter().for_each(|status| balancer.provisioned.status = status.clone());
            self.behind.iter().for_each(|behind| ports(balancer, behind, self.context, &mut raised));
        }
        (raised, balancer)
    }

    /// Whether lblab has worked the Service out for an Istio that the input does not install, with no probe of its own.
    fn may_be_managed_istio(&self) -> bool {
        let is_generated = |one: &ServiceBackend<'_>| {
            one.workload.is_none()
                && one.gateway.is_some()
                && one.ingress.as_ref().is_ok_and(|it| it.program == Program::Istio)
        };
        let has_istiod =
            |index: &Index<'_>| index.has("IstioOperator") || index.find("Deployment", None, "istiod").is_some();
        let CheckContext { index, gaps, .. } = self.context;
        self.behind.iter().all(is_generated)
            && self.status.is_none()
            && !self.service.annotations.keys().any(|key| key.contains("health-probe"))
            && !has_istiod(index)
            && !gaps.iter().any(|gap| gap.clues.is_chart("istiod"))
    }
}

/// Brightbox is left out. It serves no HTTPS to a Service without its annotations, so such a Service is not meant for it.
const CLOUDS: [Provider; 6] =
    [Provider::Digitalocean, Provider::Hetzner, Provider::Azure, Provider::Scaleway, Provider::Octavia, Provider::Aws];
