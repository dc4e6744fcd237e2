//! Which pods are an object's.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Service};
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
