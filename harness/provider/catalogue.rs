//! The providers by name, and the one function that asks any of them.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::annotations::Reader;
use super::cloud::{Cloud, Input, Provisioned};
use super::plan::Probe;
use super::service::Service;
use super::settings::Settings;
use super::{Code, Finding, aws, azure, brightbox, digitalocean, hetzner, octavia, scaleway};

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
}

impl Provider {
    /// What the cloud builds, or the error with which its controller refuses; and what else is worth knowing.
    pub fn build(self, input: &Input<'_>) -> (Result<Provisioned, Finding>, Vec<Finding>) {
        let Some(cloud) = self.cloud() else {
            let cause = "baremetal has no cloud controller, so a LoadBalancer Service stays pending";
            return (
                Err(Finding::warning(Code::NotSimulated, cause, "serve on the host network, behind a VIP")),
                Vec::new(),
            );
        };
        let mut reader = Reader::new(&cloud.vocabulary, &input.service.annotations);
        let built = (cloud.build)(input, &mut reader).map(|mut provisioned| {
            provisioned.plan.all_down = input.settings.assume.all_down;
            provisioned.plan = provisioned.plan.sped_up(input.settings.speed.map_or(1, u32::from));
            provisioned
        });
        let mut findings = reader.finish();
        findings.extend(self.strangers(input.service));
        findings.extend(input.service.ports.iter().filter(|port| port.protocol != "TCP").map(|port| {
            let cause = format!("port {} is {}, and lblab balances only TCP", port.number, port.protocol);
            Finding::warning(Code::NotSimulated, cause, "test that port on the real cloud")
        }));
        (built, findings)
    }

    /// The provider that most of these annotations belong to.
    pub fn inferred_from(service: &Service) -> Option<Self> {
        Self::owning(service.annotations.keys().map(String::as_str))
    }

    pub fn owning<'a>(annotations: impl Iterator<Item = &'a str>) -> Option<Self> {
        let annotations: Vec<&str> = annotations.collect();
        let votes = |provider: &Self| annotations.iter().filter(|key| provider.owns(key)).count();
        Self::value_variants().iter().copied().filter(|provider| votes(provider) > 0).rev().max_by_key(votes)
    }

    pub fn proxy_switch(self) -> &'static str {
        self.cloud().map_or("", |cloud| cloud.proxy_switch)
    }

    pub fn hairpin_cure(self) -> &'static str {
        self.cloud().map_or("", |cloud| cloud.hairpin_cure)
    }

    /// The probe that it sends for a path, or `None` where there is no balancer to send one.
    pub fn http_probe(self, path: &str, tls: bool) -> Option<Probe> {
        self.cloud().map(|cloud| (cloud.http_probe)(&Settings::default(), path, tls))
    }

    fn owns(self, key: &str) -> bool {
        self.cloud().is_some_and(|cloud| cloud.vocabulary.owns(key))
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
        service.annotations.keys().filter_map(judge).collect()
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
            Self::Baremetal => return None,
        })
    }
}
