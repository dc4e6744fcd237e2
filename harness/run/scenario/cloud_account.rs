//! What the agent is told about each of a scenario's namespaces.

use anyhow::Result;
use serde_json::json;

use crate::cloud::agent::{PROVIDER_LABEL, SETTINGS_ANNOTATION, command};
use crate::cloud::balancer::Certificates;
use crate::cloud::stand_in::image::Replacements;
use crate::lab::Lab;
use crate::lab::topology::SCENARIO_LABEL;
use crate::provider::Provider;
use crate::provider::settings::Settings;

#[derive(Default)]
pub struct CloudAccount {
    pub provider: Option<Provider>,
    pub settings: Settings,
    /// Those that are stored with the provider.
    pub certificates: Certificates,
    pub replacements: Replacements,
}

impl CloudAccount {
    /// Makes the namespace if it is new, and puts it into this account.
    pub async fn apply_to(&self, lab: &Lab, namespace: &str, scenario_namespace: &str) -> Result<()> {
        // A label that names no provider keeps the lab's default from applying.
        let provider = self.provider.map_or("none".to_owned(), |provider| provider.to_string());
        let mut labels = json!({PROVIDER_LABEL: provider});
        if namespace == scenario_namespace {
            labels[SCENARIO_LABEL] = "true".into();
        }
        let annotations = json!({SETTINGS_ANNOTATION: serde_json::to_string(&self.settings)?});
        let metadata = json!({"name": namespace, "labels": labels, "annotations": annotations});
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        // As another manager, so that applying the user's own Namespace object keeps these.
        lab.kubernetes.apply_as("lblab-cloud", &object).await?;
        if !self.replacements.is_empty() {
            let replacements = self.replacements.clone();
            lab.agent.call(command::ReplaceImages { scope: namespace.to_owned(), replacements }).await?;
        }
        for (id, identity) in self.certificates.clone() {
            lab.agent.call(command::StoreCertificate { scope: namespace.to_owned(), id, identity }).await?;
        }
        Ok(())
    }
}
