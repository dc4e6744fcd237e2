//! Waits for a workload's pods.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, DeploymentCondition, StatefulSet};
use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;
use serde_json::Value;

use super::kubernetes::Kubernetes;
use super::{pods, watch};
use crate::objects::pod_state;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::objects::workload_kind::WorkloadKind;
use crate::support::wait::{eventually_on, with_more};

enum Progress {
    Done,
    /// So many pods are of the newest kind.
    Updated(i32),
}

/// Which pods a workload's controller replaces when its template changes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Replacing {
    All,
    /// A StatefulSet's pods from this ordinal on.
    From(i64),
    /// A paused Deployment, or the strategy `OnDelete`.
    None,
}

/// What the three kinds of workload say in their own words.
struct Counts {
    observed_generation: Option<i64>,
    updated: Option<i32>,
    available: Option<i32>,
    failure: Option<String>,
}

impl Kubernetes {
    /// Waits until the workload has replaced the pods that its spec lets it, and all are ready. Other kinds have nothing to wait for.
    ///
    /// Pods are replaced one after another, so each replacement gets the whole timeout.
    pub async fn rolled_out(&self, at: &Reference, timeout: Duration) -> Result<()> {
        let is_built_in = at.api_version.as_ref().is_none_or(|version| version == "apps/v1");
        let Some(kind) = WorkloadKind::of(&at.kind).filter(|_| is_built_in) else { return Ok(()) };
        let (what, mut known) = (format!("{at} is rolled out"), 0);
        loop {
            let look = async || self.progress(at, kind, known).await;
            match eventually_on(watch::news(self, at.into()), &what, timeout, look).await {
                Ok(Progress::Done) => return Ok(()),
                Ok(Progress::Updated(count)) => known = count,
                // Describing the pods takes two lists, which would slow a busy API server if every look made them.
                Err(error) => {
                    let pods = self.running_pods(at).await.unwrap_or_default();
                    return Err(with_more(error, pods.iter().map(pod_state::describe)));
                }
            }
        }
    }

    async fn running_pods(&self, at: &Reference) -> Result<Vec<Pod>> {
        let mut pods = pods::of(self, &self.get(at).await?).await?;
        pods.retain(|pod| !pod_state::has_ended(pod));
        Ok(pods)
    }

    /// An error while it is not done, and no more than `known` pods are updated.
    async fn progress(&self, at: &Reference, kind: WorkloadKind, known: i32) -> Result<Progress> {
        let object = self.get(at).await?;
        let counts = match kind {
            WorkloadKind::Deployment => Counts::from(Deployment::deserialize(&object)?),
            WorkloadKind::StatefulSet => Counts::from(StatefulSet::deserialize(&object)?),
            WorkloadKind::DaemonSet => Counts::from(DaemonSet::deserialize(&object)?),
        };
        ensure!(
            counts.observed_generation == object["metadata"]["generation"].as_i64(),
            "its controller has not seen it yet"
        );
        // The types of a workload's spec differ between the versions of k8s-openapi, which the user's crate chooses.
        let wanted =
            object["spec"]["replicas"].as_i64().or(object["status"]["desiredNumberScheduled"].as_i64()).unwrap_or(0)
                as i32;
        let [updated, available] = [counts.updated, counts.available].map(Option::unwrap_or_default);
        let is_done = match Replacing::of(&object) {
            Replacing::All => {
                [updated, available] == [wanted; 2] && self.running_pods(at).await?.len() as i32 == wanted
            }
            Replacing::From(ordinal) if available == wanted => {
                let pods = self.running_pods(at).await?;
                pods.len() as i32 == wanted && pods.iter().all(|pod| is_as_partition_asks(pod, &object, ordinal))
            }
            Replacing::From(_) => false,
            // One that was made paused has no ReplicaSet, and gets none.
            Replacing::None
                if kind == WorkloadKind::Deployment && object["metadata"]["annotations"][REVISION].is_null() =>
            {
                true
            }
            // One that was paused in the middle of a rollout keeps its surge.
            Replacing::None
                if kind == WorkloadKind::Deployment && 0 < updated && object["status"]["replicas"] != updated =>
            {
                available >= wanted
            }
            Replacing::None => available == wanted && self.running_pods(at).await?.len() as i32 == wanted,
        };
        if is_done {
            return Ok(Progress::Done);
        }
        if updated > known {
            return Ok(Progress::Updated(updated));
        }
        let failure = counts.failure.map(|failure| format!("; {failure}")).unwrap_or_default();
        bail!("{available} of {wanted} available{failure}")
    }
}

/// A restart that replaces no pod would make any test of a rollout pass.
pub fn ensure_a_restart_replaces_pods(workload: &Value) -> Result<()> {
    let end = first_ordinal(workload) + workload["spec"]["replicas"].as_i64().unwrap_or(0);
    let cause = match Replacing::of(workload) {
        Replacing::None if workload["spec"]["paused"] == true => "it is paused",
        Replacing::None => "its strategy is OnDelete",
        Replacing::From(ordinal) if ordinal >= end => "all its pods are below its partition",
        Replacing::From(_) | Replacing::All => return Ok(()),
    };
    bail!("{} would replace no pod, because {cause}", Reference::to(workload))
}

impl Replacing {
    fn of(workload: &Value) -> Self {
        let strategy = &workload["spec"]["updateStrategy"];
        match strategy["rollingUpdate"]["partition"].as_i64() {
            _ if workload["spec"]["paused"] == true || strategy["type"] == "OnDelete" => Self::None,
            Some(partition) if partition > 0 => Self::From(first_ordinal(workload) + partition),
            _ => Self::All,
        }
    }
}

fn first_ordinal(workload: &Value) -> i64 {
    workload["spec"]["ordinals"]["start"].as_i64().unwrap_or(0)
}

/// `updatedReplicas` does not tell: after a rollback it counts the pods below the partition.
fn is_as_partition_asks(pod: &Pod, workload: &Value, first_replaced: i64) -> bool {
    let ordinal = pod.name().rsplit('-').next().and_then(|number| number.parse::<i64>().ok());
    let revision = pod.metadata.labels.as_ref().and_then(|labels| labels.get("controller-revision-hash"));
    let is_updated = revision.is_some_and(|revision| workload["status"]["updateRevision"] == *revision);
    pod_state::is_ready(pod) && (is_updated || ordinal.is_some_and(|ordinal| ordinal < first_replaced))
}

impl From<Deployment> for Counts {
    fn from(workload: Deployment) -> Self {
        let status = workload.status.unwrap_or_default();
        // The type is a `String` or an `Option`, by the version of k8s-openapi that the build has chosen.
        let is_failure = |condition: &DeploymentCondition| {
            Option::<String>::from(condition.type_.clone()).is_some_and(|kind| kind == "ReplicaFailure")
        };
        let failure = status.conditions.into_iter().flatten().find(is_failure);
        Self {
            observed_generation: status.observed_generation,
            updated: status.updated_replicas,
            available: status.available_replicas,
            failure: failure.and_then(|condition| condition.message),
        }
    }
}

impl From<StatefulSet> for Counts {
    fn from(workload: StatefulSet) -> Self {
        let status = workload.status.unwrap_or_default();
        Self {
            observed_generation: status.observed_generation,
            updated: status.updated_replicas,
            available: status.available_replicas,
            failure: None,
        }
    }
}

impl From<DaemonSet> for Counts {
    fn from(workload: DaemonSet) -> Self {
        let status = workload.status.unwrap_or_default();
        Self {
            observed_generation: status.observed_generation,
            updated: status.updated_number_scheduled,
            available: status.number_available,
            failure: None,
        }
    }
}

const REVISION: &str = "deployment.kubernetes.io/revision";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_restart_is_refused_where_the_strategy_would_replace_no_pod() {
        let partition = |at: u8| json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": at}}});
        for (spec, replacing, restarts) in [
            (json!({"replicas": 2}), Replacing::All, true),
            (partition(0), Replacing::All, true),
            (partition(1), Replacing::From(1), true),
            (partition(2), Replacing::From(2), false),
            (json!({"updateStrategy": {"type": "OnDelete"}}), Replacing::None, false),
            (json!({"paused": true}), Replacing::None, false),
        ] {
            let workload = json!({"spec": spec});
            let found = (Replacing::of(&workload), ensure_a_restart_replaces_pods(&workload).is_ok());
            assert_eq!(found, (replacing, restarts), "{workload}");
        }
    }
}
