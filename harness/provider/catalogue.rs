//! The providers by name, and the one function that asks any of them.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::annotations::Reader;
use super::cloud::{Built, Cloud, Effects, Input};
use super::plan::{Listener, Plan, Probe};
use super::service::Service;
use super::settings::{Settings, Version};
use super::{Code, Finding, aws, azure, brightbox, digitalocean, families, hetzner, metallb, octavia, scaleway};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ValueEnum,
    strum::Display,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Provider {
    Digitalocean,
    Hetzner,
    Azure,
    Baremetal,
    Scaleway,
    Octavia,
    Brightbox,
    Aws,
    Metallb,
}

impl Provider {
    pub fn build(self, input: &Input<'_>) -> Built {
        let mut effects = Effects::default();
        let Some(cloud) = self.cloud() else {
            let cause = "baremetal has no cloud controller, so a LoadBalancer Service stays pending unless a program \
                such as MetalLB serves it";
            let fix = "name the provider metallb, or serve on the host network, behind a VIP";
            let pending = Finding::warning(Code::NotSimulated, cause, fix);
            return Built { outcome: Err(pending), effects, findings: Vec::new() };
        };
        let mut reader = Reader::new(&cloud.vocabulary, &input.service.annotations);
        let outcome = input
            .source_ranges()
            .and(input.annotated_ranges())
            .and_then(|_| (cloud.build)(input, &mut reader, &mut effects));
        let mut findings = reader.finish();
        findings.extend(self.strangers(input.service));
        if let Ok(provisioned) = &outcome {
            let serves_ipv6 = self.has_real_controller() || self == Self::Metallb;
            findings.extend(families::findings(&provisioned.plan, input.service, serves_ipv6));
            findings.extend(gaps(&families::in_a_lab(provisioned.plan.clone(), input.service, input.settings)));
        }
        Built { outcome, effects, findings }
    }

    /// Whether lblab plays its balancers.
    pub fn is_simulated(self) -> bool {
        !matches!(self, Self::Baremetal | Self::Metallb)
    }

    /// Whether its controller takes a Service that some cloud's would.
    pub fn takes(self, service: &Service) -> bool {
        !service.has_aws_class || self == Self::Aws
    }

    /// Whether its API is simulated, so that its own controller can run in a lab.
    pub fn has_real_controller(self) -> bool {
        matches!(self, Self::Digitalocean | Self::Hetzner | Self::Azure)
    }

    /// `None` if its rules are the same for every version.
    pub fn newest_controller(self) -> Option<Version> {
        self.cloud()?.newest
    }

    /// Why a controller's version would not do what its giver expects.
    pub fn caveat_on(self, version: Version) -> Option<String> {
        match self.newest_controller() {
            None => Some(format!("the controller's version has no effect on {self}")),
            Some(newest) if version > newest => Some(format!(
                "lblab knows the controller of {self} up to {newest}, and simulates that version instead of {version}"
            )),
            Some(_) => None,
        }
    }

    /// The prefix of its annotations, and what follows that in each.
    pub fn annotations(self) -> (&'static str, Vec<&'static str>) {
        self.cloud().map(|cloud| (cloud.vocabulary.prefix, cloud.vocabulary.names().collect())).unwrap_or_default()
    }

    /// The provider that most of these annotations belong to.
    pub fn inferred_from(service: &Service) -> Option<Self> {
        service.has_aws_class.then_some(Self::Aws).or(Self::owning(service.annotations.keys().map(String::as_str)))
    }

    pub fn owning<'a>(annotations: impl Iterator<Item = &'a str>) -> Option<Self> {
        let annotations: Vec<&str> = annotations.collect();
        let votes = |provider: &Self| annotations.iter().filter(|key| provider.owns(key)).count();
        let named = Self::value_variants().iter().copied().filter(|provider| votes(provider) > 0);
        // A cloud's annotations say more about a Service than MetalLB's do.
        named.rev().max_by_key(|provider| (provider.is_simulated(), votes(provider)))
    }

    pub fn proxy_switch(self) -> &'static str {
        self.cloud().map_or("", |cloud| cloud.proxy_switch)
    }

    pub fn hairpin_cure(self) -> &'static str {
        self.cloud().map_or("", |cloud| cloud.hairpin_cure)
    }

    /// The probe that it sends for a path, or `None` where there is no balancer to send one.
    pub fn http_probe(self, path: &str, tls: bool) -> Option<Probe> {
        self.cloud().filter(|_| self.is_simulated()).map(|cloud| (cloud.http_probe)(&Settings::default(), path, tls))
    }

    fn owns(self, key: &str) -> bool {
        self.cloud().is_some_and(|cloud| cloud.vocabulary.owns(key))
            || (self == Self::Metallb && key.starts_with(metallb::OLD_PREFIX))
    }

    /// Annotations of another cloud, and ones that only look like this cloud's.
    fn strangers(self, service: &Service) -> Vec<Finding> {
        let Some(cloud) = self.cloud() else { return Vec::new() };
        let judge = |key: &String| match Self::value_variants().iter().find(|other| **other != self && other.owns(key))
        {
            Some(other) => Some(
                Finding::warning(
                    Code::ForeignAnnotation,
                    format!("{key} belongs to {other}, and {self} ignores it"),
                    "remove it",
                )
                .about(key),
            ),
            None => cloud.vocabulary.misspelling(key),
        };
        service
            .annotations
            .keys()
            .filter(|key| !cloud.vocabulary.borrowed.contains(&key.as_str()))
            .filter_map(judge)
            .collect()
    }

    fn cloud(self) -> Option<&'static Cloud> {
        Some(match self {
            Self::Digitalocean => &digitalocean::CLOUD,
            Self::Hetzner => &hetzner::CLOUD,
            Self::Azure => &azure::CLOUD,
            Self::Scaleway => &scaleway::CLOUD,
            Self::Octavia => &octavia::CLOUD,
            Self::Brightbox => &brightbox::CLOUD,
            Self::Aws => &aws::CLOUD,
            Self::Metallb => &metallb::CLOUD,
            Self::Baremetal => return None,
        })
    }
}

/// The listeners that a lab cannot run.
fn gaps(plan: &Plan) -> Vec<Finding> {
    let gap = |listener: &Listener| {
        let family = plan.families.all().iter().find(|family| !listener.is_carried(**family))?;
        let Listener { port, protocol, .. } = listener;
        let over = if listener.is_carried(plan.families.primary()) { format!(" over {family}") } else { String::new() };
        let cause = format!("port {port} is {protocol}, which the provider forwards and a lab does not carry{over}");
        Some(Finding::warning(Code::NotSimulated, cause, "test that port on the real cloud"))
    };
    plan.listeners.iter().filter_map(gap).collect()
}
