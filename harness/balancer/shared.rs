//! The state that a balancer's listeners and probes have in common.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use super::record::Recorder;

/// What outlives a change of plan.
#[derive(Default)]
pub struct Shared {
    pub recorder: Recorder,
    pub faults: watch::Sender<Faults>,
    pub health_changed: Notify,
}

/// Trouble that a scenario asks for. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Faults {
    pub reset: bool,
    pub black_hole: bool,
    pub latency: Duration,
    pub split_header: bool,
    pub failing_probes: Vec<String>,
}
