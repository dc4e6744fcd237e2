//! What a scenario can make a balancer do wrong.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The default is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Faults {
    pub reset: bool,
    pub black_hole: bool,
    pub latency: Duration,
    pub split_header: bool,
    pub failing_probes: Vec<String>,
}
