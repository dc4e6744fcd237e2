//! Waits until kube-proxy's rules have caught up, so that its lag is not taken for an outage or a cure.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;

use crate::cloud::agent::command::Vantage;
use crate::lab::AgentClient;
use crate::lab::nodes::Nodes;
use crate::net::addresses::{Families, Family};
use crate::net::client::{FailureKind, Request};
use crate::support::wait::{eventually, require};

/// When a change of rules was last asked for, and when one was last made, in seconds.
#[derive(Clone)]
struct Times {
    queued: f64,
    synced: f64,
}

pub struct KubeProxy {
    nodes: Arc<Nodes>,
    agent: AgentClient,
    families: Families,
}

impl KubeProxy {
    pub fn new(nodes: Arc<Nodes>, agent: AgentClient, families: Families) -> Self {
        Self { nodes, agent, families }
    }

    pub async fn wait_until_synced(&self, timeout: Duration) -> Result<()> {
        let nodes = self.nodes.names().into_iter().filter(|node| !self.nodes.is_stopped(node));
        try_join_all(nodes.map(|node| self.wait_until_synced_on(node, timeout))).await.map(drop)
    }

    async fn wait_until_synced_on(&self, node: String, timeout: Duration) -> Result<()> {
        // Other scenarios keep queueing changes, and only those until now count.
        let mut first = None;
        let look = async || {
            let Some(times) = self.times(&node).await? else { return Ok(()) };
            let first: &Vec<Times> = first.get_or_insert_with(|| times.clone());
            require!(
                times.iter().zip(first).all(|(now, first)| now.synced >= first.queued),
                "kube-proxy has changes left to make"
            )
        };
        eventually(&format!("kube-proxy on {node} has caught up"), timeout, look).await
    }

    /// For each of the cluster's families. `None` where a scenario has stopped it.
    async fn times(&self, node: &str) -> Result<Option<Vec<Times>>> {
        let request = Request::get("http://127.0.0.1:10249/metrics", Duration::from_secs(10));
        let metrics = match self.agent.fetch(Vantage::Host(node.to_owned()), request).await?.result {
            Err(failure) if failure.kind == FailureKind::Refused => return Ok(None),
            other => other?,
        };
        ensure!(metrics.status == 200, "its metrics give status {}", metrics.status);
        // A time that it does not have yet is left out. In older versions the families share theirs.
        let time = |name: &str, family: Family| {
            let is_its = |line: &&str| line.contains(&family.to_string()) || !line.contains("ip_family");
            let line = metrics.body.lines().filter(is_its).find(|line| line.starts_with(name));
            line.and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap_or(0.0)
        };
        let times = self.families.all().iter().map(|family| Times {
            queued: time("kubeproxy_sync_proxy_rules_last_queued_timestamp_seconds", *family),
            synced: time("kubeproxy_sync_proxy_rules_last_timestamp_seconds", *family),
        });
        Ok(Some(times.collect()))
    }
}
