//! Applies, changes and deletes Kubernetes objects in a scenario's name.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::adapt::{self, Adapted};
use super::changes::ObjectChange;
use super::crashes::Crashes;
use super::network_policy;
use super::service_controller::ServiceController;
use super::tenant::Tenant;
use super::undo::Undo;
use crate::cloud::agent::BALANCER_FINALIZER;
use crate::lab::add_ons::gateway_api;
use crate::lab::kubernetes::{PATCH_MANAGER, essence, unless_gone};
use crate::lab::topology::{DEFAULT_CLASS, SCENARIO_LABEL};
use crate::objects::Manifest;
use crate::objects::reference::Reference;
use crate::objects::workload_kind::is_workload;
use crate::support::Secrets;
use crate::support::json::items;
use crate::support::rebase::rebase;
use crate::support::wait::{eventually, require};

#[derive(Default)]
pub struct Objects {
    /// The newest form of every object that the scenario has applied, and not deleted.
    pub applied: Vec<Manifest>,
    pub secrets: Secrets,
    /// A ConfigMap has been changed. The kubelet takes up to a minute and a half to show that to a running pod.
    pub has_changed_files: bool,
    /// Each object as its last manifest had it. kubectl keeps the same in an annotation.
    last_applied: Vec<Value>,
}

impl Objects {
    /// Answers with the objects, which [`all_settled`] waits for.
    pub(super) async fn start(
        &mut self,
        tenant: &mut Tenant,
        mut changes: Vec<ObjectChange>,
    ) -> Result<Vec<Reference>> {
        for change in &changes {
            network_policy::before_applying(tenant, &change.after).await?;
        }
        changes.sort_by_cached_key(|change| match change.after.kind() {
            "Namespace" | "CustomResourceDefinition" => 0,
            "ServiceAccount" | "ConfigMap" | "Secret" | "Role" | "RoleBinding" | "ClusterRole"
            | "ClusterRoleBinding" => 1,
            // Once registered, a webhook whose pod has yet to start would refuse the rest.
            "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => 4,
            _ if adapt::asks_for_a_certificate(&change.after) => 3,
            _ => 2,
        });
        let (mut touched, mut new_services) = (Vec::new(), Vec::new());
        for ObjectChange { before, after } in changes {
            // A self check that ran before kube-proxy had a Service's address would go another way than later ones.
            if adapt::asks_for_a_certificate(&after) && !new_services.is_empty() {
                try_join_all(new_services.drain(..).map(async |at| settled(tenant, &at).await)).await?;
                tenant.lab.kube_proxy.wait_until_synced(tenant.timeout).await?;
            }
            self.secrets.add_from(&after.object);
            // Many steps lead here, and a debug build would copy this large future into the stack frame of each caller.
            let applied = Box::pin(apply_one(tenant, before.as_ref(), &after, &mut self.last_applied)).await;
            let mut manifest = after;
            manifest.object = applied.map_err(|error| manifest.problem(&[], format!("{error:#}")))?;
            tenant.observe(&manifest.object);
            let at = self.remember(manifest);
            if at.kind == "Service" {
                new_services.push(at.clone());
            }
            touched.push(at);
        }
        Ok(touched)
    }

    pub(super) fn remember(&mut self, manifest: Manifest) -> Reference {
        let at = Reference::to(&manifest.object);
        let differs = |known: &Manifest| Reference::to(&known.object).is_same(&at) && known.object != manifest.object;
        self.has_changed_files |= at.kind == "ConfigMap" && self.applied.iter().any(differs);
        self.forget(&at);
        self.applied.push(manifest);
        at
    }

    /// Returns when they are gone, with their pods and balancers.
    pub(super) async fn remove(&mut self, tenant: &mut Tenant, manifests: &[Manifest]) -> Result<()> {
        let (lab, mut going) = (tenant.lab.clone(), Vec::new());
        // Namespaces last, when it is known whether anything is left in them.
        let (namespaces, others): (Vec<_>, Vec<_>) = manifests.iter().rev().partition(|one| one.kind() == "Namespace");
        for manifest in others.into_iter().chain(namespaces) {
            let Some(adapted) = unless_gone(fitted(tenant, &manifest.object).await)? else { continue };
            let at = Reference::to(&adapted.object);
            self.forget(&at);
            let is_in_use =
                || at.name == tenant.namespace() || self.applied.iter().any(|one| one.namespace() == Some(&at.name));
            if at.kind == "Namespace" && (is_in_use() || !tenant.owns(&at)) {
                let bare = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": at.name}});
                change(tenant, &adapted.object, &bare, lab.kubernetes.get(&at).await?).await?;
            } else if tenant.owns(&at) {
                lab.kubernetes.delete_with_dependents(&at).await?;
                going.push(at);
            }
        }
        for at in &going {
            let gone =
                async || require!(unless_gone(lab.kubernetes.find(at).await)?.flatten().is_none(), "it is still there");
            eventually(&format!("{at} is gone"), tenant.timeout, gone).await?;
        }
        Ok(())
    }

    /// Patches an object, which is put back later if it is not the scenario's own.
    pub async fn patch(&mut self, tenant: &mut Tenant, at: &Reference, patch: Value) -> Result<()> {
        self.start_patch(tenant, at, patch).await?;
        all_settled(tenant, std::slice::from_ref(at)).await
    }

    /// The same, without waiting for its rollout.
    pub async fn start_patch(&mut self, tenant: &mut Tenant, at: &Reference, mut patch: Value) -> Result<()> {
        let before = tenant.lab.kubernetes.get(at).await?;
        self.secrets.add_from(&before);
        if !tenant.owns(&Reference::to(&before)) {
            tenant.will_undo(Undo::Restore(before))?;
        }
        adapt::follow_default(&mut patch, &at.kind, tenant.namespace());
        let after = tenant.lab.kubernetes.patch(at, patch).await?;
        self.has_changed_files |= at.kind == "ConfigMap";
        self.remember_patched(tenant, after);
        Ok(())
    }

    /// Gives a Service that is a chart's or a step's the topology's annotations. In production they would come with
    /// that Service, so they must not conflict with its next upgrade.
    pub(super) async fn annotate(&mut self, tenant: &mut Tenant, at: &Reference, annotations: Value) -> Result<()> {
        let after = tenant.lab.kubernetes.patch_unowned(at, json!({"metadata": {"annotations": annotations}})).await?;
        self.remember_patched(tenant, after);
        Ok(())
    }

    fn remember_patched(&mut self, tenant: &mut Tenant, after: Value) {
        self.secrets.add_from(&after);
        tenant.observe(&after);
        // So that `lblab check` sees the change too.
        if let Some(applied) =
            self.applied.iter_mut().find(|one| Reference::to(&one.object).is_same(&Reference::to(&after)))
        {
            applied.object = essence(after);
        }
    }

    /// Deleting an object of the lab's could not be undone, so it is refused.
    pub async fn delete(&mut self, tenant: &Tenant, at: &Reference) -> Result<()> {
        let at = Reference::to(&tenant.lab.kubernetes.get(at).await?);
        ensure!(tenant.owns(&at), "{at} belongs to the lab, and cannot be deleted");
        self.forget(&at);
        if !is_workload(&at.kind) && at.kind != "Service" {
            return tenant.lab.kubernetes.delete(&at).await;
        }
        // Its pods or its balancer would go on serving the next step.
        tenant.lab.kubernetes.delete_with_dependents(&at).await?;
        let has_stopped = async || {
            let object = tenant.lab.kubernetes.find(&at).await?.unwrap_or_default();
            let is_ours = |finalizer: &Value| *finalizer == "foregroundDeletion" || *finalizer == BALANCER_FINALIZER;
            let is_going = !object["metadata"]["deletionTimestamp"].is_null();
            require!(!is_going || !items(&object["metadata"]["finalizers"]).any(is_ours), "it is still there")
        };
        eventually(&format!("{at} has stopped serving"), tenant.timeout, has_stopped).await
    }

    /// Waits until the cloud has seen every Service under its new settings.
    pub(super) async fn services_settled(&self, tenant: &Tenant) -> Result<()> {
        let services = self.applied.iter().filter(|one| one.kind() == "Service").map(|one| Reference::to(&one.object));
        try_join_all(services.map(async |at| settled(tenant, &at).await)).await.map(drop)
    }

    pub(super) fn forget(&mut self, at: &Reference) {
        self.applied.retain(|applied| !Reference::to(&applied.object).is_same(at));
    }
}

/// The object as the lab would get it.
pub async fn fitted(tenant: &Tenant, object: &Value) -> Result<Adapted> {
    let is_namespaced = tenant.lab.kubernetes.is_namespaced(&(&Reference::to(object)).into()).await?;
    Ok(adapt::adapt(object, is_namespaced, tenant.namespace(), &tenant.account.replacements))
}

/// Answers with the object as it now stands.
async fn apply_one(
    tenant: &mut Tenant,
    before: Option<&Manifest>,
    after: &Manifest,
    last_applied: &mut Vec<Value>,
) -> Result<Value> {
    let (lab, adapted) = (tenant.lab.clone(), fitted(tenant, &after.object).await?);
    let at = Reference::to(&adapted.object);
    prepare(tenant, &at, &adapted).await?;
    if gateway_api::is_in_every_lab(&at) {
        // The comparison with the baseline puts the lab's back.
        let ours = essence(lab.kubernetes.get(&at).await?);
        lab.kubernetes.patch_to(&ours, &gateway_api::with_users_copy(&ours, &adapted.object)).await?;
        // The copy may drop a version, which only a new discovery shows, or add one, which must be waited for.
        lab.kubernetes.discover().await?;
        lab.kubernetes.established(&at, tenant.timeout).await?;
        return Ok(adapted.object);
    }
    let before = match before {
        Some(before) => Some(fitted(tenant, &before.object).await?.object),
        // One of the lab's own namespaces, or its ingress class, is changed as by a patch.
        None if !tenant.owns(&at) => Some(json!({"metadata": {}})),
        None => None,
    };
    let live = if before.is_some() { lab.kubernetes.find(&at).await? } else { None };
    let is_it = |known: &Value| Reference::to(known).is_same(&at);
    let object = match before.zip(live) {
        Some((before, live)) => change(tenant, &before, &adapted.object, live).await?,
        None => apply_whole(tenant, last_applied.iter().find(|known| is_it(known)), &adapted.object).await?,
    };
    last_applied.retain(|known| !is_it(known));
    last_applied.push(adapted.object);
    if at.kind == "CustomResourceDefinition" {
        lab.kubernetes.established(&at, tenant.timeout).await?;
    }
    Ok(object)
}

/// A server-side apply leaves a field that the manifest has dropped, if a patch or an edit has changed that field
/// since. `kubectl apply` removes it.
async fn apply_whole(tenant: &mut Tenant, last_applied: Option<&Value>, object: &Value) -> Result<Value> {
    tenant.lab.kubernetes.apply(object).await?;
    if let Some(before) = last_applied.filter(|before| *before != object) {
        let live = tenant.lab.kubernetes.get(&Reference::to(object)).await?;
        if items(&live["metadata"]["managedFields"]).any(|entry| entry["manager"] == PATCH_MANAGER) {
            return change(tenant, before, object, live).await;
        }
    }
    Ok(object.clone())
}

async fn change(tenant: &mut Tenant, before: &Value, after: &Value, live: Value) -> Result<Value> {
    let now = essence(live.clone());
    let mut wanted = rebase(before, after, &now);
    if wanted == now {
        return Ok(now);
    }
    if !tenant.owns(&Reference::to(&live)) {
        tenant.will_undo(Undo::Restore(live))?;
    }
    // The server folds `stringData` into `data`, where what the edit dropped would stay.
    if let (Some(dropped), Some(data)) =
        (before["stringData"].as_object(), wanted.get_mut("data").and_then(Value::as_object_mut))
    {
        data.retain(|key, _| {
            !dropped.contains_key(key) || !after["stringData"][key].is_null() || !after["data"][key].is_null()
        });
    }
    tenant.lab.kubernetes.patch_to(&now, &wanted).await.map(essence)
}

/// Notes the object in the ledger, and gets ready what it needs: its namespace, its turn and its images.
pub(super) async fn prepare(tenant: &mut Tenant, at: &Reference, adapted: &Adapted) -> Result<()> {
    let lab = tenant.lab.clone();
    if at.kind == "Namespace" {
        return tenant.use_namespace(&at.name).await;
    }
    match &at.namespace {
        Some(namespace) => {
            let before = tenant.namespaces();
            tenant.use_namespace(namespace).await?;
            if tenant.namespaces() != before {
                tenant.notes.insert(format!("the lab made the namespace {namespace}, since no manifest does"));
            }
        }
        None if adapted.object["metadata"]["labels"][SCENARIO_LABEL].is_string() => {}
        None => tenant.hold_shared_names().await?,
    }
    // Whether such a class exists, and whose it is, depends on who else is running.
    if adapted.classes.iter().any(|class| class != DEFAULT_CLASS) {
        tenant.hold_shared_names().await?;
    }
    if may_replace_the_labs_copy(at) {
        return Ok(());
    }
    if !tenant.owns(at) {
        ensure!(
            lab.kubernetes.find(at).await?.is_none(),
            "{at} belongs to the lab. To change it, patch it in a scenario that is tagged @serial"
        );
    }
    if !tenant.ledger.entries().objects.iter().any(|known| known.is_same(at)) {
        tenant.ledger.write(|entries| entries.objects.push(at.clone()))?;
    }
    tenant.notes.extend(adapted.loaded.notes.iter().cloned());
    try_join_all(adapted.loaded.images.iter().map(|image| lab.images.load(image))).await?;
    if let ("Pod", Some(namespace)) = (at.kind.as_str(), &at.namespace) {
        let account = Reference::new("ServiceAccount", namespace, "default");
        eventually("the namespace has its service account", tenant.timeout, async || {
            lab.kubernetes.get(&account).await
        })
        .await?;
    }
    Ok(())
}

/// The lab has it, and takes a scenario's copy all the same.
pub(super) fn may_replace_the_labs_copy(at: &Reference) -> bool {
    (["IngressClass", "GatewayClass"].contains(&at.kind.as_str()) && at.name == DEFAULT_CLASS)
        || gateway_api::is_in_every_lab(at)
}

/// Returns when the workloads run and the cloud has seen the Services, or as soon as a workload keeps crashing.
pub(super) async fn all_settled(tenant: &Tenant, objects: &[Reference]) -> Result<()> {
    let crashes = Crashes::in_scenario(tenant);
    tokio::select! {
        all = try_join_all(objects.iter().map(|at| settled(tenant, at))) => all.map(drop),
        crash = crashes.of_workloads(objects) => Err(crash),
    }
}

/// Waits for a workload to roll out, or for the cloud to have seen a Service as it now is.
async fn settled(tenant: &Tenant, at: &Reference) -> Result<()> {
    let is_service = at.kind == "Service" && at.api_version.as_ref().is_none_or(|version| version == "v1");
    let Some(scope) = at.namespace.as_ref().filter(|name| is_service && tenant.namespaces().contains(name)) else {
        return tenant.lab.kubernetes.rolled_out(at, tenant.timeout).await;
    };
    match tenant.service_controller() {
        ServiceController::Nobody => Ok(()),
        // The namespace is in no cloud until a topology is deployed.
        ServiceController::MetalLb if tenant.account.provider.is_none() => Ok(()),
        ServiceController::Simulated(_) | ServiceController::MetalLb => {
            let seen = async || tenant.lab.ensure_cloud_has_seen(scope, &at.name).await;
            eventually(&format!("the cloud controller has seen {at}"), tenant.timeout, seen).await
        }
        ServiceController::Real(_) => {
            let controller = tenant.controllers.of(scope).context("the real cloud controller has not started")?;
            controller.wait_until_synced(&tenant.lab, &at.name, tenant.timeout).await
        }
    }
}
