//! Waits for a workload's pods.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::kubernetes::{Kubernetes, Reference, describe_pod};
use crate::input::json::{items, text};
use crate::wait::eventually;

enum Progress {
    Done,
    /// So many pods are of the newest kind.
    Updated(u64),
}

impl Kubernetes {
    /// Waits until the workload runs only its newest pods, all ready. Other kinds have nothing to wait for.
    ///
    /// Pods are replaced one after another, so each replacement gets the whole timeout.
    pub async fn rolled_out(&self, at: &Reference, timeout: Duration) -> Result<()> {
        let (what, mut known) = (format!("{at} is rolled out"), 0);
        while let Progress::Updated(count) = eventually(&what, timeout, async || self.progress(at, known).await).await?
        {
            known = count;
        }
        Ok(())
    }

    /// An error says what the pods are doing, while no more than `known` are updated.
    async fn progress(&self, at: &Reference, known: u64) -> Result<Progress> {
        let (wanted, counts) = match at.kind.as_str() {
            "Deployment" | "StatefulSet" => ("/spec/replicas", ["updatedReplicas", "availableReplicas"]),
            "DaemonSet" => ("/status/desiredNumberScheduled", ["updatedNumberScheduled", "numberAvailable"]),
            _ => return Ok(Progress::Done),
        };
        let object = self.get(at).await?;
        let (status, wanted) = (&object["status"], object.pointer(wanted).and_then(Value::as_u64).unwrap_or(0));
        ensure!(status["observedGeneration"] == object["metadata"]["generation"], "its controller has not seen it yet");
        let [updated, available] = counts.map(|count| status[count].as_u64().unwrap_or(0));
        let pods = self.pods_of(at).await?;
        if [updated, available, pods.len() as u64] == [wanted; 3] {
            return Ok(Progress::Done);
        }
        if updated > known {
            return Ok(Progress::Updated(updated));
        }
        let failures = items(&status["conditions"])
            .filter(|condition| condition["type"] == "ReplicaFailure")
            .map(|condition| text(&condition["message"]).to_owned());
        bail!("{}", pods.iter().map(describe_pod).chain(failures).collect::<Vec<_>>().join("; "))
    }
}
