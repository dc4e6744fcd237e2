//! A pass-through balancer as nftables rules.
//!
//! A new flow is hashed to a healthy backend, and its conntrack mark remembers the choice. The mark selects a routing
//! table that leads to that backend, so open flows survive every later change. Idleness is a set whose entries expire:
//! any packet renews one, keepalives included, which a proxy could not see. A balancer with both families has a table
//! for each.

use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;

use super::faults::Faults;
use super::route::Route;
use crate::net::addresses::Family;
use crate::provider::plan::{Mode, Protocol, Target};

/// The mark on the packets that we make up, which conntrack must leave alone.
pub const UNTRACKED_MARK: u32 = 1;

pub fn table(frontend: IpAddr) -> String {
    format!("lb_{}", frontend.to_string().replace(['.', ':'], "_"))
}

/// The word by which nftables and conntrack know it.
pub fn word_for(protocol: Protocol) -> String {
    protocol.to_string().to_lowercase()
}

/// A backend's mark, and the number of its routing table. A lab's subnet is never wider than 16 bits.
pub fn mark(backend: IpAddr) -> u32 {
    match backend {
        IpAddr::V4(address) => 0x1_0000 | (u32::from(address) & 0xFFFF),
        IpAddr::V6(_) => 0,
    }
}

/// Replaces the table's rules in one transaction, and keeps its sets.
pub fn script(frontend: IpAddr, backend_subnet: Option<IpNet>, routes: &[Arc<Route>], faults: &Faults) -> String {
    let mut chains = Chains::new(frontend);
    if faults.black_hole {
        add(&mut chains.flow, "drop");
    } else if faults.reset {
        add(&mut chains.flow, "reject with tcp reset");
    }
    routes.iter().for_each(|route| chains.add_route(route));
    let Chains { ip, ours, flow_key, flow, admit, expired, translate, mut masquerade, .. } = chains;
    if let Some(subnet) = backend_subnet {
        add(&mut masquerade, format!("{ours} {ip} saddr {subnet} masquerade"));
    }
    // A proxy has only its UDP ports here, and its TCP goes on to its sockets.
    let is_proxy = routes.iter().any(|route| !matches!(route.listener.mode, Mode::Packets(_)));
    let steered = if is_proxy { "meta l4proto udp " } else { "" };
    let (table, address) = (table(frontend), if frontend.is_ipv4() { "ipv4_addr" } else { "ipv6_addr" });
    let flows = format!("type {address} . inet_service . inet_service; flags dynamic, timeout; size 65535;");
    format!(
        "add table {ip} {table}
flush table {ip} {table}
table {ip} {table} {{
  set live_tcp {{ {flows} }}
  set open_tcp {{ {flows} timeout 1d; }}
  set live_udp {{ {flows} }}
  set open_udp {{ {flows} timeout 1d; }}
  chain expired {{
{expired}    drop
  }}
  chain admit {{
    tcp flags & (syn | ack) != syn goto expired
{admit}    ct mark 0 drop
  }}
  chain track {{
    meta l4proto != {{ tcp, udp }} drop
    ct state new jump admit
    ct state != new meta l4proto tcp {flow_key} != @live_tcp goto expired
{flow}    tcp flags & (fin | rst) != 0 delete @open_tcp {{ {flow_key} }}
    ct direction original meta mark set ct mark
  }}
  chain steer {{
    type filter hook prerouting priority mangle;
    {steered}{ip} daddr {frontend} ct state invalid drop
    {steered}{ours} goto track
  }}
  chain translate {{
    type nat hook prerouting priority dstnat;
{translate}  }}
  chain neighbours {{
    type nat hook postrouting priority srcnat;
{masquerade}  }}
  chain untracked {{
    type filter hook output priority raw;
    meta mark {UNTRACKED_MARK} notrack
  }}
  chain made_up {{
    type route hook output priority mangle;
    {ours} ct direction original meta mark set ct mark
  }}
}}
"
    )
}

/// The rules that depend on the routes, by chain.
#[derive(Default)]
struct Chains {
    family: Family,
    ip: &'static str,
    /// Matches the packets of the frontend's flows, in both directions.
    ours: String,
    flow_key: String,
    flow: String,
    admit: String,
    expired: String,
    translate: String,
    masquerade: String,
}

impl Chains {
    fn new(frontend: IpAddr) -> Self {
        let family = Family::of(frontend);
        let ip = family.in_nftables();
        let ours = format!("ct original {ip} daddr {frontend}");
        let flow_key = format!("ct original {ip} saddr . ct original proto-src . ct original proto-dst");
        Self { family, ip, ours, flow_key, ..Self::default() }
    }

    fn add_route(&mut self, route: &Route) {
        let Some(packets) = route.listener.packets() else { return };
        let Self { family, ip, ours, flow_key, flow, admit, expired, translate, masquerade } = self;
        let (protocol, is_udp) = (word_for(route.listener.protocol), route.listener.protocol == Protocol::Udp);
        let port = format!("meta l4proto {protocol} ct original proto-dst {}", route.listener.port);
        let idle = route.listener.idle_timeout.unwrap_or(Duration::from_hours(24)).as_millis();
        add(flow, format!("{port} update @live_{protocol} {{ {flow_key} timeout {idle}ms }}"));
        if is_udp || packets.reset_when_idle {
            add(flow, format!("{port} ct state new add @open_{protocol} {{ {flow_key} }}"));
        }
        if !is_udp && packets.reset_when_idle {
            add(expired, format!("{port} reject with tcp reset"));
        }

        let own = |ranges: &[IpNet]| -> Vec<IpNet> {
            ranges.iter().filter(|range| Family::of(range.addr()) == *family).map(IpNet::trunc).collect()
        };
        own(&route.access.deny).iter().for_each(|range| add(admit, format!("{port} {ip} saddr {range} drop")));
        if !route.access.allow.is_empty() {
            let others: String =
                own(&route.access.allow).iter().map(|range| format!("{ip} saddr != {range} ")).collect();
            add(admit, format!("{port} {others}drop"));
        }
        let healthy = route.members.iter().filter(|member| member.is_up());
        let slots: Vec<String> =
            healthy.enumerate().map(|(slot, member)| format!("{slot} : {}", member.mark)).collect();
        let ports =
            if packets.client_affinity { String::new() } else { format!(" . {protocol} sport . {protocol} dport") };
        if !slots.is_empty() {
            let hash = format!("jhash {ip} saddr . {ip} daddr{ports} mod {} seed 1", slots.len());
            add(admit, format!("{port} ct mark 0 ct mark set {hash} map {{ {} }}", slots.join(", ")));
        }

        for member in &route.members {
            let chosen = format!("{port} ct mark {}", member.mark);
            if !matches!(route.listener.target, Target::Floating(_)) {
                add(translate, format!("{ours} {chosen} dnat to {}", member.socket));
            }
            // Left as it is, the packet reaches the backend with the backend's own address as its source, and dies there.
            if !packets.hairpin {
                add(masquerade, format!("{ours} {chosen} {ip} saddr {} return", member.socket.ip()));
            }
        }
    }
}

fn add(chain: &mut String, rule: impl AsRef<str>) {
    writeln!(chain, "    {}", rule.as_ref()).expect("a String takes any write");
}
