//! Real keepalived, from the agent's image, in the network namespaces of the nodes.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::hosts::Hosts;
use super::netns::Netns;
use crate::net::addresses::{Family, NodeNetwork, Pool};
use crate::provider::keepalived::{self, VipCheck};
use crate::support::process::{Group, Program};

pub struct Vips(Mutex<State>);

struct State {
    pool: Pool,
    /// The scope and the addresses, by the IPv4 one, which an IPv6 cluster leaves unused.
    reserved: HashMap<Ipv4Addr, (String, Vec<IpAddr>)>,
    /// By VIP and the node's process id, which changes when the node reboots.
    daemons: HashMap<(IpAddr, u32), Keepalived>,
}

struct Keepalived {
    child: Child,
    group: Group,
    _files: TempDir,
}

impl Vips {
    /// Docker gives out addresses from the bottom of the subnet, so VIPs come from the top.
    pub fn new(network: NodeNetwork) -> Self {
        Self(Mutex::new(State {
            pool: Pool::new(network.v4.hosts().rev().take(100)),
            reserved: HashMap::new(),
            daemons: HashMap::new(),
        }))
    }

    /// An address in each of the cluster's families.
    pub async fn reserve(&self, hosts: &Hosts, scope: &str) -> Result<Vec<IpAddr>> {
        let State { pool, reserved, .. } = &mut *self.0.lock().await;
        let v4 = pool.take(|address| reserved.contains_key(&address))?;
        let in_family = |family: &Family| match family {
            Family::V4 => Some(IpAddr::V4(v4)),
            Family::V6 => hosts.network.spare_v6(v4.octets()[3]).map(IpAddr::V6),
        };
        let vip: Vec<IpAddr> = hosts.families().all().iter().filter_map(in_family).collect();
        reserved.insert(v4, (scope.to_owned(), vip.clone()));
        Ok(vip)
    }

    pub async fn hold(&self, hosts: &Hosts, vip: &[IpAddr], nodes: &[(String, u8)], checks: &[VipCheck]) -> Result<()> {
        let pids = nodes.iter().map(|(node, _)| Ok(hosts.find(node)?.pid)).collect::<Result<Vec<u32>>>()?;
        let leaving: Vec<_> =
            self.0.lock().await.daemons.extract_if(|key, _| key.0 == vip[0] && !pids.contains(&key.1)).collect();
        futures::future::join_all(leaving.into_iter().map(|(_, daemon)| daemon.stop())).await;
        for (pid, (_, priority)) in pids.into_iter().zip(nodes) {
            // The ingress listens on the VIP on every node that may come to hold it.
            for family in vip.iter().map(|address| if address.is_ipv4() { "ipv4" } else { "ipv6" }) {
                Netns::of_process(pid)
                    .enter(|| std::fs::write(format!("/proc/sys/net/{family}/ip_nonlocal_bind"), "1"))?;
            }
            if let std::collections::hash_map::Entry::Vacant(slot) = self.0.lock().await.daemons.entry((vip[0], pid)) {
                slot.insert(Keepalived::start(pid, vip, *priority, checks).await?);
            }
        }
        Ok(())
    }

    pub async fn release(&self, hosts: &Hosts, scope: &str) -> Result<()> {
        let owned: Vec<Vec<IpAddr>> =
            self.0.lock().await.reserved.extract_if(|_, (owner, _)| owner == scope).map(|(_, (_, vip))| vip).collect();
        futures::future::join_all(owned.iter().map(|vip| self.hold(hosts, vip, &[], &[]))).await.into_iter().collect()
    }
}

pub async fn holders(hosts: &Hosts, vip: IpAddr, nodes: Vec<String>) -> Result<Vec<String>> {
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
    async fn start(node_pid: u32, vip: &[IpAddr], priority: u8, checks: &[VipCheck]) -> Result<Self> {
        let (files, mut commands) = (TempDir::new()?, Vec::new());
        for (index, check) in checks.iter().enumerate() {
            commands.push((check, on_node(node_pid, &check.script, &files.path().join(format!("check{index}")))?));
        }
        std::fs::write(files.path().join("use-file"), keepalived::config(vip, priority, &commands))?;
        // It would run on without a script that it does not like, and say so only in its log.
        if !checks.is_empty() {
            let test = Program::new("keepalived").args(["--config-test", "--use-file"]);
            test.args([files.path().join("use-file")]).run().await?;
        }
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

/// keepalived has only the node's network. Answers with a command that runs the script among its files and processes.
fn on_node(node_pid: u32, script: &str, file: &Path) -> Result<String> {
    let enter = format!("exec nsenter --target {node_pid} --mount --uts --pid /bin/sh -c");
    let script = shlex::try_quote(&script.replace("\r\n", "\n"))?.into_owned();
    let mut wrapper = OpenOptions::new().write(true).create_new(true).mode(0o700).open(file)?;
    writeln!(wrapper, "#!/bin/sh\n{enter} {script}")?;
    Ok(file.display().to_string())
}
