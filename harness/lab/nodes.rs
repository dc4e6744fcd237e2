//! The nodes as machines: their routes, their power, and commands on them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::Lab;
use super::cert_manager;
use super::docker::cli;
use super::kubernetes::{Reference, condition, describe_conditions, describe_pod};
use crate::agent::command::{self, Host, Vantage};
use crate::input::json::{items, text};
use crate::wait::eventually;

impl Lab {
    pub async fn on_node(&self, node: &str, command: &[&str]) -> Result<String> {
        cli(["exec", &self.node_container(node)?]).args(command).run().await
    }

    pub fn node_container(&self, node: &str) -> Result<String> {
        let names = self.node_names();
        ensure!(
            names.iter().any(|name| name == node),
            "there is no node \"{node}\"; the nodes are {}",
            names.join(", ")
        );
        Ok(self.container(node))
    }

    pub async fn host(&self, node: &str) -> Result<Host> {
        let container = self.node_container(node)?;
        let (running, object) = (
            self.docker.running(&container).await?,
            self.kubernetes.get(&Reference::new("Node", "", &container)).await?,
        );
        let pod_subnet =
            text(&object["spec"]["podCIDR"]).parse().with_context(|| format!("{node} has no pod subnet yet"))?;
        let address = running.address.context("the node has no address")?;
        let known = items(&object["status"]["addresses"]).any(|entry| entry["address"] == address.to_string());
        ensure!(known, "{node} has the address {address}, which the cluster does not know it by");
        Ok(Host { name: node.to_owned(), pid: running.pid, address, pod_subnet: Some(pod_subnet) })
    }

    /// cert-manager's controller is the pod, so requests from here see exactly what its self check sees.
    pub async fn pod_vantage(&self) -> Result<Vantage> {
        let pods = self.kubernetes.pods_of(&cert_manager::controller()).await?;
        let place = pods.iter().find_map(|pod| {
            let node = text(&pod["spec"]["nodeName"]).strip_prefix(&self.container(""))?.to_owned();
            Some(Vantage::Pod { node, address: text(&pod["status"]["podIP"]).parse().ok()? })
        });
        place.context("cert-manager has no running pod to send from")
    }

    /// Like pulling the plug.
    pub async fn stop_node(&self, node: &str) -> Result<()> {
        let container = self.node_container(node)?;
        self.resting.lock().unwrap().insert(node.to_owned());
        cli(["stop", "--signal=KILL", &container]).run().await.map(drop)
    }

    /// Returns when the system's pods on it run again. A node that is running is left alone.
    pub async fn start_node(&self, node: &str) -> Result<()> {
        let container = self.node_container(node)?;
        if !self.resting.lock().unwrap().contains(node) {
            return Ok(());
        }
        let booted = OffsetDateTime::now_utc().truncate_to_second();
        cli(["start", &container]).run().await?;
        self.resting.lock().unwrap().remove(node);
        let host = eventually(&format!("the node {node} is back"), TIMEOUT, async || self.host(node).await).await?;
        self.agent.call(command::Attach { scope: None, hosts: vec![host] }).await?;
        // The pods' old statuses say ready too, until the kubelet replaces them.
        let restarted = async || {
            for namespace in ["kube-system", cert_manager::NAMESPACE] {
                for pod in self
                    .kubernetes
                    .list("Pod", namespace, "")
                    .await?
                    .iter()
                    .filter(|pod| pod["spec"]["nodeName"] == *container)
                {
                    let is_fresh = |status: &serde_json::Value| {
                        status["ready"] == true
                            && OffsetDateTime::parse(text(&status["state"]["running"]["startedAt"]), &Rfc3339)
                                .is_ok_and(|at| at >= booted)
                    };
                    ensure!(
                        items(&pod["status"]["containerStatuses"]).all(is_fresh),
                        "{}, and has not restarted",
                        describe_pod(pod)
                    );
                }
            }
            Ok(())
        };
        eventually(&format!("the pods on {node} run again"), TIMEOUT, restarted).await?;
        self.nodes_are_ready().await?;
        self.cert_manager_is_ready().await
    }

    pub(super) async fn attach_nodes(&self) -> Result<()> {
        let names = self.node_names();
        let hosts = eventually("the nodes have their subnets", TIMEOUT, async || {
            try_join_all(names.iter().map(|name| self.host(name))).await
        })
        .await?;
        self.agent.call(command::Attach { scope: None, hosts }).await
    }

    pub async fn nodes_are_ready(&self) -> Result<()> {
        let look = async || {
            let nodes = self.kubernetes.list("Node", "", "").await?;
            for node in &nodes {
                let name = text(&node["metadata"]["name"]);
                ensure!(condition(node, "Ready")["status"] == "True", "{name}: {}", describe_conditions(node));
                ensure!(
                    !items(&node["spec"]["taints"]).any(|taint| text(&taint["key"]).starts_with("node.kubernetes.io/")),
                    "{name} is still tainted"
                );
            }
            Ok(())
        };
        eventually("every node is ready", TIMEOUT, look).await
    }
}

const TIMEOUT: Duration = Duration::from_mins(4);
