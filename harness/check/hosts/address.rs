//! Whether a balancer has an address, nodes to send to, and an address in DNS that clients can reach.

use std::net::IpAddr;

use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::ingress::Container;
use crate::check::located::Located;
use crate::check::providers::Server;
use crate::check::rules::{BalancedService, CheckContext};
use crate::objects::{Labels, Manifest, Service, Workload};
use crate::provider::plan::Target;
use crate::provider::service::Node;
use crate::provider::{Address, Code, Finding, Input, Provider, Status, environment};
use crate::support::json::{items, text};
use crate::support::some_of;

pub const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// `written` is the Service as the input has it.
pub fn judge<'a>(
    front: &BalancedService<'a>,
    written: Option<&'a Service>,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
) -> Vec<Located> {
    let running = written.filter(|service| context.observed.is_running(service));
    let policy = if front.balanced.is_local() { "traffic policy Local" } else { "traffic policy Cluster" };
    match context.observed.nodes.iter().filter(|node| is_ready(node)).count() {
        0 => trace.note(Hop::Node, policy),
        ready => trace.observe(Hop::Node, format!("{ready} ready, {policy}")),
    }
    let of_status = match running {
        Some(service) => status(service, context, trace),
        None => {
            trace.note(Hop::Address, "given when the Service is applied");
            None
        }
    };
    [of_status, no_target(front, running, context), private_address(front, context)].into_iter().flatten().collect()
}

/// The addresses and the names in a running Service's status.
pub fn addresses(service: &Manifest) -> impl Iterator<Item = &str> {
    let entries = items(&service.object["status"]["loadBalancer"]["ingress"]);
    entries.map(|entry| entry["ip"].as_str().unwrap_or(text(&entry["hostname"])))
}

/// A Node without a status is taken for ready.
pub fn is_ready(node: &Manifest) -> bool {
    items(&node.object["status"]["conditions"]).all(|one| one["type"] != "Ready" || one["status"] == "True")
}

/// Whether a pod of the ingress runs on the node, or may run there.
pub fn serves<'a>(
    node: &Manifest,
    front: &BalancedService<'a>,
    running: Option<&'a Service>,
    context: &CheckContext<'a, '_>,
) -> bool {
    let may_run = |workload: &Workload| {
        workload.pod().spec.node_selector.iter().flatten().all(|(key, value)| node.label(key) == Some(value))
    };
    match running.and_then(|service| context.observed.ready_endpoints(service)) {
        // A Service without any endpoint has its own finding.
        Some(nodes) => nodes.is_empty() || nodes.iter().any(|name| name.is_empty() || *name == node.name()),
        None => front.behind.iter().any(|behind| behind.workload.is_none_or(may_run)),
    }
}

fn status<'a>(service: &'a Service, context: &CheckContext<'a, '_>, trace: &mut Trace) -> Option<Located> {
    let addresses: Vec<String> = addresses(service).map(str::to_owned).collect();
    let mut warnings = context.observed.warnings(service, "EnsuredLoadBalancer");
    let finding = if addresses.is_empty() {
        warnings.push(format!("the status of the {} is empty", service.title()));
        let fix = "correct what the Service's events report. If there are no events, start the cloud's controller or \
                   a program such as MetalLB";
        let finding =
            Finding::error(Code::AddressPending, format!("the Service {} has no address", service.name()), fix);
        finding.sure_if(warnings.len() > 1 || !context.observed.is_younger_than(TIME_TO_PROVISION, service))
    } else {
        trace.observe(Hop::Address, some_of(&addresses));
        warnings.retain(|warning| warning.contains("SyncLoadBalancerFailed") || warning.contains("FailedDeployModel"));
        warnings.first()?;
        let cause = format!(
            "the cloud's controller fails to apply the Service {}, so the balancer keeps its earlier settings",
            service.name()
        );
        Finding::error(Code::SyncFailed, cause, "correct what the event in the evidence reports")
    };
    Some(Located::about(finding, service).shown_by(warnings).symptom_of(&[Hop::Balancer, Hop::Address]))
}

/// A test that a target must pass, what is lacking if no node does, and the fix.
type NodeFilter<'f> = (&'f dyn Fn(&Manifest) -> bool, &'static str, &'static str);

fn no_target<'a>(
    front: &BalancedService<'a>,
    running: Option<&'a Service>,
    context: &CheckContext<'a, '_>,
) -> Option<Located> {
    let (balanced, mut nodes) = (&front.balanced, context.observed.nodes.clone());
    let is_to_pods = balanced.used_listeners().any(|listener| matches!(listener.target, Target::Pod { .. }));
    let Server::Provider(provider) = front.server else { return None };
    let first = *nodes.first().filter(|_| provider.is_simulated() && !is_to_pods)?;
    let is_chosen = |node: &Manifest| {
        let mut only = Node::any();
        only.labels = node.labels();
        let settings =
            context.controllers.settings(provider, &context.options.settings).unwrap_or(&context.options.settings);
        let built = provider.build(&Input::new(&balanced.service, &[only], settings));
        built.outcome.map_or(true, |provisioned| !provisioned.plan.backends.is_empty())
    };
    let needs_id = provider == Provider::Hetzner;
    let filters: [NodeFilter<'_>; 5] = [
        (&is_ready, "is ready", "make at least one node ready"),
        (
            &|node| node.label(EXCLUDED).is_none(),
            "is left without the label that excludes a node from load balancers",
            "remove the label node.kubernetes.io/exclude-from-external-load-balancers from a node",
        ),
        (
            &|node| {
                !needs_id || node.text("/spec/providerID").is_some_and(|id| !id.is_empty() && !id.starts_with("k3s://"))
            },
            "has a providerID from the cloud",
            "start the kubelets with --cloud-provider=external",
        ),
        (
            &is_chosen,
            "has the labels that the Service's annotation selects",
            "correct the node selector in the Service's annotation",
        ),
        (
            &|node| !balanced.is_local() || serves(node, front, running, context),
            "that the balancer sends to has a pod of the ingress, as traffic policy Local needs",
            "run the ingress on a node that the balancer sends to, or set externalTrafficPolicy: Cluster",
        ),
    ];
    let (_, lack, fix) = filters.into_iter().find(|(passes, ..)| {
        nodes.retain(|node| passes(node));
        nodes.is_empty()
    })?;
    let cause = format!("no Node {lack}, so the balancer of the Service {} has no target", front.service.name());
    Some(Located::about(Finding::error(Code::NoTarget, cause, fix), &front.service).related_to([first]))
}

/// <https://github.com/mysticaltech/terraform-hcloud-kube-hetzner/pull/1280>
fn private_address<'a>(front: &BalancedService<'a>, context: &CheckContext<'a, '_>) -> Option<Located> {
    let (service, Status::Addresses(addresses, _)) = (&front.service, &front.balanced.provisioned.status) else {
        return None;
    };
    let settings = context.controllers.settings(Provider::Hetzner, &context.options.settings).ok()?;
    // Without a sign of a private network, the provider's rules only suppose one.
    let has_network = self::addresses(service).any(|address| address.parse::<IpAddr>().is_ok())
        || settings.controller_env.get(environment::NETWORK).is_some_and(|name| !name.is_empty())
        || service.annotation("load-balancer.hetzner.cloud/use-private-ip") == Some("true");
    if !has_network
        || !addresses.contains(&Address::Private)
        || !addresses.contains(&Address::V4)
        || has_own_target(&service.metadata.annotations)
    {
        return None;
    }
    let publishers = context.index.those("Deployment", "of external-dns", |one| one.name().contains("external-dns"));
    let workload =
        publishers.first().and_then(|one| context.index.object("Deployment", one.namespace(), one.name())?.workload());
    let flags = workload.map(|one| {
        Container::all_of(one, context.index).into_iter().flat_map(|it| it.args).collect::<Vec<_>>().join(" ")
    });
    let is_unread = context.gaps.iter().any(|gap| gap.clues.is_chart("external-dns"));
    if flags.as_ref().map_or(!is_unread, |flags| flags.contains("target-net") || flags.contains("--default-targets")) {
        return None;
    }
    let cause = format!(
        "the status of the Service {} also lists the balancer's private address. external-dns publishes that address, \
         so some clients cannot connect",
        service.name()
    );
    let fix =
        "set load-balancer.hetzner.cloud/disable-private-ingress: \"true\", or give external-dns --exclude-target-net";
    let is_public = flags.is_some_and(|flags| !PRIVATE_DNS.iter().any(|word| flags.contains(word)));
    let is_sure = is_public
        && context.index.those_ingresses("with a target", |one| has_own_target(&one.metadata.annotations)).is_empty();
    Some(
        Located::about(Finding::error(Code::PrivateAddress, cause, fix).sure_if(is_sure), service)
            .related_to(publishers.first().copied()),
    )
}

fn has_own_target(annotations: &Labels) -> bool {
    annotations.keys().any(|key| key.starts_with("external-dns.") && key.ends_with("/target"))
}

/// Words in the flags of an external-dns that may write a zone which only the private network sees.
const PRIVATE_DNS: [&str; 5] = ["private", "pihole", "rfc2136", "coredns", "pdns"];
/// In seconds.
const TIME_TO_PROVISION: i64 = 300;
