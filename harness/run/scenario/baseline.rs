//! The objects that all scenarios share, as they were when the run began. A ledger has what a scenario did itself;
//! this finds what controllers did for it, such as the Secret of a ClusterIssuer's ACME account.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use kube::api::ObjectMeta;
use serde_json::Value;

use crate::lab::Lab;
use crate::lab::add_ons::{cert_manager, echo};
use crate::lab::kubernetes::essence;
use crate::lab::topology::SCENARIO_LABEL;
use crate::lab::topology::routes::GATEWAY_API;
use crate::objects::reference::{Query, Reference};

pub struct Baseline {
    objects: HashMap<Reference, Value>,
    /// The newest version of each that was found to be as it began. Most objects then need not be fetched again.
    versions: RefCell<HashMap<Reference, Option<String>>>,
}

#[derive(Default)]
pub struct Differences {
    pub new: Vec<Reference>,
    /// Changed or deleted, each in the form that it began with.
    pub altered: Vec<Value>,
}

impl Baseline {
    /// It is kept in the lab's folder until [`Self::end`], so that the next run can tell if this one was cut short.
    pub async fn take(lab: &Lab) -> Result<Self> {
        let mut objects = Vec::new();
        for object in try_join_all(shared_kinds().iter().map(|query| lab.kubernetes.list(query))).await?.concat() {
            if is_compared(&serde_json::from_value(object["metadata"].clone())?) {
                objects.push(object);
            }
        }
        std::fs::write(path(lab), serde_json::to_vec(&objects)?)?;
        Ok(Self::of(objects))
    }

    /// The lab is as it began, but for what ledgers have.
    pub fn end(lab: &Lab) -> Result<()> {
        Ok(std::fs::remove_file(path(lab))?)
    }

    /// After a run that was cut short, nobody can say whether a difference is its doing or a person's since. So it is
    /// left alone, and the lab is not used.
    pub(super) async fn ensure_last_run_left_nothing(lab: &Lab) -> Result<()> {
        if !path(lab).exists() {
            return Ok(());
        }
        let Differences { new, altered } =
            Self::of(serde_json::from_slice(&std::fs::read(path(lab))?)?).differences(lab).await?;
        match new.into_iter().chain(altered.iter().map(Reference::to)).next() {
            Some(at) => bail!("an earlier run was cut short, and left {at} changed. Remove the lab with `lblab down`"),
            None => Self::end(lab),
        }
    }

    pub(super) async fn differences(&self, lab: &Lab) -> Result<Differences> {
        let (mut differences, mut now) = (Differences::default(), HashMap::new());
        let kinds = shared_kinds();
        for (query, list) in
            kinds.iter().zip(try_join_all(kinds.iter().map(|query| lab.kubernetes.list_metadata(query))).await?)
        {
            for metadata in list.into_iter().filter(is_compared) {
                now.extend(
                    Query { name: metadata.name, ..query.clone() }.one().map(|at| (at, metadata.resource_version)),
                );
            }
        }
        differences.new.extend(now.keys().filter(|at| !self.objects.contains_key(at)).cloned());
        for (at, before) in &self.objects {
            let version = now.get(at);
            if version == self.versions.borrow().get(at) {
                continue;
            }
            if lab.kubernetes.find(at).await?.map(comparable) == Some(comparable(before.clone())) {
                self.versions.borrow_mut().extend(version.map(|version| (at.clone(), version.clone())));
            } else {
                differences.altered.push(before.clone());
            }
        }
        Ok(differences)
    }

    fn of(objects: Vec<Value>) -> Self {
        let objects: HashMap<_, _> = objects.into_iter().map(|object| (Reference::to(&object), object)).collect();
        let version = |object: &Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        Self {
            versions: RefCell::new(objects.iter().map(|(at, object)| (at.clone(), version(object))).collect()),
            objects,
        }
    }
}

/// An object without what changes by itself, or with a reinstall.
pub(super) fn comparable(object: Value) -> Value {
    let mut object = essence(object);
    let mut without = |pointer: &str, keys: &[&str]| {
        if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    without(
        "/metadata/annotations",
        &["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"],
    );
    without("/spec", &["clusterIP", "clusterIPs"]);
    without("/webhooks/0/clientConfig", &["caBundle"]);
    if object["aggregationRule"].is_object() {
        object["rules"] = Value::Array(Vec::new());
    }
    object
}

/// Scenarios' namespaces, the echo application's, Helm's own records and kubeadm's token come and go.
fn is_compared(metadata: &ObjectMeta) -> bool {
    let name = metadata.name.as_deref().unwrap_or_default();
    !metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(SCENARIO_LABEL))
        && name != echo::NAMESPACE
        && !["sh.helm.release.v1.cert-manager.", "bootstrap-token-"].iter().any(|prefix| name.starts_with(prefix))
}

fn shared_kinds() -> Vec<Query> {
    let cluster_wide = [
        ("v1", "Namespace"),
        ("networking.k8s.io/v1", "IngressClass"),
        (GATEWAY_API, "GatewayClass"),
        ("cert-manager.io/v1", "ClusterIssuer"),
        ("rbac.authorization.k8s.io/v1", "ClusterRole"),
        ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
        ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
        ("scheduling.k8s.io/v1", "PriorityClass"),
        ("storage.k8s.io/v1", "StorageClass"),
    ];
    let namespaced =
        [("v1", "Secret"), ("v1", "ConfigMap"), ("v1", "Service"), ("apps/v1", "Deployment"), ("apps/v1", "DaemonSet")];
    let query = |(version, kind): (&str, &str), namespace| Query {
        api_version: Some(version.to_owned()),
        ..Query::all(kind, namespace)
    };
    let mut kinds: Vec<Query> = cluster_wide.map(|kind| query(kind, None)).into();
    for namespace in ["kube-system", cert_manager::NAMESPACE] {
        kinds.extend(namespaced.map(|kind| query(kind, Some(namespace))));
    }
    kinds
}

fn path(lab: &Lab) -> PathBuf {
    lab.folder.path().join("baseline.json")
}
