//! The forwarding rules that the controller asks for: which port speaks what.

use super::PROBES_KUBE_PROXY;
use super::resource::{ForwardingRule, Protocol};
use crate::provider::annotations::Reader;
use crate::provider::service::Port;
use crate::provider::{Finding, Input, Invalid, go_bool, plan};

struct Tls<'a> {
    certificate: Option<&'a str>,
    is_passed_through: bool,
}

pub fn passing_through(input: &Input<'_>) -> Vec<ForwardingRule> {
    let rule = |port: &Port| ForwardingRule { target_port: port.number, ..plain(port, Protocol::Tcp) };
    input.service.ports.iter().map(rule).collect()
}

pub fn proxying(input: &Input<'_>, read: &Reader<'_>) -> Result<Vec<ForwardingRule>, Finding> {
    let default = read.one_of("protocol", &["tcp", "http", "https", "http2", "http3"])?;
    let default = default.and_then(|name| name.parse().ok()).unwrap_or_default();
    let mut listed: Vec<(i64, Protocol)> = Vec::new();
    for (name, protocol) in
        [("http-ports", Protocol::Http), ("tls-ports", Protocol::Https), ("http2-ports", Protocol::Http2)]
    {
        for port in ports(read, name)? {
            if listed.iter().any(|(known, _)| *known == port) {
                return Err(read.refusal(
                    name,
                    format!("has port {port}, which is listed twice"),
                    "list each port once",
                ));
            }
            listed.push((port, protocol));
        }
    }
    let is_passed_through = read.text("tls-passthrough").and_then(go_bool) == Some(true);
    let tls = Tls { certificate: certificate(input, read)?, is_passed_through };
    let wants_tls = tls.certificate.is_some() || tls.is_passed_through;
    if wants_tls && read.text("tls-ports").is_none() && !listed.contains(&(443, Protocol::Http2)) {
        listed.insert(0, (443, Protocol::Https));
    }
    let mut rules = Vec::new();
    for port in &input.service.ports {
        let own = listed.iter().find(|(number, _)| *number == i64::from(port.number));
        rules.push(secured(plain(port, own.map_or(default, |(_, protocol)| *protocol)), &tls, read)?);
    }
    rules.extend(http3(input, &tls, read)?);
    Ok(rules)
}

/// The id, which in the lab's store is the name too. Only a name is looked up.
pub fn certificate<'a>(input: &Input<'_>, read: &Reader<'a>) -> Result<Option<&'a str>, Finding> {
    let name = read.given("certificate-name").filter(|_| !input.is_before(PROBES_KUBE_PROXY));
    match (read.given("certificate-id"), name) {
        (None, Some(name)) if !input.has_certificate(name) => {
            Err(read.refused(&Invalid::no_certificate("name", name), &[("name", "certificate-name")]))
        }
        (id, name) => Ok(id.or(name)),
    }
}

pub fn ports(read: &Reader<'_>, name: &str) -> Result<Vec<i64>, Finding> {
    let list = |value: &str| value.split(',').map(|port| port.parse().ok()).collect();
    Ok(read.parsed(name, "port numbers between commas, without spaces", list)?.unwrap_or_default())
}

fn plain(port: &Port, over_tcp: Protocol) -> ForwardingRule {
    let protocol = if port.protocol == plan::Protocol::Udp { Protocol::Udp } else { over_tcp };
    ForwardingRule {
        entry_protocol: protocol,
        entry_port: port.number,
        target_protocol: protocol,
        target_port: port.node_port,
        ..ForwardingRule::default()
    }
}

fn secured(rule: ForwardingRule, tls: &Tls<'_>, read: &Reader<'_>) -> Result<ForwardingRule, Finding> {
    match (tls.certificate, tls.is_passed_through) {
        _ if !matches!(rule.entry_protocol, Protocol::Https | Protocol::Http2) => Ok(rule),
        (None, true) => Ok(ForwardingRule { tls_passthrough: true, ..rule }),
        (Some(id), false) => Ok(ending_tls(rule, id)),
        _ => {
            let name =
                ["tls-passthrough", "tls-ports", "http2-ports"].into_iter().find(|name| read.text(name).is_some());
            let cause = format!(
                "makes port {} an HTTPS port, which needs exactly one of a certificate and passthrough",
                rule.entry_port
            );
            let fix = format!("set either {} or {}", read.key("certificate-name"), read.key("tls-passthrough"));
            Err(read.refusal(name.unwrap_or("protocol"), cause, fix))
        }
    }
}

fn http3(input: &Input<'_>, tls: &Tls<'_>, read: &Reader<'_>) -> Result<Option<ForwardingRule>, Finding> {
    // The controller's own mark for "not set".
    let Some(number) = read.integer("http3-port")?.filter(|number| *number != -1) else { return Ok(None) };
    let Some(id) = tls.certificate.filter(|_| !tls.is_passed_through) else {
        let fix = format!("set {}, and no passthrough", read.key("certificate-name"));
        return Err(read.refusal("http3-port", "needs TLS to end at the balancer", fix));
    };
    let port = input.service.ports.iter().find(|port| i64::from(port.number) == number);
    Ok(port
        .map(|port| ForwardingRule { entry_protocol: Protocol::Http3, ..ending_tls(plain(port, Protocol::Http), id) }))
}

fn ending_tls(rule: ForwardingRule, id: &str) -> ForwardingRule {
    ForwardingRule { certificate_id: Some(id.to_owned()), target_protocol: Protocol::Http, ..rule }
}
