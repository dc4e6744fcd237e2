//! Real keepalived, from the agent's image, in the network namespaces of the nodes.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use ipnet::Ipv4Net;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::hosts::Hosts;
use super::netns::Netns;
use crate::addresses::Pool;
use crate::process::Group;
use crate::provider::baremetal::keepalived_config;

pub struct Vips(Mutex<State>);

struct State {
    pool: Pool,
    reserved: HashMap<Ipv4Addr, String>,
    /// By VIP and the node's process id, which changes when the node reboots.
    daemons: HashMap<(Ipv4Addr, u32), Keepalived>,
}

struct Keepalived {
    child: Child,
    group: Group,
    _files: TempDir,
}

impl Vips {
    /// Docker gives out addresses from the bottom of the subnet, so VIPs come from the top.
    pub fn new(node_subnet: Ipv4Net) -> Self {
        Self(Mutex::new(State {
            pool: Pool::new(node_subnet.hosts().rev().take(100)),
            reserved: HashMap::new(),
            daemons: HashMap::new(),
        }))
    }

    pub async fn reserve(&self, scope: &str) -> Result<Ipv4Addr> {
        let State { pool, reserved, .. } = &mut *self.0.lock().await;
        let vip = pool.take(|address| reserved.contains_key(&address))?;
        reserved.insert(vip, scope.to_owned());
        Ok(vip)
    }

    pub async fn hold(&self, hosts: &Hosts, vip: Ipv4Addr, nodes: &[String]) -> Result<()> {
        let pids = nodes.iter().map(|node| Ok(hosts.find(node)?.pid)).collect::<Result<Vec<u32>>>()?;
        let leaving: Vec<_> =
            self.0.lock().await.daemons.extract_if(|key, _| key.0 == vip && !pids.contains(&key.1)).collect();
        futures::future::join_all(leaving.into_iter().map(|(_, daemon)| daemon.stop())).await;
        for (rank, pid) in pids.into_iter().enumerate() {
            // The ingress listens on the VIP on every node that may come to hold it.
            Netns::of_process(pid).enter(|| std::fs::write("/proc/sys/net/ipv4/ip_nonlocal_bind", "1"))?;
            if let std::collections::hash_map::Entry::Vacant(slot) = self.0.lock().await.daemons.entry((vip, pid)) {
                slot.insert(Keepalived::start(pid, vip, 200 - 20 * rank.min(9) as u8)?);
            }
        }
        Ok(())
    }

    pub async fn release(&self, hosts: &Hosts, scope: &str) -> Result<()> {
        let owned: Vec<Ipv4Addr> =
            self.0.lock().await.reserved.extract_if(|_, owner| owner == scope).map(|(vip, _)| vip).collect();
        futures::future::join_all(owned.into_iter().map(|vip| self.hold(hosts, vip, &[]))).await.into_iter().collect()
    }
}

pub async fn holders(hosts: &Hosts, vip: Ipv4Addr, nodes: Vec<String>) -> Result<Vec<String>> {
    let mut holders = Vec::new();
    for node in nodes {
        let netns = hosts.netns(&node)?;
        match netns.program("ip").args(["-brief", "address", "show", "to", &vip.to_string()]).run().await {
            Ok(listing) if listing.trim().is_empty() => {}
            Ok(_) => holders.push(node),
            // A node that is down has no namespace, and holds nothing.
            Err(_) if !netns.exists() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(holders)
}

impl Keepalived {
    fn start(node_pid: u32, vip: Ipv4Addr, priority: u8) -> Result<Self> {
        let files = TempDir::new()?;
        std::fs::write(files.path().join("use-file"), keepalived_config(vip, priority))?;
        let mut command = Command::new("nsenter");
        command.args([
            &Netns::of_process(node_pid).flag(),
            "keepalived",
            "--dont-fork",
            "--vrrp",
            "--log-console",
            "--no-syslog",
        ]);
        // It locks the process id files of the parts that it does not run too, so each copy needs its own.
        for flag in ["use-file", "pid", "vrrp_pid", "checkers_pid", "bfd_pid"] {
            command.arg(format!("--{flag}")).arg(files.path().join(flag));
        }
        let child = command.stdin(Stdio::null()).process_group(0).spawn()?;
        Ok(Self { group: Group(child.id()), child, _files: files })
    }

    /// Asked politely, it gives the VIP up. Killed, it would leave the address on the node.
    async fn stop(mut self) {
        if let Some(pid) = self.child.id() {
            let _ = kill(Pid::from_raw(pid as i32), Signal::SIGTERM);
        }
        if tokio::time::timeout(Duration::from_secs(10), self.child.wait()).await.is_ok() {
            self.group.0 = None;
        }
    }
}
