//! The router's side of MetalLB: BIRD as its BGP peer, and who is found to announce an address.

use std::net::IpAddr;
use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::command::Announcement;
use super::hosts::Hosts;
use super::netns::Netns;
use crate::net::addresses::{FRONTENDS, Family, INTERNAL_BGP_PORT, PRIVATE, is_cluster_ip};
use crate::support::json::{items, text};
use crate::support::process::Program;

/// BIRD runs for as long as the agent does.
pub async fn start_bgp(hosts: &Hosts, asn: u32) -> Result<()> {
    let (own, nodes) = (hosts.network.v4.addr(), hosts.network.v4.trunc());
    let config = format!(
        "log stderr all;
router id {own};
protocol device {{ }}
protocol kernel {{ kernel table {BGP_TABLE}; merge paths on; ipv4 {{ export all; }}; }}
template bgp speakers {{ direct; error wait time 1, 1; ipv4 {{ import all; export none; }}; }}
protocol bgp of_others from speakers {{ local as {asn}; neighbor range {nodes} external; dynamic name \"other\"; }}
protocol bgp of_ours from speakers {{
  local port {INTERNAL_BGP_PORT} as {asn};
  neighbor range {nodes} port {INTERNAL_BGP_PORT} internal;
  dynamic name \"ours\";
}}
"
    );
    std::fs::write(CONFIG, config)?;
    // By ports too, as routers spread flows over equal paths.
    std::fs::write("/proc/sys/net/ipv4/fib_multipath_hash_policy", "1")?;
    Program::new("ip").args(["rule", "add", "priority", "200", "table", BGP_TABLE]).run().await?;
    // It goes into the background once it has read the file and listens.
    let mut bird = tokio::process::Command::new("bird");
    let status = bird.args(["-c", CONFIG, "-s", SOCKET]).stdin(Stdio::null()).status().await?;
    ensure!(status.success(), "BIRD did not start; the agent's log says why");
    Ok(())
}

/// Makes an address that MetalLB has handed out one of the lab's, if it can be that without being anybody else's.
pub async fn take_in(hosts: &Hosts, address: IpAddr) -> Result<bool> {
    match address {
        _ if !can_route(hosts, address) => return Ok(false),
        IpAddr::V4(v4) if !is_on_the_nodes_subnet(hosts, address) => hosts.route_to_pool(v4).await?,
        // The router may remember the node that had it for an earlier Service.
        _ => drop(Program::new("ip").args(["neighbour", "flush", "to", &address.to_string()]).run().await?),
    }
    Ok(true)
}

pub async fn of(hosts: &Hosts, address: IpAddr) -> Result<Option<Announcement>> {
    if !can_route(hosts, address) {
        return Ok(None);
    }
    let (answers, hops, sessions) = tokio::try_join!(who_has(hosts, address), next_hops(address), sessions())?;
    let mut found = Announcement { in_layer_2: Vec::new(), over_bgp: Vec::new(), bgp_peers: Vec::new() };
    let mut nodes = hosts.nodes();
    nodes.sort_by(|one, other| one.name.cmp(&other.name));
    for node in nodes {
        let own = node.address.to_string();
        if Netns::of_process(node.pid).exists() && answers.contains(&hosts.mac(&node.name).await?) {
            found.in_layer_2.push(node.name.clone());
        }
        found.over_bgp.extend(hops.contains(&own).then(|| node.name.clone()));
        found.bgp_peers.extend(sessions.contains(&own).then_some(node.name));
    }
    Ok(Some(found))
}

fn can_route(hosts: &Hosts, address: IpAddr) -> bool {
    let is_taken = is_cluster_ip(address)
        || hosts.is_in_use(address)
        || hosts.pod_subnets().iter().any(|subnet| subnet.contains(&address));
    let is_nobodys = PRIVATE.iter().chain([&FRONTENDS]).any(|range| ipnet::IpNet::V4(*range).contains(&address));
    (is_on_the_nodes_subnet(hosts, address) || is_nobodys) && !is_taken
}

fn is_on_the_nodes_subnet(hosts: &Hosts, address: IpAddr) -> bool {
    hosts.network.all().any(|subnet| subnet.contains(&address))
}

/// What the program prints, in lower case, which has the MAC of everyone who answers within a second.
async fn who_has(hosts: &Hosts, address: IpAddr) -> Result<String> {
    if !is_on_the_nodes_subnet(hosts, address) {
        return Ok(String::new());
    }
    let written = address.to_string();
    // Each has its own exit status for silence.
    let (ask, silence) = match Family::of(address) {
        Family::V4 => (Program::new("arping").args(["-b", "-c", "2", "-I", "eth0", &written]), 1),
        Family::V6 => (Program::new("ndisc6").args(["--multiple", "--numeric", "--retry=1", &written, "eth0"]), 2),
    };
    let output = ask.output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() || output.status.code() == Some(silence), "nobody could be asked: {said}");
    Ok(String::from_utf8_lossy(&output.stdout).to_lowercase())
}

async fn next_hops(address: IpAddr) -> Result<Vec<String>> {
    let list = ["-json", "route", "show", "table", "all", "proto", "bird", "match", &address.to_string()];
    let routes: Value = serde_json::from_str(&Program::new("ip").args(list).run().await?)?;
    let hops = items(&routes).flat_map(|route| items(&route["nexthops"]).chain([route]));
    Ok(hops.map(|hop| text(&hop["gateway"]).to_owned()).collect())
}

/// The neighbours' addresses.
async fn sessions() -> Result<Vec<String>> {
    let listing = Program::new("birdc").args(["-s", SOCKET, "show", "protocols", "all"]).run().await?;
    let established = listing.split("BGP state:").filter(|part| part.trim_start().starts_with("Established"));
    let neighbour = |part: &str| Some(part.split_once("Neighbor address:")?.1.split_whitespace().next()?.to_owned());
    Ok(established.filter_map(neighbour).collect())
}

/// It is looked at before the main one, where a pool's addresses are black holes.
const BGP_TABLE: &str = "200";
const CONFIG: &str = "/run/bird.conf";
const SOCKET: &str = "/run/bird.ctl";
