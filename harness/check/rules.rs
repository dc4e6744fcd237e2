//! Where what a cloud builds and what the ingress expects do not meet.

use ipnet::IpNet;

use super::receiver::{Expects, Receiver};
use crate::provider::plan::{Entrance, Listener, Mode, Probe, Target};
use crate::provider::service::{Service, TrafficPolicy};
use crate::provider::{Code, Finding, Provider, Provisioned, Severity};

pub struct PortRules<'a> {
    pub provider: Provider,
    pub service: &'a Service,
    pub provisioned: &'a Provisioned,
    /// By Service port.
    pub receivers: &'a [(u16, Receiver<'a>)],
    /// False where the pods are not in the input.
    pub pods_stop_at_once: bool,
    pub has_catch_all: bool,
    pub self_check_is_safe: bool,
}

impl PortRules<'_> {
    /// Adds to the provider's findings. Ports with the same trouble share one finding.
    pub fn judge(&self, findings: &mut Vec<Finding>) {
        let listeners = &self.provisioned.plan.listeners;
        // With Private Link, the private endpoint is the way in that the ingress is set up for.
        let has_endpoint = listeners.iter().any(|listener| listener.entrance == Entrance::PrivateEndpoint);
        let used = |listener: &&Listener| has_endpoint == (listener.entrance == Entrance::PrivateEndpoint);
        for listener in listeners.iter().filter(used).filter(|listener| listener.mode != Mode::RedirectToHttps) {
            let found = [
                self.header(listener),
                self.hairpin(listener),
                self.tls(listener),
                self.delivery(listener),
                self.probe(listener),
                self.rollout(listener),
            ];
            for finding in found.into_iter().flatten() {
                let cause_is_known = findings
                    .iter()
                    .position(|known| (known.code, finding.code) == (Code::ProxyUnsupported, Code::ProxyNotSent));
                match cause_is_known {
                    Some(known) => findings[known].severity = Severity::Error,
                    None if findings
                        .iter()
                        .any(|known| (known.code, known.severity) == (finding.code, finding.severity)) => {}
                    None => findings.push(finding),
                }
            }
        }
    }

    fn header(&self, listener: &Listener) -> Option<Finding> {
        let Receiver { program, proxy, proxy_on, proxy_off, .. } = self.receiver(listener.port)?;
        let (preamble, port) = (listener.mode.preamble(), listener.port);
        match (preamble.is_sent(), proxy) {
            (true, Expects::NoHeader) => {
                let cause =
                    format!("port {port} sends {preamble} and {program} does not expect it, so every request gets 400");
                Some(self.about_proxy(Finding::error(Code::ProxyNotExpected, cause, proxy_on)))
            }
            (false, Expects::Header) => {
                let cause = format!(
                    "{program} demands a PROXY header and port {port} sends none, so every connection is closed"
                );
                Some(self.about_proxy(Finding::error(
                    Code::ProxyNotSent,
                    cause,
                    format!("{}, or {proxy_off}", self.provider.proxy_switch()),
                )))
            }
            (true, Expects::Either { trusted })
                if self.service.policy == TrafficPolicy::Cluster && !trusted.is_empty() =>
            {
                let is_one_host = |entry: &String| {
                    entry
                        .parse::<IpNet>()
                        .map_or(!entry.contains('/'), |range| range.prefix_len() == range.max_prefix_len())
                };
                let cause = format!(
                    "{program} believes the header only from {}, but under traffic policy Cluster it arrives from a node, so the client's address is lost",
                    trusted.join(", ")
                );
                let finding = Finding::error(
                    Code::ProxyUntrusted,
                    cause,
                    format!("{proxy_on}, or set externalTrafficPolicy: Local"),
                );
                // Several single addresses may be a list of the nodes.
                let severity = if trusted.len() == 1 { Severity::Error } else { Severity::Warning };
                trusted.iter().all(is_one_host).then_some(Finding { severity, ..finding })
            }
            _ => None,
        }
    }

    fn hairpin(&self, listener: &Listener) -> Option<Finding> {
        if !(listener.mode.preamble().is_sent()
            && listener.entrance == Entrance::Frontend
            && self.provisioned.status.is_captured())
        {
            return None;
        }
        let bypass = "kube-proxy takes in-cluster traffic for the balancer's address straight to the pods, without the PROXY header";
        let (severity, effect) = match self.receiver(listener.port).map(|receiver| &receiver.proxy) {
            Some(Expects::Header) if self.self_check_is_safe => {
                (Severity::Warning, "certificates are safe, but other in-cluster clients fail")
            }
            Some(Expects::Header) => {
                (Severity::Error, "the ingress drops it, so cert-manager's HTTP-01 self check never passes")
            }
            None => {
                (Severity::Warning, "if the ingress demands the header, cert-manager's HTTP-01 self check never passes")
            }
            Some(_) => return None,
        };
        let finding = Finding::error(Code::ProxyHairpin, format!("{bypass}: {effect}"), self.provider.hairpin_cure());
        Some(self.about_proxy(Finding { severity, ..finding }))
    }

    fn tls(&self, listener: &Listener) -> Option<Finding> {
        let port = listener.port;
        match self.receiver(port) {
            Some(receiver) if receiver.tls && matches!(listener.mode, Mode::Http { .. }) => {
                let cause =
                    format!("the balancer sends plain HTTP from port {port} to the TLS port of {}", receiver.program);
                Some(Finding::error(
                    Code::PlainHttpToTlsPort,
                    cause,
                    format!("point the targetPort of {port} at the ingress's plain HTTP port"),
                ))
            }
            _ if listener.mode.certificate().is_some() && self.provisioned.status.is_captured() => {
                let cause = format!(
                    "TLS on port {port} ends at the balancer, which in-cluster clients bypass: they meet plain HTTP"
                );
                Some(Finding::warning(Code::TlsBypassed, cause, self.provider.hairpin_cure()))
            }
            _ => None,
        }
    }

    fn delivery(&self, listener: &Listener) -> Option<Finding> {
        let cause =
            "the balancer forwards packets addressed to itself, and with no address in the status no node accepts them";
        (matches!(listener.target, Target::Floating(_)) && !self.provisioned.status.is_captured())
            .then(|| Finding::error(Code::HostnameOnPassThrough, cause, "remove the hostname annotation"))
    }

    fn probe(&self, listener: &Listener) -> Option<Finding> {
        let probe = listener.probe.as_ref()?;
        let http = probe.http.as_ref()?;
        let fails = |code: Code, why: String, fix: String| {
            Some(Finding::error(code, format!("the probe ({probe}) {why}, so no node gets traffic"), fix))
        };
        let service_port = match probe.target {
            Target::KubeProxy | Target::HealthCheckNodePort(_) if probe.preamble.is_sent() => {
                let fix = "upgrade the cloud controller, or point the probe at a port of the ingress";
                return fails(
                    Code::ProbeGetsProxy,
                    "gets 400 from kube-proxy, which cannot read the header".to_owned(),
                    fix.to_owned(),
                );
            }
            Target::NodePort { service_port, .. } => service_port,
            _ => return None,
        };
        let receiver = self.receiver(service_port).filter(|receiver| understands(receiver, probe))?;
        let program = receiver.program;
        if receiver.tls != http.tls.is_some() && program == "nginx" {
            let speaks = if receiver.tls { "https" } else { "http" };
            return fails(
                Code::ProbeWillFail,
                format!("meets a port where {program} speaks {speaks}"),
                format!("make the probe {speaks} or tcp"),
            );
        }
        let answers = receiver.answers.as_ref().filter(|_| !self.has_catch_all && http.host.is_none())?;
        if answers.healthy_path == Some(&http.path) || http.passes(answers.otherwise) {
            return None;
        }
        let fix = match (answers.healthy_path, self.provider) {
            (Some(path), Provider::Azure) => {
                format!("set service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path: {path}")
            }
            (Some(path), _) => format!("set the probe's path to {path}"),
            (None, _) => "make the probe tcp, by its annotation or by removing appProtocol".to_owned(),
        };
        fails(Code::ProbeWillFail, format!("gets {} from {program}", answers.otherwise), fix)
    }

    /// A proxying balancer may try another node, so only pass-through is known to lose these connections.
    fn rollout(&self, listener: &Listener) -> Option<Finding> {
        let program = self.receiver(listener.port).filter(|_| self.pods_stop_at_once)?.program;
        let cause = format!(
            "under traffic policy Local only the probe notices that a pod is gone, and {program} stops at once, so connections fail in every rollout"
        );
        let fix = "give its container a preStop sleep that outlasts the probe, such as 15 seconds";
        (self.service.policy != TrafficPolicy::Cluster && matches!(listener.mode, Mode::Packets(_)))
            .then(|| Finding::warning(Code::StopsBeforeProbe, cause, fix))
    }

    fn receiver(&self, port: u16) -> Option<&Receiver<'_>> {
        self.receivers.iter().find(|(number, _)| *number == port).map(|(_, receiver)| receiver)
    }

    fn about_proxy(&self, finding: Finding) -> Finding {
        let is_switch = |key: &&String| key.contains("proxy-protocol") || key.contains("proxyprotocol");
        Finding { annotation: self.service.annotations.keys().find(is_switch).cloned(), ..finding }
    }
}

/// Where it does not, connections have the same trouble, and the finding on them says so.
fn understands(receiver: &Receiver<'_>, probe: &Probe) -> bool {
    receiver.proxy != if probe.preamble.is_sent() { Expects::NoHeader } else { Expects::Header }
}
