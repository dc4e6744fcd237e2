//! Keeps a lab's containers from all but the lab, so that production's values cannot reach production.
//!
//! The rules are on the engine's side of the lab's bridge. So they hold from a container's first packet and through a
//! node's reboot, and no privileged pod changes them with its node's own rules.

use anyhow::{Context, Result};
use ipnet::IpNet;

use super::docker::Docker;
use super::kernel::shell;
use crate::net::addresses::Family;

/// Docker's embedded DNS forwards from the engine's host, past the rules, unless a container names a server. Nothing
/// answers at this one, which is the container's own loopback.
pub const NO_NAME_SERVER: &str = "127.0.0.1";

/// Call it before the network gets a container. `image` has nftables.
pub async fn add(docker: &Docker, image: &str, network_id: &str, allowed: &[IpNet]) -> Result<()> {
    // Rules for a bridge of another name would load, and match nothing.
    let script = r#"ip link show "$1" >/dev/null && printf %s "$2" | nft -f -"#;
    let loaded = shell(docker, image, &FLAGS, script, vec![bridge(network_id), rules(network_id, allowed)]).await;
    loaded.map(drop).context("the lab's network cannot be cut off from the internet")
}

/// It does no harm if the rules were never added.
pub async fn remove(docker: &Docker, image: &str, network_id: &str) -> Result<()> {
    let script = r#"nft "add table $1; delete table $1""#;
    shell(docker, image, &FLAGS, script, vec![table(network_id)]).await.map(drop)
}

fn rules(network_id: &str, allowed: &[IpNet]) -> String {
    let (table, bridge) = (table(network_id), bridge(network_id));
    // By the address that was dialled, which Docker rewrites for a published port.
    let accept =
        |range: &IpNet| format!("    ct original {} daddr {range} accept\n", Family::of(range.addr()).in_nftables());
    let allowed: String = allowed.iter().map(accept).collect();
    format!(
        r#"table {table} {{
  chain leaving {{
    icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert }} accept
    ct state invalid drop
    # The host calls the API server and the agent.
    ct direction reply accept
{allowed}    reject with icmpx type admin-prohibited
  }}
  chain input {{
    type filter hook input priority filter - 1;
    iifname "{bridge}" jump leaving
  }}
  chain forward {{
    type filter hook forward priority filter - 1;
    iifname "{bridge}" oifname != "{bridge}" jump leaving
  }}
}}
"#
    )
}

fn table(network_id: &str) -> String {
    format!("inet lblab_{network_id:.12}")
}

/// As Docker names it.
fn bridge(network_id: &str) -> String {
    format!("br-{network_id:.12}")
}

const FLAGS: [&str; 2] = ["--network=host", "--cap-add=NET_ADMIN"];
