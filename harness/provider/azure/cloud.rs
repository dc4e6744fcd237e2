//! What Azure runs for a Service's rules.

use std::time::Duration;

use ipnet::IpNet;

use super::resource::{self, Distribution, Frontend, LoadBalancer, ProbeProtocol, Rule, Transport};
use crate::net::pki::Profile;
use crate::net::proxy_protocol::{Extras, Preamble};
use crate::provider::Input;
use crate::provider::plan::{
    Access, Entrance, HttpProbe, Listener, Mode, Packets, Plan, Probe, ProbeTls, Protocol, Target,
};
use crate::provider::settings::Settings;

pub fn plan(balancer: &LoadBalancer, input: &Input<'_>) -> Plan {
    let mut listeners = Vec::new();
    for rule in &balancer.rules {
        let ports = match rule.protocol {
            _ if rule.frontend_port == 0 => {
                input.service.ports.iter().map(|port| (port.number, port.protocol)).collect()
            }
            Transport::Tcp => vec![(rule.frontend_port, Protocol::Tcp)],
            Transport::Udp => vec![(rule.frontend_port, Protocol::Udp)],
            Transport::All => vec![(rule.frontend_port, Protocol::Sctp)],
        };
        for (port, protocol) in ports {
            let mut frontend = Listener { protocol, ..listener(port, rule, balancer, input) };
            if protocol == Protocol::Udp {
                frontend.idle_timeout = Some(UDP_IDLE_TIMEOUT);
            }
            let endpoint = private_endpoint(&frontend, balancer, input);
            listeners.extend([frontend].into_iter().chain(endpoint));
        }
    }
    let backends = input.backends(|name| balancer.nodes.contains(name));
    let (access, is_internal) = (access(balancer, input), matches!(balancer.frontend, Frontend::Internal { .. }));
    Plan { listeners, backends, access, families: balancer.families, is_internal, ..Plan::default() }
}

pub(super) fn http_probe(_: &Settings, path: &str, tls: bool) -> Probe {
    let tls = tls.then_some(ProbeTls::Judged(Profile::Azure));
    Probe {
        target: Target::KubeProxy,
        http: Some(HttpProbe { path: path.to_owned(), host: None, tls, passing: vec!["200".to_owned()] }),
        preamble: Preamble::Omit,
        interval: Duration::from_secs(5),
        timeout: Duration::from_secs(5),
        rise: 2,
        fall: 2,
        answers_act_at_once: true,
    }
}

fn listener(port: u16, rule: &Rule, balancer: &LoadBalancer, input: &Input<'_>) -> Listener {
    let packets = Packets {
        reset_when_idle: rule.enable_tcp_reset,
        hairpin: matches!(balancer.frontend, Frontend::Public { .. }),
        client_affinity: rule.load_distribution == Distribution::SourceIp,
    };
    let target = if rule.is_floating { Target::Floating(port) } else { input.service.on_node(rule.backend_port) };
    let probe = rule.probe.as_ref().map(|one| Probe { preamble: preamble(balancer), ..probe(one, input) });
    let idle_timeout = Some(Duration::from_mins(rule.idle_timeout_in_minutes.into()));
    Listener { idle_timeout, ..Listener::tcp(port, Mode::Packets(packets), target, probe) }
}

fn private_endpoint(frontend: &Listener, balancer: &LoadBalancer, input: &Input<'_>) -> Option<Listener> {
    balancer.private_link.as_ref().filter(|_| frontend.protocol == Protocol::Tcp)?;
    Some(Listener {
        entrance: Entrance::PrivateEndpoint,
        mode: Mode::Tcp(preamble(balancer)),
        target: input.service.tcp_ports().find(|port| port.number == frontend.port)?.on_node(),
        idle_timeout: Some(Duration::from_secs(300)),
        ..frontend.clone()
    })
}

fn preamble(balancer: &LoadBalancer) -> Preamble {
    match balancer.private_link.as_ref().is_some_and(|link| link.sends_proxy) {
        true => Preamble::V2(Extras { checksum: false, link_id: Some(LINK_ID) }),
        false => Preamble::Omit,
    }
}

fn probe(wanted: &resource::Probe, input: &Input<'_>) -> Probe {
    let path = wanted.request_path.as_deref().filter(|path| !path.is_empty()).unwrap_or("/");
    let probe = http_probe(input.settings, path, wanted.protocol == ProbeProtocol::Https);
    let (is_http, interval) =
        (wanted.protocol != ProbeProtocol::Tcp, Duration::from_secs(wanted.interval_in_seconds.into()));
    Probe {
        target: input.service.on_node(wanted.port),
        http: probe.http.filter(|_| is_http),
        interval,
        timeout: if is_http { interval.min(Duration::from_secs(30)) } else { interval },
        rise: wanted.probe_threshold,
        fall: wanted.probe_threshold,
        answers_act_at_once: is_http,
        ..probe
    }
}

/// The nodes stand for the virtual network. An internal frontend that lists nobody admits whoever can reach it. A
/// service tag is not simulated, and admits everyone too.
fn access(balancer: &LoadBalancer, input: &Input<'_>) -> Access {
    let security = &balancer.security;
    let ranges: Result<Vec<IpNet>, _> = security.allowed.iter().map(|source| source.parse()).collect();
    let is_internal = matches!(balancer.frontend, Frontend::Internal { .. });
    let Ok(mut allow) = ranges else { return Access::default() };
    if is_internal && allow.is_empty() && !security.denies_the_rest {
        return Access::default();
    }
    if !security.denies_the_rest {
        let nodes = input.nodes.iter().flat_map(|node| node.backend.addresses());
        allow.extend(nodes.filter(|address| !address.is_loopback()).map(IpNet::from));
    }
    if allow.is_empty() { Access::nobody() } else { Access { allow, deny: Vec::new() } }
}

/// The annotation sets that of TCP alone.
const UDP_IDLE_TIMEOUT: Duration = Duration::from_mins(4);
const LINK_ID: u32 = 0x1234_5678;
