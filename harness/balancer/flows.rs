//! A pass-through balancer's flows, as the kernel has them.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddrV4};

use anyhow::Result;
use etherparse::PacketBuilder;
use serde_json::Value;
use socket2::{Domain, Protocol, Socket, Type};

use super::record::{Connection, End};
use super::ruleset;
use crate::process::Program;
use crate::provider::plan::Plan;
use crate::proxy_protocol::Preamble;

pub async fn list(frontend: Ipv4Addr, plan: &Plan) -> Result<Vec<Connection>> {
    let listing = Program::new("conntrack").args(["-L", "-p", "tcp", "-d", &frontend.to_string()]).run().await?;
    let flow = |line: &str| {
        // The first of each is the original direction's.
        let field = |name: &str| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        let mark: u32 = field("mark=")?.parse().ok()?;
        Some(Connection {
            at_ms: None,
            client: (field("src=")?.parse::<Ipv4Addr>().ok()?, field("sport=")?.parse().ok()?).into(),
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
                _ if line.contains("ESTABLISHED") => End::Open,
                _ => End::Closed,
            },
        })
    };
    Ok(listing.lines().filter_map(flow).collect())
}

/// The address will serve another balancer, which must not inherit these flows.
pub async fn forget(frontend: Ipv4Addr) {
    // conntrack fails when there was nothing to delete.
    let _ = Program::new("conntrack").args(["-D", "-d", &frontend.to_string()]).run().await;
}

/// Resets both ends of every open flow that has expired.
///
/// A reset needs the flow's sequence numbers, which we do not have. But an end answers a stray SYN with an ACK that
/// holds them (RFC 5961 §4), and the rules answer any packet of an expired flow with a reset.
pub async fn reset_expired(frontend: Ipv4Addr) -> Result<()> {
    let table = ruleset::table(frontend);
    let open = members(&table, "open").await?;
    if open.is_empty() {
        return Ok(());
    }
    // Read second, so that a flow which begins in between is not taken for an expired one.
    let live = members(&table, "live").await?;
    for (client, port) in open.difference(&live) {
        let server = SocketAddrV4::new(frontend, *port);
        send_syn(server, *client, ruleset::UNTRACKED_MARK)?;
        send_syn(*client, server, 0)?;
        let element = format!("{{ {} . {} . {port} }}", client.ip(), client.port());
        Program::new("nft").args(["delete", "element", "ip", &table, "open", &element]).run().await?;
    }
    Ok(())
}

async fn members(table: &str, set: &str) -> Result<HashSet<(SocketAddrV4, u16)>> {
    let listing: Value =
        serde_json::from_str(&Program::new("nft").args(["--json", "list", "set", "ip", table, set]).run().await?)?;
    let elements = listing["nftables"][1]["set"]["elem"].as_array().into_iter().flatten();
    let flows = elements.filter_map(|element| serde_json::from_value(element["elem"]["val"]["concat"].clone()).ok());
    Ok(flows.map(|(address, from, to)| (SocketAddrV4::new(address, from), to)).collect())
}

#[cfg_attr(
    not(target_os = "linux"),
    expect(unused_variables, reason = "only the agent sends these, and it runs on Linux")
)]
fn send_syn(from: SocketAddrV4, to: SocketAddrV4, mark: u32) -> Result<()> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), 64)
        .tcp(from.port(), to.port(), 0, 0)
        .syn()
        .write(&mut packet, &[])?;
    let socket =
        Socket::new(Domain::IPV4, Type::from(nix::libc::SOCK_RAW), Some(Protocol::from(nix::libc::IPPROTO_RAW)))?;
    #[cfg(target_os = "linux")]
    socket.set_mark(mark)?;
    socket.send_to(&packet, &SocketAddrV4::new(*to.ip(), 0).into())?;
    Ok(())
}
