//! Containers that have crashed: what they last said, and whether waiting for them can help.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use super::tenant::Tenant;
use crate::lab::crash::Crash;
use crate::lab::{Lab, pods};
use crate::objects::pod_state;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::objects::workload_kind::is_workload;
use crate::support::wait::{at_once, dead_end, may_end_early};

pub(super) struct Crashes {
    lab: Arc<Lab>,
    namespaces: Vec<String>,
    may_end_early: bool,
}

impl Crashes {
    pub fn in_scenario(tenant: &Tenant) -> Self {
        Self { lab: tenant.lab.clone(), namespaces: tenant.namespaces(), may_end_early: may_end_early(tenant.timeout) }
    }

    pub async fn describe_all(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for crash in self.pods().await?.iter().filter_map(Crash::of).take(3) {
            lines.push(crash.describe(&self.lab.kubernetes).await);
        }
        Ok(lines)
    }

    /// Ends only if one of the workloads keeps crashing.
    pub async fn of_workloads(&self, objects: &[Reference]) -> anyhow::Error {
        let workloads = objects.iter().filter(|at| is_workload(&at.kind));
        let find = async || {
            let mut groups = Vec::new();
            for at in workloads.clone() {
                let its = pods::of(&self.lab.kubernetes, &self.lab.kubernetes.get(at).await?).await?;
                groups.extend(its.into_iter().map(|pod| (format!("{at} is rolled out"), vec![pod])));
            }
            Ok(groups)
        };
        self.watch(find).await
    }

    /// Ends only if the Job of a Helm hook keeps crashing.
    pub async fn of_hooks(&self, namespace: &str) -> anyhow::Error {
        let is_running_hook = |job: &&Job| {
            job.metadata.annotations.as_ref().is_some_and(|all| all.contains_key("helm.sh/hook"))
                && job.status.as_ref().is_some_and(|status| status.conditions.is_none())
        };
        let find = async || {
            let kubernetes = &self.lab.kubernetes;
            let (jobs, all) =
                (kubernetes.list_of::<Job>(namespace).await?, kubernetes.list_of::<Pod>(namespace).await?);
            let pods_of = |job: &Job| all.iter().filter(|pod| pod.is_owned_by(job)).cloned().collect();
            Ok(jobs
                .iter()
                .filter(is_running_hook)
                .map(|job| (format!("the hook {} ends", job.name()), pods_of(job)))
                .collect())
        };
        self.watch(find).await
    }

    /// `find` gives what is waited for, each with the pods whose runs are tries at it.
    async fn watch(&self, find: impl AsyncFn() -> Result<Vec<(String, Vec<Pod>)>>) -> anyhow::Error {
        if !self.may_end_early {
            return std::future::pending().await;
        }
        // No container has had its third run before that.
        tokio::time::sleep(Duration::from_secs(8)).await;
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            // What cannot be read is for the wait itself to report.
            let Ok(all) = self.pods().await else { continue };
            if !all.iter().any(|pod| Crash::of(pod).is_some()) {
                continue;
            }
            for (what, tries) in find().await.unwrap_or_default() {
                if let Some(crash) = hopeless_crash(&tries, &all) {
                    return at_once::<()>(&what, Err(dead_end(crash.describe(&self.lab.kubernetes).await)))
                        .unwrap_err();
                }
            }
        }
    }

    async fn pods(&self) -> Result<Vec<Pod>> {
        let mut all = Vec::new();
        for namespace in &self.namespaces {
            all.extend(self.lab.kubernetes.list_of::<Pod>(namespace).await?);
        }
        Ok(all)
    }
}

/// Three runs have failed, and the last had all that it could have been waiting for, such as its database.
fn hopeless_crash<'a>(tries: &'a [Pod], all: &[Pod]) -> Option<Crash<'a>> {
    let crashes: Vec<Crash<'a>> = tries.iter().filter_map(Crash::of).collect();
    let runs: i32 = crashes.iter().map(Crash::ended_runs).sum();
    let last = crashes.into_iter().max_by_key(Crash::began).filter(|_| runs >= 3)?;
    let was_there = |pod: &Pod| {
        !pod_state::is_starting(pod) && pod_state::ready_since(pod).is_none_or(|at| Some(at) < last.began())
    };
    all.iter().all(was_there).then_some(last)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: u8) -> String {
        format!("2026-01-01T00:00:{second:02}Z")
    }

    fn crashing(restarts: i32) -> Pod {
        let end = json!({"terminated": {"exitCode": 1, "startedAt": at(20), "finishedAt": at(21)}});
        let status = json!({"name": "a", "image": "a", "imageID": "", "ready": false, "restartCount": restarts, "lastState": end});
        serde_json::from_value(json!({"status": {"containerStatuses": [status]}})).unwrap()
    }

    fn database(ready_at: Option<u8>) -> Pod {
        let conditions =
            ready_at.map(|second| [json!({"type": "Ready", "status": "True", "lastTransitionTime": at(second)})]);
        serde_json::from_value(json!({"status": {"conditions": conditions}})).unwrap()
    }

    #[test]
    fn a_crash_is_hopeless_only_after_three_runs_and_with_nothing_left_to_wait_for() {
        let is_hopeless = |restarts, ready_at| {
            let all = [crashing(restarts), database(ready_at)];
            hopeless_crash(&all[..1], &all).is_some()
        };
        assert!(is_hopeless(2, Some(10)));
        assert_eq!([is_hopeless(1, Some(10)), is_hopeless(2, Some(25)), is_hopeless(5, None)], [false; 3]);
    }
}
