//! What it takes to go from one desired state to another, or why that cannot be done. Lint asks too.

use std::collections::BTreeMap;

use super::adapt;
use super::desired::Desired;
use crate::lab::topology::{Chart, Cluster, Topology};
use crate::objects::Manifest;

#[derive(Debug, Default)]
pub struct Changes {
    /// The provider or its settings.
    pub cloud: bool,
    pub images: Vec<String>,
    pub machines: Named,
    pub frontends: Named,
    pub releases: Named,
    pub objects: Vec<ObjectChange>,
    pub removed_objects: Vec<Manifest>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Named {
    /// New, or not as they were.
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

#[derive(Debug)]
pub struct ObjectChange {
    /// With it, only the fields that differ from it are changed. Without it, the whole object is applied.
    pub before: Option<Manifest>,
    pub after: Manifest,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Impossible {
    #[error(
        "`cluster` cannot change once a step has used it. Its nodes, cert-manager and MetalLB are set up before the \
         scenario begins. To change cert-manager's version, use the step `cert-manager is upgraded to …`"
    )]
    Cluster,
    #[error("`baremetal` cannot change once the topology is deployed: its nodes hold the VIPs already")]
    Baremetal,
    #[error(
        "`provider` cannot be removed once the topology is deployed: no controller would be left to delete \
             its balancers"
    )]
    Provider,
    #[error(
        "`replaceImages` cannot change once the topology is deployed: its pods would keep the images that they have"
    )]
    Replacements,
}

impl Changes {
    /// Without a `before`, nothing is deployed yet. `namespace` is the scenario's.
    pub fn between(before: Option<&Desired>, after: &Desired, namespace: &str) -> Result<Self, Impossible> {
        let (nothing, new) = (Topology::default(), &after.topology);
        let old = before.map_or(&nothing, |before| &before.topology);
        if before.is_some() {
            ensure_possible(old, new)?;
        }
        let cloud = before.is_none() || (old.provider, &old.cloud) != (new.provider, &new.cloud);
        let machines = Named::between(&old.machines, &new.machines);
        let mut frontends = Named::between(&old.frontends, &new.frontends);
        // A frontend's plan also follows from the cloud, and from its backends' addresses.
        let is_affected = |name: &&String| {
            let has_moved = |backend| machines.changed.contains(backend) || machines.removed.contains(backend);
            cloud || frontends.changed.contains(name) || new.frontends[*name].backends.iter().any(has_moved)
        };
        frontends.changed = new.frontends.keys().filter(is_affected).cloned().collect();

        let mut removed_objects = before.map(|before| before.objects.clone()).unwrap_or_default();
        let mut objects = Vec::new();
        for manifest in &after.objects {
            let at = adapt::reference(manifest, namespace);
            let is_it = |old: &Manifest| adapt::reference(old, namespace).is_same(&at) && can_become(old, manifest);
            let known = removed_objects.iter().position(is_it);
            let before = known.map(|index| with_lost_annotations(removed_objects.remove(index), old, new));
            if before.as_ref().is_none_or(|before| before.object != manifest.object) {
                objects.push(ObjectChange { before, after: manifest.clone() });
            }
        }
        let images = new.images.iter().filter(|image| !old.images.contains(image)).cloned().collect();
        let mut releases = releases(&old.charts, &new.charts);
        let held = |one: &Topology| Vec::from_iter(one.held_balancers().iter().map(|service| service.object.clone()));
        if held(old) != held(new) {
            releases.changed = new.charts.iter().map(|chart| chart.release.clone()).collect();
        }
        Ok(Self { cloud, images, machines, frontends, releases, objects, removed_objects })
    }
}

impl Named {
    fn between<T: PartialEq>(old: &BTreeMap<String, T>, new: &BTreeMap<String, T>) -> Self {
        Self {
            changed: new.keys().filter(|name| old.get(*name) != new.get(*name)).cloned().collect(),
            removed: old.keys().filter(|name| !new.contains_key(*name)).cloned().collect(),
        }
    }
}

pub fn ensure_same_cluster(used: &Cluster, wanted: &Cluster) -> Result<(), Impossible> {
    if used == wanted { Ok(()) } else { Err(Impossible::Cluster) }
}

/// In the order of the topology. Helm cannot move a release, so one in another namespace is another.
fn releases(old: &[Chart], new: &[Chart]) -> Named {
    let stays =
        |chart: &&Chart| new.iter().any(|one| (&one.release, &one.namespace) == (&chart.release, &chart.namespace));
    Named {
        changed: new.iter().filter(|chart| !old.contains(chart)).map(|chart| chart.release.clone()).collect(),
        removed: old.iter().rev().filter(|chart| !stays(chart)).map(|chart| chart.release.clone()).collect(),
    }
}

/// The API server lets no IngressClass change its controller.
fn can_become(old: &Manifest, new: &Manifest) -> bool {
    old.kind() != "IngressClass" || old.text("/spec/controller") == new.text("/spec/controller")
}

/// A Service can lose an annotation that it has from a patch or from its controller, and that no manifest shows.
fn with_lost_annotations(mut before: Manifest, old: &Topology, new: &Topology) -> Manifest {
    let lost = |topology: &Topology| -> Vec<String> {
        let ingresses =
            topology.ingresses().filter(|ingress| before.kind() == "Service" && ingress.is_named(before.name()));
        ingresses
            .flat_map(|ingress| &ingress.service.annotations)
            .filter(|(_, value)| value.is_none())
            .map(|(key, _)| key.clone())
            .collect()
    };
    let (earlier, now) = (lost(old), lost(new));
    for key in now.into_iter().filter(|key| !earlier.contains(key)) {
        before.object["metadata"]["annotations"][key] = "whatever it has".into();
    }
    before
}

fn ensure_possible(old: &Topology, new: &Topology) -> Result<(), Impossible> {
    ensure_same_cluster(&old.needed_cluster(), &new.needed_cluster())?;
    if old.baremetal != new.baremetal {
        return Err(Impossible::Baremetal);
    }
    if old.provider.is_some() && new.provider.is_none() {
        return Err(Impossible::Provider);
    }
    if old.replace_images != new.replace_images {
        return Err(Impossible::Replacements);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::desired::tests::desired;
    use super::*;

    fn between(before: &str, after: &str) -> Result<Changes, Impossible> {
        Changes::between(Some(&desired(before, "").unwrap()), &desired(after, "").unwrap(), "scenario")
    }

    fn names<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> Vec<String> {
        manifests.into_iter().map(|one| format!("{}/{}", one.kind(), one.name())).collect()
    }

    #[test]
    fn the_first_deployment_makes_everything_and_a_repeat_nothing() {
        let topology = "{provider: azure, ingress: {}, machines: {a: {runs: nothing}}, images: [x]}";
        let state = desired(topology, "").unwrap();
        let first = Changes::between(None, &state, "scenario").unwrap();
        assert_eq!((first.objects.len(), first.machines.changed.len(), first.cloud), (state.objects.len(), 1, true));
        assert_eq!(format!("{:?}", between(topology, topology).unwrap()), format!("{:?}", Changes::default()));
    }

    #[test]
    fn an_annotation_changes_the_service_alone() {
        let changes = between("ingress: {}", "ingress: {service: {annotations: {a: b}}}").unwrap();
        assert_eq!(names(changes.objects.iter().map(|change| &change.after)), ["Service/ingress"]);
        assert!(changes.objects[0].before.is_some() && changes.removed_objects.is_empty() && !changes.cloud);
    }

    #[test]
    fn an_annotation_that_no_manifest_has_can_be_lost() {
        let changes = between("ingress: {}", "ingress: {service: {annotations: {a: null}}}").unwrap();
        assert!(changes.objects[0].before.as_ref().unwrap().object["metadata"]["annotations"]["a"].is_string());
    }

    #[test]
    fn what_an_edit_drops_is_removed() {
        let changes = between("{ingress: {}, otherIngresses: [{kind: direct, name: b}]}", "ingress: {}").unwrap();
        assert_eq!(names(&changes.removed_objects), ["Service/b"]);
    }

    #[test]
    fn a_frontend_follows_its_own_machines_and_the_cloud() {
        let with = |a: &str, speed: u8| {
            format!(
                "{{provider: azure, cloud: {{speed: {speed}}}, machines: {{a: {{runs: {a}}}, b: {{runs: nothing}}}},
                frontends: {{one: {{ports: [1], backends: [a]}}, two: {{ports: [1], backends: [b]}}}}}}"
            )
        };
        let changes = between(&with("nothing", 1), &with("nginx", 1)).unwrap();
        assert_eq!((changes.machines.changed, changes.frontends.changed), (vec!["a".into()], vec!["one".into()]));
        assert_eq!(between(&with("nginx", 1), &with("nginx", 2)).unwrap().frontends.changed, ["one", "two"]);
        assert_eq!(between(&with("nginx", 1), "provider: azure").unwrap().frontends.removed, ["one", "two"]);
    }

    #[test]
    fn a_release_is_upgraded_for_its_own_values_and_replaced_for_its_namespace() {
        let with = |second: &str| format!("charts: [{{release: b, chart: c}}, {{release: a, chart: c, {second}}}]");
        let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        for (second, changed, removed) in
            [("", &[][..], &[][..]), ("values: {x: 1}", &["a"], &[]), ("namespace: n", &["a"], &["a"])]
        {
            let wanted = Named { changed: names(changed), removed: names(removed) };
            assert_eq!(between(&with(""), &with(second)).unwrap().releases, wanted);
        }
    }

    #[test]
    fn what_cannot_take_effect_is_refused() {
        let baremetal =
            |node| format!("{{provider: baremetal, baremetal: {{apiNodes: [{node}], ingressNodes: [worker]}}}}");
        assert_eq!(between("{}", "cluster: {certManager: {version: v1.20.0}}").unwrap_err(), Impossible::Cluster);
        assert_eq!(between(&baremetal("worker"), &baremetal("worker2")).unwrap_err(), Impossible::Baremetal);
        assert_eq!(between("provider: aws", "{}").unwrap_err(), Impossible::Provider);
    }
}
