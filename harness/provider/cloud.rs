//! What every provider's rules take and give.

use super::annotations::Reader;
use super::plan::{Backend, Listener, Plan, Probe};
use super::resource::Resource;
use super::service::{Node, Service};
use super::settings::{Settings, Version};
use super::status::Status;
use super::vocabulary::Vocabulary;
use super::{Code, Finding};

pub const RANGES_ANNOTATION: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub service: &'a Service,
    pub nodes: &'a [Node],
    /// The Service's ready pods, for a balancer that sends straight to them.
    pub pods: &'a [Node],
    /// What the API has now. Some controllers leave alone what an annotation no longer mentions.
    pub previous: Option<&'a Resource>,
    /// The names in the account's store. `None` where that is unknown, and any name is believed.
    pub certificates: Option<&'a [String]>,
    pub settings: &'a Settings,
}

/// One sync of a Service.
pub struct Built {
    /// What the cloud then runs, or the error with which the controller refuses.
    pub outcome: Result<Provisioned, Finding>,
    pub effects: Effects,
    /// What else is worth knowing.
    pub findings: Vec<Finding>,
}

/// What a sync has done, whether or not it got to its end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    /// Only for the providers whose API is simulated.
    pub resource: Option<Resource>,
    /// Annotations that the controller adds to the Service. `None` stands for the balancer's id.
    pub write_back: Vec<(String, Option<String>)>,
    /// The reason and message of each warning event.
    pub warnings: Vec<(&'static str, String)>,
    /// The controller was told to keep its hands off, and reports success.
    pub is_left_alone: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Provisioned {
    pub plan: Plan,
    pub status: Status,
    /// Set where the plan is that of a new balancer, and an old one would differ.
    pub if_new: Option<IfNew>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IfNew {
    pub caveat: String,
    /// What is right for both.
    pub fix: String,
}

/// One provider's rules.
pub(super) struct Cloud {
    pub vocabulary: Vocabulary,
    pub build: fn(&Input<'_>, &mut Reader<'_>, &mut Effects) -> Result<Provisioned, Finding>,
    /// The newest controller that the rules follow. `None` if they are the same for every version.
    pub newest: Option<Version>,
    /// How to make it send PROXY.
    pub proxy_switch: &'static str,
    /// How to keep in-cluster traffic on the balancer.
    pub hairpin_cure: &'static str,
    /// Its HTTP(S) probe, before a Service has a say.
    pub http_probe: fn(&Settings, &str, bool) -> Probe,
}

impl<'a> Input<'a> {
    /// For a new balancer, whose nodes are its pods too.
    pub fn new(service: &'a Service, nodes: &'a [Node], settings: &'a Settings) -> Self {
        Self { service, nodes, pods: nodes, previous: None, certificates: None, settings }
    }

    pub fn has_certificate(&self, name: &str) -> bool {
        self.certificates.is_none_or(|stored| stored.iter().any(|one| one == name))
    }

    pub(super) fn is_before(&self, version: Version) -> bool {
        self.settings.controller.is_some_and(|controller| controller < version)
    }

    pub(super) fn node_names(&self) -> Vec<String> {
        self.nodes.iter().map(|node| node.backend.name.clone()).collect()
    }

    pub(super) fn backends(&self, is_wanted: impl Fn(&String) -> bool) -> Vec<Backend> {
        self.nodes.iter().map(|node| node.backend.clone()).filter(|backend| is_wanted(&backend.name)).collect()
    }

    /// A plan with every node as a backend, and the Service's source ranges.
    pub(super) fn plan(&self, listeners: Vec<Listener>) -> Result<Plan, Finding> {
        let mut plan = Plan { listeners, backends: self.backends(|_| true), ..Plan::default() };
        plan.access.allow = self.source_ranges()?;
        Ok(self.settings.applied_to(plan))
    }

    /// Those of Kubernetes' own annotation, which the API server looks at where the field is absent.
    pub(super) fn annotated_ranges(&self) -> Result<Vec<ipnet::IpNet>, Finding> {
        let list = self.service.annotations.get(RANGES_ANNOTATION).map(|list| list.trim());
        let list = list.filter(|list| !list.is_empty() && self.service.source_ranges.is_empty());
        let parse = |range: &str| {
            range.trim().parse().map_err(|_| {
                let cause = format!(
                    "{RANGES_ANNOTATION} has `{range}`, which is no CIDR range, and Kubernetes refuses the Service"
                );
                Finding::error(Code::RejectedValue, cause, "write the range in the form 192.0.2.0/24")
                    .about(RANGES_ANNOTATION)
            })
        };
        list.into_iter().flat_map(|list| list.split(',')).map(parse).collect()
    }

    pub(super) fn source_ranges(&self) -> Result<Vec<ipnet::IpNet>, Finding> {
        let parse = |range: &String| {
            range.trim().parse().map_err(|_| {
                let cause = format!("loadBalancerSourceRanges has `{range}`, which is no CIDR range");
                Finding::error(Code::RejectedValue, cause, "write the range in the form 192.0.2.0/24")
            })
        };
        self.service.source_ranges.iter().map(parse).collect()
    }
}

impl Provisioned {
    pub(super) fn new(plan: Plan, status: Status) -> Self {
        Self { plan, status, if_new: None }
    }
}
