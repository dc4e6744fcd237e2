//! The phases that pods pass through while steady traffic runs. A pod's own timestamps are only whole seconds.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use super::cluster::ClusterScenario;
use crate::lab::watch::Watch;
use crate::net::client::now_ms;
use crate::objects::pod_state;
use crate::objects::reference::Search;
use crate::objects::resources::Known;
use crate::support::json::text;

/// It follows every namespace, since the scenario may make more of them.
pub(super) struct PodWatch {
    log: Arc<Mutex<Log>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Log {
    pods: Vec<WatchedPod>,
    broke_at_ms: Option<u64>,
}

#[derive(Clone)]
pub(super) struct WatchedPod {
    pub life: PodLife,
    /// As it was when its last phase began.
    pub pod: Pod,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PodLife {
    pub namespace: String,
    pub name: String,
    pub node: Option<String>,
    pub owner: Option<Owner>,
    /// The first is how the pod was found, and so is no event.
    pub phases: Vec<PhaseStart>,
}

/// The workload that a person would edit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PhaseStart {
    pub at_ms: u64,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Starting,
    Ready,
    /// It was ready before.
    Unready,
    Stopping,
    Gone,
}

impl PodWatch {
    pub async fn start(cluster: &ClusterScenario) -> Result<Self> {
        let search = Search { kind: Pod::KIND.to_owned(), group: Some("core".to_owned()), namespace: None, name: None };
        let watch = Watch::start(&cluster.lab().kubernetes, search).await?;
        let log = Arc::<Mutex<Log>>::default();
        let written = log.clone();
        let task = tokio::spawn(async move {
            let Err(_) = follow(watch, &written).await;
            written.lock().unwrap().broke_at_ms = Some(now_ms());
        });
        Ok(Self { log, _task: AbortOnDropHandle::new(task) })
    }

    /// The scenario's own, with their nodes named as steps name them.
    pub fn pods(&self, cluster: &ClusterScenario) -> Vec<WatchedPod> {
        let (namespaces, prefix) = (cluster.tenant.namespaces(), cluster.lab().containers.name_of(""));
        let log = self.log.lock().unwrap();
        let mut pods: Vec<_> = log.pods.iter().filter(|it| namespaces.contains(&it.life.namespace)).cloned().collect();
        for node in pods.iter_mut().filter_map(|watched| watched.life.node.as_mut()) {
            *node = node.strip_prefix(&prefix).unwrap_or(node).to_owned();
        }
        pods
    }

    /// A scenario that cuts the API server off ends the watch.
    pub fn broke_at_ms(&self) -> Option<u64> {
        self.log.lock().unwrap().broke_at_ms
    }
}

impl PodLife {
    pub(super) fn phase_at(&self, at_ms: u64) -> Option<PhaseStart> {
        self.phases.iter().rfind(|start| start.at_ms <= at_ms).copied()
    }

    /// When it was seen to go from one phase straight to the other.
    pub(super) fn went(&self, from: Phase, to: Phase) -> Option<u64> {
        self.phases.windows(2).find(|pair| (pair[0].phase, pair[1].phase) == (from, to)).map(|pair| pair[1].at_ms)
    }

    fn enter(&mut self, phase: Phase, at_ms: u64) {
        let last = self.phases.last().map(|start| start.phase);
        // A pod with no grace period goes at once.
        if (last, phase) == (Some(Phase::Ready), Phase::Gone) {
            self.phases.push(PhaseStart { at_ms, phase: Phase::Stopping });
        }
        if last != Some(phase) {
            self.phases.push(PhaseStart { at_ms, phase });
        }
    }
}

impl Log {
    fn see(&mut self, pod: Pod, at_ms: u64) {
        let place = self.pods.iter().position(|known| known.pod.metadata.uid == pod.metadata.uid);
        let place = place.unwrap_or_else(|| {
            let (namespace, name) = (pod.namespace().to_owned(), pod.name().to_owned());
            let life = PodLife { namespace, name, owner: owner_of(&pod), ..PodLife::default() };
            self.pods.push(WatchedPod { life, pod: pod.clone() });
            self.pods.len() - 1
        });
        let known = &mut self.pods[place];
        let was_ready = known.life.phases.iter().any(|start| start.phase == Phase::Ready);
        let (phase, before) = (phase_of(&pod, was_ready), known.life.phases.len());
        known.life.node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
        known.life.enter(phase, at_ms);
        // The kubelet's last deletion overwrites the grace period that the pod was given.
        if known.life.phases.len() > before && phase != Phase::Gone {
            known.pod = pod;
        }
    }
}

async fn follow(mut watch: Watch, log: &Mutex<Log>) -> Result<Infallible> {
    let mut versions = HashMap::new();
    loop {
        {
            let (mut log, at_ms) = (log.lock().unwrap(), now_ms());
            let earlier = std::mem::take(&mut versions);
            for object in &watch.objects {
                let [uid, version] = ["uid", "resourceVersion"].map(|key| text(&object["metadata"][key]).to_owned());
                if earlier.get(&uid) != Some(&version) {
                    log.see(Pod::deserialize(object)?, at_ms);
                }
                versions.insert(uid, version);
            }
            for known in &mut log.pods {
                if !known.pod.metadata.uid.as_ref().is_some_and(|uid| versions.contains_key(uid)) {
                    known.life.enter(Phase::Gone, at_ms);
                }
            }
        }
        watch.changed().await?;
    }
}

fn phase_of(pod: &Pod, was_ready: bool) -> Phase {
    match pod_state::is_ready(pod) {
        _ if pod_state::has_ended(pod) => Phase::Gone,
        _ if pod.is_terminating() => Phase::Stopping,
        true => Phase::Ready,
        false if was_ready => Phase::Unready,
        false => Phase::Starting,
    }
}

/// A Deployment names its ReplicaSets after itself and the template's hash.
fn owner_of(pod: &Pod) -> Option<Owner> {
    let owner = pod.metadata.owner_references.as_ref()?.first()?;
    let hash = pod.metadata.labels.as_ref().and_then(|labels| labels.get("pod-template-hash"));
    let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
    Some(match deployment.filter(|_| owner.kind == "ReplicaSet") {
        Some(name) => Owner { kind: "Deployment".to_owned(), name: name.to_owned() },
        None => Owner { kind: owner.kind.clone(), name: owner.name.clone() },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(is_ready: bool, is_deleted: bool) -> Pod {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "edge-5d", "uid": "2"});
        let metadata = json!({
            "uid": "1", "name": "edge-5d-x", "labels": {"pod-template-hash": "5d"}, "ownerReferences": [owner],
            "deletionTimestamp": is_deleted.then_some("1970-01-01T00:01:40Z"),
        });
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        serde_json::from_value(json!({"metadata": metadata, "status": {"conditions": [ready]}})).unwrap()
    }

    #[test]
    fn each_change_of_phase_is_noted_once() {
        let mut log = Log::default();
        let states = [(false, false), (false, false), (true, false), (false, false), (true, false), (true, true)];
        (0..).zip(states).for_each(|(at_ms, (is_ready, is_deleted))| log.see(pod(is_ready, is_deleted), at_ms));
        let life = &log.pods[0].life;
        let phases: Vec<(u64, &str)> = life.phases.iter().map(|start| (start.at_ms, start.phase.into())).collect();
        assert_eq!(phases, [(0, "starting"), (2, "ready"), (3, "unready"), (4, "ready"), (5, "stopping")]);
        assert_eq!(life.owner, Some(Owner { kind: "Deployment".into(), name: "edge".into() }));
    }

    #[test]
    fn a_pod_that_was_found_ready_did_not_become_so() {
        let mut log = Log::default();
        log.see(pod(true, false), 1);
        let life = &mut log.pods[0].life;
        life.enter(Phase::Gone, 2);
        assert_eq!(
            [life.went(Phase::Starting, Phase::Ready), life.went(Phase::Ready, Phase::Stopping)],
            [None, Some(2)]
        );
    }
}
