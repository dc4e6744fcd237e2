//! The nodes as machines: their routes, their power, and commands on them.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use ipnet::IpNet;
use k8s_openapi::api::core::v1::{ContainerStatus, Node, Pod};

use super::containers::Containers;
use super::docker::cli;
use super::kubernetes::Kubernetes;
use super::{AgentClient, Recipe};
use crate::cloud::agent::command::{self, Host};
use crate::lab::topology::STAYS_LABEL;
use crate::net::addresses::{SERVICES, SERVICES_V6};
use crate::objects::pod_state;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::support::wait::eventually;

pub struct Nodes {
    recipe: Arc<Recipe>,
    containers: Containers,
    kubernetes: Kubernetes,
    agent: AgentClient,
    /// The nodes that a scenario has stopped.
    stopped: Mutex<HashSet<String>>,
}

impl Nodes {
    pub fn new(recipe: Arc<Recipe>, containers: Containers, kubernetes: Kubernetes, agent: AgentClient) -> Self {
        Self { recipe, containers, kubernetes, agent, stopped: Mutex::default() }
    }

    pub fn names(&self) -> Vec<String> {
        self.recipe.cluster.node_names()
    }

    pub fn is_stopped(&self, node: &str) -> bool {
        self.stopped.lock().unwrap().contains(node)
    }

    pub async fn exec(&self, node: &str, command: &[&str]) -> Result<String> {
        cli(["exec", &self.container(node)?]).args(command).run().await
    }

    pub fn container(&self, node: &str) -> Result<String> {
        let names = self.names();
        ensure!(
            names.iter().any(|name| name == node),
            "there is no node \"{node}\"; the nodes are {}",
            names.join(", ")
        );
        Ok(self.containers.name_of(node))
    }

    pub async fn host(&self, node: &str) -> Result<Host> {
        let container = self.container(node)?;
        let running = self.containers.running(&container).await?;
        let object: Node = self.kubernetes.get_as(&Reference::cluster_wide("Node", &container)).await?;
        let (address, pod_subnets) = (running.address.context("the node has no address")?, pod_subnets(&object));
        ensure!(!pod_subnets.is_empty(), "{node} has no pod subnet yet");
        let host = Host { name: node.to_owned(), pid: running.pid, address, ipv6: running.ipv6, pod_subnets };
        for family in self.recipe.cluster.families().all() {
            let address = host.address_in(*family).with_context(|| format!("{node} has no {family} address"))?;
            ensure!(
                addresses(&object).contains(&address),
                "{node} has the address {address}, but the cluster knows the node by another address"
            );
        }
        Ok(host)
    }

    /// Every address that a node sends from, with the node. Towards its own pods, that is the first of their subnet.
    pub async fn addresses(&self) -> Result<Vec<(IpAddr, String)>> {
        let mut all = Vec::new();
        for node in self.kubernetes.list_as::<Node>(None).await? {
            let name = node.name().strip_prefix(&self.containers.name_of("")).unwrap_or(node.name());
            let gateways = pod_subnets(&node).into_iter().filter_map(first_host);
            all.extend(addresses(&node).into_iter().chain(gateways).map(|address| (address, name.to_owned())));
        }
        Ok(all)
    }

    /// With the control plane's own kubectl, which waits for disruption budgets and for the pods' end.
    pub async fn drain(&self, node: &str, timeout: Duration) -> Result<()> {
        let flags = [
            "--force".to_owned(),
            "--ignore-daemonsets".to_owned(),
            "--delete-emptydir-data".to_owned(),
            format!("--pod-selector=!{STAYS_LABEL}"),
            format!("--timeout={}s", timeout.as_secs().max(1)),
        ];
        let drain = cli([
            "exec",
            &self.containers.name_of("control-plane"),
            "kubectl",
            "--kubeconfig=/etc/kubernetes/admin.conf",
        ]);
        let drain = drain.args(["drain", &self.container(node)?]).args(flags);
        drain.within(timeout + Duration::from_secs(30)).run().await.map(drop)
    }

    /// Like pulling the plug.
    pub async fn stop(&self, node: &str) -> Result<()> {
        let container = self.container(node)?;
        self.stopped.lock().unwrap().insert(node.to_owned());
        cli(["stop", "--signal=KILL", &container]).run().await.map(drop)
    }

    /// Returns when the node's pods in these namespaces run again. It can be called again after it was interrupted.
    pub(super) async fn start(&self, node: &str, namespaces: &[&str], timeout: Duration) -> Result<()> {
        let container = self.container(node)?;

        cli(["start", &container]).run().await?;
        self.set_up_network(node, timeout).await?;
        let booted =
            self.containers.running(&container).await?.started.context("the node has no start time")?.unix_timestamp();
        self.stopped.lock().unwrap().remove(node);
        let host = eventually(&format!("the node {node} is back"), timeout, async || self.host(node).await).await?;
        self.agent.call(command::Attach { scope: None, hosts: vec![host] }).await?;
        // The pods' old statuses say ready too, until the kubelet replaces them.
        let is_fresh = |status: &ContainerStatus| {
            let started = status.state.as_ref().and_then(|state| state.running.as_ref()?.started_at.as_ref());
            status.ready && started.is_some_and(|at| at.0.as_second() >= booted)
        };
        let restarted = async || {
            for namespace in namespaces {
                let pods = self.kubernetes.list_of::<Pod>(namespace).await?;
                let is_here =
                    |pod: &&Pod| pod.spec.as_ref().is_some_and(|spec| spec.node_name.as_ref() == Some(&container));
                for pod in pods.iter().filter(is_here).filter(|pod| !pod_state::has_ended(pod)) {
                    let mut statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
                    ensure!(statuses.all(is_fresh), "{}, and has not restarted", pod_state::describe(pod));
                }
            }
            Ok(())
        };
        eventually(&format!("the pods on {node} run again"), timeout, restarted).await?;
        self.wait_until_ready(timeout).await
    }

    /// Call it whenever the node has booted.
    pub(super) async fn set_up_network(&self, node: &str, timeout: Duration) -> Result<()> {
        // kube-proxy refuses a connection with an ICMP message, and Linux limits those for each client. Scenarios share
        // their clients, so one scenario's refusals would turn another's into timeouts.
        let mut script = "set -e
            echo 0 >/proc/sys/net/ipv4/icmp_ratelimit
            [ ! -d /proc/sys/net/ipv6 ] || echo 0 >/proc/sys/net/ipv6/icmp/ratelimit\n"
            .to_owned();
        // kind's CNI masquerades whatever a node forwards, so a redirect that lacks its own masquerade would work here
        // and on no real node. The CNI may come before or after us. It only ever appends to this chain.
        for pods in self.recipe.cluster.pod_ranges() {
            let (program, services) = match pods {
                IpNet::V4(_) => ("iptables", IpNet::V4(SERVICES)),
                IpNet::V6(_) => ("ip6tables", IpNet::V6(SERVICES_V6)),
            };
            script += &format!(
                "{program} --wait -t nat -N KIND-MASQ-AGENT 2>/dev/null || true
                {program} --wait -t nat -I KIND-MASQ-AGENT -d {pods} -j RETURN
                {program} --wait -t nat -I KIND-MASQ-AGENT ! -s {pods} -j RETURN\n"
            );
            // A pod that calls the API server before kube-proxy has its rules hangs for up to 20 s. kube-proxy's come first.
            if let Some(api) = first_host(services).filter(|_| node == "control-plane") {
                script += &format!(
                    "{program} --wait -t nat -A PREROUTING -d {api} -p tcp --dport 443 -j REDIRECT --to-ports 6443\n"
                );
            }
        }
        // kind's entry point first chooses between the two kinds of iptables, and then becomes systemd.
        let script = format!("grep -qx systemd /proc/1/comm || exit\n{script}");
        let add = async || self.exec(node, &["sh", "-c", &script]).await.map(drop);
        eventually(&format!("{node} has the lab's network settings"), timeout, add).await
    }

    pub(super) async fn attach_to_agent(&self, timeout: Duration) -> Result<()> {
        let names = self.names();
        let hosts = eventually("the nodes have their subnets", timeout, async || {
            try_join_all(names.iter().map(|name| self.host(name))).await
        })
        .await?;
        self.agent.call(command::Attach { scope: None, hosts }).await
    }

    pub async fn wait_until_ready(&self, timeout: Duration) -> Result<()> {
        let look = async || {
            for node in self.kubernetes.list_as::<Node>(None).await? {
                let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
                let ready = conditions.find(|condition| condition.type_ == "Ready").cloned().unwrap_or_default();
                ensure!(ready.status == "True", "{} is not ready: {}", node.name(), ready.message.unwrap_or_default());
                let mut taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
                ensure!(
                    !taints.any(|taint| taint.key.starts_with("node.kubernetes.io/")),
                    "{} is still tainted",
                    node.name()
                );
            }
            Ok(())
        };
        eventually("every node is ready", timeout, look).await
    }
}

fn pod_subnets(node: &Node) -> Vec<IpNet> {
    node.spec.iter().flat_map(|spec| spec.pod_cidrs.iter().flatten()).filter_map(|range| range.parse().ok()).collect()
}

fn first_host(subnet: IpNet) -> Option<IpAddr> {
    subnet.hosts().find(|address| *address != subnet.network())
}

fn addresses(node: &Node) -> Vec<IpAddr> {
    let entries = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
    entries.filter_map(|entry| entry.address.parse().ok()).collect()
}
