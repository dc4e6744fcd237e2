//! A scenario's Helm releases. Helm applies their objects, and the scenario adapts, notes and waits for them as its own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::changes::ObjectChange;
use super::cluster::ClusterScenario;
use super::crashes::Crashes;
use super::{adapt, desired, network_policy, objects};
use crate::lab::helm::{self, Archive};
use crate::lab::kubernetes::{essence, unless_gone};
use crate::lab::release::Release;
use crate::lab::topology::{Chart, Topology};
use crate::lab::{chart_values, pods};
use crate::objects::Manifest;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::objects::workload_kind::is_workload;
use crate::source::stays_installed;
use crate::support::wait::{eventually, require};
use crate::support::{Text, nearest};

#[derive(Default)]
pub struct Releases(BTreeMap<String, Installed>);

struct Installed {
    namespace: String,
    /// Those of its last revision.
    objects: Vec<Manifest>,
}

/// What an upgrade lays over the topology's values.
pub enum MoreValues {
    None,
    File(PathBuf),
    Written(Value),
}

impl ClusterScenario {
    pub async fn upgrade_release(&mut self, name: &str, more: MoreValues) -> Result<()> {
        let topology = self.deployed.as_ref().context("the topology is not deployed yet")?.topology.clone();
        let before = self.installed(name)?.objects.clone();
        let chart =
            topology.charts.iter().find(|chart| chart.release == name).context("the topology lacks its chart")?;
        let changed = upgrade(self, &topology, chart, more).await?;
        if self.installed(name)?.objects.iter().map(|one| &one.object).eq(before.iter().map(|one| &one.object)) {
            self.tenant.notes.insert(format!("an upgrade of the release \"{name}\" changed none of its objects"));
        }
        self.update_names().await?;
        objects::all_settled(&self.tenant, &changed).await
    }

    pub async fn roll_back_release(&mut self, name: &str) -> Result<()> {
        let release = self.release(name, &self.installed(name)?.namespace);
        let pods = pods_of(self, name).await?;
        release.roll_back().await.with_context(|| format!("the release {name} cannot be rolled back"))?;
        let objects = release.objects().await?;
        let changed = adopt(self, &release, objects.clone(), pods).await?;
        // That revision has the annotations that the topology had then.
        for ingress in self.deployed.iter().flat_map(|deployed| deployed.topology.ingresses()) {
            if let Some(service) = objects.iter().find(|one| desired::is_service_of(ingress, one, &self.variables)) {
                let (at, annotations) = (Reference::to(&service.object), json!(ingress.service.annotations));
                self.objects.annotate(&mut self.tenant, &at, annotations).await?;
            }
        }
        self.update_names().await?;
        objects::all_settled(&self.tenant, &changed).await
    }

    pub fn ensure_it_has_release(&self, name: &str) -> Result<()> {
        self.installed(name).map(drop)
    }

    fn installed(&self, name: &str) -> Result<&Installed> {
        self.releases.0.get(name).ok_or_else(|| match nearest(name, self.releases.0.keys().map(String::as_str)) {
            Some(meant) => anyhow!("the scenario has no release \"{name}\"; did you mean \"{meant}\"?"),
            None => anyhow!("the scenario has no release \"{name}\""),
        })
    }

    fn release(&self, name: &str, namespace: &str) -> Release {
        let (kubeconfig, timeout) = (self.lab().folder.kubeconfig(), self.tenant.timeout);
        Release { name: name.to_owned(), namespace: namespace.to_owned(), kubeconfig, timeout }
    }
}

/// Installs it if it is new. It answers with the release's objects, which have yet to settle.
pub(super) async fn upgrade(
    cluster: &mut ClusterScenario,
    topology: &Topology,
    chart: &Chart,
    more: MoreValues,
) -> Result<Vec<Reference>> {
    // What `lookup` finds, and which API versions there are, must not depend on who else is running.
    cluster.tenant.hold_shared_names().await?;
    let namespace = adapt::namespace(chart.namespace.as_deref(), cluster.tenant.namespace()).to_owned();
    cluster.tenant.use_namespace(&namespace).await?;
    let (archive, mut values) = (Archive::of(chart).await?, helm::values_of(chart, &cluster.variables)?);
    match &more {
        MoreValues::None => {}
        MoreValues::File(path) => helm::add_file(&mut values, path, &cluster.variables)?,
        MoreValues::Written(written) => helm::add(&mut values, written.clone(), &cluster.variables)?,
    }
    let is_new = !cluster.releases.0.contains_key(&chart.release);
    if is_new {
        install_definitions(cluster, &archive).await?;
    }

    let (release, pods) = (cluster.release(&chart.release, &namespace), pods_of(cluster, &chart.release).await?);
    let crashes = Crashes::in_scenario(&cluster.tenant);
    let mut all_rendered = Vec::new();
    let post_render = async |rendered: Vec<Manifest>| {
        all_rendered.extend(rendered.iter().map(|manifest| manifest.object.clone()));
        let mut objects = Vec::new();
        let edited = |manifest: Manifest| match &chart.of_repository {
            Some(release) => release.edit(manifest),
            None => Some(manifest),
        };
        for manifest in rendered.into_iter().filter_map(edited) {
            let admitted = admit(cluster, topology, &release, manifest.clone()).await;
            objects.extend(admitted.map_err(|error| manifest.problem(&[], format!("{error:#}")))?);
        }
        Ok(objects)
    };
    let verb = if is_new { "installed" } else { "upgraded" };
    tokio::select! {
        ended = release.upgrade(&archive, &values, post_render) => ended,
        crash = crashes.of_hooks(&namespace) => Err(crash),
    }
    .with_context(|| format!("the release {} cannot be {verb}", chart.release))?;
    let unread = chart_values::unread(archive.path(), &given_values(chart, more), &all_rendered.into())?;
    cluster.tenant.notes.extend(unread.iter().map(|path| {
        format!("the release \"{}\" ignored the value {path}, which no file of its chart names", chart.release)
    }));
    remember_hooks(cluster, &release).await?;
    adopt(cluster, &release, release.objects().await?, pods).await
}

/// Helm has read the files already. One that only Helm can parse is left out.
fn given_values(chart: &Chart, more: MoreValues) -> Vec<Value> {
    let (mut files, mut values) = (chart.values_files.clone(), vec![Value::Object(chart.values.clone())]);
    match more {
        MoreValues::None => {}
        MoreValues::File(path) => files.push(path),
        MoreValues::Written(written) => values.push(written),
    }
    let documents = files.iter().filter_map(|path| Manifest::parse(&Text::read(path, 32).ok()?).ok()).flatten();
    documents.map(|document| document.object).chain(values).collect()
}

/// Helm does not count hooks among a release's objects, and an issuer that a hook has made is in the cluster all the same.
async fn remember_hooks(cluster: &mut ClusterScenario, release: &Release) -> Result<()> {
    for mut hook in release.hooks().await?.into_iter().filter(|hook| stays_installed(hook) && !hook.name().is_empty()) {
        let namespace = adapt::namespace(hook.namespace().or(Some(&release.namespace)), cluster.tenant.namespace());
        let at = Reference { namespace: Some(namespace.to_owned()), ..Reference::to(&hook.object) };
        if let Some(live) = unless_gone(cluster.lab().kubernetes.find(&at).await)?.flatten() {
            hook.object = essence(live);
            cluster.objects.remember(hook);
        }
    }
    Ok(())
}

pub(super) async fn uninstall(cluster: &mut ClusterScenario, name: &str) -> Result<()> {
    let (release, pods) = (cluster.release(name, &cluster.installed(name)?.namespace), pods_of(cluster, name).await?);
    release.uninstall().await.with_context(|| format!("the release {name} cannot be uninstalled"))?;
    adopt(cluster, &release, Vec::new(), pods).await?;
    cluster.releases.0.remove(name);
    Ok(())
}

/// Helm 4 goes on before a new CRD is served, and on a busy machine then fails to find its kind. And it would pass over
/// Gateway API's, which the lab has. So they come first, unless only Helm can tell which of them are wanted.
async fn install_definitions(cluster: &mut ClusterScenario, archive: &Archive) -> Result<()> {
    let definitions = archive.definitions().await?;
    let are_all_wanted = definitions.is_empty() || !archive.has_optional_subcharts().await?;
    for definition in definitions {
        let at = Reference::to(&definition.object);
        let is_new = cluster.lab().kubernetes.find(&at).await?.is_none();
        if objects::may_replace_the_labs_copy(&at) || (is_new && are_all_wanted) {
            cluster.start(vec![ObjectChange { before: None, after: definition }]).await?;
        } else if is_new {
            cluster.tenant.ledger.write(|entries| entries.objects.push(at))?;
        }
    }
    Ok(())
}

/// Gets the lab ready for one rendered object, and answers with what Helm is to apply for it.
async fn admit(
    cluster: &mut ClusterScenario,
    topology: &Topology,
    release: &Release,
    mut manifest: Manifest,
) -> Result<Option<Value>> {
    cluster.variables.expand_within(&mut manifest.object).map_err(anyhow::Error::msg)?;
    if !manifest.object["metadata"].is_object() {
        return Ok(Some(manifest.object));
    }
    if manifest.namespace().is_none_or(str::is_empty) {
        manifest.object["metadata"]["namespace"] = release.namespace.as_str().into();
    }
    desired::annotate(topology, &mut manifest, &cluster.variables);
    cluster.objects.secrets.add_from(&manifest.object);
    // A kind that is unknown is Helm's to refuse, unless an earlier hook or object of the release defines it.
    let Some(mut adapted) = unless_gone(objects::fitted(&cluster.tenant, &manifest.object).await)? else {
        return Ok(Some(manifest.object));
    };
    let at = Reference::to(&adapted.object);
    if objects::may_replace_the_labs_copy(&at) {
        return cluster.start(vec![ObjectChange { before: None, after: manifest }]).await.map(|_| None);
    }
    let hooks = manifest.text("/metadata/annotations/helm.sh~1hook");
    // Another hook may never run, and its image may be nowhere to be had.
    if hooks.is_some_and(|hooks| !hooks.contains("install") && !hooks.contains("upgrade")) {
        adapted.loaded = Default::default();
    }
    if !at.name.is_empty() && hooks != Some("test") {
        network_policy::before_applying(&mut cluster.tenant, &manifest).await?;
        cluster.claim_hosts_of(&manifest).await?;
        objects::prepare(&mut cluster.tenant, &at, &adapted).await?;
    }
    // Helm must refuse a Namespace that a manifest or another release has made.
    let is_applied = cluster.objects.applied.iter().any(|one| Reference::to(&one.object).is_same(&at));
    if at.kind == "Namespace" && cluster.tenant.owns(&at) && !is_applied {
        // lblab has just made it, and Helm takes over only what bears the release's marks.
        let annotations =
            json!({"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace});
        let marks = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations});
        cluster.lab().kubernetes.patch_unowned(&at, json!({"metadata": marks})).await?;
    }
    Ok(Some(adapted.object))
}

/// Those of each of its workloads.
async fn pods_of(cluster: &ClusterScenario, name: &str) -> Result<Vec<(Reference, Pod)>> {
    let (kubernetes, mut all) = (&cluster.lab().kubernetes, Vec::new());
    let objects = cluster.releases.0.get(name).into_iter().flat_map(|installed| &installed.objects);
    for workload in objects.filter(|one| is_workload(one.kind())) {
        let at = Reference::to(&workload.object);
        if let Some(live) = kubernetes.find(&at).await? {
            all.extend(pods::of(kubernetes, &live).await?.into_iter().map(|pod| (at.clone(), pod)));
        }
    }
    Ok(all)
}

/// Takes the release's new revision for the scenario's own, and waits until what it has dropped is gone.
async fn adopt(
    cluster: &mut ClusterScenario,
    release: &Release,
    objects: Vec<Manifest>,
    earlier_pods: Vec<(Reference, Pod)>,
) -> Result<Vec<Reference>> {
    objects.iter().for_each(|manifest| cluster.tenant.observe(&manifest.object));
    let now: Vec<Reference> = objects.iter().map(|manifest| cluster.objects.remember(manifest.clone())).collect();
    let before =
        cluster.releases.0.insert(release.name.clone(), Installed { namespace: release.namespace.clone(), objects });
    let is_kept = |one: &Manifest| one.text("/metadata/annotations/helm.sh~1resource-policy") == Some("keep");
    let earlier = before.iter().flat_map(|before| &before.objects).filter(|one| !is_kept(one));
    let mut going: Vec<Reference> = earlier.map(|one| Reference::to(&one.object)).collect();
    going.retain(|at| !now.iter().any(|still| still.is_same(at)));
    going.iter().for_each(|at| cluster.objects.forget(at));

    // Helm does not wait for them, and they would go on serving the next step.
    let pods: Vec<Reference> =
        earlier_pods.iter().filter(|(at, _)| going.contains(at)).map(|(_, pod)| pod.reference()).collect();
    let kubernetes = &cluster.lab().kubernetes;
    for at in going.iter().chain(&pods) {
        let gone = async || require!(unless_gone(kubernetes.find(at).await)?.flatten().is_none(), "it is still there");
        eventually(&format!("{at} is gone"), cluster.tenant.timeout, gone).await?;
    }
    Ok(now)
}
