//! Changes of the lab itself, by what puts each back. Undoing one twice, or before it was made, does no harm.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cloud::agent::command::{self, Link};
use crate::lab::kubernetes::essence;
use crate::lab::{Disturbance, Lab, docker};
use crate::objects::reference::Reference;
use crate::support::json::items;
use crate::support::wait::{eventually, require};

pub const API_SERVER_CERTIFICATE: &str = "/etc/kubernetes/pki/apiserver.crt";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Undo {
    /// Back to this form, unless the object has been replaced since.
    Restore(Value),
    Reconnect(String),
    /// In the order of their names.
    Rejoin([String; 2]),
    StartNode(String),
    Uncordon(String),
    ResumePebble,
    ApiServerCertificate(String),
    /// Back to the lab's own version, also from a reinstall or an upgrade that was cut short.
    ReinstallCertManager,
}

impl Undo {
    pub fn restores(&self, at: &Reference) -> bool {
        matches!(self, Self::Restore(before) if Reference::to(before).is_same(at))
    }

    /// What may keep the lab's own pods from running until this is performed.
    pub(super) fn disturbances(&self) -> Vec<Disturbance> {
        match self {
            Self::Restore(before) => vec![Disturbance::Patch(Reference::to(before).name)],
            Self::Reconnect(node) | Self::StartNode(node) => vec![Disturbance::Node(node.clone())],
            Self::Rejoin(nodes) => {
                nodes.iter().filter(|node| *node != "control-plane").cloned().map(Disturbance::Node).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn is_about(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Restore(before)) => self.restores(&Reference::to(before)),
            (Self::ApiServerCertificate(_), Self::ApiServerCertificate(_)) => true,
            _ => self == other,
        }
    }

    pub(super) async fn perform(&self, lab: &Lab, timeout: Duration) -> Result<()> {
        match self {
            Self::Restore(before) => {
                let at = Reference::to(before);
                let now = lab.kubernetes.get(&at).await?;
                if now["metadata"]["uid"] == before["metadata"]["uid"] {
                    lab.kubernetes.put_back(&essence(now), &essence(before.clone())).await?;
                }
                lab.kubernetes.rolled_out(&at, timeout).await
            }
            Self::Reconnect(node) => {
                lab.agent.call(command::SetLink { host: node.clone(), link: Link::Up }).await?;
                lab.nodes.wait_until_ready(timeout).await
            }
            Self::Rejoin(nodes) => {
                lab.agent.call(command::SetPartition { nodes: nodes.clone(), are_parted: false }).await?;
                lab.nodes.wait_until_ready(timeout).await
            }
            Self::StartNode(node) => lab.start_node(node, timeout).await,
            Self::Uncordon(node) => {
                let at = Reference::cluster_wide("Node", &lab.nodes.container(node)?);
                lab.kubernetes.patch(&at, json!({"spec": {"unschedulable": null}})).await?;
                // Its taint goes a moment later.
                let is_open = async || {
                    let node = lab.kubernetes.get(&at).await?;
                    let is_cordon = |taint: &Value| taint["key"] == "node.kubernetes.io/unschedulable";
                    require!(!items(&node["spec"]["taints"]).any(is_cordon), "the node is still tainted")
                };
                eventually(&format!("{node} takes pods again"), timeout, is_open).await
            }
            Self::ResumePebble => lab.pebble.resume(timeout).await,
            Self::ApiServerCertificate(pem) => serve_from_api_server(lab, pem, timeout).await,
            Self::ReinstallCertManager => lab.cert_manager.reinstall(None, timeout).await,
        }
    }
}

/// The API server watches the file, and needs no restart.
pub async fn serve_from_api_server(lab: &Lab, leaf_pem: &str, timeout: Duration) -> Result<()> {
    // In place: if the file were replaced, the server could lose its watch for a minute.
    let write =
        docker::cli(["exec", "--interactive", &lab.containers.name_of("control-plane"), "tee", API_SERVER_CERTIFICATE]);
    write.input(leaf_pem).run().await?;
    let url = format!("https://{}:6443/readyz", lab.nodes.host("control-plane").await?.address);
    lab.agent.wait_for_chain(&url, leaf_pem, timeout).await
}
