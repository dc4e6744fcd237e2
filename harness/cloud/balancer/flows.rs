//! A pass-through balancer's flows, as the kernel has them.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, bail};
use etherparse::PacketBuilder;
use serde_json::Value;
use socket2::{Domain, Socket, Type};

use super::record::{Connection, End};
use super::ruleset;
use crate::net::addresses::Family;
use crate::net::proxy_protocol::Preamble;
use crate::provider::plan::{Plan, Protocol};
use crate::support::process::Program;

pub async fn list(frontend: IpAddr, plan: &Plan) -> Result<Vec<Connection>> {
    let listing = conntrack("-L", frontend).run().await?;
    let flow = |line: &str| {
        // The first of each is the original direction's.
        let field = |name: &str| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        let mark: u32 = field("mark=")?.parse().ok()?;
        let protocol: Protocol = line.split_whitespace().next()?.to_uppercase().parse().ok()?;
        // A proxy's own connections have records of their own.
        plan.listeners.iter().find(|listener| listener.protocol == protocol && listener.packets().is_some())?;
        Some(Connection {
            protocol,
            at_ms: None,
            ended_at_ms: None,
            client: (field("src=")?.parse::<IpAddr>().ok()?, field("sport=")?.parse().ok()?).into(),
            port: field("dport=")?.parse().ok()?,
            backend: plan
                .backends
                .iter()
                .find(|backend| ruleset::mark(backend.address) == mark)
                .map(|backend| backend.name.clone()),
            preamble: Preamble::Omit,
            request_line: String::new(),
            user_agent: None,
            was_delivered: !line.contains("UNREPLIED"),
            end: match line {
                _ if line.contains("UNREPLIED") => End::BackendUnreachable,
                _ if line.contains("ESTABLISHED") || protocol == Protocol::Udp => End::Open,
                _ => End::Closed,
            },
        })
    };
    Ok(listing.lines().filter_map(flow).collect())
}

/// The address will serve another balancer, which must not inherit these flows.
pub async fn forget(frontend: IpAddr) {
    // conntrack fails when there was nothing to delete.
    let _ = conntrack("-D", frontend).run().await;
}

/// Ends every open flow that has expired. One that cannot be ended does not hold up the others.
pub async fn end_expired(frontend: IpAddr) -> Result<()> {
    let (table, ip) = (ruleset::table(frontend), Family::of(frontend).in_nftables());
    let mut outcome = Ok(());
    for protocol in [Protocol::Tcp, Protocol::Udp] {
        let [open, live] = ["open", "live"].map(|set| format!("{set}_{}", ruleset::word_for(protocol)));
        let opened = members(frontend, &open).await?;
        if opened.is_empty() {
            continue;
        }
        // Read second, so that a flow which begins in between is not taken for an expired one.
        for (client, port) in opened.difference(&members(frontend, &live).await?) {
            let element = format!("{{ {} . {} . {port} }}", client.ip(), client.port());
            let removed = Program::new("nft").args(["delete", "element", ip, &table, &open, &element]).run().await;
            let server = SocketAddr::new(frontend, *port);
            match protocol {
                Protocol::Udp => forget_datagrams(*client, server).await,
                _ => outcome = outcome.and(reset(*client, server)),
            }
            outcome = outcome.and(removed.map(drop));
        }
    }
    outcome
}

/// A reset needs the flow's sequence numbers, which we do not have. But an end answers a stray SYN with an ACK that
/// holds them (RFC 5961 §4), and the rules answer any packet of an expired flow with a reset.
fn reset(client: SocketAddr, server: SocketAddr) -> Result<()> {
    // The frontend's own route is a black hole. So both set out on the client's, until the flow's mark turns the second.
    send_syn(server, client, ruleset::UNTRACKED_MARK, client.ip())?;
    send_syn(client, server, 0, client.ip())
}

/// The client's next datagram then begins a new flow.
async fn forget_datagrams(client: SocketAddr, server: SocketAddr) {
    let [source, from, to] = [client.ip().to_string(), client.port().to_string(), server.port().to_string()];
    let delete = conntrack("-D", server.ip()).args(["-p", "udp", "-s", &source, "--sport", &from, "--dport", &to]);
    // conntrack fails when there was nothing to delete.
    let _ = delete.run().await;
}

fn conntrack(command: &str, frontend: IpAddr) -> Program {
    let family = if frontend.is_ipv4() { "ipv4" } else { "ipv6" };
    Program::new("conntrack").args([command, "-f", family, "-d", &frontend.to_string()])
}

async fn members(frontend: IpAddr, set: &str) -> Result<HashSet<(SocketAddr, u16)>> {
    let list = ["--json", "list", "set", Family::of(frontend).in_nftables(), &ruleset::table(frontend), set];
    let listing: Value = serde_json::from_str(&Program::new("nft").args(list).run().await?)?;
    let elements = listing["nftables"][1]["set"]["elem"].as_array().into_iter().flatten();
    let flows = elements.filter_map(|element| serde_json::from_value(element["elem"]["val"]["concat"].clone()).ok());
    Ok(flows.map(|(address, from, to)| (SocketAddr::new(address, from), to)).collect())
}

#[cfg_attr(
    not(target_os = "linux"),
    expect(unused_variables, reason = "only the agent sends these, and it runs on Linux")
)]
fn send_syn(from: SocketAddr, to: SocketAddr, mark: u32, route_to: IpAddr) -> Result<()> {
    let builder = match (from.ip(), to.ip()) {
        (IpAddr::V4(source), IpAddr::V4(destination)) => PacketBuilder::ipv4(source.octets(), destination.octets(), 64),
        (IpAddr::V6(source), IpAddr::V6(destination)) => PacketBuilder::ipv6(source.octets(), destination.octets(), 64),
        _ => bail!("{from} and {to} are of two families"),
    };
    let mut packet = Vec::new();
    builder.tcp(from.port(), to.port(), 0, 0).syn().write(&mut packet, &[])?;
    let socket =
        Socket::new(Domain::for_address(to), Type::from(nix::libc::SOCK_RAW), Some(nix::libc::IPPROTO_RAW.into()))?;
    #[cfg(target_os = "linux")]
    socket.set_mark(mark)?;
    socket.send_to(&packet, &SocketAddr::new(route_to, 0).into())?;
    Ok(())
}
