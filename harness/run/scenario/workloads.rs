//! Waits until a scenario's pods have taken up its last change.

use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::cluster::ClusterScenario;
use super::desired::OURS;
use super::undo::Undo;
use super::{mounted_files, pod_probes};
use crate::check::{UNKNOWN_RELOAD_DELAY, reload_delay};
use crate::lab::topology::IngressKind;
use crate::net::client::now_ms;
use crate::objects::edge::has_entry;
use crate::objects::pod_state;
use crate::objects::resources::Known;
use crate::objects::workload_kind::is_workload;
use crate::objects::{Index, Object};
use crate::support::wait::eventually;

/// No pod is stopping or starting. Each sees its files as they now are and has been probed since, and each ingress has had
/// its time to reload. `then` runs once the pods are as they will stay. It answers with a time, and this function with that
/// time and with notes on what it did not wait for.
pub(super) async fn until_settled(
    cluster: &ClusterScenario,
    timeout: Duration,
    then: impl AsyncFn() -> Result<u64>,
) -> Result<(u64, Vec<String>)> {
    if !has_api_server(cluster) {
        return Ok((then().await?, Vec::new()));
    }
    let look = async || {
        let (mut all, now) = (cluster.list::<Pod>().await?, (now_ms() / 1000) as i64);
        all.retain(|pod| !is_solver(pod) && node_of(cluster, pod).is_none_or(|node| is_reachable(cluster, &node)));
        match all.iter().find(|pod| is_stopping(pod, now) || is_about_to_serve(pod, now)) {
            Some(pod) => bail!("{}", pod_state::describe(pod)),
            None => Ok(all),
        }
    };
    let all = eventually("the scenario's pods have stopped or started", timeout + TIME_TO_START, look).await?;
    let (lab, first_change) = (cluster.lab(), cluster.versions.map(|versions| versions.first_change));
    let ready: Vec<&Pod> = all.iter().filter(|pod| !pod.is_terminating() && pod_state::is_ready(pod)).collect();
    for pod in &ready {
        if let Some(node) = node_of(cluster, pod) {
            mounted_files::until_current(lab, pod, &node, first_change, timeout).await?;
        }
    }
    // No ingress tells that it has a reload ahead.
    let reloaded = async || {
        tokio::time::sleep(time_to_reload(cluster)).await;
        then().await
    };
    // Unless a container falls, the kubelet's probes change nothing. So a balancer's probes may count meanwhile.
    let (probed, since_ms) =
        tokio::try_join!(pod_probes::until_settled(lab, &ready, (now_ms() / 1000) as i64, timeout), reloaded())?;
    Ok((if probed.has_fallen { reloaded().await? } else { since_ms }, probed.notes))
}

/// Whether a new certificate can reach a pod's files or its probes, and not just an ingress that reads the API.
pub(super) async fn may_depend_on_certificates(cluster: &ClusterScenario) -> Result<bool> {
    let is_mark = |key: &str, value: &Value| key == "secret" || (key == "scheme" && value == "HTTPS") || key == "exec";
    let may_depend = |pod: &Pod| {
        let mut spec = json!(pod.spec);
        // A hook that runs as the pod stops is no probe.
        items_mut(&mut spec["containers"]).for_each(|container| container["lifecycle"] = Value::Null);
        has_entry(&spec, &is_mark)
    };
    Ok(!has_api_server(cluster) || cluster.list::<Pod>().await?.iter().any(may_depend))
}

fn items_mut(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

/// Whether no step has stopped the control plane's node, or cut it off.
pub fn has_api_server(cluster: &ClusterScenario) -> bool {
    is_reachable(cluster, "control-plane")
}

fn is_reachable(cluster: &ClusterScenario, node: &str) -> bool {
    let is_fault_of_it = |undo: &Undo| matches!(undo, Undo::Reconnect(its) | Undo::StartNode(its) if its == node);
    !cluster.tenant.ledger.entries().undos.iter().any(is_fault_of_it)
}

/// By the name that steps use.
fn node_of(cluster: &ClusterScenario, pod: &Pod) -> Option<String> {
    let (lab, name) = (cluster.lab(), pod.spec.as_ref()?.node_name.as_ref()?);
    lab.nodes.names().into_iter().find(|node| lab.containers.name_of(node) == *name)
}

fn is_solver(pod: &Pod) -> bool {
    pod.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key("acme.cert-manager.io/http01-solver"))
}

/// A finalizer may keep a pod whose containers have ended. The time of its deletion is the end of its grace period.
fn is_stopping(pod: &Pod, now: i64) -> bool {
    let is_running =
        pod_state::container_statuses(pod).any(|it| it.state.as_ref().is_some_and(|it| it.running.is_some()));
    is_running && pod.metadata.deletion_timestamp.as_ref().is_some_and(|end| now < end.0.as_second() + TIME_TO_KILL)
}

/// A pod that stays unready is a state of the scenario, and no change on its way.
fn is_about_to_serve(pod: &Pod, now: i64) -> bool {
    let age = pod.metadata.creation_timestamp.as_ref().map_or(0, |at| now - at.0.as_second());
    !pod.is_terminating() && pod_state::is_starting(pod) && age < TIME_TO_START.as_secs() as i64
}

pub(super) fn time_to_reload(cluster: &ClusterScenario) -> Duration {
    let applied = cluster.objects.applied.iter().filter(|one| is_workload(one.kind()) || one.kind() == "ConfigMap");
    let objects: Vec<Object> = applied.cloned().map(Object::parse).collect();
    let index = Index::of(&objects);
    let delays_of = |are_ours: bool| {
        let those = objects.iter().filter(|object| (&*object.file == OURS) == are_ours);
        those.filter_map(|object| reload_delay(object.workload()?, &index)).max()
    };
    let mut ingresses = cluster.deployed().into_iter().flat_map(|deployed| deployed.topology.ingresses());
    let unknown = ingresses.any(|ingress| ingress.kind == IngressKind::Own).then_some(UNKNOWN_RELOAD_DELAY);
    delays_of(false).or(unknown).max(delays_of(true)).map_or(Duration::ZERO, |delay| delay + TIME_TO_LOAD)
}

const TIME_TO_START: Duration = Duration::from_secs(30);
/// In seconds.
const TIME_TO_KILL: i64 = 15;
/// For the news to reach the ingress, and for the reload itself.
const TIME_TO_LOAD: Duration = Duration::from_secs(1);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_stopping_while_a_container_runs_and_the_kubelet_can_still_end_it() {
        let pod = |state: &str| {
            let mut status = json!({"name": "a", "image": "a", "imageID": "", "ready": false, "restartCount": 0});
            status["state"][state] = json!({"exitCode": 0});
            let metadata = json!({"deletionTimestamp": "1970-01-01T00:01:40Z"});
            serde_json::from_value(json!({"metadata": metadata, "status": {"containerStatuses": [status]}})).unwrap()
        };
        assert!(is_stopping(&pod("running"), 90) && is_stopping(&pod("running"), 105));
        assert!(!is_stopping(&pod("terminated"), 90) && !is_stopping(&pod("running"), 200));
    }
}
