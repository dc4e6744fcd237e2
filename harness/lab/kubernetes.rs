//! The cluster's objects, of any kind, as JSON.

use std::fmt;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, LogParams, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::discovery::{Discovery, Scope};
use kube::{Api, Client};
use serde_json::Value;

use crate::input::json::{items, text};
use crate::input::nearest;

pub struct Kubernetes {
    client: Client,
    kinds: Mutex<Vec<(ApiResource, Scope)>>,
}

/// The namespace does not count for a kind that has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    /// Without one, the kind's preferred version in any group.
    pub api_version: Option<String>,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Kubernetes {
    /// Never the user's own kubeconfig, and never through their proxy.
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        let mut config =
            kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &KubeConfigOptions::default())
                .await?;
        (config.proxy_url, config.read_timeout) = (None, Some(Duration::from_secs(60)));
        Ok(Self { client: config.try_into()?, kinds: Mutex::default() })
    }

    pub async fn find(&self, at: &Reference) -> Result<Option<Value>> {
        Ok(self.api(at).await?.get_opt(&at.name).await?.map(serde_json::to_value).transpose()?)
    }

    pub async fn get(&self, at: &Reference) -> Result<Value> {
        self.find(at).await?.with_context(|| format!("there is no {at}"))
    }

    /// An empty namespace means all of them.
    pub async fn list(&self, kind: &str, namespace: &str, labels: &str) -> Result<Vec<Value>> {
        let list =
            self.api(&Reference::new(kind, namespace, "")).await?.list(&ListParams::default().labels(labels)).await?;
        list.items.into_iter().map(|item| Ok(serde_json::to_value(item)?)).collect()
    }

    /// Server-side, so that a field which an earlier apply set and this one lacks is removed.
    pub async fn apply(&self, object: &Value) -> Result<()> {
        let at = Reference::to(object);
        let applied = self
            .api(&at)
            .await?
            .patch(&at.name, &PatchParams::apply("lblab").force().validation_strict(), &Patch::Apply(object))
            .await;
        applied.map(drop).map_err(plainly).with_context(|| format!("{at} is refused"))
    }

    pub async fn dry_run(&self, object: &Value) -> Result<Value> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        Ok(serde_json::to_value(
            self.api(&Reference::to(object))
                .await?
                .create(&params, &serde_json::from_value(object.clone())?)
                .await
                .map_err(plainly)?,
        )?)
    }

    /// A list is a JSON patch. An object is a strategic merge patch, or for a custom resource a merge patch.
    pub async fn patch(&self, at: &Reference, patch: Value) -> Result<Value> {
        let (resource, _) = self.kind(at).await?;
        let patch = match patch {
            Value::Array(_) => Patch::Json(serde_json::from_value(patch)?),
            _ if !resource.group.contains('.') || resource.group.ends_with(".k8s.io") => Patch::Strategic(patch),
            _ => Patch::Merge(patch),
        };
        let patched = self.api(at).await?.patch(&at.name, &PatchParams::default(), &patch).await;
        Ok(serde_json::to_value(patched.map_err(plainly).with_context(|| format!("{at} cannot be patched"))?)?)
    }

    pub async fn patch_status(&self, at: &Reference, patch: Value) -> Result<()> {
        self.api(at)
            .await?
            .patch_status(&at.name, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .map(drop)
            .map_err(plainly)
    }

    /// Whether it was there. It may still be on its way out afterwards.
    pub async fn delete(&self, at: &Reference) -> Result<bool> {
        match self.api(at).await?.delete(&at.name, &DeleteParams::background()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            other => other.map(|_| true).map_err(plainly),
        }
    }

    pub async fn is_namespaced(&self, at: &Reference) -> Result<bool> {
        Ok(self.kind(at).await?.1 == Scope::Namespaced)
    }

    /// The newest lines of every container of these pods, each with its source in front.
    pub async fn logs(&self, pods: &[Value], since: Duration) -> String {
        let mut all = String::new();
        for (at, container) in pods.iter().flat_map(|pod| {
            items(&pod["spec"]["containers"]).map(|container| (Reference::to(pod), text(&container["name"])))
        }) {
            let since_seconds = Some(since.as_secs() as i64 + 1);
            let params = LogParams {
                container: Some(container.to_owned()),
                since_seconds,
                tail_lines: Some(2000),
                ..LogParams::default()
            };
            // A container that has not started has no log.
            let log = Api::<Pod>::namespaced(self.client.clone(), &at.namespace)
                .logs(&at.name, &params)
                .await
                .unwrap_or_default();
            all.extend(log.lines().map(|line| format!("[{}/{container}] {line}\n", at.name)));
        }
        all
    }

    /// A workload's pods, or the pod itself.
    pub async fn pods_of(&self, at: &Reference) -> Result<Vec<Value>> {
        let object = self.get(at).await?;
        let selector = &object["spec"]["selector"];
        let Some(labels) = selector["matchLabels"].as_object().or(selector.as_object()) else {
            return Ok(vec![object]);
        };
        let labels: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
        self.list("Pod", &at.namespace, &labels.join(",")).await
    }

    async fn api(&self, at: &Reference) -> Result<Api<DynamicObject>> {
        Ok(match self.kind(at).await? {
            (resource, Scope::Namespaced) if !at.namespace.is_empty() => {
                Api::namespaced_with(self.client.clone(), &at.namespace, &resource)
            }
            (resource, _) => Api::all_with(self.client.clone(), &resource),
        })
    }

    async fn kind(&self, at: &Reference) -> Result<(ApiResource, Scope)> {
        let known = || {
            let fits = |(resource, _): &&(ApiResource, Scope)| {
                resource.kind == at.kind
                    && at.api_version.as_ref().is_none_or(|version| *version == resource.api_version)
            };
            self.kinds.lock().unwrap().iter().find(fits).cloned()
        };
        if let Some(found) = known() {
            return Ok(found);
        }
        let discovery = Discovery::new(self.client.clone()).run_aggregated().await?;
        let groups = discovery.groups_alphabetical();
        let resources =
            groups.iter().flat_map(|group| group.versions().flat_map(|version| group.versioned_resources(version)));
        *self.kinds.lock().unwrap() =
            resources.map(|(resource, capabilities)| (resource, capabilities.scope)).collect();
        known().with_context(|| {
            let kinds = self.kinds.lock().unwrap();
            let meant = nearest(&at.kind, kinds.iter().map(|(resource, _)| resource.kind.as_str()))
                .filter(|meant| *meant != at.kind);
            let version = at.api_version.as_ref().map(|version| format!(" in {version}")).unwrap_or_default();
            format!(
                "the cluster has no kind {}{version}{}",
                at.kind,
                meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default()
            )
        })
    }
}

impl Reference {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { api_version: None, kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn to(object: &Value) -> Self {
        let named =
            Self::new(text(&object["kind"]), text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        Self { api_version: object["apiVersion"].as_str().map(str::to_owned), ..named }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\"", self.kind, self.name)
    }
}

/// `Null` if the object has no such condition.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn describe_conditions(object: &Value) -> String {
    let describe = |condition: &Value| {
        format!("{}={} ({})", text(&condition["type"]), text(&condition["status"]), text(&condition["message"]))
    };
    let conditions: Vec<String> = items(&object["status"]["conditions"]).map(describe).collect();
    if conditions.is_empty() { "no conditions".to_owned() } else { conditions.join(", ") }
}

/// What a pod is waiting for, if anything.
pub fn describe_pod(pod: &Value) -> String {
    let waiting = items(&pod["status"]["containerStatuses"])
        .filter(|status| status["state"]["waiting"].is_object())
        .map(|status| {
            let why = &status["state"]["waiting"];
            format!(
                ", {} with the image {}: {} {}",
                text(&status["name"]),
                text(&status["image"]),
                text(&why["reason"]),
                text(&why["message"])
            )
        });
    let state = match condition(pod, "PodScheduled")["message"].as_str() {
        _ if pod["metadata"]["deletionTimestamp"].is_string() => "terminating",
        Some(unschedulable) => unschedulable,
        None if condition(pod, "Ready")["status"] == "True" => "ready",
        None => "not ready",
    };
    format!("pod {} is {state}{}", text(&pod["metadata"]["name"]), waiting.collect::<String>())
}

/// kube prints the whole status object, of which a person wants the message.
fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
        other => other.into(),
    }
}
