//! Whether the lab's own pods are sound, from one list of them to the next. No I/O.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

use super::add_ons::{cert_manager, echo, metallb};
use super::crash::Crash;
use crate::objects::pod_state;
use crate::objects::resources::Known;
use crate::support::wait::Timer;

#[derive(Default)]
pub struct OwnPods {
    disturbances: Vec<Disturbance>,
    /// The pods of these disturbances may still crash while they recover.
    ended: Vec<(Disturbance, Timer)>,
    /// How often each container had restarted when it was first seen ready, by its pod's uid and its name.
    restarts: HashMap<(Option<String>, String), i32>,
}

/// What a scenario does to the lab on purpose.
#[derive(Clone, Debug, PartialEq)]
pub enum Disturbance {
    /// It is stopped, or cut off from the control plane.
    Node(String),
    /// An object of this name is patched: a workload, or its ConfigMap.
    Patch(String),
}

pub enum Trouble<'a> {
    Dead(Crash<'a>),
    /// It may yet become ready.
    Unready(&'a Pod),
}

impl OwnPods {
    pub fn set_disturbances(&mut self, now: Vec<Disturbance>) {
        if now != self.disturbances {
            self.restarts.clear();
        }
        let before = std::mem::replace(&mut self.disturbances, now);
        self.ended.retain(|(_, recovery)| !recovery.has_elapsed());
        self.ended.extend(before.into_iter().map(|disturbance| (disturbance, Timer::started(RECOVERY))));
    }

    /// Whether a scenario has taken the API server away.
    pub fn is_out_of_reach(&self) -> bool {
        self.disturbances.iter().any(Disturbance::is_of_control_plane)
    }

    pub fn judge<'a>(&mut self, all: &'a [Pod]) -> Option<Trouble<'a>> {
        let (mut unready, mut undisturbed) = (None, own(all).collect::<Vec<_>>());
        undisturbed.retain(|pod| !self.disturbances.iter().any(|disturbance| disturbance.reaches(pod)));
        for pod in undisturbed {
            if let Some(crash) = self.death_of(pod) {
                return Some(Trouble::Dead(crash));
            }
            // The status of a static pod can lag by a minute.
            let is_ready = pod_state::is_ready(pod) || (is_static(pod) && Crash::of(pod).is_none());
            unready = unready.or((!is_ready && !pod_state::has_ended(pod)).then_some(pod));
        }
        unready.map(Trouble::Unready)
    }

    /// A scenario that has patched a part may fail on its crash, and must not pass.
    pub fn crash_after_a_patch<'a>(&self, all: &'a [Pod]) -> Option<Crash<'a>> {
        let (patches, nodes): (Vec<_>, Vec<_>) =
            self.disturbances.iter().partition(|disturbance| matches!(disturbance, Disturbance::Patch(_)));
        let is_patched =
            |pod: &&Pod| patches.iter().any(|patch| patch.reaches(pod)) && !nodes.iter().any(|node| node.reaches(pod));
        own(all).filter(is_patched).find_map(Crash::of)
    }

    /// A container that was ready is dead once it has ended, even if it runs again: for a while, it did nothing.
    fn death_of<'a>(&mut self, pod: &'a Pod) -> Option<Crash<'a>> {
        if self.ended.iter().any(|(disturbance, recovery)| !recovery.has_elapsed() && disturbance.reaches(pod)) {
            return None;
        }
        pod.status.as_ref()?.container_statuses.iter().flatten().find_map(|status| {
            let key = (pod.metadata.uid.clone(), status.name.clone());
            if status.ready {
                self.restarts.entry(key.clone()).or_insert(status.restart_count);
            }
            Crash::last_of(pod, status).filter(|crash| match self.restarts.get(&key) {
                Some(restarts) => crash.ended_runs() > *restarts,
                None => crash.is_a_loop() && !pod_state::has_ended(pod),
            })
        })
    }
}

impl Disturbance {
    fn reaches(&self, pod: &Pod) -> bool {
        match self {
            _ if self.is_of_control_plane() => true,
            Self::Node(node) => {
                let container = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
                container.is_some_and(|container| container.ends_with(&format!("-{node}")))
            }
            Self::Patch(name) => workload_of(pod) == Some(name),
        }
    }

    fn is_of_control_plane(&self) -> bool {
        matches!(self, Self::Node(node) if node == "control-plane")
    }
}

/// For a lab that is still starting.
pub fn crash_loop(all: &[Pod]) -> Option<Crash<'_>> {
    own(all).filter_map(Crash::of).find(Crash::is_a_loop)
}

/// A workload that every such lab has, and that has no pod.
pub fn missing(all: &[Pod], has_metallb: bool) -> Option<&'static str> {
    let is_needed = |(namespace, name): &&(&str, &str)| match *namespace {
        metallb::NAMESPACE => has_metallb,
        echo::NAMESPACE => false,
        // Nodes from packages have no pod for their network.
        _ => *name != "kindnet",
    };
    let mut needed = WORKLOADS.iter().filter(is_needed).map(|(_, name)| *name);
    needed.find(|name| !own(all).any(|pod| workload_of(pod) == Some(name)))
}

/// A scenario may have pods of its own in the same namespaces.
fn own(all: &[Pod]) -> impl Iterator<Item = &Pod> {
    let is_own = |pod: &Pod| workload_of(pod).is_some_and(|name| WORKLOADS.contains(&(pod.namespace(), name)));
    all.iter().filter(move |pod| !pod.is_terminating() && (is_static(pod) || is_own(pod)))
}

/// The control plane's pods are.
fn is_static(pod: &Pod) -> bool {
    pod.metadata.owner_references.iter().flatten().any(|owner| owner.kind == "Node")
}

fn workload_of(pod: &Pod) -> Option<&str> {
    let owner = pod.metadata.owner_references.as_ref()?.first()?;
    match owner.kind.as_str() {
        "ReplicaSet" => Some(owner.name.rsplit_once('-')?.0),
        _ => Some(&owner.name),
    }
}

pub const NAMESPACES: [&str; 4] = [SYSTEM, cert_manager::NAMESPACE, echo::NAMESPACE, metallb::NAMESPACE];
const SYSTEM: &str = "kube-system";
const WORKLOADS: [(&str, &str); 9] = [
    (SYSTEM, "coredns"),
    (SYSTEM, "kube-proxy"),
    (SYSTEM, "kindnet"),
    (cert_manager::NAMESPACE, "cert-manager"),
    (cert_manager::NAMESPACE, "cert-manager-webhook"),
    (cert_manager::NAMESPACE, "cert-manager-cainjector"),
    (echo::NAMESPACE, super::topology::ECHO),
    (metallb::NAMESPACE, "metallb-controller"),
    (metallb::NAMESPACE, "metallb-speaker"),
];
const RECOVERY: Duration = Duration::from_mins(1);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A pod of the Deployment, on the node `worker`. Unless it is ready, its container has just ended.
    fn pod(name: &str, restarts: i32, is_ready: bool) -> [Pod; 1] {
        let (running, ended) = (json!({"running": {}}), json!({"terminated": {"exitCode": 1}}));
        let status = json!({
            "name": "main", "image": "a", "imageID": "", "ready": is_ready, "restartCount": restarts,
            "state": if is_ready { &running } else { &ended }, "lastState": (restarts > 0).then_some(&ended),
        });
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-7d9f"), "uid": "o"});
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        [serde_json::from_value(json!({
            "metadata": {"name": name, "namespace": "cert-manager", "uid": name, "ownerReferences": [owner]},
            "spec": {"nodeName": "lab-worker", "containers": []},
            "status": {"conditions": [ready], "containerStatuses": [status]},
        }))
        .unwrap()]
    }

    fn judged(pods: &mut OwnPods, restarts: i32, is_ready: bool) -> &'static str {
        match pods.judge(&pod("cert-manager", restarts, is_ready)) {
            None => "sound",
            Some(Trouble::Unready(_)) => "unready",
            Some(Trouble::Dead(_)) => "dead",
        }
    }

    #[test]
    fn a_container_that_was_ready_is_dead_once_it_has_ended_even_if_it_runs_again() {
        for (restarts, is_ready, wanted) in [(4, true, "sound"), (4, false, "dead"), (5, true, "dead")] {
            let mut pods = OwnPods::default();
            assert_eq!([judged(&mut pods, 4, true), judged(&mut pods, restarts, is_ready)], ["sound", wanted]);
        }
    }

    #[test]
    fn a_container_that_was_never_ready_gets_three_runs() {
        let mut pods = OwnPods::default();
        assert_eq!([0, 1, 2].map(|restarts| judged(&mut pods, restarts, false)), ["unready", "unready", "dead"]);
        assert_eq!([1, 2].map(|restarts| crash_loop(&pod("cert-manager", restarts, false)).is_some()), [false, true]);
    }

    #[test]
    fn a_scenarios_own_pod_is_no_part_of_the_lab() {
        let theirs = pod("cert-manager-webhook-hetzner", 9, false);
        assert!(OwnPods::default().judge(&theirs).is_none() && crash_loop(&theirs).is_none());
        assert_eq!(missing(&theirs, false), Some("coredns"));
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_a_disturbance_reaches_is_excused_and_only_until_it_has_had_time_to_recover() {
        let (node, patch) = (|name: &str| Disturbance::Node(name.into()), |name: &str| Disturbance::Patch(name.into()));
        for (disturbance, wanted) in [
            (node("worker"), ["sound", "unready", "dead"]),
            (node("control-plane"), ["sound", "unready", "dead"]),
            (patch("cert-manager"), ["sound", "unready", "dead"]),
            (node("worker2"), ["dead"; 3]),
            (patch("cert-manager-webhook"), ["dead"; 3]),
        ] {
            let mut pods = OwnPods::default();
            pods.set_disturbances(vec![disturbance.clone()]);
            let meanwhile = judged(&mut pods, 5, false);
            let is_its_patch = disturbance == patch("cert-manager");
            assert_eq!(pods.crash_after_a_patch(&pod("cert-manager", 0, false)).is_some(), is_its_patch);
            pods.set_disturbances(Vec::new());
            let afterwards = judged(&mut pods, 5, false);
            tokio::time::advance(RECOVERY).await;
            assert_eq!([meanwhile, afterwards, judged(&mut pods, 5, false)], wanted, "{disturbance:?}");
        }
    }
}
