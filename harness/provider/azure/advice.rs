//! What the controller accepts, and its author would not expect.

use super::controller::wants_private_link;
use super::resource::{Frontend, LoadBalancer, Probe, ProbeProtocol};
use super::rules::{has_ha_ports, own, wide};
use super::{
    DENY_THE_REST, HA_PORTS, INTERNAL, NO_FLOATING_IP, NO_SECURITY_RULE, NO_TCP_RESET, PRIVATE_LINK, PROXY, is_on,
    shares_a_probe,
};
use crate::provider::annotations::Reader;
use crate::provider::service::TrafficPolicy;
use crate::provider::vocabulary::generalise;
use crate::provider::{Code, Finding, Input};

pub fn give(balancer: &LoadBalancer, input: &Input<'_>, read: &mut Reader<'_>) {
    if read.text(INTERNAL).is_some_and(|value| !["true", "false"].contains(&value)) {
        read.misleads(INTERNAL, "which silently gives a public frontend", "use exactly \"true\"");
    }
    on_flags(input, read);
    on_probes(balancer, input, read);
    if is_on(read, PROXY) && !wants_private_link(read) {
        let fix = format!("set {}: \"true\"", read.key(PRIVATE_LINK));
        read.misleads(PROXY, "but there is no Private Link service to send it", fix);
    }
    if is_on(read, HA_PORTS) && !has_ha_ports(read) {
        read.misleads(
            HA_PORTS,
            "but only an internal balancer has HA ports",
            format!("set {}: \"true\"", read.key(INTERNAL)),
        );
    }
    if is_on(read, NO_SECURITY_RULE) && matches!(balancer.frontend, Frontend::Public { .. }) {
        let cause =
            format!("{} is set, so only a security rule of your own lets clients in", read.key(NO_SECURITY_RULE));
        read.note(
            NO_SECURITY_RULE,
            Finding::warning(
                Code::LockedOut,
                cause,
                "make sure that the network security group has such a rule. The group in a lab has no such rule",
            ),
        );
    }
    read.misleads("azure-shared-securityrule", "but the controller no longer reads it", "remove it");
}

fn on_flags(input: &Input<'_>, read: &mut Reader<'_>) {
    let of_ports = input
        .service
        .ports
        .iter()
        .flat_map(|port| ["lb", "probe"].map(|what| format!("port_{}_no_{what}_rule", port.number)));
    let wide = [NO_FLOATING_IP, NO_TCP_RESET, HA_PORTS, NO_SECURITY_RULE, DENY_THE_REST, PRIVATE_LINK, PROXY];
    for name in of_ports.chain(wide.map(str::to_owned)) {
        if read.text(&name).is_some_and(|value| !["true", "false"].contains(&&*value.to_lowercase())) {
            read.misleads(&name, "which the provider does not read as true", "use \"true\" or \"false\"");
        }
    }
}

fn on_probes(balancer: &LoadBalancer, input: &Input<'_>, read: &mut Reader<'_>) {
    let service = input.service;
    let start = read.key("port_");
    for key in service.annotations.keys().filter(|key| key.starts_with(&start)) {
        let is_known = |number: u16| {
            service.ports.iter().any(|port| port.number == number) || service.node_health().number() == number
        };
        if let Some(number) = generalise(key).1.filter(|number| !is_known(*number)) {
            read.misleads(
                key,
                &format!("but the Service has no port {number}"),
                "name the Service's port, and not the targetPort",
            );
        }
    }
    let probes = || balancer.rules.iter().filter_map(|rule| Some((rule.frontend_port, rule.probe.as_ref()?)));
    let all: Vec<&Probe> = probes().map(|(_, probe)| probe).collect();
    on_unused(wide, &all, input, read);
    for (port, probe) in probes() {
        on_unused(|setting| own(port, setting), &[probe], input, read);
    }
}

/// `name` gives the annotations that are meant for these probes.
fn on_unused(name: impl Fn(&str) -> String, probes: &[&Probe], input: &Input<'_>, read: &mut Reader<'_>) {
    let is_local = input.service.policy != TrafficPolicy::Cluster;
    let is_fixed = |probe: &&Probe| {
        let is_ours = probe.protocol == ProbeProtocol::Http && probe.request_path.as_deref() == Some("/healthz");
        is_ours && probe.port == input.service.node_health().number() && (is_local || shares_a_probe(input))
    };
    let (protocol, path) = (name("protocol"), name("request-path"));
    let says = |read: &Reader<'_>, name: &str, same: &str| {
        read.text(name).is_some_and(|value| !value.eq_ignore_ascii_case(same))
    };
    if probes.is_empty() {
        return;
    }
    if probes.iter().all(is_fixed) {
        let (why, fix) = match is_local {
            true => ("traffic policy Local", "remove the annotation, or give the port a health-probe_port"),
            false => ("the shared probe mode", "remove it"),
        };
        for (name, same) in [(protocol, "http"), (path, "/healthz")] {
            if says(read, &name, same) {
                read.misleads(&name, &format!("but under {why} the probe asks kube-proxy"), fix);
            }
        }
    } else if read
        .text(&protocol)
        .is_some_and(|value| !["tcp", "http", "https"].contains(&&*value.trim().to_lowercase()))
    {
        read.misleads(&protocol, "which the provider silently reads as tcp", "use tcp, http or https");
    } else if probes.iter().all(|probe| probe.protocol == ProbeProtocol::Tcp) && says(read, &path, "/") {
        read.misleads(&path, "but the probe is TCP and ignores it", format!("set {}: http", read.key(&protocol)));
    }
}
