//! What a running cluster says of a pod.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};

use super::resources::Known;

/// Of its init containers too.
pub fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses])
        .flatten()
        .flatten()
}

pub fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

pub fn is_ready(pod: &Pod) -> bool {
    condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

/// Not ready, and with nothing but time in its way.
pub fn is_starting(pod: &Pod) -> bool {
    let is_troubled = |status: &ContainerStatus| {
        let reason = status.state.as_ref().and_then(|state| state.waiting.as_ref()?.reason.as_deref());
        status.restart_count > 0
            || reason.is_some_and(|reason| !["ContainerCreating", "PodInitializing"].contains(&reason))
    };
    !is_ready(pod) && !has_ended(pod) && unschedulable(pod).is_none() && !container_statuses(pod).any(is_troubled)
}

/// When it last became ready.
pub fn ready_since(pod: &Pod) -> Option<i64> {
    let ready = condition(pod, "Ready").filter(|ready| ready.status == "True")?;
    Some(ready.last_transition_time.as_ref()?.0.as_second())
}

/// What a pod is waiting for, if anything.
pub fn describe(pod: &Pod) -> String {
    let waiting = container_statuses(pod).filter_map(|status| {
        let why = status.state.as_ref()?.waiting.as_ref()?;
        let [reason, message] = [&why.reason, &why.message].map(|part| part.as_deref().unwrap_or_default());
        Some(format!(", {} with the image {}: {reason} {message}", status.name, status.image))
    });
    let state = match unschedulable(pod) {
        _ if pod.is_terminating() => "terminating",
        Some(why) => why,
        None if is_ready(pod) => "ready",
        None => "not ready",
    };
    format!("pod {} is {state}{}", pod.name(), waiting.collect::<String>())
}

fn unschedulable(pod: &Pod) -> Option<&str> {
    condition(pod, "PodScheduled")?.message.as_deref()
}

fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}
