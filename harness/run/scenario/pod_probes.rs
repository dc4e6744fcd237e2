//! Waits until the kubelet has probed each ready pod anew. A probe that has begun to fail is not settled until it passes
//! again, or until the container is unready or has restarted.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, Probe};

use crate::lab::Lab;
use crate::lab::kubelet_probes::{ProbeId, Tally};
use crate::objects::pod_state;
use crate::objects::resources::Known;
use crate::support::wait::eventually_on;

struct Awaited<'a> {
    pod: &'a Pod,
    id: ProbeId,
    /// At the last look.
    tally: Option<Tally>,
    time_to_fall: Duration,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// Whether a container has become unready or has restarted meanwhile.
    pub has_fallen: bool,
    /// On those containers, and on the probes that were too far ahead to wait for.
    pub notes: Vec<String>,
}

pub(super) async fn until_settled(lab: &Lab, ready: &[&Pod], now: i64, timeout: Duration) -> Result<Outcome> {
    let (mut awaited, mut outcome) = (Vec::new(), Outcome::default());
    for pod in ready {
        for (id, probe) in probes_of(pod) {
            let next = time_to_next(pod, &id, probe, now);
            if next > LONGEST_WAIT {
                let (container, kind) = (&id.container, id.kind.to_lowercase());
                outcome.notes.push(format!("the {kind} probe of the container {container} was too slow to wait for"));
                continue;
            }
            let attempt = seconds(probe.period_seconds).max(seconds(probe.timeout_seconds));
            let time_to_fall = next + attempt * probe.failure_threshold.unwrap_or(3).unsigned_abs();
            awaited.push(Awaited { pod, id, tally: None, time_to_fall });
        }
    }
    let Some(slowest) = awaited.iter().map(|one| one.time_to_fall).max() else { return Ok(outcome) };
    let look = async || {
        let mut nodes = HashMap::new();
        for index in (0..awaited.len()).rev() {
            let one = &mut awaited[index];
            let node = one.pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or_default();
            if !nodes.contains_key(node) {
                nodes.insert(node, lab.kubernetes.probe_tallies(node).await?);
            }
            let tally = nodes[node].get(&one.id).copied().unwrap_or_default();
            let has_passed =
                one.tally.replace(tally).is_some_and(|last| tally.passed > last.passed && tally.failed == last.failed);
            let has_fallen = !has_passed && has_fallen(lab, one).await?;
            if has_fallen {
                outcome.has_fallen = true;
                let container = &one.id.container;
                outcome.notes.push(format!("the container {container} restarted or became unready after a change"));
            }
            if has_passed || has_fallen {
                awaited.remove(index);
            }
        }
        match awaited.first() {
            Some(Awaited { pod, id, .. }) => {
                bail!("the {} probe of {} has not passed since the change", id.kind.to_lowercase(), pod.name())
            }
            None => Ok(()),
        }
    };
    eventually_on(futures::stream::pending(), "the pods' probes have settled", timeout + slowest, look).await?;
    Ok(outcome)
}

fn probes_of(pod: &Pod) -> impl Iterator<Item = (ProbeId, &Probe)> {
    // An init container has probes only if it is a sidecar.
    let containers =
        pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()));
    containers.flat_map(|container| {
        let probes = [("Liveness", &container.liveness_probe), ("Readiness", &container.readiness_probe)];
        probes.into_iter().filter_map(|(kind, probe)| {
            let pod_uid = pod.metadata.uid.clone()?;
            Some((ProbeId { pod_uid, container: container.name.clone(), kind: kind.to_owned() }, probe.as_ref()?))
        })
    })
}

/// At most.
fn time_to_next(pod: &Pod, id: &ProbeId, probe: &Probe, now: i64) -> Duration {
    let started = status_of(pod, id).and_then(|status| status.state.as_ref()?.running.as_ref()?.started_at.as_ref());
    let age = started.map_or(0, |at| now - at.0.as_second()).max(0).unsigned_abs();
    seconds(probe.initial_delay_seconds).saturating_sub(Duration::from_secs(age)) + seconds(probe.period_seconds)
}

async fn has_fallen(lab: &Lab, Awaited { pod, id, .. }: &Awaited<'_>) -> Result<bool> {
    let now: Option<Pod> = lab.kubernetes.find(&pod.reference()).await?.map(serde_json::from_value).transpose()?;
    let Some(now) = now.filter(|now| now.metadata.uid == pod.metadata.uid && !now.is_terminating()) else {
        return Ok(true);
    };
    let restarts = |pod| status_of(pod, id).map(|status| status.restart_count);
    Ok(!pod_state::is_ready(&now) || restarts(&now) != restarts(pod))
}

fn status_of<'a>(pod: &'a Pod, id: &ProbeId) -> Option<&'a ContainerStatus> {
    pod_state::container_statuses(pod).find(|status| status.name == id.container)
}

fn seconds(count: Option<i32>) -> Duration {
    Duration::from_secs(count.unwrap_or_default().unsigned_abs().into())
}

/// For a probe's next result.
const LONGEST_WAIT: Duration = Duration::from_secs(70);
