//! The lab's nodes, machines and outside hosts: their routes, and the faults of their links.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};
use ipnet::IpNet;
use serde_json::Value;

use super::command::{Host, Link};
use super::netns::Netns;
use super::router;
use crate::cloud::balancer::kernel;
use crate::net::addresses::{FRONTENDS, FRONTENDS_V6, Families, Family, NodeNetwork, OUTSIDE, OUTSIDE_V6, Pool};
use crate::support::json::text;
use crate::support::process::Program;

pub struct Hosts {
    pub network: NodeNetwork,
    known: Mutex<HashMap<String, (Option<String>, Host)>>,
    pool: Mutex<Pool>,
    /// Addresses beyond the lab's ranges, that MetalLB has handed out and that every host sends to the router.
    pooled: Mutex<BTreeSet<Ipv4Addr>>,
    unplugged: Mutex<BTreeSet<String>>,
}

impl Hosts {
    pub fn new(network: NodeNetwork) -> Self {
        let pool = Mutex::new(Pool::new(OUTSIDE.hosts().skip(9)));
        Self { network, known: Mutex::default(), pool, pooled: Mutex::default(), unplugged: Mutex::default() }
    }

    pub fn find(&self, name: &str) -> Result<Host> {
        self.known
            .lock()
            .unwrap()
            .get(name)
            .map(|(_, host)| host.clone())
            .with_context(|| format!("there is no node or machine `{name}`"))
    }

    pub fn nodes(&self) -> Vec<Host> {
        self.all().into_iter().filter(Host::is_node).collect()
    }

    /// By a host, by the router, or by Docker's bridge, which has the first address of the nodes' subnet.
    pub fn is_in_use(&self, address: IpAddr) -> bool {
        let of_network = self.network.all().flat_map(|own| own.hosts().take(2).chain([own.addr()]));
        of_network.chain(self.all().iter().flat_map(Host::addresses)).any(|used| used == address)
    }

    /// The cluster's.
    pub fn families(&self) -> Families {
        match self.network.v6 {
            None => Families::V4,
            Some(_) if self.pod_subnets().iter().any(|subnet| subnet.addr().is_ipv4()) => Families::Both,
            Some(_) => Families::V6,
        }
    }

    pub fn pod_subnets(&self) -> Vec<IpNet> {
        self.all().into_iter().flat_map(|host| host.pod_subnets).collect()
    }

    /// Those that the lab routes, besides its fixed ranges.
    pub fn subnets(&self) -> Vec<IpNet> {
        self.pod_subnets().into_iter().chain(self.network.all()).chain(self.pooled()).collect()
    }

    pub fn netns(&self, name: &str) -> Result<Netns> {
        Ok(Netns::of_process(self.find(name)?.pid))
    }

    /// Where each node keeps its pods' logs.
    pub fn log_folders(&self) -> Vec<PathBuf> {
        self.nodes().iter().map(|node| format!("/proc/{}/root/var/log/pods", node.pid).into()).collect()
    }

    pub fn detach(&self, name: &str) {
        self.known.lock().unwrap().remove(name);
    }

    pub async fn attach(&self, scope: Option<String>, hosts: Vec<Host>) -> Result<()> {
        self.known.lock().unwrap().extend(hosts.iter().map(|host| (host.name.clone(), (scope.clone(), host.clone()))));
        let nodes = self.nodes();
        for host in hosts {
            let lab = [OUTSIDE.into(), FRONTENDS.into(), OUTSIDE_V6.into(), FRONTENDS_V6.into()];
            let by_router = lab.into_iter().chain(self.pooled());
            let by_router =
                by_router.filter_map(|range: IpNet| Some((range, self.network.of(Family::of(range.addr()))?.addr())));
            let by_others = nodes.iter().filter(|other| other.name != host.name).flat_map(routes_to_pods);
            Netns::of_process(host.pid).ip(replacing(by_router.chain(by_others))).await?;
            for address in host.addresses() {
                kernel::route_to_backend(host.address, address).await?;
            }
            // For a balancer whose targets are pods.
            Program::new("ip").args(["-batch", "-"]).input(replacing(routes_to_pods(&host))).run().await?;
        }
        Ok(())
    }

    /// From now on no host sends to that address by its default route, which leads out of the lab.
    pub async fn route_to_pool(&self, address: Ipv4Addr) -> Result<()> {
        router::admit(address).await?;
        let route = replacing([(IpAddr::V4(address).into(), self.network.v4.addr().into())].into_iter());
        for host in self.all().into_iter().filter(|host| self.network.v4.contains(&host.address)) {
            let netns = Netns::of_process(host.pid);
            // One that is down gets it when it is attached again.
            if netns.exists() {
                netns.ip(route.clone()).await?;
            }
        }
        self.pooled.lock().unwrap().insert(address);
        Ok(())
    }

    /// Of its link to the nodes' subnet.
    pub async fn mac(&self, name: &str) -> Result<String> {
        let listing = self.netns(name)?.program("ip").args(["-json", "link", "show", "eth0"]).run().await?;
        Ok(text(&serde_json::from_str::<Value>(&listing)?[0]["address"]).to_owned())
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
            known.insert(name.clone(), (scope, Host { name, pid, address, ipv6: None, pod_subnets: Vec::new() }));
            address
        };
        router::wire(&Netns::of_process(pid), &pid.to_string(), address).await?;
        Ok(address)
    }

    pub async fn set_link(&self, name: &str, link: Link) -> Result<()> {
        let chains = match link {
            Link::Up => "",
            Link::Refusing => {
                "chain in { type filter hook prerouting priority raw; iifname eth0 meta l4proto tcp reject with tcp reset; };"
            }
            Link::Silent | Link::Unplugged => {
                "chain in { type filter hook prerouting priority raw; iifname eth0 drop; };
                chain out { type filter hook postrouting priority raw; oifname eth0 drop; };"
            }
        };
        self.replace_table(name, "inet lblab_link", chains).await?;
        match link {
            Link::Unplugged => {
                self.unplugged.lock().unwrap().insert(name.to_owned());
                let chain = "chain in { type filter hook ingress device eth0 priority 0; policy drop; };";
                self.filter_frames(name, chain, &["pfifo", "limit", "0"]).await
            }
            // Only labs that have used it need a kernel with that family of tables.
            _ if self.unplugged.lock().unwrap().remove(name) => self.filter_frames(name, "", &["noqueue"]).await,
            _ => Ok(()),
        }
    }

    /// Frames on their way out are left to a queue, since nftables has a hook for them only from Linux 5.16.
    async fn filter_frames(&self, host: &str, incoming: &str, queue: &[&str]) -> Result<()> {
        self.replace_table(host, "netdev lblab_link", incoming).await?;
        let replace = self.netns(host)?.program("tc").args(["qdisc", "replace", "dev", "eth0", "root"]);
        replace.args(queue).run().await.map(drop)
    }

    /// By the sender's MAC, so that what the other node's pods send, or its VIPs, is dropped too.
    pub async fn set_partition(&self, [one, other]: &[String; 2], are_parted: bool) -> Result<()> {
        for (node, far) in [(one, other), (other, one)] {
            let chains = match are_parted {
                true => format!(
                    "chain in {{ type filter hook prerouting priority raw; iifname eth0 ether saddr {} drop; }};",
                    self.mac(far).await?
                ),
                false => String::new(),
            };
            // A node that is down has lost its rules.
            if are_parted || self.netns(node)?.exists() {
                self.replace_table(node, &format!("inet lblab_without_{}", far.replace('-', "_")), &chains).await?;
            }
        }
        Ok(())
    }

    pub fn release(&self, scope: &str) {
        self.known.lock().unwrap().retain(|_, (owner, _)| owner.as_deref() != Some(scope));
    }

    async fn replace_table(&self, host: &str, table: &str, chains: &str) -> Result<()> {
        let script = format!("table {table}\ndelete table {table}\ntable {table} {{ {chains} }}\n");
        self.netns(host)?.program("nft").args(["-f", "-"]).input(script).run().await.map(drop)
    }

    fn all(&self) -> Vec<Host> {
        self.known.lock().unwrap().values().map(|(_, host)| host.clone()).collect()
    }

    fn pooled(&self) -> Vec<IpNet> {
        self.pooled.lock().unwrap().iter().map(|address| IpAddr::V4(*address).into()).collect()
    }
}

fn routes_to_pods(node: &Host) -> impl Iterator<Item = (IpNet, IpAddr)> {
    node.pod_subnets.iter().filter_map(|subnet| Some((*subnet, node.address_in(Family::of(subnet.addr()))?)))
}

fn replacing(routes: impl Iterator<Item = (IpNet, IpAddr)>) -> String {
    routes.map(|(range, via)| format!("route replace {range} via {via}\n")).collect()
}
