//! Runs the rules on each port of a balancer, and has those about TLS, delivery and rollouts.

use super::balancer::Balancer;
use super::context::CheckContext;
use super::listener_path::ListenerPath;
use super::port_finding::PortFinding;
use super::{client_address, header, probe, udp};
use crate::check::ingress::{ServiceBackend, Speaks, Unknown};
use crate::provider::plan::{Mode, Protocol, Target};
use crate::provider::{Code, Finding, Provider, Severity};

/// Adds to the provider's findings. Ports with the same trouble share one finding.
pub fn ports<'a>(
    balanced: &Balancer,
    behind: &ServiceBackend<'a>,
    context: &CheckContext<'a, '_>,
    raised: &mut Vec<PortFinding>,
) {
    for listener in balanced.used_listeners().filter(|listener| listener.mode != Mode::RedirectToHttps) {
        let way = ListenerPath { balanced, listener, behind, context };
        let found = [
            dead_end(&way).or_else(|| unknown_ingress(&way)),
            header::mismatch(&way),
            header::untrusted(&way),
            header::hairpin(&way),
            client_address::lost(&way),
            tls(&way),
            tls_on_port_80(&way),
            pinned_certificate(&way),
            delivery(&way),
            probe::judge(&way),
            rollout(&way),
        ];
        found.into_iter().flatten().for_each(|finding| add(raised, finding, listener.port));
    }
    for listener in balanced.provisioned.plan.listeners.iter().filter(|listener| listener.protocol == Protocol::Udp) {
        let found = delivery(&ListenerPath { balanced, listener, behind, context })
            .into_iter()
            .chain(udp::findings(balanced, listener));
        found.for_each(|finding| add(raised, finding, listener.port));
    }
    raised.extend(behind.ingress.iter().flat_map(|ingress| ingress.findings.iter().cloned().map(PortFinding::from)));
}

fn add(raised: &mut Vec<PortFinding>, finding: Finding, port: u16) {
    let is_its_cause = |known: &&mut PortFinding| {
        known.finding.code == Code::ProxyUnsupported
            && matches!(finding.code, Code::ProxyNotSent | Code::HostnameOnPassThrough)
    };
    if let Some(known) = raised.iter_mut().find(is_its_cause) {
        known.finding.severity = Severity::Error;
        return;
    }
    let is_same =
        |known: &&mut PortFinding| (known.finding.code, known.finding.severity) == (finding.code, finding.severity);
    let Some(known) = raised.iter_mut().find(is_same) else {
        raised.push(PortFinding { finding, ports: vec![port] });
        return;
    };
    if !known.ports.contains(&port) {
        known.ports.push(port);
    }
    // The sentences after the first are said once, where the ports share them.
    let (first, rest) = finding.fix.split_at(finding.fix.find(". ").unwrap_or(finding.fix.len()));
    if !known.finding.fix.contains(first) {
        let start = known.finding.fix.strip_suffix(rest).unwrap_or(&known.finding.fix);
        known.finding.fix = format!("{start}; for port {port}, {first}{rest}");
    }
}

fn dead_end(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let port = way.balanced.port(way.listener.port).filter(|port| [80, 443].contains(&port.number))?;
    let cause = format!("port {} leads to {}, so every connection fails", port.number, way.behind.dead_end(port)?);
    Some(Finding::error(Code::PortNotServed, cause, "make the targetPort and the ingress's port agree"))
}

/// A database behind a plain TCP port needs no ingress, so that gets no warning.
fn unknown_ingress(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (listener, port) = (way.listener, way.listener.port);
    let Unknown(why) = way.behind.socket(way.balanced.port(port)?).err()?;
    let depends = if listener.mode.preamble().is_sent() {
        "whether it reads the PROXY header that the balancer sends"
    } else if matches!(listener.mode, Mode::Http { .. }) {
        "whether it takes the plain HTTP that the balancer sends"
    } else if way.behind.is_recognised || [80, 443].contains(&port) {
        "whether it demands a PROXY header, which the balancer does not send,"
    } else {
        return None;
    };
    let cause = format!("the ingress behind port {port} is unknown, so {depends} was not judged: {why}");
    Some(Finding::warning(
        Code::UnknownIngress,
        cause,
        "pass the ingress's workload and settings to lblab together with the Service, or run a scenario",
    ))
}

fn tls(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (listener, number) = (way.listener, way.listener.port);
    let port = way.balanced.port(number)?;
    let is_for_tls = number == 443 || port.app_protocol.as_deref() == Some("https");
    let decrypts = matches!(listener.mode, Mode::Http { .. });
    match way.receiver().map(|(ingress, socket)| (ingress.program, &socket.speaks)) {
        Some((program, Speaks::Tls(_))) if decrypts => {
            let cause = format!("the balancer sends plain HTTP from port {number} to the TLS port of {program}");
            let fix = format!("point the targetPort of {number} at the ingress's plain HTTP port");
            Some(Finding::error(Code::PlainHttpToTlsPort, cause, fix))
        }
        Some((program, Speaks::Http)) if is_for_tls && !decrypts => {
            let cause = format!(
                "the balancer passes TLS on from port {number} to a port where {program} speaks plain HTTP, so \
                 no handshake succeeds"
            );
            let fix = format!("point the targetPort of {number} at the ingress's TLS port, or end TLS at the balancer");
            Some(Finding::error(Code::TlsToPlainPort, cause, fix))
        }
        _ if listener.mode.certificate().is_some() && way.balanced.provisioned.status.is_captured() => {
            let cause = format!(
                "TLS on port {number} ends at the balancer. In-cluster clients bypass the balancer, so they meet \
                 plain HTTP"
            );
            Some(Finding::warning(Code::TlsBypassed, cause, way.balanced.provider.hairpin_cure()))
        }
        _ => None,
    }
}

fn tls_on_port_80(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let cause = "the balancer expects TLS on port 80, so plain HTTP and HTTP-01 challenges fail there";
    let fix = match way.balanced.provider {
        Provider::Hetzner => {
            "Hetzner uses one protocol for every port. Use tcp and end TLS at the ingress, or drop port 80"
        }
        _ => "make port 80 a plain port",
    };
    (way.listener.port == 80 && way.listener.mode.certificate().is_some())
        .then(|| Finding::warning(Code::TlsOnPort80, cause, fix))
}

/// <https://github.com/digitalocean/digitalocean-cloud-controller-manager/issues/573>
fn pinned_certificate(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    const KEY: &str = "service.beta.kubernetes.io/do-loadbalancer-certificate-id";
    let id = way
        .listener
        .mode
        .certificate()
        .filter(|id| way.balanced.service.annotations.get(KEY).is_some_and(|own| own == id))?;
    let cause = format!(
        "the certificate is pinned by its id {id}. A renewed certificate has a new id. If you apply this manifest \
         after a renewal, it names a certificate that is gone"
    );
    let fix = "use service.beta.kubernetes.io/do-loadbalancer-certificate-name, which a Let's Encrypt renewal keeps";
    Some(Finding::warning(Code::PinnedCertificate, cause, fix).about(KEY))
}

fn delivery(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let cause = "the balancer forwards packets that keep the balancer's address. The Service's status has no address, \
                 so no node accepts those packets";
    (matches!(way.listener.target, Target::Floating(_)) && !way.balanced.provisioned.status.is_captured())
        .then(|| Finding::error(Code::HostnameOnPassThrough, cause, "remove the hostname annotation"))
}

/// A proxying balancer may try another node, so only pass-through is known to lose these connections.
fn rollout(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (ingress, _) = way.receiver().filter(|_| way.keeps_source())?;
    let (probe, delay) = (way.listener.probe.as_ref()?, way.behind.stop_delay()?);
    let notices = probe.interval * if probe.answers_act_at_once { 1 } else { probe.fall };
    let stops =
        if delay.is_zero() { "at once".to_owned() } else { format!("after {}", humantime::format_duration(delay)) };
    let cause = format!(
        "under traffic policy Local, the balancer needs up to {} to notice by its probe that a pod is gone. But {} \
         stops {stops}, so connections fail in every rollout",
        humantime::format_duration(notices),
        ingress.program
    );
    let fix = format!(
        "give the ingress's container a preStop sleep that is longer than the probe needs, such as {} seconds",
        notices.as_secs() + 10
    );
    (delay < notices).then(|| Finding::warning(Code::StopsBeforeProbe, cause, fix))
}
