//! The agent as a router. Outside hosts have a subnet of their own, so that replies must come back through the
//! balancer. The outside has IPv6 wherever the kernel does, and no host uses it until a name has an AAAA record.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result};

use super::netns::Netns;
use crate::net::addresses::{
    FRONTENDS, FRONTENDS_V6, GATEWAY, NodeNetwork, OUTSIDE, OUTSIDE_CLIENT, OUTSIDE_V6, ipv6_twin,
};
use crate::support::process::Program;

pub async fn set_up() -> Result<NodeNetwork> {
    let v4 = own_address("-4").await?.context("eth0 has no address")?.parse()?;
    let network = NodeNetwork { v4, v6: own_address("-6").await?.map(|text| text.parse()).transpose()? };
    Program::new("nft").args(["-f", "-"]).input(rules(network)).run().await?;
    set(&SETTINGS)?;
    let mut commands = format!(
        "link add outside type bridge
        link set outside address 02:00:00:00:00:01 up
        address add {GATEWAY}/24 dev outside
        route add blackhole {FRONTENDS}
        netns add client\n"
    );
    if has_ipv6() {
        set(&IPV6_OF_HOSTS).and_then(|()| set(&IPV6_OF_ROUTER))?;
        commands += &format!("address add {}/64 dev outside nodad\n", ipv6_twin(GATEWAY));
        commands += &format!("route add blackhole {FRONTENDS_V6}\n");
    }
    Program::new("ip").args(["-batch", "-"]).input(commands).run().await?;
    wire(&outside_client(), "client", OUTSIDE_CLIENT).await?;
    Ok(network)
}

pub fn has_ipv6() -> bool {
    Path::new("/proc/sys/net/ipv6").exists()
}

pub fn outside_client() -> Netns {
    Netns::at("/run/netns/client")
}

/// Forwards to an address of a pool once a node announces it, and until then drops what comes for it.
pub async fn admit(address: Ipv4Addr) -> Result<()> {
    Program::new("ip").args(["route", "replace", "blackhole", &address.to_string()]).run().await?;
    Program::new("nft").args(["add", "element", "inet", "router", "pooled", &format!("{{ {address} }}")]).run().await?;
    Ok(())
}

/// Says whether hosts outside are kept from this address of a balancer, and from its IPv6 twin.
pub async fn set_private(address: Ipv4Addr, is_private: bool) -> Result<()> {
    let elements = [format!("private_v4 {{ {address} }}"), format!("private_v6 {{ {} }}", ipv6_twin(address))];
    // Only an element that exists can be deleted.
    let verbs = if is_private { &["add"][..] } else { &["add", "delete"] };
    let commands =
        verbs.iter().flat_map(|verb| elements.iter().map(move |one| format!("{verb} element inet router {one}\n")));
    Program::new("nft").args(["-f", "-"]).input(commands.collect::<String>()).run().await.map(drop)
}

/// Gives a network namespace its addresses outside. `peer` is the namespace as `ip` names it. The MAC follows from the
/// address, so that no ARP entry goes stale.
pub async fn wire(netns: &Netns, peer: &str, address: Ipv4Addr) -> Result<()> {
    let (link, last) = (format!("out{:08x}", fastrand::u32(..)), address.octets()[3]);
    let mut inside = format!(
        "link set lo up
        link set eth0 address 02:00:00:00:00:{last:02x} up
        address add {address}/24 dev eth0
        route add default via {GATEWAY}\n"
    );
    if has_ipv6() {
        netns.enter(|| set(&IPV6_OF_HOSTS).map_err(std::io::Error::other))?;
        inside += &format!("address add {}/64 dev eth0 nodad\n", ipv6_twin(address));
        inside += &format!("route add ::/0 via {}\n", ipv6_twin(GATEWAY));
    }
    let commands =
        format!("link add {link} type veth peer name eth0 netns {peer}\nlink set {link} master outside up\n");
    Program::new("ip").args(["-batch", "-"]).input(commands).run().await?;
    netns.ip(inside).await
}

async fn own_address(family: &str) -> Result<Option<String>> {
    let listing =
        Program::new("ip").args([family, "-brief", "address", "show", "eth0", "scope", "global"]).run().await?;
    Ok(listing.split_whitespace().nth(2).map(str::to_owned))
}

fn rules(network: NodeNetwork) -> String {
    let (own, nodes) = (network.v4.addr(), network.v4.trunc());
    let nodes_v6 = network.v6.map(|own| format!("{}, ", own.trunc())).unwrap_or_default();
    format!(
        "table inet router {{
  set pooled {{ type ipv4_addr; }}
  set private_v4 {{ type ipv4_addr; }}
  set private_v6 {{ type ipv6_addr; }}
  # Before any balancer sees the packet, as the internet has no route to a private address.
  chain from_outside {{
    type filter hook prerouting priority raw;
    iifname outside ip daddr @private_v4 drop
    iifname outside ip6 daddr @private_v6 drop
  }}
  chain forward {{
    type filter hook forward priority filter;
    # A packet from outside that comes back from a node was not accepted there, and would go round until it dies.
    iifname eth0 ip saddr {OUTSIDE} drop
    iifname eth0 ip6 saddr {OUTSIDE_V6} drop
    ct status dnat accept
    # The bridge shows its own traffic here too, where Docker has asked the kernel for that.
    iifname outside oifname outside accept
    ip daddr @pooled accept
    ip daddr != {{ {nodes}, {OUTSIDE}, {FRONTENDS} }} drop
    ip6 daddr != {{ {nodes_v6}{OUTSIDE_V6}, {FRONTENDS_V6} }} drop
  }}
  chain input {{
    type filter hook input priority filter;
    # A proxy's address is the router's own, and the kernel would answer for the UDP ports that it lacks.
    meta l4proto udp ip daddr {FRONTENDS} drop
    meta l4proto udp ip6 daddr {FRONTENDS_V6} drop
  }}
  # UDP flows are kept for long, so the lab's own DNS must not fill the table.
  chain arriving {{
    type filter hook prerouting priority raw;
    udp dport 53 ip daddr {{ {own}, {GATEWAY} }} notrack
    udp dport 53 ip6 daddr {{ {own_v6}{gateway_v6} }} notrack
  }}
  chain leaving {{
    type filter hook output priority raw;
    udp sport 53 notrack
    # A redirect would teach a node to skip the balancer. IPv6 has no setting for that.
    icmpv6 type nd-redirect drop
  }}
}}
",
        own_v6 = network.v6.map(|own| format!("{}, ", own.addr())).unwrap_or_default(),
        gateway_v6 = ipv6_twin(GATEWAY),
    )
}

fn set(settings: &[(&str, &str)]) -> Result<()> {
    settings.iter().try_for_each(|(setting, value)| {
        std::fs::write(format!("/proc/sys/net/{setting}"), value).with_context(|| format!("cannot set {setting}"))
    })
}

const SETTINGS: [(&str, &str); 8] = [
    ("ipv4/ip_forward", "1"),
    // A node answers from a floating address, which the router knows only by a mark.
    ("ipv4/conf/all/rp_filter", "0"),
    ("ipv4/conf/eth0/rp_filter", "0"),
    ("ipv4/conf/default/rp_filter", "0"),
    // A redirect would teach a node to skip the balancer.
    ("ipv4/conf/all/send_redirects", "0"),
    ("ipv4/conf/eth0/send_redirects", "0"),
    // A balancer ends its UDP flows itself, by its provider's timeout.
    ("netfilter/nf_conntrack_udp_timeout", "3600"),
    ("netfilter/nf_conntrack_udp_timeout_stream", "3600"),
];

/// Docker switches it off in a container whose network has none.
const IPV6_OF_HOSTS: [(&str, &str); 3] = [
    ("ipv6/conf/default/disable_ipv6", "0"),
    ("ipv6/conf/lo/disable_ipv6", "0"),
    ("ipv6/conf/default/accept_dad", "0"),
];

/// A proxy listens on an address that only a route makes the router's own.
const IPV6_OF_ROUTER: [(&str, &str); 2] = [("ipv6/conf/all/forwarding", "1"), ("ipv6/ip_nonlocal_bind", "1")];
