//! What the controller accepts, and its author would not expect.

use super::controller::probe_override;
use super::resource::{Kind, LoadBalancer, Protocol};
use super::{HAS_NETWORK, HAS_OVERRIDE, HAS_STACK, ID_ANNOTATION, PROBES_KUBE_PROXY};
use crate::provider::annotations::Reader;
use crate::provider::cloud::IfNew;
use crate::provider::plan::{Mode, Plan};
use crate::provider::{Code, Finding, Input, go_bool};

pub fn give(balancer: &LoadBalancer, plan: &Plan, input: &Input<'_>, read: &mut Reader<'_>) {
    match balancer.kind {
        Kind::Regional => on_proxy(balancer, plan, read),
        Kind::RegionalNetwork => on_pass_through(balancer, read),
    }
    on_probe(balancer, input, read);
    on_age(input, read);
    if read.text("sticky-sessions-type").is_some_and(|kind| !["none", "cookies", ""].contains(&kind)) {
        read.misleads("sticky-sessions-type", "which the provider silently reads as none", "use cookies or none");
    }
    if read.given("algorithm").is_some_and(|algorithm| algorithm != "round_robin") {
        read.misleads("algorithm", "but it is deprecated and has no effect", "remove it");
    }
    if !input.service.source_ranges.is_empty() && !input.is_before(HAS_OVERRIDE) {
        read.misleads("allow-rules", "but loadBalancerSourceRanges replaces it", "keep only one of the two settings");
    }
}

pub fn proxy_unsupported(read: &Reader<'_>) -> Finding {
    let cause = "PROXY is asked for, but the REGIONAL_NETWORK type never sends it";
    Finding::warning(Code::ProxyUnsupported, cause, use_regional(read)).about(read.key("enable-proxy-protocol"))
}

/// The controller writes the type into the live Service, and not into the chart that it came from.
pub fn if_new(balancer: &LoadBalancer, input: &Input<'_>, read: &Reader<'_>) -> Option<IfNew> {
    let is_open = read.given("type").is_none() && read.text(ID_ANNOTATION).is_none() && input.previous.is_none();
    (is_open && balancer.kind == Kind::RegionalNetwork).then(|| IfNew {
        caveat: "This applies to a new balancer. A balancer that was made before controller v0.1.61 stays REGIONAL"
            .to_owned(),
        fix: use_regional(read),
    })
}

fn use_regional(read: &Reader<'_>) -> String {
    format!(
        "set {}: REGIONAL (a live REGIONAL_NETWORK balancer must be made anew, with a new address)",
        read.key("type")
    )
}

fn on_proxy(balancer: &LoadBalancer, plan: &Plan, read: &mut Reader<'_>) {
    if read.given("tls-passthrough").is_some_and(|value| go_bool(value).is_none()) {
        read.misleads("tls-passthrough", "which the provider silently reads as false", "use \"true\" or \"false\"");
    }
    if balancer.redirect_http_to_https && !plan.listeners.iter().any(|one| one.mode == Mode::RedirectToHttps) {
        let fix = format!("set {}: \"80\"", read.key("http-ports"));
        read.misleads("redirect-http-to-https", "but port 80 is no HTTP port", fix);
    }
    if !balancer.forwarding_rules.iter().any(|rule| rule.entry_protocol == Protocol::Http3) {
        read.misleads("http3-port", "but the Service has no such port", "name one of the Service's ports");
    }
}

fn on_pass_through(balancer: &LoadBalancer, read: &mut Reader<'_>) {
    if balancer.enable_proxy_protocol {
        read.add(proxy_unsupported(read));
    }
    let unread =
        "protocol http-ports tls-ports http2-ports http3-port certificate-id certificate-name redirect-http-to-https";
    for name in unread.split(' ') {
        if read.given(name).is_some_and(|value| !["tcp", "false"].contains(&value)) {
            read.misleads(name, "but the REGIONAL_NETWORK type does not read it", use_regional(read));
        }
    }
}

fn on_probe(balancer: &LoadBalancer, input: &Input<'_>, read: &mut Reader<'_>) {
    let switch = probe_override(input);
    for other in ["override-health-check", "revert-to-old-health-check"].into_iter().filter(|name| switch != Some(name))
    {
        let fix = switch.map_or("remove it".to_owned(), |name| format!("use {}", read.key(name)));
        read.misleads(other, "but this version of the controller does not read it", fix);
    }
    match switch.map(|name| (name, read.text(name))) {
        Some((switch, None)) => {
            for name in ["healthcheck-port", "healthcheck-protocol", "healthcheck-path"] {
                read.misleads(name, "but it is ignored without the override", format!("add {}", read.key(switch)));
            }
        }
        Some((switch, Some(value))) if go_bool(value) == Some(false) => {
            read.misleads(switch, "but any value turns the override on", "remove the annotation");
        }
        _ => {}
    }
    // https://github.com/digitalocean/digitalocean-cloud-controller-manager/pull/261
    if balancer.health_check.protocol == Protocol::Tcp && !balancer.health_check.path.is_empty() {
        let effect = "but the probe is TCP, and the API has been seen to refuse a path with that";
        read.misleads("healthcheck-path", effect, "remove the path, or make the probe http");
    }
}

fn on_age(input: &Input<'_>, read: &mut Reader<'_>) {
    let younger = [
        ("type", PROBES_KUBE_PROXY),
        ("certificate-name", PROBES_KUBE_PROXY),
        ("network", HAS_NETWORK),
        ("network-stack", HAS_STACK),
    ];
    for (name, since) in younger {
        if input.is_before(since) && read.text(name) != Some("REGIONAL") {
            read.misleads(
                name,
                &format!("but the controller reads it only from version {since} on"),
                "upgrade the controller",
            );
        }
    }
    if input.is_before(HAS_OVERRIDE) && !input.service.source_ranges.is_empty() {
        let cause =
            format!("loadBalancerSourceRanges is set, and the controller reads it only from version {HAS_OVERRIDE} on");
        read.add(Finding::warning(Code::IgnoredValue, cause, format!("use {}", read.key("allow-rules"))));
    }
}
