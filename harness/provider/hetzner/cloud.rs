//! What Hetzner runs for a load balancer.

use std::time::Duration;

use super::resource::{HealthCheck, LoadBalancer, Protocol, Service};
use crate::net::addresses::Families;
use crate::net::proxy_protocol::Preamble;
use crate::provider::plan::{Algorithm, HttpProbe, Listener, Mode, Plan, Probe};
use crate::provider::settings::{ProxyVersion, Settings};
use crate::provider::{Input, plain_proxy};

pub fn plan(balancer: &LoadBalancer, input: &Input<'_>) -> Plan {
    let mut listeners: Vec<Listener> = balancer.services.iter().map(|service| listener(service, input)).collect();
    let redirecting =
        balancer.services.iter().position(|one| one.protocol == Protocol::Https && one.http.redirect_http);
    if let Some(index) = redirecting.filter(|_| listeners.iter().all(|listener| listener.port != 80)) {
        listeners.push(Listener { port: 80, mode: Mode::RedirectToHttps, ..listeners[index].clone() });
    }
    Plan {
        listeners,
        backends: input.backends(|name| balancer.targets.iter().any(|target| target.node == *name)),
        algorithm: if balancer.algorithm == "least_connections" {
            Algorithm::LeastConnections
        } else {
            Algorithm::RoundRobin
        },
        // `ipv6-disabled` takes the address out of the status, and not off the balancer.
        families: if balancer.is_public { Families::Both } else { Families::V4 },
        is_internal: !balancer.is_public,
        ..Plan::default()
    }
}

pub(super) fn http_probe(settings: &Settings, path: &str, tls: bool) -> Probe {
    let (interval, timeout) = (Duration::from_secs(15), Duration::from_secs(10));
    Probe { interval, timeout, rise: 3, fall: 3, ..plain_proxy::http_probe(settings, path, tls) }
}

fn listener(service: &Service, input: &Input<'_>) -> Listener {
    let assume = &input.settings.assume;
    let preamble = match (service.proxyprotocol, assume.proxy_version) {
        (false, _) => Preamble::Omit,
        (true, ProxyVersion::V1) => Preamble::V1,
        (true, ProxyVersion::V2) => Preamble::PLAIN_V2,
    };
    let mode = match service.protocol {
        Protocol::Tcp => Mode::Tcp(preamble),
        Protocol::Http => Mode::http(preamble, None),
        Protocol::Https => {
            let (certificate, http2) = (service.http.certificates.first().cloned(), assume.https_offers_http2);
            Mode::Http { preamble, certificate, http2, websocket_idle_timeout: None }
        }
    };
    let probe = Probe { preamble: input.settings.probe_preamble(preamble), ..probe(&service.health_check, input) };
    let has_timeout = service.protocol != Protocol::Tcp || assume.tcp_idle_timeout;
    Listener {
        idle_timeout: has_timeout.then_some(Duration::from_secs(service.http.timeout_idle.unsigned_abs())),
        ..Listener::tcp(service.listen_port, mode, input.service.on_node(service.destination_port), Some(probe))
    }
}

fn probe(check: &HealthCheck, input: &Input<'_>) -> Probe {
    let path = if check.http.path.is_empty() { "/" } else { &check.http.path };
    let probe = http_probe(input.settings, path, check.http.tls);
    let host = Some(check.http.domain.clone()).filter(|domain| !domain.is_empty());
    let http = probe.http.map(|http| HttpProbe { host, passing: check.http.status_codes.clone(), ..http });
    let threshold = check.retries.max(1) as u32;
    Probe {
        target: input.service.on_node(check.port as u16),
        http: http.filter(|_| check.protocol != Protocol::Tcp),
        interval: Duration::from_secs(check.interval.unsigned_abs()),
        timeout: Duration::from_secs(check.timeout.unsigned_abs()),
        rise: threshold,
        fall: threshold,
        ..probe
    }
}
