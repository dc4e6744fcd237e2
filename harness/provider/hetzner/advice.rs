//! What the controller accepts, and its author would not expect.

use super::resource::{LoadBalancer, Protocol};
use super::{HAS_IDLE_TIMEOUT, SKIPS_UDP, listeners};
use crate::provider::annotations::Reader;
use crate::provider::plan::{self, Mode, Plan};
use crate::provider::{Code, Finding, Input, Severity, go_bool};

pub fn give(balancer: &LoadBalancer, plan: &Plan, input: &Input<'_>, read: &mut Reader<'_>) {
    on_other_protocols(input, read);
    on_tls(balancer, plan, read);
    if balancer.services.iter().any(|service| service.health_check.protocol == Protocol::Tcp) {
        for name in ["health-check-http-path", "health-check-http-domain", "http-status-codes"] {
            let fix = format!("set {}: http", read.key("health-check-protocol"));
            read.misleads(name, "but the probe is TCP and ignores it", fix);
        }
    }
    if read.given("location").is_some() && read.given("network-zone").is_some() {
        read.misleads("network-zone", "but the location wins", "keep only one of the two settings");
    }
    if read.text("hostname") == Some("") {
        read.misleads("hostname", "which leaves the status with neither an address nor a name", "remove it");
    }
    if input.is_before(HAS_IDLE_TIMEOUT) {
        let effect = format!("but the controller reads it only from version {HAS_IDLE_TIMEOUT} on");
        read.misleads("http-timeout-idle", &effect, "upgrade the controller");
    }
    if !input.service.source_ranges.is_empty() {
        let cause = "loadBalancerSourceRanges is set, and Hetzner's balancer has no source filter";
        read.note(
            "uses-proxyprotocol",
            Finding::warning(Code::IgnoredValue, cause, "filter clients by their address at the ingress"),
        );
    }
}

/// Beside a TCP port of the same number it is HTTP/3 or DNS, whose clients fall back.
fn on_other_protocols(input: &Input<'_>, read: &mut Reader<'_>) {
    for port in input.service.ports.iter().filter(|port| port.protocol != plan::Protocol::Tcp) {
        let fate = if input.is_before(SKIPS_UDP) { "makes a TCP listener of it" } else { "drops it" };
        let cause =
            format!("port {} is {1}, and Hetzner has no {1}: the controller {fate}", port.number, port.protocol);
        let has_twin = input.service.tcp_ports().any(|other| other.number == port.number);
        let finding = Finding::warning(
            Code::PortDropped,
            cause,
            "take the port off the Service, or serve the port directly from the nodes",
        );
        read.add(if has_twin { finding } else { Finding { severity: Severity::Error, ..finding } });
    }
}

fn on_tls(balancer: &LoadBalancer, plan: &Plan, read: &mut Reader<'_>) {
    if read.text("certificate-type").is_some_and(|kind| !["managed", "uploaded"].contains(&kind)) {
        read.misleads("certificate-type", "which the provider silently reads as uploaded", "use managed or uploaded");
    }
    if balancer.services.iter().any(|service| service.protocol != Protocol::Https) {
        let name = if listeners::is_managed(read) { "certificate-type" } else { "http-certificates" };
        let fix = format!("set {}: https, or remove this annotation", read.key("protocol"));
        read.misleads(name, "but the protocol is not https, so the certificate is not served", fix);
    }
    let redirects = plan.listeners.iter().any(|listener| listener.mode == Mode::RedirectToHttps);
    if read.text("http-redirect-http").and_then(go_bool) == Some(true) && !redirects {
        let effect = "but it needs the protocol https, with port 80 left free";
        read.misleads(
            "http-redirect-http",
            effect,
            "use the protocol https and leave port 80 free, or remove this annotation",
        );
    }
}
