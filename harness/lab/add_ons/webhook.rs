//! The agent's mutating webhook, which points issuers, BGP peers and pods at what the lab has.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::cert_manager;
use crate::cloud::agent::command;
use crate::cloud::stand_in::Servers;
use crate::lab::AgentClient;
use crate::lab::kubernetes::Kubernetes;
use crate::net::addresses::WEBHOOK_PORT;
use crate::net::pki::mint::{Flaw, KeyType, mint};

/// The namespaces whose pods the webhook does not see.
pub const EXEMPT: [&str; 3] = ["kube-system", "local-path-storage", cert_manager::NAMESPACE];

pub struct Webhook {
    kubernetes: Kubernetes,
    agent: AgentClient,
    servers: Servers,
}

impl Webhook {
    pub fn new(kubernetes: Kubernetes, agent: AgentClient, servers: Servers) -> Self {
        Self { kubernetes, agent, servers }
    }

    pub async fn register(&self) -> Result<()> {
        let identity = mint(Flaw::None, KeyType::Ecdsa, &[self.servers.router.to_string()])?;
        let url = format!("https://{}:{WEBHOOK_PORT}/", self.servers.router);
        let client = json!({"url": url, "caBundle": BASE64_STANDARD.encode(&identity.chain_pem)});
        self.agent.call(command::StartWebhook { identity, servers: self.servers }).await?;

        let elsewhere = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": EXEMPT});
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
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]}],
                // A Pod that is applied again needs the same stand-ins, since its pull policy cannot change.
                "matchConditions": [{"name": "spec", "expression": "request.operation == 'CREATE' || object.spec != oldObject.spec"}],
            },
        ]);
        let common = json!({"clientConfig": client, "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun", "timeoutSeconds": 30});
        webhooks.as_array_mut().into_iter().flatten().for_each(|webhook| json_patch::merge(webhook, &common));
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "lblab"}, "webhooks": webhooks,
        });
        self.kubernetes.apply(&configuration).await
    }
}
