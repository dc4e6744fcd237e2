//! What DigitalOcean runs for a load balancer.

use std::time::Duration;

use super::resource::{ForwardingRule, Kind, LoadBalancer, Network, Protocol, Stack, range_of};
use crate::net::addresses::Families;
use crate::net::proxy_protocol::Preamble;
use crate::provider::plan::{self, Access, HttpProbe, Listener, Mode, Packets, Plan, Probe, Target};
use crate::provider::settings::Settings;
use crate::provider::{Input, plain_proxy};

pub fn plan(balancer: &LoadBalancer, input: &Input<'_>) -> Plan {
    let ranges = |rules: &[String]| rules.iter().filter_map(|rule| range_of(rule)).collect();
    Plan {
        listeners: balancer.forwarding_rules.iter().map(|rule| listener(rule, balancer, input)).collect(),
        backends: input.backends(|name| balancer.nodes.contains(name)),
        access: Access { allow: ranges(&balancer.firewall.allow), deny: ranges(&balancer.firewall.deny) },
        families: if balancer.network_stack == Stack::Dualstack { Families::Both } else { Families::V4 },
        is_internal: balancer.network == Network::Internal,
        ..Plan::default()
    }
}

pub(super) fn http_probe(settings: &Settings, path: &str, tls: bool) -> Probe {
    let probe = plain_proxy::http_probe(settings, path, tls);
    let http = probe.http.clone().map(|http| HttpProbe { passing: settings.assume.passing_statuses.clone(), ..http });
    Probe { http, interval: Duration::from_secs(3), timeout: Duration::from_secs(5), rise: 5, fall: 3, ..probe }
}

fn listener(rule: &ForwardingRule, balancer: &LoadBalancer, input: &Input<'_>) -> Listener {
    let preamble = preamble(balancer, balancer.enable_proxy_protocol);
    let mode = match rule.entry_protocol {
        _ if balancer.kind == Kind::RegionalNetwork => {
            Mode::Packets(Packets { reset_when_idle: false, hairpin: true, client_affinity: false })
        }
        Protocol::Http if balancer.redirect_http_to_https && rule.entry_port == 80 => Mode::RedirectToHttps,
        _ if rule.target_protocol == Protocol::Http => Mode::Http {
            preamble,
            certificate: rule.certificate_id.clone(),
            http2: rule.entry_protocol == Protocol::Http2,
            // Its documentation gives WebSockets an hour.
            websocket_idle_timeout: Some(Duration::from_hours(1)),
        },
        _ => Mode::Tcp(preamble),
    };
    let (target, has_timeout) = match mode {
        Mode::Packets(_) => (Target::Floating(rule.target_port), false),
        Mode::Tcp(_) => (input.service.on_node(rule.target_port), input.settings.assume.tcp_idle_timeout),
        _ => (input.service.on_node(rule.target_port), true),
    };
    let is_udp = matches!(rule.entry_protocol, Protocol::Udp | Protocol::Http3);
    Listener {
        protocol: if is_udp { plan::Protocol::Udp } else { plan::Protocol::Tcp },
        idle_timeout: (has_timeout && !is_udp)
            .then_some(Duration::from_secs(balancer.http_idle_timeout_seconds.unwrap_or(60))),
        ..Listener::tcp(rule.entry_port, mode, target, Some(probe(balancer, input)))
    }
}

fn probe(balancer: &LoadBalancer, input: &Input<'_>) -> Probe {
    let check = &balancer.health_check;
    let path = if check.path.is_empty() { "/" } else { &check.path };
    let probe = http_probe(input.settings, path, check.protocol == Protocol::Https);
    Probe {
        target: input.service.on_node(check.port),
        http: probe.http.filter(|_| check.protocol != Protocol::Tcp),
        preamble: preamble(balancer, check.proxy_protocol == Some(true)),
        interval: Duration::from_secs(check.check_interval_seconds.unsigned_abs()),
        timeout: Duration::from_secs(check.response_timeout_seconds.unsigned_abs()),
        rise: check.healthy_threshold as u32,
        fall: check.unhealthy_threshold as u32,
        answers_act_at_once: false,
    }
}

fn preamble(balancer: &LoadBalancer, is_asked_for: bool) -> Preamble {
    if is_asked_for && balancer.kind == Kind::Regional { Preamble::V1 } else { Preamble::Omit }
}
