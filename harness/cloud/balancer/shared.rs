//! The state that a balancer's listeners and probes have in common.

use tokio::sync::{Notify, watch};

use super::faults::Faults;
use super::record::Recorder;

/// What outlives a change of plan.
#[derive(Default)]
pub struct Shared {
    pub recorder: Recorder,
    pub faults: watch::Sender<Faults>,
    pub health_changed: Notify,
}
