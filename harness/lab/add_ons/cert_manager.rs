//! cert-manager, installed with Helm under the official chart's values whichever chart it is.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::cloud::agent::command::Vantage;
use crate::lab::containers::Containers;
use crate::lab::images::Images;
use crate::lab::kubernetes::Kubernetes;
use crate::lab::source::Component;
use crate::lab::state::Folder;
use crate::lab::{Recipe, helm, pods};
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::provider::settings::Version;
use crate::source::helm::helm;
use crate::support::json::{items, text};
use crate::support::wait::{eventually, require};

pub const NAMESPACE: &str = "cert-manager";

pub struct CertManager {
    recipe: Arc<Recipe>,
    folder: Arc<Folder>,
    containers: Containers,
    kubernetes: Kubernetes,
    images: Arc<Images>,
}

impl CertManager {
    pub fn new(
        recipe: Arc<Recipe>,
        folder: Arc<Folder>,
        containers: Containers,
        kubernetes: Kubernetes,
        images: Arc<Images>,
    ) -> Self {
        Self { recipe, folder, containers, kubernetes, images }
    }

    /// Returns when the objects exist. [`Self::wait_until_ready`] waits for the rest.
    pub async fn install(&self, recipe: &Recipe) -> Result<()> {
        self.run_helm(&["install"], recipe).await.context("cert-manager cannot be installed")
    }

    /// Ready means that both webhooks answer, which also shows that the injector has done its work.
    pub async fn wait_until_ready(&self, timeout: Duration) -> Result<()> {
        let deployments = deployments();
        try_join_all(deployments.iter().map(|at| self.kubernetes.rolled_out(at, timeout))).await?;
        eventually("cert-manager's webhooks answer", timeout, async || webhooks_answer(&self.kubernetes).await).await
    }

    /// `helm upgrade`, to other values or to a newer version or an older one, which is loaded.
    pub async fn change_to(&self, recipe: &Recipe, timeout: Duration) -> Result<()> {
        let version = recipe.source.cert_manager_of(&recipe.cluster);
        self.run_helm(&["upgrade"], recipe).await.with_context(|| format!("cert-manager cannot go to {version}"))?;
        self.wait_until_ready(timeout).await
    }

    /// The CRDs stay, and with them every Certificate. Without a version it is the lab's own.
    pub async fn reinstall(&self, version: Option<Version>, timeout: Duration) -> Result<()> {
        let mut pods = Vec::new();
        for at in deployments() {
            if let Some(deployment) = self.kubernetes.find(&at).await? {
                pods.extend(pods::of(&self.kubernetes, &deployment).await?);
            }
        }
        helm(&self.folder.kubeconfig())
            .args(["uninstall", "--ignore-not-found", "--namespace", NAMESPACE, "cert-manager"])
            .run()
            .await?;
        // A scenario may have pods of its own in that namespace.
        let was_uninstalled = |pod: &Pod| pods.iter().any(|its: &Pod| its.metadata.uid == pod.metadata.uid);
        let gone = async || {
            require!(
                !self.kubernetes.list_of::<Pod>(NAMESPACE).await?.iter().any(was_uninstalled),
                "cert-manager's pods are still there"
            )
        };
        eventually("cert-manager is gone", timeout, gone).await?;
        let recipe = version.map_or(Recipe::clone(&self.recipe), |version| self.recipe.with_cert_manager(version));
        self.install(&recipe).await?;
        self.wait_until_ready(timeout).await
    }

    /// Gets the chart, and the images into the nodes.
    pub async fn load(&self, recipe: &Recipe) -> Result<()> {
        obtain(recipe).await?;
        try_join_all(images(recipe).iter().map(|image| self.images.load(image))).await.map(drop)
    }

    /// cert-manager's controller is the pod, so requests from here see exactly what its self check sees.
    pub async fn pod_vantage(&self) -> Result<Vantage> {
        let pods = pods::of(&self.kubernetes, &self.kubernetes.get(&controller()).await?).await?;
        let vantage = pods.into_iter().filter(|pod| !pod.is_terminating()).find_map(|pod| {
            let node = pod.spec?.node_name?.strip_prefix(&self.containers.name_of(""))?.to_owned();
            Some(Vantage::Pod { node, address: pod.status?.pod_ip?.parse().ok()? })
        });
        vantage.context("cert-manager has no running pod to send the request from")
    }

    async fn run_helm(&self, command: &[&str], recipe: &Recipe) -> Result<()> {
        let release = helm(&self.folder.kubeconfig()).args(command);
        let release = release.args(["--namespace", NAMESPACE, "--values=-", "cert-manager"]);
        release.args([chart(recipe).await?]).input(values(recipe).to_string()).run().await.map(drop)
    }
}

pub fn controller() -> Reference {
    Reference::new("Deployment", NAMESPACE, "cert-manager")
}

/// Gets its chart and its images onto the host. An image that the user's values replace is left out.
pub async fn obtain(recipe: &Recipe) -> Result<()> {
    let (Recipe { source, cluster, .. }, named) = (recipe, images(recipe));
    source.ensure_it_has(cluster)?;
    for (_, part) in PARTS.iter().filter(|(_, part)| named.contains(&source.image(*part, cluster))) {
        crate::lab::images::obtain(source, *part, cluster).await?;
    }
    chart(recipe).await.map(drop)
}

/// Whether the user has fixed a chart or an image, which would stay as it is whatever the version.
pub fn is_pinned(recipe: &Recipe) -> bool {
    let theirs = Value::Object(recipe.cluster.cert_manager.values.clone());
    let is_set = |pointer: &str, key: &str| theirs.pointer(&format!("{pointer}/image/{key}")).is_some();
    recipe.source.cert_manager_chart.is_some()
        || PARTS.iter().any(|(pointer, _)| is_set(pointer, "tag") || is_set(pointer, "digest"))
}

async fn chart(recipe: &Recipe) -> Result<PathBuf> {
    let version = recipe.source.cert_manager_of(&recipe.cluster).to_string();
    helm::released("cert-manager", recipe.source.chart(&recipe.cluster), &version).await
}

/// The images that the values name, the user's own among them.
fn images(recipe: &Recipe) -> Vec<String> {
    let values = values(recipe);
    let image = |(pointer, _): &(&str, Component)| {
        let image = &values.pointer(pointer).unwrap_or(&Value::Null)["image"];
        format!("{}:{}", text(&image["repository"]), text(&image["tag"]))
    };
    PARTS.iter().map(image).collect()
}

fn deployments() -> [Reference; 3] {
    ["cert-manager", "cert-manager-webhook", "cert-manager-cainjector"]
        .map(|name| Reference::new("Deployment", NAMESPACE, name))
}

/// An invalid CSR must pass the mutating webhook and fail the validating one.
async fn webhooks_answer(kubernetes: &Kubernetes) -> Result<()> {
    let request = json!({
        "apiVersion": "cert-manager.io/v1", "kind": "CertificateRequest", "metadata": {"name": "ready", "namespace": NAMESPACE},
        "spec": {"request": "bm8=", "issuerRef": {"name": "none"}},
    });
    match kubernetes.dry_run(&request).await {
        Err(refusal) if refusal.to_string().contains("denied the request") => Ok(()),
        Err(other) => Err(other),
        Ok(_) => anyhow::bail!("no webhook was called"),
    }
}

fn values(recipe: &Recipe) -> Value {
    let mut values = json!({"crds": {"enabled": true}, "startupapicheck": {"enabled": false}, "webhook": {}, "cainjector": {}, "acmesolver": {}});
    for (pointer, component) in PARTS {
        let (image, part) =
            (recipe.source.image(component, &recipe.cluster), values.pointer_mut(pointer).expect("it is there"));
        let (repository, tag) = image.rsplit_once(':').unwrap_or_default();
        part["image"] = json!({"repository": repository, "tag": tag});
        // On the control plane it can start before the workers join, and outlives the faults that scenarios give them.
        if component != Component::Acmesolver {
            part["nodeSelector"] = json!({"lblab.test/node": "control-plane"});
            part["tolerations"] = json!([{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]);
        }
    }
    if recipe.source.cert_manager_of(&recipe.cluster) < Version(1, 15, 0) {
        values["installCRDs"] = true.into();
    }
    values["cainjector"]["extraArgs"] = json!(["--leader-elect=false"]);
    json_patch::merge(&mut values, &Value::Object(recipe.cluster.cert_manager.values.clone()));
    // A self check holds a worker for 8 s, and the retry period also paces failed HTTP-01 checks.
    let ours = [
        "--leader-elect=false",
        "--concurrent-workers=30",
        "--dns01-check-retry-period=1s",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ];
    let gateway_api = match recipe.source.cert_manager_of(&recipe.cluster) < Version(1, 15, 0) {
        true => "--feature-gates=ExperimentalGatewayAPISupport=true",
        false => "--enable-gateway-api",
    };
    values["extraArgs"] =
        ours.into_iter().chain([gateway_api]).map(Value::from).chain(items(&values["extraArgs"]).cloned()).collect();
    values
}

const PARTS: [(&str, Component); 4] = [
    ("", Component::Controller),
    ("/webhook", Component::Webhook),
    ("/cainjector", Component::Cainjector),
    ("/acmesolver", Component::Acmesolver),
];
