//! A pass-through balancer as nftables rules.
//!
//! A new flow is hashed to a healthy backend, and its conntrack mark remembers the choice. The mark selects a routing
//! table that leads to that backend, so open flows survive every later change. Idleness is a set whose entries expire:
//! any packet renews one, keepalives included, which a proxy could not see.

use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net};

use super::faults::Faults;
use super::route::Route;
use crate::provider::plan::{Mode, Target};

/// The mark on the packets that we make up, which conntrack must leave alone.
pub const UNTRACKED_MARK: u32 = 1;

pub fn table(frontend: Ipv4Addr) -> String {
    format!("lb_{:x}", u32::from(frontend))
}

/// A backend's mark, and the number of its routing table. A lab's subnet is never wider than 16 bits.
pub fn mark(backend: IpAddr) -> u32 {
    match backend {
        IpAddr::V4(address) => 0x1_0000 | (u32::from(address) & 0xFFFF),
        IpAddr::V6(_) => 0,
    }
}

/// Replaces the table's rules in one transaction, and keeps its sets.
pub fn script(frontend: Ipv4Addr, backend_subnet: Ipv4Net, routes: &[Arc<Route>], faults: &Faults) -> String {
    let ours = format!("ct original ip daddr {frontend}");
    let [mut flow, mut admit, mut expired, mut translate, mut masquerade] = <[String; 5]>::default();
    let add = |chain: &mut String, rule: String| writeln!(chain, "    {rule}").expect("a String takes any write");
    if faults.black_hole {
        add(&mut flow, "drop".to_owned());
    } else if faults.reset {
        add(&mut flow, "reject with tcp reset".to_owned());
    }
    for route in routes {
        let Mode::Packets(packets) = route.listener.mode else { continue };
        let port = format!("meta l4proto tcp ct original proto-dst {}", route.listener.port);
        let idle = route.listener.idle_timeout.unwrap_or(Duration::from_hours(24)).as_millis();
        add(&mut flow, format!("{port} update @live {{ {FLOW} timeout {idle}ms }}"));
        if packets.reset_when_idle {
            add(&mut flow, format!("{port} ct state new add @open {{ {FLOW} }}"));
            add(&mut expired, format!("{port} reject with tcp reset"));
        }

        let v4 = |ranges: &[IpNet]| {
            ranges
                .iter()
                .filter(|range| range.addr().is_ipv4())
                .map(|range| range.trunc().to_string())
                .collect::<Vec<_>>()
        };
        v4(&route.access.deny).iter().for_each(|range| add(&mut admit, format!("{port} ip saddr {range} drop")));
        let allowed = v4(&route.access.allow);
        if !route.access.allow.is_empty() {
            add(
                &mut admit,
                format!(
                    "{port} {}drop",
                    allowed.iter().map(|range| format!("ip saddr != {range} ")).collect::<String>()
                ),
            );
        }
        let healthy = route.members.iter().filter(|member| member.is_up());
        let slots: Vec<String> =
            healthy.enumerate().map(|(slot, member)| format!("{slot} : {}", mark(member.socket.ip()))).collect();
        let hashed =
            if packets.client_affinity { "ip saddr . ip daddr" } else { "ip saddr . ip daddr . tcp sport . tcp dport" };
        if !slots.is_empty() {
            add(
                &mut admit,
                format!(
                    "{port} ct mark 0 ct mark set jhash {hashed} mod {} seed 1 map {{ {} }}",
                    slots.len(),
                    slots.join(", ")
                ),
            );
        }

        for member in &route.members {
            let chosen = format!("{port} ct mark {}", mark(member.socket.ip()));
            if !matches!(route.listener.target, Target::Floating(_)) {
                add(&mut translate, format!("{ours} {chosen} dnat to {}", member.socket));
            }
            // Left as it is, the packet reaches the backend with the backend's own address as its source, and dies there.
            if !packets.hairpin {
                add(&mut masquerade, format!("{ours} {chosen} ip saddr {} return", member.socket.ip()));
            }
        }
    }
    let table = table(frontend);
    let flows = "type ipv4_addr . inet_service . inet_service; flags dynamic, timeout; size 65535;";
    format!(
        "add table ip {table}
flush table ip {table}
table ip {table} {{
  set live {{ {flows} }}
  set open {{ {flows} timeout 1d; }}
  chain expired {{
{expired}    drop
  }}
  chain admit {{
    tcp flags & (syn | ack) != syn goto expired
{admit}    ct mark 0 drop
  }}
  chain track {{
    meta l4proto != tcp drop
    ct state new jump admit
    ct state != new meta l4proto tcp {FLOW} != @live goto expired
{flow}    tcp flags & (fin | rst) != 0 delete @open {{ {FLOW} }}
    ct direction original meta mark set ct mark
  }}
  chain steer {{
    type filter hook prerouting priority mangle;
    ip daddr {frontend} ct state invalid drop
    {ours} goto track
  }}
  chain translate {{
    type nat hook prerouting priority dstnat;
{translate}  }}
  chain neighbours {{
    type nat hook postrouting priority srcnat;
{masquerade}    {ours} ip saddr {backend_subnet} masquerade
  }}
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

const FLOW: &str = "ct original ip saddr . ct original proto-src . ct original proto-dst";
