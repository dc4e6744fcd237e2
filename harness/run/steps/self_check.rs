//! Counts the failures of cert-manager's self check as they happen.
//!
//! A Challenge keeps its last reason while a later check is passing, and cert-manager 1.21 does not log a failure. So
//! the reason is cleared, and cert-manager's writing it again shows that another check has failed.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use crate::lab::kubernetes::Kubernetes;
use crate::objects::pod_state;
use crate::objects::reference::Reference;
use crate::objects::resources::{Challenge, Known};
use crate::support::wait::Timer;

#[derive(Default)]
pub(super) struct FreshFailures {
    cleared: HashSet<Reference>,
}

/// A cause that has been seen without a break.
pub(super) struct Streak {
    timer: Timer,
    failures: usize,
}

impl FreshFailures {
    /// Whether the Challenge's reason is that of a failure since the last time that this said so.
    pub async fn has_failed_again(&mut self, kubernetes: &Kubernetes, challenge: &Challenge) -> Result<bool> {
        let at = challenge.reference();
        if self.cleared.contains(&at) {
            return Ok(challenge.status.reason.is_some() && self.cleared.remove(&at));
        }
        // Every self check fails until its solver runs.
        let solvers = kubernetes.list_of::<Pod>(challenge.namespace()).await?;
        if !solvers.iter().any(|pod| pod.is_owned_by(challenge) && pod_state::is_starting(pod)) {
            kubernetes.patch_status(&at, json!({"status": {"reason": null}})).await?;
            self.cleared.insert(at);
        }
        Ok(false)
    }
}

impl Streak {
    pub fn observe(&mut self, has_cause: bool, is_failure: bool) {
        if has_cause {
            self.timer.start();
            self.failures += usize::from(is_failure);
        } else {
            *self = Self::default();
        }
    }

    pub fn has_lasted(&self) -> bool {
        self.timer.has_elapsed()
    }

    /// The first may be of a check that began before the scenario's last change.
    pub fn has_kept_failing(&self) -> bool {
        self.has_lasted() && self.failures >= 3
    }

    pub fn failures(&self) -> usize {
        self.failures
    }
}

impl Default for Streak {
    fn default() -> Self {
        Self { timer: Timer::stopped(LASTING), failures: 0 }
    }
}

/// Longer than an ingress takes to learn of a solver.
const LASTING: Duration = Duration::from_secs(10);
