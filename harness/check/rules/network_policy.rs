//! Whether NetworkPolicies let one flow through. `None` stands for what the input does not tell.

use std::borrow::Cow;

use k8s_openapi::api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::balancer::Way;
use super::context::CheckContext;
use crate::check::located::Located;
use crate::objects::network_policy::NetworkPolicy;
use crate::objects::selector::{selects, selects_namespace};
use crate::objects::{Labels, Workload, may_be_one_namespace};
use crate::provider::{Code, Finding};

/// Connections to one port. An end that is `None` lies outside the cluster's pods.
pub struct Flow<'p, 'a> {
    pub from: Option<&'p Pods<'a>>,
    pub to: Option<&'p Pods<'a>>,
    pub port: IntOrString,
}

pub struct Pods<'a> {
    /// As a message names them.
    pub name: String,
    pub namespace: Option<&'a str>,
    /// `None` for pods that a controller makes for a Gateway.
    pub labels: Option<Cow<'a, Labels>>,
    pub workload: Option<&'a Workload>,
}

impl<'a> Pods<'a> {
    /// `None` for pods on the host's network, to which no policy applies.
    pub fn of(workload: &'a Workload) -> Option<Self> {
        let (pod, name) = (workload.pod(), format!("the {}", workload.title()));
        let labels = Some(Cow::Borrowed(&pod.metadata.labels));
        (pod.spec.host_network != Some(true)).then(|| Self {
            name,
            namespace: workload.namespace(),
            labels,
            workload: Some(workload),
        })
    }

    pub fn of_ingress(way: Way<'a, '_>) -> Option<Self> {
        let unseen = || Some(Self { name: "the ingress".to_owned(), namespace: None, labels: None, workload: None });
        way.behind.workload.map_or_else(unseen, Self::of)
    }
}

impl<'a> Flow<'_, 'a> {
    /// An error only in a whole cluster, since a policy in another file may admit the flow.
    pub fn blocked(&self, context: &CheckContext<'a, '_>) -> Option<Located> {
        let ends = [(self.to, self.from, "ingress"), (self.from, self.to, "egress")];
        let refusals =
            ends.into_iter().filter_map(|(own, peer, direction)| self.refusal(own?, peer, direction, context));
        refusals.min_by_key(|finding| finding.severity)
    }

    fn refusal(
        &self,
        own: &Pods<'a>,
        peer: Option<&Pods<'a>>,
        direction: &str,
        context: &CheckContext<'a, '_>,
    ) -> Option<Located> {
        let (labels, is_inbound) = (own.labels.as_ref()?, direction == "ingress");
        let applies = |policy: &&NetworkPolicy| {
            (if is_inbound { policy.limits_ingress() } else { policy.limits_egress() })
                && selects(&selector_of(policy), labels) == Some(true)
        };
        let policies: Vec<&NetworkPolicy> =
            context.indexes().flat_map(|index| index.network_policies(own.namespace)).filter(applies).collect();
        let first = policies.first()?;
        let admits = |peers: &Option<Vec<NetworkPolicyPeer>>, ports: &Option<Vec<NetworkPolicyPort>>| {
            let is_peer = |one: &NetworkPolicyPeer| is_peer(one, peer, own.namespace, context);
            both(any_or_empty(peers, is_peer), any_or_empty(ports, |port| self.has_port(port)))
        };
        let is_admitted = any(policies.iter().map(|policy| match is_inbound {
            true => any(policy.spec.ingress.iter().flatten().map(|rule| admits(&rule.from, &rule.ports))),
            false => any(policy.spec.egress.iter().flatten().map(|rule| admits(&rule.to, &rule.ports))),
        }));
        let has_all = context.has_all("NetworkPolicy", own.namespace)
            || (context.is_whole && context.observed.snapshot.is_none());
        if is_admitted == Some(true) || (is_admitted.is_none() && !has_all) {
            return None;
        }
        let name = |end: Option<&Pods<'_>>| end.map_or("the outside".to_owned(), |pods| pods.name.clone());
        let port = match &self.port {
            IntOrString::Int(number) => number.to_string(),
            IntOrString::String(name) => name.clone(),
        };
        let flow = format!("from {} to port {port} of {}", name(self.from), name(self.to));
        let has_others = OTHER_POLICIES.iter().any(|kind| context.index.has(kind))
            || context.index.namesakes("NetworkPolicy").next().is_some();
        let (is_sure, verdict) = match is_admitted {
            None => (false, "the input does not show whether a policy admits"),
            _ if has_others => (false, "unless one of the network plugin's own policies does, no policy admits"),
            _ if !has_all => (false, "no policy in the input admits"),
            _ => (true, "no policy admits"),
        };
        let cause = format!(
            "the NetworkPolicy {} limits the {direction} of {}, and {verdict} traffic {flow}",
            first.name(),
            own.name
        );
        let finding =
            Finding::error(Code::BlockedByPolicy, cause, format!("add an {direction} rule for traffic {flow}"));
        Some(Located::new(finding.sure_if(is_sure), first, &["spec"]))
    }

    fn has_port(&self, allowed: &NetworkPolicyPort) -> Option<bool> {
        let number = |port: &IntOrString| match port {
            IntOrString::Int(number) => Some(*number),
            IntOrString::String(name) => {
                let mut ports = self.to?.workload?.container_ports();
                Some(ports.find(|one| one.name.as_ref() == Some(name))?.container_port)
            }
        };
        match &allowed.port {
            _ if allowed.protocol.as_ref().is_some_and(|protocol| protocol != "TCP") => Some(false),
            Some(port) if *port != self.port => {
                let Some(first) = number(port) else { return self.to?.workload.map(|_| false) };
                Some((first..=allowed.end_port.unwrap_or(first)).contains(&number(&self.port)?))
            }
            _ => Some(true),
        }
    }
}

#[allow(
    clippy::useless_conversion,
    reason = "the field is optional from Kubernetes 1.34, and a user's crate chooses the version"
)]
fn selector_of(policy: &NetworkPolicy) -> LabelSelector {
    Option::from(policy.spec.pod_selector.clone()).unwrap_or_default()
}

/// `home` is the policy's namespace.
fn is_peer(
    allowed: &NetworkPolicyPeer,
    peer: Option<&Pods<'_>>,
    home: Option<&str>,
    context: &CheckContext<'_, '_>,
) -> Option<bool> {
    let Some(pods) = peer else { return Some(allowed.ip_block.is_some()) };
    if let Some(block) = &allowed.ip_block {
        return (block.cidr.ends_with("/0") && block.except.is_none()).then_some(true);
    }
    let takes_all = |selector: &LabelSelector| {
        selector.match_labels.iter().all(Labels::is_empty) && selector.match_expressions.iter().all(Vec::is_empty)
    };
    let is_in_namespace = match &allowed.namespace_selector {
        Some(selector) if takes_all(selector) => Some(true),
        Some(selector) => pods.namespace.and_then(|name| selects_namespace(selector, name, context.index)),
        None => pods.labels.as_ref().map(|_| may_be_one_namespace(home, pods.namespace)),
    };
    let selector = allowed.pod_selector.as_ref().filter(|selector| !takes_all(selector));
    both(is_in_namespace, selector.map_or(Some(true), |selector| selects(selector, pods.labels.as_ref()?)))
}

/// A rule without this list holds for all.
fn any_or_empty<T>(list: &Option<Vec<T>>, test: impl Fn(&T) -> Option<bool>) -> Option<bool> {
    list.as_ref().filter(|list| !list.is_empty()).map_or(Some(true), |list| any(list.iter().map(test)))
}

fn any(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let answers: Vec<Option<bool>> = answers.collect();
    if answers.contains(&Some(true)) { Some(true) } else { (!answers.contains(&None)).then_some(false) }
}

fn both(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    if [one, other].contains(&Some(false)) { Some(false) } else { one.and(other) }
}

/// They can admit what a NetworkPolicy does not.
const OTHER_POLICIES: [&str; 4] =
    ["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy", "GlobalNetworkPolicy", "AdminNetworkPolicy"];
