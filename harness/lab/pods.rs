//! Which pods are an object's, and what they are doing.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition, Service};
use kube::api::ObjectMeta;
use serde_json::Value;

use super::kubernetes::Kubernetes;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::support::json::text;
use crate::support::wait::hopeless;

pub enum PodSelector {
    Named(String),
    /// A Service's.
    Labelled(BTreeMap<String, String>),
    /// By any of these uids. Labels would also catch the pods of another workload, or of none.
    Owned(Vec<String>),
    /// Of any workload that has had this kind and name. The pod's ReplicaSet or Job may be gone.
    EverOf(Reference),
}

impl PodSelector {
    pub async fn of(kubernetes: &Kubernetes, object: &Value) -> Result<Self> {
        let (at, uid) = (Reference::to(object), text(&object["metadata"]["uid"]).to_owned());
        let namespace = at.namespace.as_deref().ok_or_else(|| hopeless(format!("{at} has no pods")))?;
        let workload = Self::Owned(vec![uid.clone()]);
        let through = |owners: Vec<&ObjectMeta>| {
            Self::Owned(
                owners
                    .into_iter()
                    .filter(|owner| workload.selects(owner))
                    .filter_map(|owner| owner.uid.clone())
                    .collect(),
            )
        };
        Ok(match at.kind.as_str() {
            "Pod" => Self::Named(at.name),
            "Service" => {
                let selector = serde_json::from_value::<Service>(object.clone())?.spec.and_then(|spec| spec.selector);
                Self::Labelled(selector.ok_or_else(|| hopeless(format!("{at} has no selector, and so no pods")))?)
            }
            "Deployment" => {
                through(kubernetes.list_of::<ReplicaSet>(namespace).await?.iter().map(Known::metadata).collect())
            }
            "CronJob" => through(kubernetes.list_of::<Job>(namespace).await?.iter().map(Known::metadata).collect()),
            _ => workload,
        })
    }

    pub fn selects(&self, pod: &ObjectMeta) -> bool {
        match self {
            Self::Named(name) => pod.name.as_ref() == Some(name),
            Self::Labelled(wanted) => {
                wanted.iter().all(|(key, value)| pod.labels.as_ref().and_then(|labels| labels.get(key)) == Some(value))
            }
            Self::Owned(uids) => pod.owner_references.iter().flatten().any(|owner| uids.contains(&owner.uid)),
            Self::EverOf(workload) => pod.owner_references.iter().flatten().any(|owner| {
                let without_suffix = owner.name.rsplit_once('-').map(|(name, _)| name);
                match (workload.kind.as_str(), owner.kind.as_str()) {
                    ("Deployment", "ReplicaSet") | ("CronJob", "Job") => without_suffix == Some(&workload.name),
                    _ => owner.kind == workload.kind && owner.name == workload.name,
                }
            }),
        }
    }
}

/// The pods that a workload or a Service has now, or the pod itself.
pub async fn of(kubernetes: &Kubernetes, object: &Value) -> Result<Vec<Pod>> {
    let selector = PodSelector::of(kubernetes, object).await?;
    let mut pods = kubernetes.list_of::<Pod>(text(&object["metadata"]["namespace"])).await?;
    pods.retain(|pod| selector.selects(&pod.metadata));
    Ok(pods)
}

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
