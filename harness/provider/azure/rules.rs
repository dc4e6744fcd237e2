//! The load balancing rules and probes that the controller makes of a Service's ports.

use super::resource::{Distribution, Probe, ProbeProtocol, Rule, Transport};
use super::{
    HA_PORTS, INTERNAL, NO_FLOATING_IP, NO_TCP_RESET, PORT_MOVES_LOCAL_PROBES, PRIVATE_LINK, PROBES_BY_PORT, PROXY,
    PROXY_MOVES_LOCAL_PROBES, is_on, shares_a_probe,
};
use crate::provider::annotations::Reader;
use crate::provider::plan::{Protocol, Target};
use crate::provider::service::{Port, TrafficPolicy};
use crate::provider::{Code, Finding, Input};

pub fn all(input: &Input<'_>, read: &Reader<'_>) -> Result<Vec<Rule>, Finding> {
    let of_nodes = node_probe(input, read)?;
    if has_ha_ports(read) {
        // The first port whose annotations can be read gives the one probe.
        let probe = of_nodes.or_else(|| input.service.tcp_ports().find_map(|port| port_probe(port, input, read).ok()));
        return Ok(vec![Rule {
            probe,
            enable_tcp_reset: !is_on(read, NO_TCP_RESET),
            ..rule(0, Transport::All, input, read)?
        }]);
    }
    let mut rules = Vec::new();
    for port in input.service.ports.iter().filter(|port| !is_on(read, &format!("port_{}_no_lb_rule", port.number))) {
        let transport = match port.protocol {
            Protocol::Tcp => Transport::Tcp,
            Protocol::Udp => Transport::Udp,
            Protocol::Sctp if is_on(read, INTERNAL) => Transport::All,
            Protocol::Sctp => {
                let cause = format!("port {} is SCTP, which only an internal balancer has", port.number);
                return Err(Finding::error(
                    Code::RejectedValue,
                    cause,
                    format!("set {}: \"true\"", read.key(INTERNAL)),
                ));
            }
        };
        let mut rule = rule(port.number, transport, input, read)?;
        rule.probe = match &of_nodes {
            _ if is_on(read, &format!("port_{}_no_probe_rule", port.number)) => None,
            _ if port.protocol != Protocol::Tcp => of_nodes.clone(),
            Some(_) if !can_move(port, input, read) => of_nodes.clone(),
            _ => Some(port_probe(port, input, read)?),
        };
        if is_on(read, NO_FLOATING_IP) {
            (rule.backend_port, rule.is_floating) = (port.node_port, false);
        }
        rules.push(rule);
    }
    rules.sort_by_key(Rule::order);
    Ok(rules)
}

/// The controller compares the TCP reset of TCP rules only, so an edit of that alone does not reach HA ports.
pub fn keep_unnoticed(wanted: &mut [Rule], live: &[Rule]) {
    for rule in wanted.iter_mut().filter(|rule| rule.protocol == Transport::All) {
        let unchanged = Rule { enable_tcp_reset: !rule.enable_tcp_reset, ..rule.clone() };
        if live.contains(&unchanged) {
            *rule = unchanged;
        }
    }
}

pub fn has_ha_ports(read: &Reader<'_>) -> bool {
    is_on(read, INTERNAL) && is_on(read, HA_PORTS)
}

pub fn own(port: u16, setting: &str) -> String {
    format!("port_{port}_health-probe_{setting}")
}

pub fn wide(setting: &str) -> String {
    format!("azure-load-balancer-health-probe-{setting}")
}

fn rule(port: u16, protocol: Transport, input: &Input<'_>, read: &Reader<'_>) -> Result<Rule, Finding> {
    Ok(Rule {
        protocol,
        frontend_port: port,
        backend_port: port,
        is_floating: true,
        idle_timeout_in_minutes: number(read, "azure-load-balancer-tcp-idle-timeout", 4..=100)?.unwrap_or(4),
        enable_tcp_reset: protocol == Transport::Tcp && !is_on(read, NO_TCP_RESET),
        load_distribution: if input.service.client_affinity { Distribution::SourceIp } else { Distribution::Default },
        probe: None,
    })
}

/// The probe that asks kube-proxy, where all ports share one.
fn node_probe(input: &Input<'_>, read: &Reader<'_>) -> Result<Option<Probe>, Finding> {
    let sends_proxy = is_on(read, PRIVATE_LINK) && is_on(read, PROXY);
    let (port, (interval_in_seconds, probe_threshold)) = match input.service.policy {
        TrafficPolicy::Local { .. } if sends_proxy && !input.is_before(PROXY_MOVES_LOCAL_PROBES) => return Ok(None),
        TrafficPolicy::Local { health_check_node_port: port } => (port, pace(port, read)?),
        TrafficPolicy::Cluster if shares_a_probe(input) => (Target::KubeProxy.number(), (5, 2)),
        TrafficPolicy::Cluster => return Ok(None),
    };
    let request_path = Some("/healthz".to_owned());
    Ok(Some(Probe { protocol: ProbeProtocol::Http, port, request_path, interval_in_seconds, probe_threshold }))
}

/// Whether a port has a probe of its own in the place of kube-proxy's.
fn can_move(port: &Port, input: &Input<'_>, read: &Reader<'_>) -> bool {
    input.service.policy != TrafficPolicy::Cluster
        && !input.is_before(PORT_MOVES_LOCAL_PROBES)
        && read.text(&own(port.number, "port")).is_some()
}

fn port_probe(port: &Port, input: &Input<'_>, read: &Reader<'_>) -> Result<Probe, Finding> {
    let ports = &input.service.ports;
    let on_node = |value: &str| match value.parse::<i32>() {
        Ok(number) => {
            let number = u16::try_from(number).ok()?;
            Some(ports.iter().find(|one| one.number == number).map_or(number, |one| one.node_port))
        }
        Err(_) => ports.iter().find(|one| one.name.eq_ignore_ascii_case(value)).map(|one| one.node_port),
    };
    let (chosen, own_protocol) = match input.is_before(PROBES_BY_PORT) {
        true => (None, None),
        false => (
            read.parsed(&own(port.number, "port"), "the name or number of a port", on_node)?,
            read.text(&own(port.number, "protocol")),
        ),
    };
    let protocol = own_protocol.or(port.app_protocol.as_deref()).or(read.text(&wide("protocol")));
    let protocol = match &*protocol.unwrap_or_default().trim().to_lowercase() {
        "http" => ProbeProtocol::Http,
        "https" => ProbeProtocol::Https,
        _ => ProbeProtocol::Tcp,
    };
    let path = read.text(&own(port.number, "request-path")).or(read.text(&wide("request-path"))).unwrap_or("/");
    let request_path = (protocol != ProbeProtocol::Tcp).then(|| path.to_owned());
    let (interval_in_seconds, probe_threshold) = pace(port.number, read)?;
    Ok(Probe { protocol, port: chosen.unwrap_or(port.node_port), request_path, interval_in_seconds, probe_threshold })
}

/// The interval in seconds, and the number of probes.
fn pace(port: u16, read: &Reader<'_>) -> Result<(u32, u32), Finding> {
    let source =
        |setting: &str| Some(own(port, setting)).filter(|name| read.text(name).is_some()).unwrap_or(wide(setting));
    let (of_interval, of_count) = (source("interval"), source("num-of-probe"));
    let (interval, count) = (number(read, &of_interval, 5..=119)?, number(read, &of_count, 2..=119)?);
    let seconds = interval.unwrap_or(5) * count.unwrap_or(2);
    if seconds >= 120 {
        let cause = format!("makes the interval times the number of probes {seconds} seconds, which must be under 120");
        return Err(read.refusal(
            if interval.is_some() { &of_interval } else { &of_count },
            cause,
            "lower the interval or the number of probes",
        ));
    }
    Ok((interval.unwrap_or(5), count.unwrap_or(2)))
}

pub fn number(read: &Reader<'_>, name: &str, range: std::ops::RangeInclusive<u32>) -> Result<Option<u32>, Finding> {
    let expected = format!("a whole number from {} to {}", range.start(), range.end());
    read.parsed(name, &expected, |value| value.trim().parse().ok().filter(|number| range.contains(number)))
}
