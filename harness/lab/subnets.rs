//! Keeps the ranges that a topology asks for apart from those that the host uses.

use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Result, bail};
use ipnet::{Ipv4Net, Ipv6Net};

use super::docker::Docker;
use crate::lab::topology::Cluster;
use crate::net::addresses::{Family, NODES_V6, overlap};

/// A second route to a range would cut the host off from the first.
pub async fn ensure_free(docker: &Docker, cluster: &Cluster) -> Result<()> {
    let wanted = [("nodeSubnet", cluster.node_subnet), ("podSubnet", cluster.pod_subnet)];
    if wanted.iter().all(|(_, subnet)| subnet.is_none()) {
        return Ok(());
    }
    let networks =
        docker.subnets().await?.into_iter().map(|(name, range)| (format!("the Docker network {name}"), range));
    // Only Linux has this file. Elsewhere the engine is in a virtual machine, and its networks are all that matter.
    let routes = routes(&std::fs::read_to_string("/proc/net/route").unwrap_or_default());
    for (user, range) in networks.chain(routes) {
        if let Some((key, Some(subnet))) = wanted.iter().find(|(_, subnet)| subnet.is_some_and(|it| overlap(it, range)))
        {
            bail!("cluster.{key}: {subnet} overlaps {range}, which {user} has; choose another range");
        }
    }
    Ok(())
}

/// The engine has no pool of IPv6 ranges to choose from, so each lab draws one of 65,536.
pub fn draw_ipv6(cluster: &Cluster) -> Option<Ipv6Net> {
    let start = NODES_V6.network().to_bits() | (u128::from(fastrand::u16(..)) << 64);
    cluster.families().has(Family::V6).then(|| Ipv6Net::new_assert(Ipv6Addr::from_bits(start), 64))
}

/// Docker may choose the nodes' subnet from within the pods'.
pub fn ensure_apart(nodes: Ipv4Net, cluster: &Cluster) -> Result<()> {
    if overlap(nodes, cluster.pods()) {
        bail!(
            "cluster.podSubnet: {} overlaps {nodes}, which Docker gave the nodes; set cluster.nodeSubnet too",
            cluster.pods()
        );
    }
    Ok(())
}

/// Those wider than a /8 are a default route, or the two halves that a VPN makes of one.
fn routes(table: &str) -> Vec<(String, Ipv4Net)> {
    let address = |hex: &str| u32::from_str_radix(hex, 16).ok().map(|number| Ipv4Addr::from(number.to_ne_bytes()));
    let route = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let range = Ipv4Net::with_netmask(address(fields.get(1)?)?, address(fields.get(7)?)?).ok()?;
        (range.prefix_len() >= 8).then(|| (format!("this machine's route on {}", fields[0]), range))
    };
    table.lines().filter_map(route).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_route_takes_no_range() {
        let table = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n\
            eth0\t00000000\t0100010A\t0003\t0\t0\t0\t00000000\n\
            eth0\t0000010A\t00000000\t0001\t0\t0\t0\t00F0FFFF\n";
        let ranges: Vec<String> = super::routes(table).iter().map(|(_, range)| range.to_string()).collect();
        assert_eq!(ranges, ["10.1.0.0/20"]);
    }
}
