//! Any Kubernetes object: apply, change and delete it.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Step;
use super::subjects::query;
use super::typed::{DocString, choice};
use super::words::ObjectWords;
use crate::lab::rollout::ensure_a_restart_replaces_pods;
use crate::lab::topology::{Library, Variables};
use crate::net::client::now_ms;
use crate::objects::Manifest;
use crate::objects::reference::Reference;
use crate::run::scenario::{World, adapt};
use crate::source::read_deployable;
use crate::support::json::{items, text};
use crate::support::{Secrets, yaml};

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("I apply:", apply)
            .adding_objects()
            .on_cluster()
            .with_doc_string()
            .on_objects()
            .linted(read_inline)
            .means(
                "Applies manifests, by default in the scenario's namespace, and waits for their workloads.",
                "When I apply:\n  \"\"\"\n  {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}\n  \"\"\"",
            ),
        Step::change("I apply the file {string}", apply_file)
            .adding_objects()
            .on_cluster()
            .on_objects()
            .linted(read_file)
            .means(
                "Applies the manifests of a file or a folder in `scenarios`, and waits for their workloads. A \
                 folder with a kustomization is built first.",
                r#"When I apply the file "manifests/hairpin-proxy.yaml""#,
            ),
        Step::change("I patch {object} with:", patch)
            .on_cluster()
            .with_doc_string()
            .on_objects()
            .linted(read_patch)
            .concealing(secrets_in_patch)
            .means(
                "The doc string is a strategic merge patch, or a merge patch for a custom resource. A list is a \
                 JSON patch. To patch one of the lab's own objects, tag the scenario `@serial`. That object is put \
                 back afterwards.",
                "When I patch the Service \"ingress\" with:\n  \"\"\"\n  \
                 spec: {externalTrafficPolicy: Local}\n  \"\"\"",
            ),
        Step::change("I restore {object}", restore).on_cluster().means(
            "Undoes the scenario's patches of one of the lab's own objects, without waiting for the scenario's \
                 end.",
            r#"When I restore the MutatingWebhookConfiguration "cert-manager-webhook""#,
        ),
        Step::change("I delete {object}", delete)
            .on_cluster()
            .on_objects()
            .means("Deletes an object that belongs to the scenario.", r#"When I delete the Service "ingress""#),
        Step::change("I [restart|roll] {object}", restart).on_cluster().means(
            "Replaces a workload's pods by the workload's own strategy, and waits until the old pods are gone. \
                 The step fails if that strategy would replace no pod.",
            r#"When I roll the Deployment "ingress""#,
        ),
        Step::change("I scale {object} to {int}", scale)
            .on_cluster()
            .on_objects()
            .means("Sets a workload's replicas, and waits for them. The echo application has one pod. To give it a pod on each \
             worker node, scale the Deployment \"echo\" to 2.", r#"When I scale the Deployment "ingress" to 0"#),
    ]
}

choice!(Restart { Restart = "restart", Roll = "roll" });

pub(super) async fn named(world: &mut World, object: &ObjectWords) -> Result<Reference> {
    query(world, object).await?.one().context("this step needs an object with a name")
}

pub(super) fn read_inline(_: &Library, DocString(text): DocString) -> Result<Vec<Manifest>> {
    checked(Manifest::parse(&text)?)
}

async fn apply(world: &mut World, written: DocString) -> Result<()> {
    let manifests = read_inline(&world.library, written)?;
    world.ground.cluster_mut()?.apply(manifests).await
}

async fn apply_file(world: &mut World, name: String) -> Result<()> {
    let manifests = read_file(&world.library, name)?;
    world.ground.cluster_mut()?.apply(manifests).await
}

fn read_file(library: &Library, name: String) -> Result<Vec<Manifest>> {
    checked(read_deployable(&library.file(&name).map_err(anyhow::Error::msg)?)?)
}

fn checked(manifests: Vec<Manifest>) -> Result<Vec<Manifest>> {
    ensure!(!manifests.is_empty(), "there is no object in it");
    adapt::expand(manifests.clone(), &Variables::sample())?;
    Ok(manifests)
}

async fn patch(world: &mut World, (object, DocString(text)): (ObjectWords, DocString)) -> Result<()> {
    let mut patch = yaml::parse(&text)?;
    world.ground.variables().expand_within(&mut patch).map_err(anyhow::Error::msg)?;
    let at = named(world, &object).await?;
    world.ground.cluster_mut()?.patch(&at, patch).await
}

fn read_patch(_: &Library, (_, DocString(text)): (ObjectWords, DocString)) -> Result<()> {
    Variables::sample().expand_within(&mut yaml::parse(&text)?).map_err(anyhow::Error::msg)
}

fn secrets_in_patch(secrets: &mut Secrets, (object, DocString(written)): (ObjectWords, DocString)) {
    let Some(patch) = yaml::parse::<Value>(&written).ok().filter(|_| object.kind == "Secret") else { return };
    secrets.add_fields(&patch);
    for operation in items(&patch).filter(|operation| !text(&operation["path"]).starts_with("/metadata")) {
        match &operation["value"] {
            Value::String(value) => secrets.add(value),
            values => secrets.add_fields(&json!({"data": values})),
        }
    }
}

async fn restore(world: &mut World, object: ObjectWords) -> Result<()> {
    let at = named(world, &object).await?;
    world.ground.cluster_mut()?.tenant.undo_now(|undo| undo.restores(&at)).await
}

async fn delete(world: &mut World, object: ObjectWords) -> Result<()> {
    let at = named(world, &object).await?;
    world.ground.cluster_mut()?.delete(&at).await
}

async fn restart(world: &mut World, (_, object): (Restart, ObjectWords)) -> Result<()> {
    let at = named(world, &object).await?;
    ensure_a_restart_replaces_pods(&world.ground.cluster()?.lab().kubernetes.get(&at).await?)?;
    let template = json!({"metadata": {"annotations": {"lblab.test/restarted": now_ms().to_string()}}});
    world.ground.cluster_mut()?.patch(&at, json!({"spec": {"template": template}})).await
}

async fn scale(world: &mut World, (object, replicas): (ObjectWords, u16)) -> Result<()> {
    let at = named(world, &object).await?;
    world.ground.cluster_mut()?.patch(&at, json!({"spec": {"replicas": replicas}})).await
}
