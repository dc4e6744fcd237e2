//! What kubeadm installs, CoreDNS and kube-proxy, tuned for a lab.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::containers::Containers;
use super::docker::cli;
use super::kubernetes::Kubernetes;
use crate::objects::Manifest;
use crate::objects::reference::Reference;
use crate::support::Text;
use crate::support::wait::eventually;

pub struct KubeSystem {
    containers: Containers,
    kubernetes: Kubernetes,
    name_server: IpAddr,
}

impl KubeSystem {
    pub fn new(containers: Containers, kubernetes: Kubernetes, name_server: IpAddr) -> Self {
        Self { containers, kubernetes, name_server }
    }

    /// Points CoreDNS at the agent, which forwards nothing, and applies the lab's own objects.
    pub async fn configure(&self, timeout: Duration) -> Result<()> {
        // kubeadm makes kube-proxy last.
        let last = Reference::new("DaemonSet", "kube-system", "kube-proxy");
        eventually("kubeadm has finished", timeout, async || self.kubernetes.get(&last).await).await?;
        // Without a request it would be starved on a busy machine, and Services would lag by many seconds.
        let proxy = json!({"containers": [{"name": "kube-proxy", "resources": {"requests": {"cpu": "100m"}}}]});
        self.kubernetes.patch(&last, json!({"spec": {"template": {"spec": proxy}}})).await?;
        // Every scenario waits on the control plane, so it comes before the workers when CPU is short.
        cli(["update", "--cpu-shares=3072", &self.containers.name_of("control-plane")]).run().await?;
        // No cache, so that a scenario's change of a record acts at once.
        let corefile = format!(
            ".:53 {{\n errors\n health\n ready\n kubernetes cluster.local in-addr.arpa ip6.arpa\n forward . {}\n}}\n",
            self.name_server
        );
        self.kubernetes
            .patch(&Reference::new("ConfigMap", "kube-system", "coredns"), json!({"data": {"Corefile": corefile}}))
            .await?;
        let pod = json!({
            "nodeSelector": {"lblab.test/node": "control-plane"},
            "containers": [{"name": "coredns", "readinessProbe": {"periodSeconds": 1, "failureThreshold": 30}, "livenessProbe": null}],
        });
        let dns = json!({"spec": {"replicas": 1, "template": {"spec": pod}}});
        self.kubernetes.patch(&Reference::new("Deployment", "kube-system", "coredns"), dns).await?;
        for manifest in Manifest::parse(&Text::new("add-ons.yaml", include_str!("add-ons.yaml")))? {
            self.kubernetes.apply(&manifest.object).await?;
        }
        Ok(())
    }

    pub async fn wait_until_ready(&self, timeout: Duration) -> Result<()> {
        for (kind, name) in [("Deployment", "coredns"), ("DaemonSet", "kube-proxy")] {
            self.kubernetes.rolled_out(&Reference::new(kind, "kube-system", name), timeout).await?;
        }
        Ok(())
    }
}
