//! The cluster's objects, of any kind: as JSON, or as one of the types that lblab knows.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{
    DeleteParams, DynamicObject, ListParams, LogParams, ObjectMeta, Patch, PatchParams, PostParams, VersionMatch,
};
use kube::config::Kubeconfig;
use kube::discovery::Scope;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::kinds::{Kinds, UnknownKind};
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::Known;
use crate::support::json::{items, text};
use crate::support::kube_client;
use crate::support::wait::eventually;

/// The field manager of patches and edits.
pub const PATCH_MANAGER: &str = "lblab-patch";
const PASSING_MANAGER: &str = "lblab-passing";

#[derive(Clone)]
pub struct Kubernetes {
    pub(super) client: Client,
    pub(super) kinds: Arc<Kinds>,
}

/// The API server's own answer, as against a failure to ask it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: u16,
    message: String,
}

impl Kubernetes {
    /// Never the user's own kubeconfig, and never through their proxy.
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        let client = kube_client::connect(Kubeconfig::read_from(kubeconfig)?, Some(Duration::from_secs(60))).await?;
        Ok(Self { client, kinds: Arc::default() })
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub async fn find(&self, at: &Reference) -> Result<Option<Value>> {
        let found = self.api(&at.into()).await?.get_opt(&at.name).await.map_err(plainly)?;
        Ok(found.map(serde_json::to_value).transpose()?)
    }

    pub async fn get(&self, at: &Reference) -> Result<Value> {
        self.find(at).await?.with_context(|| format!("there is no {at}"))
    }

    pub async fn get_as<K: Known>(&self, at: &Reference) -> Result<K> {
        let at = Reference { api_version: Some(K::API_VERSION.to_owned()), ..at.clone() };
        Ok(serde_json::from_value(self.get(&at).await?)?)
    }

    pub async fn list(&self, query: &Query) -> Result<Vec<Value>> {
        Ok(self.list_with_version(query).await?.0)
    }

    pub async fn list_of<K: Known>(&self, namespace: &str) -> Result<Vec<K>> {
        self.list_as(Some(namespace)).await
    }

    /// Without a namespace, in all of them.
    pub async fn list_as<K: Known>(&self, namespace: Option<&str>) -> Result<Vec<K>> {
        let query = Query { api_version: Some(K::API_VERSION.to_owned()), ..Query::all(K::KIND, namespace) };
        self.list(&query).await?.into_iter().map(|object| Ok(serde_json::from_value(object)?)).collect()
    }

    /// Much cheaper than whole objects, above all for CRDs.
    pub async fn list_metadata(&self, query: &Query) -> Result<Vec<ObjectMeta>> {
        let list = self.api(query).await?.list_metadata(&ListParams::default()).await.map_err(plainly)?;
        Ok(list.items.into_iter().map(|item| item.metadata).collect())
    }

    /// Server-side, so that a field which an earlier apply set and this one lacks is removed.
    pub async fn apply(&self, object: &Value) -> Result<()> {
        self.apply_as("lblab", object).await
    }

    /// Fields that other managers have set stay.
    pub async fn apply_as(&self, manager: &str, object: &Value) -> Result<()> {
        let (at, params) = (Reference::to(object), PatchParams::apply(manager).force().validation_strict());
        let applied = self.api(&(&at).into()).await?.patch(&at.name, &params, &Patch::Apply(object)).await;
        applied.map(drop).map_err(plainly).with_context(|| format!("{at} is refused"))
    }

    /// Answers with the object as it was stored.
    pub async fn create(&self, object: &Value) -> Result<Value> {
        let api = self.api(&(&Reference::to(object)).into()).await?;
        let created = api.create(&PostParams::default(), &serde_json::from_value(object.clone())?).await;
        Ok(serde_json::to_value(created.map_err(plainly)?)?)
    }

    /// A merge patch, which replaces a list whole. Answers with the object as it was stored.
    pub async fn merge(&self, at: &Reference, patch: &Value) -> Result<Value> {
        let patched = self.api(&at.into()).await?.patch(&at.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        Ok(serde_json::to_value(patched.map_err(plainly)?)?)
    }

    /// Tries to create the object, and keeps nothing. A field that the kind lacks is an error.
    pub async fn dry_run(&self, object: &Value) -> Result<()> {
        let api = self.api(&(&Reference::to(object)).into()).await?;
        // kube's own call cannot ask for strict validation, and drops the keys of `metadata` that it does not know.
        let request = http::Request::post(format!("{}?dryRun=All&fieldValidation=Strict", api.resource_url()));
        let request = request.header("content-type", "application/json").body(serde_json::to_vec(object)?)?;
        self.client.request::<Value>(request).await.map(drop).map_err(plainly)
    }

    /// A list is a JSON patch. An object is a strategic merge patch, or for a custom resource a merge patch. A field
    /// that the kind lacks is an error.
    pub async fn patch(&self, at: &Reference, patch: Value) -> Result<Value> {
        self.patch_as(PATCH_MANAGER, at, patch).await
    }

    /// A patch that production would not have. No field manager owns its fields afterwards, so that they cause no
    /// conflict in a later server-side apply, such as Helm's.
    pub async fn patch_unowned(&self, at: &Reference, patch: Value) -> Result<Value> {
        let patched = self.patch_as(PASSING_MANAGER, at, patch).await?;
        let disown = async || {
            let object = self.get(at).await?;
            let is_ours = |entry: &Value| entry["manager"] == PASSING_MANAGER;
            let Some(index) = items(&object["metadata"]["managedFields"]).position(is_ours) else { return Ok(()) };
            // Another write may reorder the entries meanwhile.
            let path = format!("/metadata/managedFields/{index}");
            let is_it = json!({"op": "test", "path": format!("{path}/manager"), "value": PASSING_MANAGER});
            self.patch(at, json!([is_it, {"op": "remove", "path": path}])).await.map(drop)
        };
        eventually(&format!("lblab owns no field of {at}"), Duration::from_secs(30), disown).await.map(|()| patched)
    }

    /// Undoes changes of an object of the lab's.
    pub async fn put_back(&self, live: &Value, before: &Value) -> Result<()> {
        self.patch_unowned(&Reference::to(live), serde_json::to_value(json_patch::diff(live, before))?).await.map(drop)
    }

    async fn patch_as(&self, manager: &str, at: &Reference, patch: Value) -> Result<Value> {
        let params = PatchParams { field_manager: Some(manager.to_owned()), ..PatchParams::default() };
        let (api, params) = (self.api(&at.into()).await?, params.validation_strict());
        let patched = match &patch {
            Value::Array(_) => api.patch(&at.name, &params, &Patch::<()>::Json(serde_json::from_value(patch)?)).await,
            // Only the server knows which kinds are built in: a custom resource's group may end in k8s.io too.
            _ => match api.patch(&at.name, &params, &Patch::Strategic(&patch)).await {
                Err(kube::Error::Api(status)) if status.code == 415 => {
                    api.patch(&at.name, &params, &Patch::Merge(&patch)).await
                }
                other => other,
            },
        };
        Ok(serde_json::to_value(patched.map_err(plainly).with_context(|| format!("{at} cannot be patched"))?)?)
    }

    /// Changes the fields in which `wanted` differs from `live`, and no others.
    pub async fn patch_to(&self, live: &Value, wanted: &Value) -> Result<Value> {
        self.patch(&Reference::to(live), serde_json::to_value(json_patch::diff(live, wanted))?).await
    }

    pub async fn patch_status(&self, at: &Reference, patch: Value) -> Result<()> {
        let api = self.api(&at.into()).await?;
        api.patch_status(&at.name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop).map_err(plainly)
    }

    /// It may still be on its way out afterwards. One that is gone already is no error.
    pub async fn delete(&self, at: &Reference) -> Result<()> {
        self.delete_with(at, DeleteParams::background()).await
    }

    /// The object stays until what it owns has gone.
    pub async fn delete_with_dependents(&self, at: &Reference) -> Result<()> {
        self.delete_with(at, DeleteParams::foreground()).await
    }

    /// Gives the namespace's pods one second to end, whatever their grace period.
    pub async fn end_pods(&self, namespace: &str) -> Result<()> {
        let (pods, at_once) =
            (Api::<Pod>::namespaced(self.client.clone(), namespace), DeleteParams::default().grace_period(1));
        unless_gone(pods.delete_collection(&at_once, &ListParams::default()).await.map_err(plainly)).map(drop)
    }

    /// Waits until the CRD's kind can be used. Discovery lists it, or a new version of it, only some time after the
    /// condition is set.
    pub async fn established(&self, at: &Reference, timeout: Duration) -> Result<()> {
        let is_so = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
        let look = async || {
            let definition = self.get(at).await?;
            ensure!(items(&definition["status"]["conditions"]).any(is_so), "not yet");
            let spec = &definition["spec"];
            for version in items(&spec["versions"]).filter(|version| version["served"] == true) {
                let api_version = Some(format!("{}/{}", text(&spec["group"]), text(&version["name"])));
                self.kind(&Query { api_version, ..Query::all(text(&spec["names"]["kind"]), None) }).await?;
            }
            Ok(())
        };
        eventually(&format!("{at} is established"), timeout, look).await
    }

    /// The end of a container's log: of its present run, or of the one before.
    pub async fn last_lines(&self, pod: &Pod, container: &str, previous: bool) -> Result<String> {
        let (container, tail_lines) = (Some(container.to_owned()), Some(10));
        let params = LogParams { container, previous, tail_lines, limit_bytes: Some(8192), ..LogParams::default() };
        Api::<Pod>::namespaced(self.client.clone(), pod.namespace()).logs(pod.name(), &params).await.map_err(plainly)
    }

    /// The number of the cluster's last write.
    pub async fn resource_version(&self) -> Result<u64> {
        let query = Query::from(&Reference::cluster_wide("Namespace", "default"));
        Ok(self.list_with_version(&query).await?.1.parse()?)
    }

    /// The objects, and the resource version from which a watch would go on.
    pub(super) async fn list_with_version(&self, query: &Query) -> Result<(Vec<Value>, String)> {
        self.list_with(query, ListParams::default()).await
    }

    /// The objects as they were at that resource version. The API server keeps some minutes of its past.
    pub async fn list_at(&self, query: &Query, version: u64) -> Result<Vec<Value>> {
        let params = ListParams::default().at(&version.to_string()).matching(VersionMatch::Exact);
        Ok(self.list_with(query, params).await?.0)
    }

    async fn list_with(&self, query: &Query, params: ListParams) -> Result<(Vec<Value>, String)> {
        let (resource, _) = self.kind(query).await?;
        let params = ListParams { field_selector: name_selector(query), ..params };
        let list = self.api(query).await?.list(&params).await.map_err(plainly)?;
        let mut objects = Vec::new();
        for item in list.items {
            let mut object = serde_json::to_value(item)?;
            // The items of a list do not say what they are.
            object["apiVersion"] = resource.api_version.as_str().into();
            object["kind"] = resource.kind.as_str().into();
            objects.push(object);
        }
        Ok((objects, list.metadata.resource_version.context("the list has no resource version")?))
    }

    pub(super) async fn api(&self, query: &Query) -> Result<Api<DynamicObject>> {
        Ok(match (self.kind(query).await?, &query.namespace) {
            ((resource, Scope::Namespaced), Some(namespace)) => {
                Api::namespaced_with(self.client.clone(), namespace, &resource)
            }
            ((resource, _), _) => Api::all_with(self.client.clone(), &resource),
        })
    }

    async fn delete_with(&self, at: &Reference, params: DeleteParams) -> Result<()> {
        let deleted = async { self.api(&at.into()).await?.delete(&at.name, &params).await.map(drop).map_err(plainly) };
        unless_gone(deleted.await).map(drop)
    }
}

/// For clean-up: `None` if the object has gone, or its whole kind has.
pub fn unless_gone<T>(attempt: Result<T>) -> Result<Option<T>> {
    match attempt {
        Err(error) if error.is::<UnknownKind>() || error.downcast_ref::<Refusal>().is_some_and(|it| it.code == 404) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// An object without its status, and without the metadata that the server keeps.
pub fn essence(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        // A stored object's owners are known by uids that no other cluster has.
        let was_stored = metadata.contains_key("uid");
        metadata
            .retain(|key, _| !(KEPT_BY_THE_SERVER.contains(&key.as_str()) || was_stored && key == "ownerReferences"));
    }
    object
}

const KEPT_BY_THE_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(super) fn name_selector(query: &Query) -> Option<String> {
    let escaped = query.name.as_ref()?.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    Some(format!("metadata.name={escaped}"))
}

/// kube prints the whole status object, of which a person wants the message.
pub(super) fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => Refusal { code: status.code, message: status.message.clone() }.into(),
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use serde_json::json;
    use tokio::time::Instant;

    use super::*;

    fn group(name: &str, plural: &str, kind: &str) -> Value {
        let resource =
            json!({"resource": plural, "responseKind": {"kind": kind}, "scope": "Cluster", "verbs": ["get"]});
        json!({"metadata": {"name": name}, "versions": [{"version": "v1", "resources": [resource]}]})
    }

    #[tokio::test(start_paused = true)]
    async fn a_kind_is_established_only_once_discovery_lists_it() {
        let listed_at = Instant::now() + Duration::from_secs(1);
        let server = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let mut groups =
                vec![group("apiextensions.k8s.io", "customresourcedefinitions", "CustomResourceDefinition")];
            groups.extend((Instant::now() >= listed_at).then(|| group("example.test", "widgets", "Widget")));
            let answer = match request.uri().path() {
                "/api" => json!({"items": []}),
                "/apis" => json!({"items": groups}),
                _ => json!({
                    "metadata": {"name": "widgets.example.test"},
                    "spec": {
                        "group": "example.test",
                        "names": {"kind": "Widget"},
                        "versions": [{"name": "v1", "served": true}, {"name": "v1alpha1", "served": false}],
                    },
                    "status": {"conditions": [{"type": "Established", "status": "True"}]},
                }),
            };
            std::future::ready(Ok::<_, Infallible>(http::Response::new(answer.to_string())))
        });
        let kubernetes = Kubernetes { client: Client::new(server, "default"), kinds: Arc::default() };

        let definition = Reference::cluster_wide("CustomResourceDefinition", "widgets.example.test");
        kubernetes.established(&definition, Duration::from_secs(10)).await.unwrap();
        assert!(!kubernetes.is_namespaced(&Query::all("Widget", None)).await.unwrap());
    }
}
