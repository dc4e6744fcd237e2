//! A balancer in front of machines, which no Service stands for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Described with the provider's annotations, as if it were a Service whose nodePorts equal its ports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Frontend {
    pub ports: Vec<u16>,
    /// Names of machines or nodes.
    pub backends: Vec<String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}
