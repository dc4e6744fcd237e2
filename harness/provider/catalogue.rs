//! The providers by name, and the one function that asks any of them.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::annotations::{Reader, Vocabulary};
use super::plan::{Plan, Probe};
use super::service::{Node, Service};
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

pub struct Input<'a> {
    pub service: &'a Service,
    pub nodes: &'a [Node],
    /// What the balancer runs now. Some controllers leave alone what an annotation no longer mentions.
    pub previous: Option<&'a Plan>,
    pub settings: &'a Settings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Provisioned {
    pub plan: Plan,
    pub status: Status,
    /// Annotations that the controller adds to the Service. `None` stands for the balancer's id.
    pub write_back: Vec<(String, Option<String>)>,
}

/// What the controller writes into `status.loadBalancer.ingress`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Address(Option<IpMode>),
    Hostname(String),
    /// A name that the provider makes up and resolves.
    OwnHostname,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub enum IpMode {
    #[serde(rename = "VIP")]
    #[strum(serialize = "VIP")]
    Vip,
    Proxy,
}

/// One provider's rules.
pub(super) struct Cloud {
    pub vocabulary: Vocabulary,
    pub build: fn(&Input<'_>, &mut Reader<'_>) -> Result<Provisioned, Finding>,
    /// How to make it send PROXY.
    pub proxy_switch: &'static str,
    /// How to keep in-cluster traffic on the balancer.
    pub hairpin_cure: &'static str,
    /// Its HTTP(S) probe, before a Service has a say.
    pub http_probe: fn(&Settings, &str, bool) -> Probe,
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
        let votes = |provider: &Self| service.annotations.keys().filter(|key| provider.owns(key)).count();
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

impl Input<'_> {
    /// A plan with every node as a backend.
    pub(super) fn plan(&self, listeners: Vec<super::plan::Listener>) -> Result<Plan, Finding> {
        let mut plan = Plan {
            listeners,
            backends: self.nodes.iter().map(|node| node.backend.clone()).collect(),
            ..Plan::default()
        };
        for range in &self.service.source_ranges {
            plan.access.allow.push(range.trim().parse().map_err(|_| {
                let cause = format!("loadBalancerSourceRanges has `{range}`, which is no CIDR range");
                Finding::error(Code::RejectedValue, cause, "write it as 192.0.2.0/24")
            })?);
        }
        Ok(plan)
    }
}

impl Provisioned {
    pub(super) fn new(plan: Plan, status: Status) -> Self {
        Self { plan, status, write_back: Vec::new() }
    }
}

impl Status {
    /// Whether kube-proxy takes in-cluster traffic for the balancer straight to the pods.
    pub fn is_captured(&self) -> bool {
        matches!(self, Self::Address(None | Some(IpMode::Vip)))
    }

    pub(super) fn proxy_if(condition: bool) -> Self {
        Self::Address(Some(if condition { IpMode::Proxy } else { IpMode::Vip }))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(None) => f.write_str("an address without ipMode, which the API server reads as VIP"),
            Self::Address(Some(mode)) => write!(f, "an address with ipMode {mode}"),
            Self::Hostname(name) => write!(f, "the hostname {name}, and no address"),
            Self::OwnHostname => f.write_str("a hostname of the provider's, and no address"),
        }
    }
}
