//! A recording: a line of JSON for each Service, with its edits and the controller's answer to each.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ServiceSpec;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::provider::Resource;
use crate::provider::environment::Environment;
use crate::provider::settings::{Settings, Version};

/// The names in the store of a recording's account.
pub const CERTIFICATES: [&str; 3] = ["shop", "shop.example.test", "4711"];

#[derive(Serialize, Deserialize)]
pub struct Case {
    #[serde(flatten)]
    pub setup: Setup,
    pub steps: Vec<Step>,
}

/// The controller's own settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub env: Environment,
    pub shared_probe: bool,
}

/// The Service as the API server took it, and what came of that.
#[derive(Serialize, Deserialize)]
pub struct Step {
    /// Without the provider's prefix.
    pub annotations: BTreeMap<String, String>,
    pub spec: ServiceSpec,
    pub answer: Answer,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// The controller's words. Only their presence is compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Without its empty and false fields.
    pub resource: Value,
    /// An entry is its hostname, or its kind of address and its ipMode.
    pub status: Vec<String>,
    /// Null stands for the balancer's id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub written_back: BTreeMap<String, Option<String>>,
    /// The reasons of the warning events.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub warnings: BTreeSet<String>,
}

impl Setup {
    pub fn settings(&self, version: Version) -> Settings {
        let (controller, controller_env) = (Some(version), self.env.clone());
        Settings { controller, controller_env, shared_health_probe: self.shared_probe, ..Settings::default() }
            .in_a_lab()
    }
}

pub fn whole_key(prefix: &str, name: &str) -> String {
    if name.contains('/') { name.to_owned() } else { format!("{prefix}{name}") }
}

pub fn compact(resource: Option<&Resource>) -> Value {
    without_empty(json!(resource))
}

fn without_empty(value: Value) -> Value {
    let is_empty = |field: &Value| [json!(null), json!(false), json!(""), json!([])].contains(field);
    match value {
        Value::Array(items) => items.into_iter().map(without_empty).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !is_empty(field))
            .map(|(name, field)| (name, without_empty(field)))
            .collect(),
        other => other,
    }
}
