//! Changes that reach beyond a scenario's namespace. Each is noted before it is made, and undone even after a failure.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::ClusterScenario;
use super::cluster::TIMEOUT;
use crate::agent::command::{self, Link};
use crate::lab::docker;
use crate::lab::kubernetes::Reference;
use crate::wait::require;

pub const API_SERVER_CERTIFICATE: &str = "/etc/kubernetes/pki/apiserver.crt";

#[derive(Clone, Debug, PartialEq)]
pub enum Undo {
    /// Back to this form, unless the object has been replaced since.
    Restore(Reference, Value),
    Reconnect(String),
    StartNode(String),
    ResumePebble,
    ApiServerCertificate(String),
}

impl ClusterScenario {
    /// Call before the change. A second change of the same thing keeps the first note.
    pub fn will_undo(&mut self, undo: Undo) -> Result<()> {
        ensure!(self.is_alone, "this changes the whole lab, so tag the scenario @serial");
        self.lab.folder.set_disturbed(true)?;
        if !self.undo.iter().any(|noted| noted.is_about(&undo)) {
            self.undo.push(undo);
        }
        Ok(())
    }

    pub async fn undo_now(&mut self, like: &Undo) -> Result<()> {
        let Some(at) = self.undo.iter().position(|noted| noted.is_about(like)) else {
            anyhow::bail!("no earlier step did that")
        };
        self.perform(&self.undo[at]).await?;
        self.undo.remove(at);
        Ok(())
    }

    /// Patches an object, which is put back later if it is not the scenario's own.
    pub async fn patch(&mut self, at: &Reference, patch: Value) -> Result<()> {
        let lab = self.lab.clone();
        let before = lab.kubernetes.get(at).await?;
        if !self.owns(&before) {
            self.will_undo(Undo::Restore(at.clone(), before))?;
        }
        let after = lab.kubernetes.patch(at, patch).await?;
        // So that `lblab check` sees the change too.
        if let Some(applied) =
            self.applied.iter_mut().find(|applied| Reference::to(&applied.object) == Reference::to(&after))
        {
            applied.object = essence(after);
        }
        self.settled(at).await
    }

    /// Deleting an object of the lab's could not be undone, so it is refused.
    pub async fn delete(&mut self, at: &Reference) -> Result<()> {
        let object = self.lab.kubernetes.get(at).await?;
        ensure!(self.owns(&object), "{at} belongs to the lab, and cannot be deleted");
        self.applied.retain(|applied| Reference::to(&applied.object) != Reference::to(&object));
        self.lab.kubernetes.delete(at).await.map(drop)
    }

    fn owns(&self, object: &Value) -> bool {
        let at = Reference::to(object);
        self.namespaces().contains(&at.namespace) || self.unowned_objects.contains(&at)
    }

    pub(super) async fn undo_all(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(undo) = self.undo.pop() {
            outcome = outcome.and(self.perform(&undo).await);
        }
        if outcome.is_ok() && self.is_alone && self.lab.folder.is_disturbed() {
            self.lab.folder.set_disturbed(false)?;
        }
        match &self.vips {
            Some(vips) => outcome.and(vips.remove_redirect(&self.lab).await),
            None => outcome,
        }
    }

    async fn perform(&self, undo: &Undo) -> Result<()> {
        let lab = &self.lab;
        match undo {
            Undo::Restore(at, before) => {
                let now = lab.kubernetes.get(at).await?;
                if now["metadata"]["uid"] == before["metadata"]["uid"] {
                    lab.kubernetes
                        .patch(at, serde_json::to_value(json_patch::diff(&essence(now), &essence(before.clone())))?)
                        .await?;
                }
                lab.kubernetes.rolled_out(at, TIMEOUT).await
            }
            Undo::Reconnect(node) => {
                lab.agent.call(command::SetLink { host: node.clone(), link: Link::Up }).await?;
                lab.nodes_are_ready().await
            }
            Undo::StartNode(node) => {
                lab.start_node(node).await?;
                match &self.vips {
                    Some(vips) => vips.run_daemons(lab).await,
                    None => Ok(()),
                }
            }
            Undo::ResumePebble => {
                docker::cli(["unpause", &lab.container("pebble")]).run().await?;
                lab.agent.call(command::SetLink { host: "pebble".to_owned(), link: Link::Up }).await?;
                lab.pebble_is_ready().await
            }
            Undo::ApiServerCertificate(pem) => self.serve_from_api_server(pem).await,
        }
    }

    /// The API server watches the file, and needs no restart.
    pub async fn serve_from_api_server(&self, leaf_pem: &str) -> Result<()> {
        // In place: if the file were replaced, the server could lose its watch for a minute.
        let write =
            docker::cli(["exec", "--interactive", &self.lab.container("control-plane"), "tee", API_SERVER_CERTIFICATE]);
        write.input(leaf_pem).run().await?;
        self.until_served(&format!("https://{}:6443/readyz", self.lab.host("control-plane").await?.address), leaf_pem)
            .await
    }

    pub async fn until_served(&self, url: &str, pem: &str) -> Result<()> {
        let wanted = crate::pki::Chain::parse(pem.as_bytes())?.to_pem();
        let look = async || {
            let request = crate::client::Request::get(url, std::time::Duration::from_secs(5));
            let exchange = self.lab.agent.fetch(crate::agent::command::Vantage::Outside, request).await?;
            require!(exchange.chain_pem.as_ref() == Some(&wanted), "another chain, and {exchange}")
        };
        crate::wait::eventually(&format!("{url} serves the new chain"), TIMEOUT, look).await
    }
}

impl Undo {
    fn is_about(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Restore(a, _), Self::Restore(b, _)) => a == b,
            (Self::ApiServerCertificate(_), Self::ApiServerCertificate(_)) => true,
            _ => self == other,
        }
    }
}

/// Without what the server keeps changing by itself.
fn essence(mut object: Value) -> Value {
    object.as_object_mut().map(|fields| fields.remove("status"));
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    }
    object
}
