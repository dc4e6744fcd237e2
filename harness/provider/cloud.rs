//! What every provider's rules take and give.

use std::fmt;

use serde::Serialize;

use super::annotations::{Reader, Vocabulary};
use super::plan::{Plan, Probe};
use super::service::{Node, Service};
use super::settings::Settings;
use super::{Code, Finding};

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
