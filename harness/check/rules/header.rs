//! The PROXY header: who sends it, who reads it, and who is believed.

use ipnet::IpNet;

use super::listener_path::ListenerPath;
use super::safe_order::{SET_LOCAL, if_requests_work};
use crate::check::ingress::{Expects, Routing, Speaks, Trusted};
use crate::provider::plan::Entrance;
use crate::provider::{Code, Finding, Severity};

/// How much of the nodes' addresses a list of ranges has.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Coverage {
    Whole,
    Part,
    Nothing,
}

pub fn mismatch(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (ingress, socket) = way.receiver()?;
    let (program, preamble, port) = (ingress.program, way.listener.mode.preamble(), way.listener.port);
    let mut finding = if preamble.is_sent() && socket.expects == Expects::NoHeader {
        let (severity, effect) = match (&socket.routing, &socket.speaks) {
            (Routing::Nothing, Speaks::Http) => (Severity::Warning, "this port for health checks cannot be used"),
            _ => (Severity::Error, "every request fails"),
        };
        let cause = format!("port {port} sends {preamble} and {program} does not expect it, so {effect}");
        Finding { severity, ..Finding::error(Code::ProxyNotExpected, cause, &socket.switch.on) }
    } else if !preamble.is_sent() && demands_it(way, &socket.expects) {
        let cause =
            format!("{program} demands a PROXY header and port {port} sends none, so every connection is closed");
        Finding::error(
            Code::ProxyNotSent,
            cause,
            format!("{}, or {}", way.balanced.provider.proxy_switch(), socket.switch.off),
        )
    } else {
        return None;
    };
    // A running cluster has the mismatch already, and some ports can never read the header.
    if way.context.observed.snapshot.is_none() && !socket.switch.off.is_empty() {
        finding.fix += &format!(". {}", if_requests_work(program, socket));
    }
    Some(about_proxy(way, finding))
}

/// Under traffic policy Local the header comes from the balancer's own address, which no manifest shows.
pub fn untrusted(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (ingress, socket) = way.receiver().filter(|_| way.listener.mode.preamble().is_sent())?;
    let Trusted::Only(ranges) = socket.expects.trusted()? else { return None };
    let (program, fix) =
        (ingress.program, format!("set {} to the ranges of the balancer, the nodes and the pods", socket.switch.trust));
    if ranges.is_empty() {
        let cause = format!("{program} reads the PROXY header but trusts no sender, so the client's address is lost");
        return Some(Finding::warning(Code::ProxyUntrusted, cause, fix));
    }
    let is_loopback = |range: &IpNet| range.network().is_loopback() && range.broadcast().is_loopback();
    // A cluster's Nodes do not show every address from which they send, so only a list that has none of them counts.
    let of_nodes = coverage(ranges, &way.context.node_ranges).filter(|coverage| *coverage == Coverage::Nothing);
    let severity = match (coverage(ranges, &way.context.options.node_subnets).or(of_nodes), &ranges[..]) {
        (Some(Coverage::Whole), _) => return None,
        _ if ranges.iter().all(is_loopback) => Severity::Error,
        _ if way.balanced.is_local() => return None,
        (Some(Coverage::Nothing), _) => Severity::Error,
        (_, [only]) if is_one_host(only) => Severity::Error,
        (Some(Coverage::Part), _) => Severity::Warning,
        // Several single addresses may be a list of the nodes.
        (None, _) if ranges.iter().all(is_one_host) => Severity::Warning,
        (None, _) => return None,
    };
    let effect = if matches!(socket.expects, Expects::HeaderFrom(_)) {
        "requests get 400"
    } else {
        "the client's address is lost"
    };
    let listed = ranges.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let (sender, fix) = match way.balanced.is_local() {
        true => ("the header arrives from the balancer", fix),
        false if ranges.iter().all(is_loopback) => ("the header arrives from a node", fix),
        false => ("under traffic policy Cluster the header arrives from a node", format!("{fix}, or {SET_LOCAL}")),
    };
    let cause = format!("{program} trusts the PROXY header only from {listed}, but {sender}, so {effect}");
    Some(Finding { severity, ..Finding::error(Code::ProxyUntrusted, cause, fix) })
}

pub fn hairpin(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (listener, balanced) = (way.listener, way.balanced);
    if !(listener.mode.preamble().is_sent()
        && listener.entrance == Entrance::Frontend
        && balanced.provisioned.status.is_captured())
    {
        return None;
    }
    let bypass = "kube-proxy sends in-cluster traffic for the balancer's address straight to the pods, without the \
                  PROXY header";
    // The request comes from a pod or a node, and only a running cluster shows the addresses of both.
    let has_cluster = |ranges: &[IpNet]| {
        let known = &way.context.node_ranges;
        !known.iter().all(is_one_host) && coverage(ranges, known) == Some(Coverage::Whole)
    };
    let dropped =
        (Severity::Error, "the ingress drops that traffic, so cert-manager's HTTP-01 self check never passes");
    let (severity, effect) = match way.receiver().map(|(_, socket)| &socket.expects) {
        Some(Expects::NoHeader | Expects::Either(_)) => return None,
        Some(_) if way.context.self_check_is_safe => {
            (Severity::Warning, "certificates are safe, but other in-cluster clients fail")
        }
        Some(Expects::Header(_) | Expects::HeaderFrom(Trusted::All)) => dropped,
        Some(Expects::HeaderFrom(Trusted::Only(ranges))) if has_cluster(ranges) => dropped,
        _ => (Severity::Warning, "if the ingress demands the header, cert-manager's HTTP-01 self check never passes"),
    };
    let finding = Finding::error(Code::ProxyHairpin, format!("{bypass}: {effect}"), balanced.provider.hairpin_cure());
    Some(about_proxy(way, Finding { severity, ..finding }))
}

/// A list of those who must send it is taken to hold the balancer and the nodes, unless their addresses say otherwise.
pub fn demands_it(way: &ListenerPath<'_, '_>, expects: &Expects) -> bool {
    match expects {
        Expects::NoHeader | Expects::Either(_) => false,
        Expects::Header(_) | Expects::HeaderFrom(Trusted::All) => true,
        Expects::HeaderFrom(_) if way.keeps_source() => false,
        Expects::HeaderFrom(Trusted::Unreadable) => true,
        Expects::HeaderFrom(Trusted::Only(ranges)) => {
            way.balanced.is_local() || coverage(ranges, &way.context.options.node_subnets) != Some(Coverage::Nothing)
        }
    }
}

/// `None` where the nodes' addresses are unknown.
fn coverage(ranges: &[IpNet], nodes: &[IpNet]) -> Option<Coverage> {
    let joined = IpNet::aggregate(&ranges.to_vec());
    let is_within = |subnet: &IpNet| joined.iter().any(|range| range.contains(subnet));
    let overlaps = |subnet: &IpNet| is_within(subnet) || joined.iter().any(|range| subnet.contains(range));
    match nodes {
        [] => None,
        _ if nodes.iter().all(is_within) => Some(Coverage::Whole),
        _ if nodes.iter().any(overlaps) => Some(Coverage::Part),
        _ => Some(Coverage::Nothing),
    }
}

fn is_one_host(range: &IpNet) -> bool {
    range.prefix_len() == range.max_prefix_len()
}

fn about_proxy(way: &ListenerPath<'_, '_>, finding: Finding) -> Finding {
    let is_switch = |key: &&String| {
        (key.contains("proxy-protocol") || key.contains("proxyprotocol")) && !key.contains("lblab.test/")
    };
    Finding { annotation: way.balanced.service.annotations.keys().find(is_switch).cloned(), ..finding }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::prelude::*;

    use super::*;

    fn range() -> impl Strategy<Value = IpNet> {
        (0..32_u8, 27..=32_u8)
            .prop_map(|(last, length)| IpNet::new(Ipv4Addr::new(192, 0, 2, last).into(), length).unwrap())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn coverage_agrees_with_asking_for_each_address(ranges in proptest::collection::vec(range(), 1..6), nodes in range()) {
            let addresses = (0..32).map(|last| std::net::IpAddr::from([192, 0, 2, last])).filter(|one| nodes.contains(one));
            let trusted: Vec<bool> = addresses.map(|one| ranges.iter().any(|range| range.contains(&one))).collect();
            let expected = match (trusted.contains(&true), trusted.contains(&false)) {
                (true, false) => Coverage::Whole,
                (true, true) => Coverage::Part,
                (false, _) => Coverage::Nothing,
            };
            prop_assert_eq!(coverage(&ranges, &[nodes]), Some(expected));
        }
    }
}
