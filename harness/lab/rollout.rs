//! Waits for a workload's pods.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, DeploymentCondition, StatefulSet};
use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;

use super::kubernetes::Kubernetes;
use super::{pods, watch};
use crate::objects::reference::Reference;
use crate::objects::workload_kind::WorkloadKind;
use crate::support::wait::{eventually_on, with_more};

enum Progress {
    Done,
    /// So many pods are of the newest kind.
    Updated(i32),
}

/// What the three kinds of workload say in their own words.
struct Counts {
    observed_generation: Option<i64>,
    updated: Option<i32>,
    available: Option<i32>,
    failure: Option<String>,
}

impl Kubernetes {
    /// Waits until the workload runs only its newest pods, all ready. Other kinds have nothing to wait for.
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
                    return Err(with_more(error, pods.iter().map(pods::describe)));
                }
            }
        }
    }

    async fn running_pods(&self, at: &Reference) -> Result<Vec<Pod>> {
        let mut pods = pods::of(self, &self.get(at).await?).await?;
        pods.retain(|pod| !pods::has_ended(pod));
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
        if [updated, available] == [wanted; 2] && self.running_pods(at).await?.len() as i32 == wanted {
            return Ok(Progress::Done);
        }
        if updated > known {
            return Ok(Progress::Updated(updated));
        }
        let failure = counts.failure.map(|failure| format!("; {failure}")).unwrap_or_default();
        bail!("{available} of {wanted} available{failure}")
    }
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
