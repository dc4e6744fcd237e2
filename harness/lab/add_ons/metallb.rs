//! MetalLB, for a lab whose provider it is. It takes every Service of a cluster, so no other provider shares that lab.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Map, Value, json};

use crate::cloud::agent::command;
use crate::lab::images::Images;
use crate::lab::kubernetes::Kubernetes;
use crate::lab::source::{Component, Origin, metallb_version};
use crate::lab::state::Folder;
use crate::lab::{AgentClient, Recipe, helm, images};
use crate::net::client::now_ms;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::source::helm::helm;
use crate::support::json::text;
use crate::support::wait::eventually;
use crate::support::{Text, yaml};

pub const NAMESPACE: &str = "metallb-system";

/// Gets its chart and its images onto the host, if the lab has it.
pub async fn obtain(recipe: &Recipe) -> Result<()> {
    let (Recipe { source, cluster, .. }, Some(metallb)) = (recipe, &recipe.cluster.metallb) else { return Ok(()) };
    if source.origin == Origin::Packages && source.metallb_chart.is_none() {
        ensure_honoured(&metallb.values)?;
    }
    for (_, component) in PARTS {
        images::obtain(source, component, cluster).await?;
    }
    chart(recipe).await.map(drop)
}

pub struct MetalLb {
    router_asn: u32,
    /// The values that the topology lays over ours.
    user_values: Map<String, Value>,
    recipe: Arc<Recipe>,
    folder: Arc<Folder>,
    kubernetes: Kubernetes,
    agent: AgentClient,
    images: Arc<Images>,
}

impl MetalLb {
    /// `None` if the recipe has no MetalLB.
    pub fn new(
        recipe: Arc<Recipe>,
        folder: Arc<Folder>,
        kubernetes: Kubernetes,
        agent: AgentClient,
        images: Arc<Images>,
    ) -> Option<Self> {
        let settings = recipe.cluster.metallb.clone()?;
        Some(Self {
            router_asn: settings.router_asn.get(),
            user_values: settings.values,
            recipe,
            folder,
            kubernetes,
            agent,
            images,
        })
    }

    pub async fn install(&self, timeout: Duration) -> Result<()> {
        self.agent.call(command::StartBgp { asn: self.router_asn }).await?;
        let values = self.values();
        let image = |part: &str| ["repository", "tag"].map(|field| text(&values[part]["image"][field])).join(":");
        try_join_all(PARTS.map(async |(part, _)| self.images.load(&image(part)).await)).await?;
        let install = ["install", "--create-namespace", "--namespace", NAMESPACE, "--values=-", "metallb"];
        let install = helm(&self.folder.kubeconfig()).args(install).args([chart(&self.recipe).await?]);
        install.input(values.to_string()).run().await.context("MetalLB cannot be installed")?;
        self.kubernetes.discover().await?;
        eventually("MetalLB's webhook answers", timeout, async || self.webhook_answers().await).await?;
        for (kind, name) in [("Deployment", "metallb-controller"), ("DaemonSet", "metallb-speaker")] {
            self.kubernetes.rolled_out(&Reference::new(kind, NAMESPACE, name), timeout).await?;
        }
        Ok(())
    }

    /// A pool whose range is none must be denied.
    async fn webhook_answers(&self) -> Result<()> {
        let pool = json!({
            "apiVersion": "metallb.io/v1beta1", "kind": "IPAddressPool",
            "metadata": {"name": "ready", "namespace": NAMESPACE}, "spec": {"addresses": ["none"]},
        });
        let silence = match self.kubernetes.dry_run(&pool).await {
            Err(refusal) if refusal.to_string().contains("denied the request") => return Ok(()),
            Err(other) => other,
            Ok(()) => bail!("no webhook was called"),
        };
        // The controller writes its certificate into a Secret that it mounts. The kubelet would show it that only at
        // its next round, a minute later, unless the pod changes.
        for pod in self.kubernetes.list_of::<Pod>(NAMESPACE).await? {
            let patch = json!({"metadata": {"annotations": {"lblab.test/looked-at": now_ms().to_string()}}});
            self.kubernetes.merge(&pod.reference(), &patch).await?;
        }
        Err(silence)
    }

    fn values(&self) -> Value {
        let mut values = json!({
            // The speakers then talk BGP themselves, and need no image of FRR.
            "frrk8s": {"enabled": false},
            // There it outlives the faults that scenarios give the workers.
            "controller": {
                "nodeSelector": {"lblab.test/node": "control-plane"},
                "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
            },
            "speaker": {"frr": {"enabled": false}},
        });
        for (part, component) in PARTS {
            let image = self.recipe.image(component);
            let (repository, tag) = image.rsplit_once(':').unwrap_or_default();
            values[part]["image"] = json!({"repository": repository, "tag": tag});
            // Starved on a busy machine, a speaker would be taken for dead.
            values[part]["resources"] = json!({"requests": {"cpu": "100m"}});
        }
        json_patch::merge(&mut values, &Value::Object(self.user_values.clone()));
        values
    }
}

async fn chart(recipe: &Recipe) -> Result<PathBuf> {
    helm::released("metallb", recipe.source.chart_of_metallb(), &metallb_version().number()).await
}

/// Helm ignores a value that a chart does not read, and the scenario would pass without it.
fn ensure_honoured(values: &Map<String, Value>) -> Result<()> {
    let known: Value =
        yaml::parse(&Text::new("values.yaml", include_str!("../../../ci/images/metallb-chart/values.yaml")))?;
    for (key, value) in values {
        let inner = value.as_object().into_iter().flat_map(Map::keys).map(|inner| format!("/{key}/{inner}"));
        if let Some(unknown) = inner.chain([format!("/{key}")]).find(|pointer| known.pointer(pointer).is_none()) {
            let path = unknown.replace('/', ".");
            bail!("cluster.metallb.values{path} needs the official chart: use --images upstream or --metallb-chart");
        }
    }
    Ok(())
}

const PARTS: [(&str, Component); 2] =
    [("controller", Component::MetallbController), ("speaker", Component::MetallbSpeaker)];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_our_chart_would_ignore_is_refused() {
        let verdict = |values: Value| ensure_honoured(values.as_object().unwrap()).map_err(|error| error.to_string());
        assert_eq!(verdict(json!({"speaker": {"ignoreExcludeLB": true, "nodeSelector": {"a": "b"}}})), Ok(()));
        assert!(
            verdict(json!({"speaker": {"memberlist": {"enabled": false}}})).unwrap_err().contains("speaker.memberlist")
        );
        assert!(verdict(json!({"nameOverride": "lb"})).unwrap_err().contains("values.nameOverride"));
    }
}
