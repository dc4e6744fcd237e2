//! Registers the agent's webhook, and loads the images that it has seen pods ask for.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;

use super::cert_manager;
use crate::cloud::agent::command;
use crate::lab::Lab;
use crate::net::addresses::WEBHOOK_PORT;
use crate::net::pki::mint::{Flaw, KeyType, mint};

impl Lab {
    pub async fn register_webhook(&self) -> Result<()> {
        let identity = mint(Flaw::None, KeyType::Ecdsa, &[self.network.v4.addr().to_string()])?;
        let url = format!("https://{}:{WEBHOOK_PORT}/", self.network.v4.addr());
        let client = json!({"url": url, "caBundle": BASE64_STANDARD.encode(&identity.chain_pem)});
        self.agent.call(command::StartWebhook { identity, servers: self.servers() }).await?;

        let system = ["kube-system", "local-path-storage", cert_manager::NAMESPACE];
        let elsewhere = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": system});
        let mut webhooks = json!([
            {
                "name": "issuers.lblab.test",
                "rules": [{
                    "apiGroups": ["cert-manager.io"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"],
                    "resources": ["issuers", "clusterissuers"],
                }],
            },
            {
                "name": "peers.lblab.test",
                "rules": [{
                    "apiGroups": ["metallb.io"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"],
                    "resources": ["bgppeers"],
                }],
            },
            {
                "name": "pods.lblab.test", "namespaceSelector": {"matchExpressions": [elsewhere]},
                // Another webhook may add a container after this one has run.
                "reinvocationPolicy": "IfNeeded",
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            },
        ]);
        let common = json!({"clientConfig": client, "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30});
        webhooks.as_array_mut().into_iter().flatten().for_each(|webhook| json_patch::merge(webhook, &common));
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "lblab"}, "webhooks": webhooks,
        });
        self.kubernetes.apply(&configuration).await
    }

    pub async fn wanted_images(&self) -> Result<BTreeSet<String>> {
        self.agent.call(command::WantedImages {}).await
    }

    /// It never ends, and tries each image once. The kubelet finds the image at its next try.
    pub async fn load_wanted_images(&self, tell: impl Fn(&str)) {
        let (mut tried, mut loads) = (BTreeSet::new(), FuturesUnordered::new());
        let mut ticks = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                Some(loaded) = loads.next() => {
                    if let Err::<(), anyhow::Error>(cause) = loaded {
                        tell(&format!("for a pod, {cause:#}"));
                    }
                }
                _ = ticks.tick() => {
                    // An agent that has died is for the run's own watch to report.
                    let wanted = self.wanted_images().await.unwrap_or_default();
                    let new = wanted.into_iter().filter(|image| tried.insert(image.clone()));
                    loads.extend(new.map(async |image| self.load_image(&image).await));
                }
            }
        }
    }
}
