//! The router. Outside hosts have a subnet of their own, so that replies must come back through the balancer.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};
use ipnet::Ipv4Net;

use super::command::{Host, Link};
use super::netns::Netns;
use crate::addresses::{FRONTENDS, GATEWAY, OUTSIDE, OUTSIDE_CLIENT, Pool};
use crate::balancer::kernel;
use crate::process::Program;

pub struct Hosts {
    /// The agent's address, and the nodes' subnet.
    pub own: Ipv4Net,
    known: Mutex<HashMap<String, (Option<String>, Host)>>,
    pool: Mutex<Pool>,
}

impl Hosts {
    pub async fn set_up() -> Result<Self> {
        let listing = Program::new("ip").args(["-4", "-brief", "address", "show", "eth0"]).run().await?;
        let own: Ipv4Net = listing.split_whitespace().nth(2).context("eth0 has no address")?.parse()?;
        for (setting, value) in SETTINGS {
            std::fs::write(format!("/proc/sys/net/{setting}"), value)
                .with_context(|| format!("cannot set {setting}"))?;
        }
        let subnet = own.trunc();
        // A packet from outside that comes back from a node was not accepted there, and would go round until it dies.
        let rules = format!(
            "table ip router {{ chain forward {{ type filter hook forward priority filter;
                ip daddr != {{ {subnet}, {OUTSIDE}, {FRONTENDS} }} drop
                iifname eth0 ip saddr {OUTSIDE} drop
            }}; }}"
        );
        Program::new("nft").args(["-f", "-"]).input(rules).run().await?;
        let commands = format!(
            "link add outside type bridge
            link set outside address 02:00:00:00:00:01 up
            address add {GATEWAY}/24 dev outside
            route add blackhole {FRONTENDS}
            netns add client
            "
        );
        Program::new("ip").args(["-batch", "-"]).input(commands.trim_end().to_owned() + "\n").run().await?;
        wire(&Self::outside_client(), "client", OUTSIDE_CLIENT).await?;
        Ok(Self { own, known: Mutex::default(), pool: Mutex::new(Pool::new(OUTSIDE.hosts().skip(9))) })
    }

    pub fn outside_client() -> Netns {
        Netns::at("/run/netns/client")
    }

    pub fn find(&self, name: &str) -> Result<Host> {
        self.known
            .lock()
            .unwrap()
            .get(name)
            .map(|(_, host)| host.clone())
            .with_context(|| format!("there is no node or machine `{name}`"))
    }

    /// The nodes', and each node's for its pods.
    pub fn subnets(&self) -> Vec<Ipv4Net> {
        let known = self.known.lock().unwrap();
        known.values().filter_map(|(_, host)| host.pod_subnet).chain([self.own.trunc()]).collect()
    }

    pub fn netns(&self, name: &str) -> Result<Netns> {
        Ok(Netns::of_process(self.find(name)?.pid))
    }

    /// Where each node keeps its pods' logs.
    pub fn log_folders(&self) -> Vec<PathBuf> {
        let known = self.known.lock().unwrap();
        let nodes = known.values().filter(|(_, host)| host.pod_subnet.is_some());
        nodes.map(|(_, node)| format!("/proc/{}/root/var/log/pods", node.pid).into()).collect()
    }

    pub fn detach(&self, name: &str) {
        self.known.lock().unwrap().remove(name);
    }

    pub async fn attach(&self, scope: Option<String>, hosts: Vec<Host>) -> Result<()> {
        self.known.lock().unwrap().extend(hosts.iter().map(|host| (host.name.clone(), (scope.clone(), host.clone()))));
        let known: Vec<Host> = self.known.lock().unwrap().values().map(|(_, host)| host.clone()).collect();
        for host in hosts {
            let pods = known
                .iter()
                .filter(|other| other.name != host.name)
                .filter_map(|other| Some((other.pod_subnet?, other.address)));
            let routes = [OUTSIDE, FRONTENDS].map(|range| (range, self.own.addr())).into_iter().chain(pods);
            Netns::of_process(host.pid)
                .ip(routes.map(|(range, via)| format!("route replace {range} via {via}\n")).collect())
                .await?;
            kernel::route_to_backend(host.address).await?;
            // For a balancer whose targets are pods.
            if let Some(pods) = host.pod_subnet {
                Program::new("ip")
                    .args(["route", "replace", &pods.to_string(), "via", &host.address.to_string()])
                    .run()
                    .await?;
            }
        }
        Ok(())
    }

    pub async fn plug(
        &self,
        scope: Option<String>,
        name: String,
        pid: u32,
        address: Option<Ipv4Addr>,
    ) -> Result<Ipv4Addr> {
        let address = {
            let mut known = self.known.lock().unwrap();
            let is_used = |address| known.values().any(|(_, host)| host.address == address);
            let address = address.map_or_else(|| self.pool.lock().unwrap().take(is_used), Ok)?;
            known.insert(name.clone(), (scope, Host { name, pid, address, pod_subnet: None }));
            address
        };
        wire(&Netns::of_process(pid), &pid.to_string(), address).await?;
        Ok(address)
    }

    pub async fn set_link(&self, name: &str, link: Link) -> Result<()> {
        let chains = match link {
            Link::Up => "",
            Link::Refusing => {
                "chain in { type filter hook prerouting priority raw; iifname eth0 meta l4proto tcp reject with tcp reset; };"
            }
            Link::Silent => {
                "chain in { type filter hook prerouting priority raw; iifname eth0 drop; };
                chain out { type filter hook postrouting priority raw; oifname eth0 drop; };"
            }
        };
        let script =
            format!("table inet lblab_link\ndelete table inet lblab_link\ntable inet lblab_link {{ {chains} }}\n");
        self.netns(name)?.program("nft").args(["-f", "-"]).input(script).run().await.map(drop)
    }

    pub fn release(&self, scope: &str) {
        self.known.lock().unwrap().retain(|_, (owner, _)| owner.as_deref() != Some(scope));
    }
}

/// `peer` is the namespace as `ip` names it. The MAC follows from the address, so that no ARP entry goes stale.
async fn wire(netns: &Netns, peer: &str, address: Ipv4Addr) -> Result<()> {
    let (link, last) = (format!("out{:08x}", fastrand::u32(..)), address.octets()[3]);
    let commands =
        format!("link add {link} type veth peer name eth0 netns {peer}\nlink set {link} master outside up\n");
    Program::new("ip").args(["-batch", "-"]).input(commands).run().await?;
    let commands = [
        "link set lo up".to_owned(),
        format!("link set eth0 address 02:00:00:00:00:{last:02x} up"),
        format!("address add {address}/24 dev eth0"),
        format!("route add default via {GATEWAY}"),
    ];
    netns.ip(commands.join("\n") + "\n").await
}

const SETTINGS: [(&str, &str); 6] = [
    ("ipv4/ip_forward", "1"),
    // A node answers from a floating address, which the router knows only by a mark.
    ("ipv4/conf/all/rp_filter", "0"),
    ("ipv4/conf/eth0/rp_filter", "0"),
    ("ipv4/conf/default/rp_filter", "0"),
    // A redirect would teach a node to skip the balancer.
    ("ipv4/conf/all/send_redirects", "0"),
    ("ipv4/conf/eth0/send_redirects", "0"),
];
