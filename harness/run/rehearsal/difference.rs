//! What differs between the two states of a rehearsal.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::blind_spots::blind_spots;
use super::{Rehearsal, State};
use crate::lab::topology::{STAYS_LABEL, Topology, Variables};
use crate::objects::Manifest;
use crate::objects::edge::{has_entry, is_for_deployment};
use crate::objects::reference::Reference;
use crate::objects::workload_kind::is_workload;
use crate::run::scenario::sources;
use crate::source::{Access, RenderContext};

/// Each set has titles, such as `Service shop/shop`.
pub struct Difference {
    /// All that a lab would deploy otherwise.
    pub in_edge: BTreeSet<String>,
    /// The objects of the cluster that differ, and that a lab replaces or leaves out.
    pub outside: BTreeSet<String>,
    /// A balancer that stays has changed, and so has a workload, a ConfigMap or an object that sets up an ingress.
    pub has_two_sides: bool,
    pub changes_cert_manager: bool,
    /// Those whose pods the change leaves running, while it changes what a new pod would get.
    pub stale_workloads: Vec<Reference>,
    /// What differs, and no request would show.
    pub blind_spots: Vec<String>,
}

type Parts = BTreeMap<String, Value>;

impl Difference {
    pub fn of(Rehearsal { before, after, misdeployed, .. }: &Rehearsal) -> Result<Self> {
        let (old, new) = (deployed(&before.topology)?, deployed(&after.topology)?);
        let mut in_edge = differing(&old, &new);
        // The rehearsal must then run, so that its step with `lblab check` fails.
        in_edge.extend(misdeployed.iter().cloned());
        let whole = |state: &State| {
            by_title(state.inventory.objects().map(|object| &**object).filter(|one| !is_for_deployment(one)))
        };
        let is_balancer = |title: &String| {
            title == CLOUD
                || [&old, &new]
                    .iter()
                    .all(|parts| parts.get(title).is_some_and(|it| it["spec"]["type"] == "LoadBalancer"))
        };
        let is_of_ingress = |title: &String| !is_balancer(title) && !title.starts_with("the ");
        Ok(Self {
            outside: differing(&whole(before), &whole(after)).difference(&in_edge).cloned().collect(),
            has_two_sides: in_edge.iter().any(is_balancer) && in_edge.iter().any(is_of_ingress),
            changes_cert_manager: in_edge.contains(CERT_MANAGER),
            stale_workloads: stale_workloads(&old, &new),
            blind_spots: blind_spots(before, after),
            in_edge,
        })
    }
}

fn deployed(topology: &Topology) -> Result<Parts> {
    let (variables, mut context) = (Variables::without_a_lab(&topology.cluster), RenderContext::new(Access::Trusted));
    let objects = sources::render(topology, &sources::unwritten(topology), &variables, &mut context)?.objects;
    let (edge, completed) = (topology.edge.as_deref(), topology.completed());
    let mut parts = by_title(objects.iter().chain(edge.iter().flat_map(|edge| &edge.policies)));
    // A chart may render otherwise in a cluster, and its hooks are no objects of its release.
    let releases = edge.iter().flat_map(|edge| &edge.releases);
    parts.extend(releases.map(|one| (format!("the release {}", one.rendered.name()), json!(one.digest))));
    let Topology { provider, cloud, machines, frontends, baremetal, images, ingress, .. } = &completed;
    let others = [
        (CERT_MANAGER, json!(topology.wanted_cert_manager())),
        (CLOUD, json!([provider, cloud, frontends])),
        ("the topology", json!([machines, baremetal, images, topology.ingress.as_ref().and(ingress.as_ref())])),
    ];
    parts.extend(others.map(|(name, value)| (name.to_owned(), value)));
    Ok(parts)
}

fn stale_workloads(old: &Parts, new: &Parts) -> Vec<Reference> {
    let changed: Vec<Reference> =
        differing(old, new).iter().filter_map(|it| new.get(it).or(old.get(it))).map(Reference::to).collect();
    let is_stale = |(title, workload): &(&String, &Value)| {
        let (at, template) = (Reference::to(workload), &workload["spec"]["template"]);
        let reaches = |other: &Reference| match other.kind.as_str() {
            "ConfigMap" | "Secret" => {
                let refers = |key: &str, value: &Value| {
                    let names_it = value["name"] == *other.name || value["secretName"] == *other.name;
                    names_it && key.to_lowercase().starts_with(&other.kind.to_lowercase())
                };
                other.namespace == at.namespace && has_entry(template, &refers)
            }
            "LimitRange" | "ResourceQuota" => other.namespace == at.namespace,
            "Namespace" => at.namespace.as_ref() == Some(&other.name),
            _ => false,
        };
        is_workload(&at.kind)
            && template["metadata"]["labels"][STAYS_LABEL].is_null()
            && old.get(*title).is_some_and(|before| before["spec"]["template"] == *template)
            && changed.iter().any(reaches)
    };
    new.iter().filter(is_stale).map(|(_, workload)| Reference::to(workload)).collect()
}

/// Two API groups may have the same kind, so a title may stand for several objects.
fn by_title<'m>(objects: impl Iterator<Item = &'m Manifest>) -> Parts {
    let mut parts = Parts::new();
    for manifest in objects {
        let namesake = parts.remove(&manifest.title());
        parts.insert(
            manifest.title(),
            namesake.map_or(manifest.object.clone(), |other| json!([other, manifest.object])),
        );
    }
    parts
}

fn differing(old: &Parts, new: &Parts) -> BTreeSet<String> {
    old.keys().chain(new.keys()).filter(|title| old.get(*title) != new.get(*title)).cloned().collect()
}

const CERT_MANAGER: &str = "the installation of cert-manager";
const CLOUD: &str = "the cloud's settings";
