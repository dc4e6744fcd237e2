//! DigitalOcean: a proxy (`REGIONAL`) or a pass-through balancer (`REGIONAL_NETWORK`). It never sets `ipMode`.

use std::time::Duration;

use ipnet::IpNet;

use super::annotations::{Coverage, Reader, Vocabulary, go_bool};
use super::cloud::Cloud;
use super::plan::{Entrance, HttpProbe, Listener, Mode, Packets, Probe, Target};
use super::service::{Port, Service};
use super::settings::{Settings, Version};
use super::{Code, Finding, Input, Provisioned, Status, plain_proxy};
use crate::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/do-loadbalancer-",
        markers: &[""],
        simulated: "type enable-proxy-protocol hostname protocol http-ports tls-ports http2-ports tls-passthrough \
            certificate-id certificate-name redirect-http-to-https http-idle-timeout-seconds algorithm allow-rules \
            deny-rules override-health-check healthcheck-port healthcheck-protocol healthcheck-path \
            healthcheck-check-interval-seconds healthcheck-response-timeout-seconds healthcheck-unhealthy-threshold \
            healthcheck-healthy-threshold network network-stack",
        harmless: "name size-unit size-slug ip disable-lets-encrypt-dns-records sticky-sessions-cookie-name \
            sticky-sessions-cookie-ttl",
        not_simulated: "http3-port enable-backend-keepalive sticky-sessions-type",
        coverage: Coverage::Whole,
    },
    build,
    proxy_switch: "set service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: \"true\" and \
        service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL",
    hairpin_cure: "set service.beta.kubernetes.io/do-loadbalancer-hostname to a DNS name that points at the balancer",
    http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    let default = if input.settings.controller_is_before(NETWORK_BY_DEFAULT) { "REGIONAL" } else { "REGIONAL_NETWORK" };
    let kind = read.one_of("type", &["REGIONAL", "REGIONAL_NETWORK"])?.unwrap_or(default);
    let wants_proxy = read.go_bool("enable-proxy-protocol")?.unwrap_or(false);
    validate_the_rest(input.service, read)?;
    let listeners = match kind {
        "REGIONAL" => proxying(input, read, if wants_proxy { Preamble::V1 } else { Preamble::Omit })?,
        _ => passing_through(input, read, wants_proxy)?,
    };
    let mut plan = input.plan(listeners)?;
    if plan.access.allow.is_empty() {
        plan.access.allow = rules(read, "allow-rules")?;
    } else {
        read.misleads("allow-rules", "but loadBalancerSourceRanges replaces it", "keep one of the two");
    }
    plan.access.deny = rules(read, "deny-rules")?;
    let status = match read.text("hostname").filter(|name| !name.is_empty()) {
        Some(name) => Status::Hostname(name.to_lowercase()),
        None => Status::Address(None),
    };
    let write_back = vec![(ID_ANNOTATION.to_owned(), None), (read.key("type"), Some(kind.to_owned()))];
    Ok(Provisioned { plan, status, write_back })
}

fn proxying(input: &Input<'_>, read: &mut Reader<'_>, preamble: Preamble) -> Result<Vec<Listener>, Finding> {
    let probe = probe(input, read, preamble)?;
    let idle = seconds(read.number("http-idle-timeout-seconds", 30..=600)?.unwrap_or(60));
    let protocols = Protocols::read(read)?;
    let redirect = read.go_bool("redirect-http-to-https")?.unwrap_or(false);
    let listener = |port: &Port| {
        let mode = match protocols.mode(port.number, preamble, read)? {
            Mode::Http { certificate: None, .. } if redirect && port.number == 80 => Mode::RedirectToHttps,
            mode => mode,
        };
        let idle_timeout = (input.settings.assume.tcp_idle_timeout || !matches!(mode, Mode::Tcp(_))).then_some(idle);
        let probe = Some(probe.clone());
        Ok(Listener {
            port: port.number,
            entrance: Entrance::Frontend,
            mode,
            target: port.on_node(),
            probe,
            idle_timeout,
        })
    };
    let listeners: Vec<Listener> = input.service.tcp_ports().map(listener).collect::<Result<_, Finding>>()?;
    if redirect && !listeners.iter().any(|listener| listener.mode == Mode::RedirectToHttps) {
        read.misleads(
            "redirect-http-to-https",
            "but port 80 is no HTTP port",
            format!("set {}: \"80\"", read.key("http-ports")),
        );
    }
    Ok(listeners)
}

fn passing_through(input: &Input<'_>, read: &mut Reader<'_>, wants_proxy: bool) -> Result<Vec<Listener>, Finding> {
    let use_regional = format!("set {}: REGIONAL", read.key("type"));
    if wants_proxy {
        let cause = "PROXY is asked for, but the REGIONAL_NETWORK type never sends it";
        if input.settings.assume.network_type_rejects_proxy {
            return Err(
                Finding::error(Code::ProxyUnsupported, cause, use_regional).about(read.key("enable-proxy-protocol"))
            );
        }
        read.note("enable-proxy-protocol", Finding::warning(Code::ProxyUnsupported, cause, &use_regional));
    }
    for name in
        ["http-ports", "tls-ports", "http2-ports", "certificate-id", "certificate-name", "redirect-http-to-https"]
    {
        read.misleads(name, "but the REGIONAL_NETWORK type does not read it", &use_regional);
    }
    if read.text("protocol").is_some_and(|protocol| protocol != "tcp") {
        read.misleads("protocol", "but the REGIONAL_NETWORK type does not read it", &use_regional);
    }
    let probe = probe(input, read, Preamble::Omit)?;
    let listeners = input.service.tcp_ports().map(|port| Listener {
        port: port.number,
        entrance: Entrance::Frontend,
        mode: Mode::Packets(Packets { reset_when_idle: false, hairpin: true, client_affinity: false }),
        target: Target::Floating(port.number),
        probe: Some(probe.clone()),
        idle_timeout: None,
    });
    Ok(listeners.collect())
}

/// Which ports speak what.
struct Protocols<'a> {
    default: &'static str,
    http: Vec<u16>,
    tls: Vec<u16>,
    http2: Vec<u16>,
    certificate: Option<&'a str>,
    passthrough: bool,
}

impl<'a> Protocols<'a> {
    fn read(read: &mut Reader<'a>) -> Result<Self, Finding> {
        let default = read.one_of("protocol", &["tcp", "http", "https", "http2", "http3"])?.unwrap_or("tcp");
        let certificate = read.text("certificate-id").or(read.text("certificate-name")).filter(|name| !name.is_empty());
        let passthrough = read.text("tls-passthrough").map(go_bool);
        if passthrough == Some(None) {
            read.misleads("tls-passthrough", "which the provider silently reads as false", "use \"true\" or \"false\"");
        }
        let passthrough = passthrough == Some(Some(true));
        let (http, mut tls, http2) = (read.ports("http-ports")?, read.ports("tls-ports")?, read.ports("http2-ports")?);
        for (name, ports, others) in
            [("http-ports", &http, &tls), ("http-ports", &http, &http2), ("tls-ports", &tls, &http2)]
        {
            if let Some(port) = ports.iter().find(|port| others.contains(port)) {
                return Err(read.refusal(
                    name,
                    format!("has port {port}, which another list has too"),
                    "list each port once",
                ));
            }
        }
        if tls.is_empty() && (certificate.is_some() || passthrough) {
            tls.push(443);
        }
        if !passthrough && default == "http3" {
            let cause = format!("{} asks for HTTP/3, and the lab speaks HTTP/2 there", read.key("protocol"));
            read.note("protocol", Finding::warning(Code::NotSimulated, cause, "test that protocol on the real cloud"));
        }
        Ok(Self { default, http, tls, http2, certificate, passthrough })
    }

    fn mode(&self, port: u16, preamble: Preamble, read: &Reader<'_>) -> Result<Mode, Finding> {
        let lists = [("http", &self.http), ("http2", &self.http2), ("https", &self.tls)];
        let protocol = lists.iter().find(|(_, ports)| ports.contains(&port)).map_or(self.default, |(name, _)| name);
        let http = |certificate: Option<&str>| Mode::Http {
            preamble,
            certificate: certificate.map(str::to_owned),
            http2: matches!(protocol, "http2" | "http3"),
            // Its documentation gives WebSockets an hour.
            websocket_idle_timeout: Some(seconds(3600)),
        };
        match (protocol, self.certificate, self.passthrough) {
            ("tcp", ..) => Ok(Mode::Tcp(preamble)),
            ("http", ..) => Ok(http(None)),
            (_, None, true) => Ok(Mode::Tcp(preamble)),
            (_, Some(name), false) => Ok(http(Some(name))),
            _ => {
                let name =
                    ["tls-passthrough", "tls-ports", "http2-ports"].into_iter().find(|name| read.text(name).is_some());
                let cause = format!(
                    "makes port {port} an HTTPS port, which needs exactly one of a certificate and passthrough"
                );
                let fix = format!("set either {} or {}", read.key("certificate-id"), read.key("tls-passthrough"));
                Err(read.refusal(name.unwrap_or("protocol"), cause, fix))
            }
        }
    }
}

fn probe(input: &Input<'_>, read: &mut Reader<'_>, preamble: Preamble) -> Result<Probe, Finding> {
    let Input { service, settings, .. } = input;
    let mut probe = http_probe(settings, "/healthz", false);
    if read.text("override-health-check").and_then(go_bool) == Some(false) {
        read.misleads("override-health-check", "but any value turns the override on", "remove the annotation");
    }
    if read.text("override-health-check").is_some() || settings.controller_is_before(PROBES_KUBE_PROXY) {
        let path = read.text("healthcheck-path").filter(|path| !path.is_empty());
        let protocol = read.one_of("healthcheck-protocol", &["tcp", "http", "https"])?;
        probe = http_probe(settings, path.unwrap_or("/"), protocol == Some("https"));
        probe.http = probe.http.filter(|_| protocol.map_or(path.is_some(), |protocol| protocol != "tcp"));
        let find = |value: &str| service.tcp_ports().find(|port| value.parse() == Ok(port.number));
        let port = read.parsed("healthcheck-port", "one TCP port of the Service", find)?.or(service.tcp_ports().next());
        probe.target = port.map_or(Target::KubeProxy, Port::on_node);
        probe.preamble = preamble;
    } else {
        for name in ["healthcheck-port", "healthcheck-protocol", "healthcheck-path"] {
            read.misleads(
                name,
                "but it is ignored without the override",
                format!("add {}", read.key("override-health-check")),
            );
        }
        probe.target = service.node_health();
        if settings.controller_is_before(PLAIN_DEFAULT_PROBES) {
            probe.preamble = preamble;
        }
    }
    probe.interval = read.number("healthcheck-check-interval-seconds", 3..=300)?.map_or(probe.interval, seconds);
    probe.timeout = read.number("healthcheck-response-timeout-seconds", 3..=300)?.map_or(probe.timeout, seconds);
    probe.fall = read.number("healthcheck-unhealthy-threshold", 2..=10)?.unwrap_or(probe.fall);
    probe.rise = read.number("healthcheck-healthy-threshold", 2..=10)?.unwrap_or(probe.rise);
    Ok(probe)
}

fn http_probe(settings: &Settings, path: &str, tls: bool) -> Probe {
    let probe = plain_proxy::http_probe(settings, path, tls);
    let http = probe.http.clone().map(|http| HttpProbe { passing: settings.assume.passing_statuses.clone(), ..http });
    Probe { http, interval: seconds(3), timeout: seconds(5), rise: 5, fall: 3, ..probe }
}

/// Annotations that change nothing in the plan, and that can still stop the controller.
fn validate_the_rest(service: &Service, read: &mut Reader<'_>) -> Result<(), Finding> {
    let network = read.one_of("network", &["EXTERNAL", "INTERNAL"])?;
    let stack = read.one_of("network-stack", &["IPV4", "DUALSTACK"])?;
    if (network, stack) == (Some("INTERNAL"), Some("DUALSTACK")) {
        return Err(read.refusal("network-stack", "is DUALSTACK on an internal balancer", "use IPV4"));
    }
    for (name, unlike_the_lab) in
        [("network", network == Some("INTERNAL")), ("network-stack", stack == Some("DUALSTACK"))]
    {
        if unlike_the_lab {
            let cause =
                format!("{} is not simulated: the lab's balancers have one IPv4 address, open to all", read.key(name));
            read.note(name, Finding::warning(Code::NotSimulated, cause, "test its effect on the real cloud"));
        }
    }
    read.go_bool("enable-backend-keepalive")?;
    read.number("http3-port", 1..=65535)?;
    let slug = read.one_of("size-slug", &["lb-small", "lb-medium", "lb-large"])?;
    if read.number("size-unit", 1..=u32::MAX)?.is_some() && slug.is_some() {
        return Err(read.refusal("size-slug", "is set together with size-unit", "keep size-unit"));
    }
    match read.text("sticky-sessions-type") {
        Some("cookies")
            if read.text("sticky-sessions-cookie-name").is_none()
                || read.number("sticky-sessions-cookie-ttl", 0..=u32::MAX)?.is_none() =>
        {
            return Err(read.refusal("sticky-sessions-type", "is `cookies` without a cookie name and TTL", "set both"));
        }
        None | Some("none" | "cookies") => {}
        Some(_) => {
            read.misleads("sticky-sessions-type", "which the provider silently reads as none", "use cookies or none")
        }
    }
    if read.text("algorithm").is_some_and(|algorithm| algorithm != "round_robin") {
        read.misleads("algorithm", "but it is deprecated and has no effect", "remove it");
    }
    match service.annotations.get(DISOWN_ANNOTATION).map(|value| go_bool(value)) {
        Some(Some(true)) => {
            let cause =
                format!("{DISOWN_ANNOTATION} is set, so the controller leaves the balancer and the status as they are");
            Err(Finding::warning(Code::IgnoredValue, cause, "remove it to have edits applied").about(DISOWN_ANNOTATION))
        }
        Some(None) => {
            let cause = format!("{DISOWN_ANNOTATION} is no boolean, and the provider refuses it");
            Err(Finding::error(Code::RejectedValue, cause, "use \"true\" or \"false\"").about(DISOWN_ANNOTATION))
        }
        _ => Ok(()),
    }
}

fn rules(read: &Reader<'_>, name: &str) -> Result<Vec<IpNet>, Finding> {
    let rule = |rule: &str| match rule.trim().split_once(':')? {
        ("ip", address) => address.parse::<std::net::IpAddr>().ok().map(IpNet::from),
        ("cidr", range) => range.parse().ok(),
        _ => None,
    };
    let list = |value: &str| value.split_terminator(',').map(rule).collect::<Option<Vec<_>>>();
    Ok(read.parsed(name, "a list such as ip:192.0.2.1,cidr:192.0.2.0/24", list)?.unwrap_or_default())
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

const PROBES_KUBE_PROXY: Version = Version(0, 1, 51);
const PLAIN_DEFAULT_PROBES: Version = Version(0, 1, 54);
const NETWORK_BY_DEFAULT: Version = Version(0, 1, 61);
const ID_ANNOTATION: &str = "kubernetes.digitalocean.com/load-balancer-id";
const DISOWN_ANNOTATION: &str = "service.kubernetes.io/do-loadbalancer-disown";
