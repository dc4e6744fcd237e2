//! Hetzner: a proxy to the nodePorts. Its controller never reads the traffic policy.

use std::time::Duration;

use super::annotations::{Coverage, Reader, Vocabulary};
use super::cloud::Cloud;
use super::plan::{Algorithm, Entrance, HttpProbe, Listener, Mode, Probe, Target};
use super::selector::Selector;
use super::service::Port;
use super::settings::{ProxyVersion, Settings, Version};
use super::{Code, Finding, Input, Provisioned, Status, plain_proxy};
use crate::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "load-balancer.hetzner.cloud/",
        markers: &[""],
        simulated: "uses-proxyprotocol hostname protocol algorithm-type node-selector http-certificates \
            http-redirect-http http-timeout-idle health-check-protocol health-check-port health-check-interval \
            health-check-timeout health-check-retries health-check-http-path health-check-http-domain \
            health-check-http-validate-certificate http-status-codes certificate-type",
        harmless: "id name type location network-zone ipv4 ipv6 ipv4-rdns ipv6-rdns ipv6-disabled use-private-ip \
            disable-private-ingress private-ipv4 private-subnet-ip-range http-cookie-name http-cookie-lifetime \
            http-managed-certificate-name http-managed-certificate-acme-staging",
        not_simulated: "disable-public-network http-sticky-sessions http-managed-certificate-domains",
        coverage: Coverage::Whole,
    },
    build,
    proxy_switch: "set load-balancer.hetzner.cloud/uses-proxyprotocol: \"true\"",
    hairpin_cure: "set load-balancer.hetzner.cloud/hostname to a DNS name that points at the balancer; with PROXY, \
        controller v1.21.0 and later need none",
    http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    validate_the_rest(read)?;
    let asked = read.go_bool("uses-proxyprotocol")?;
    let preamble = preamble(input, asked);
    let protocol = read.one_of_any_case("protocol", &["tcp", "http", "https"])?.unwrap_or("tcp");
    let http = |certificate: Option<String>| {
        let http2 = certificate.is_some() && input.settings.assume.https_offers_http2;
        Mode::Http { preamble, certificate, http2, websocket_idle_timeout: None }
    };
    let mode = match protocol {
        "tcp" => Mode::Tcp(preamble),
        "http" => http(None),
        _ => http(Some(certificate(read)?)),
    };
    let idle = read.go_duration("http-timeout-idle", 30..=300)?.unwrap_or(Duration::from_secs(50));
    let idle_timeout = (protocol != "tcp" || input.settings.assume.tcp_idle_timeout).then_some(idle);
    let mut listeners = Vec::new();
    for port in input.service.tcp_ports() {
        let probe =
            Probe { preamble: input.settings.probe_preamble(preamble), ..probe(input.settings, read, port, protocol)? };
        let (mode, probe) = (mode.clone(), Some(probe));
        listeners.push(Listener {
            port: port.number,
            entrance: Entrance::Frontend,
            mode,
            target: port.on_node(),
            probe,
            idle_timeout,
        });
    }
    if read.go_bool("http-redirect-http")? == Some(true) {
        match listeners.first().filter(|_| protocol == "https" && listeners.iter().all(|listener| listener.port != 80))
        {
            Some(first) => listeners.push(Listener { port: 80, mode: Mode::RedirectToHttps, ..first.clone() }),
            None => read.misleads(
                "http-redirect-http",
                "but it needs the protocol https, with port 80 left free",
                "change those, or remove it",
            ),
        }
    }

    let mut plan = input.plan(listeners)?;
    if !std::mem::take(&mut plan.access.allow).is_empty() {
        let cause = "loadBalancerSourceRanges is set, and Hetzner's balancer has no source filter";
        read.note("uses-proxyprotocol", Finding::warning(Code::IgnoredValue, cause, "filter at the ingress"));
    }
    if read.one_of_any_case("algorithm-type", &["round_robin", "least_connections"])? == Some("least_connections") {
        plan.algorithm = Algorithm::LeastConnections;
    }
    if let Some(selector) = read.parsed("node-selector", "a label selector", Selector::parse)? {
        plan.backends =
            input.nodes.iter().filter(|node| selector.matches(&node.labels)).map(|node| node.backend.clone()).collect();
    }
    let status = match read.text("hostname") {
        Some(name) => Status::Hostname(name.to_owned()),
        None if input.settings.controller_is_before(SETS_IP_MODE) => Status::Address(None),
        None => Status::proxy_if(asked == Some(true)),
    };
    Ok(Provisioned::new(plan, status))
}

/// The controller sends no value for a missing annotation, so the balancer keeps what it had.
fn preamble(input: &Input<'_>, asked: Option<bool>) -> Preamble {
    let assume = &input.settings.assume;
    let had =
        input.previous.is_some_and(|plan| plan.listeners.iter().any(|listener| listener.mode.preamble().is_sent()));
    match (asked.unwrap_or(had && assume.absent_annotation_keeps_proxy), assume.proxy_version) {
        (false, _) => Preamble::Omit,
        (true, ProxyVersion::V1) => Preamble::V1,
        (true, ProxyVersion::V2) => Preamble::PLAIN_V2,
    }
}

fn certificate(read: &mut Reader<'_>) -> Result<String, Finding> {
    let source = match read.text("certificate-type") {
        Some("managed") => "http-managed-certificate-domains",
        None | Some("uploaded") => "http-certificates",
        Some(_) => {
            read.misleads(
                "certificate-type",
                "which the provider silently reads as uploaded",
                "use managed or uploaded",
            );
            "http-certificates"
        }
    };
    let first = read.text(source).and_then(|list| list.split(',').next());
    first
        .map(str::to_owned)
        .ok_or_else(|| read.refusal("protocol", "is https, with no certificate", format!("set {}", read.key(source))))
}

fn probe(
    settings: &Settings,
    read: &mut Reader<'_>,
    port: &Port,
    listener_protocol: &'static str,
) -> Result<Probe, Finding> {
    let number = read.number("health-check-port", 1..=65535)?;
    let interval = read.go_duration("health-check-interval", 3..=60)?;
    let timeout = read.go_duration("health-check-timeout", 1..=60)?;
    let retries = read.number("health-check-retries", 0..=5)?;
    let is_customised = number.is_some() || interval.is_some() || timeout.is_some() || retries.is_some();
    let protocol = match read.one_of_any_case("health-check-protocol", &["tcp", "http", "https"])? {
        Some("https") => {
            let fix = format!("use http, and set {}: \"true\"", read.key("health-check-http-validate-certificate"));
            return Err(read.refusal("health-check-protocol", "is https, which Hetzner's API does not have", fix));
        }
        Some(protocol) => protocol,
        None if is_customised => listener_protocol,
        None => "tcp",
    };
    let tls = read.go_bool("health-check-http-validate-certificate")?.unwrap_or(false);
    let mut probe = http_probe(settings, read.text("health-check-http-path").unwrap_or("/"), tls);
    probe.http = probe.http.filter(|_| protocol != "tcp").map(|http| HttpProbe {
        host: read.text("health-check-http-domain").map(str::to_owned),
        passing: read
            .text("http-status-codes")
            .map_or(http.passing.clone(), |codes| codes.split(',').map(str::to_owned).collect()),
        ..http
    });
    if probe.http.is_none() {
        for name in ["health-check-http-path", "health-check-http-domain", "http-status-codes"] {
            read.misleads(
                name,
                "but the probe is TCP and ignores it",
                format!("set {}: http", read.key("health-check-protocol")),
            );
        }
    }
    let threshold = retries.unwrap_or(probe.rise).max(1);
    Ok(Probe {
        target: number.map_or(port.on_node(), |number| Target::Port(number as u16)),
        interval: interval.unwrap_or(probe.interval),
        timeout: timeout.unwrap_or(probe.timeout),
        rise: threshold,
        fall: threshold,
        ..probe
    })
}

fn http_probe(settings: &Settings, path: &str, tls: bool) -> Probe {
    let (interval, timeout) = (Duration::from_secs(15), Duration::from_secs(10));
    Probe { interval, timeout, rise: 3, fall: 3, ..plain_proxy::http_probe(settings, path, tls) }
}

/// A missing location is no error here: the controller may have a default.
fn validate_the_rest(read: &Reader<'_>) -> Result<(), Finding> {
    for name in
        ["ipv6-disabled", "disable-public-network", "disable-private-ingress", "use-private-ip", "http-sticky-sessions"]
    {
        read.go_bool(name)?;
    }
    read.go_duration("http-cookie-lifetime", 0..=u32::MAX.into())?;
    if ["location", "network-zone"].iter().all(|name| read.text(name).is_some_and(|value| !value.is_empty())) {
        return Err(read.refusal("network-zone", "is set together with location", "keep one of the two"));
    }
    Ok(())
}

const SETS_IP_MODE: Version = Version(1, 21, 0);
