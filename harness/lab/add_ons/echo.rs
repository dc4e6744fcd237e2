//! One echo application for all the scenarios of a lab that need none of their own. A pod's start and end take more
//! CPU than most scenarios' steps do.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::lab::Recipe;
use crate::lab::images::Images;
use crate::lab::kubernetes::Kubernetes;
use crate::lab::source::Component;
use crate::lab::topology::{ECHO, echo_workload};
use crate::objects::pod_state;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;

pub const NAMESPACE: &str = "lblab-echo";

pub struct SharedEcho {
    recipe: Arc<Recipe>,
    kubernetes: Kubernetes,
    images: Arc<Images>,
    started: OnceCell<()>,
}

impl SharedEcho {
    pub fn new(recipe: Arc<Recipe>, kubernetes: Kubernetes, images: Arc<Images>) -> Self {
        Self { recipe, kubernetes, images, started: OnceCell::new() }
    }

    /// Starts it if this lab has none yet, and answers with its pod's address.
    pub async fn address(&self, timeout: Duration) -> Result<IpAddr> {
        self.started.get_or_try_init(|| self.start(timeout)).await?;
        let pods = self.kubernetes.list_of::<Pod>(NAMESPACE).await?;
        let ready = pods.into_iter().filter(|pod| pod_state::is_ready(pod) && !pod.is_terminating());
        ready.filter_map(|pod| pod.status?.pod_ip?.parse().ok()).next().context("the lab's echo application is down")
    }

    async fn start(&self, timeout: Duration) -> Result<()> {
        let (at, image) = (Reference::new("Deployment", NAMESPACE, ECHO), self.recipe.image(Component::Nginx));
        if self.kubernetes.find(&at).await?.is_none() {
            self.images.load(&image).await?;
            let [mut files, mut workload] = echo_workload(&image, self.recipe.cluster.families());
            // The idle connections of many ingresses would use up its descriptors.
            let config = files["data"]["echo.conf"].as_str().unwrap_or_default();
            files["data"]["echo.conf"] = config.replace("http {", "http {\n  keepalive_timeout 0;").into();
            // There it outlives the faults that scenarios give the workers, and the API server does not starve it.
            let pod = &mut workload["spec"]["template"]["spec"];
            pod["nodeSelector"] = json!({"lblab.test/node": "control-plane"});
            pod["tolerations"] = json!([{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]);
            pod["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}});
            self.kubernetes.apply(&namespace).await?;
            for mut object in [files, workload] {
                object["metadata"]["namespace"] = NAMESPACE.into();
                self.kubernetes.apply(&object).await?;
            }
        }
        self.kubernetes.rolled_out(&at, timeout).await
    }
}
