//! The patches that a Flux Kustomization or an Argo CD Application applies to the overlay that it deploys.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::Access;
use super::context::RenderContext;
use super::overlay;
use super::paths::{identity, in_repository};
use crate::objects::{Gap, Manifest, Set, Subject};
use crate::support::Problem;

/// An object that has a folder applied to a cluster.
pub struct Deployment<'a> {
    pub object: &'a Arc<Manifest>,
    pub path: &'a str,
    /// Where in the object its patches are.
    changes: &'static [&'static str],
}

impl<'a> Deployment<'a> {
    pub fn of(object: &'a Arc<Manifest>) -> Option<Self> {
        let (path, changes): (_, &'static [&'static str]) = match (object.group(), object.kind()) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => (object.text("/spec/path").unwrap_or("."), &["spec"]),
            ("argoproj.io", "Application") => (object.text("/spec/source/path")?, &["spec", "source", "kustomize"]),
            _ => return None,
        };
        Some(Self { object, path, changes })
    }

    fn has_patches(&self) -> bool {
        self.object.at(self.changes).is_some_and(|changes| !changes["patches"][0].is_null())
    }
}

/// The folder that an object names from the top of its repository.
pub fn folder(object: &Manifest, path: &str, access: &Access) -> Result<Option<PathBuf>, Problem> {
    Ok(in_repository(Path::new(&object.place_of(&[]).file), path, Path::is_dir, access)?
        .map(|folder| identity(&folder)))
}

/// The folders that objects of these sets deploy.
pub fn folders<'a>(sets: impl Iterator<Item = &'a Set<Manifest>>, access: &Access) -> HashSet<PathBuf> {
    let deployments = sets.flat_map(|set| &set.members).filter_map(Deployment::of);
    deployments.filter_map(|one| folder(one.object, one.path, access).ok()?).collect()
}

/// Each overlay as its deployments leave it. One that all of them patch is never applied as it stands.
pub fn patched(
    overlays: Vec<(PathBuf, Set<Manifest>)>,
    plain: &[Set<Manifest>],
    context: &mut RenderContext,
) -> Vec<Set<Manifest>> {
    let objects: Vec<Arc<Manifest>> =
        overlays.iter().map(|(_, set)| set).chain(plain).flat_map(|set| set.members.clone()).collect();
    let mut seen = HashSet::new();
    let deployments =
        objects.iter().filter_map(Deployment::of).filter(|one| seen.insert(one.object.object.to_string()));
    let deployments: Vec<(PathBuf, Deployment<'_>)> =
        deployments.filter_map(|one| Some((folder(one.object, one.path, &context.access).ok()??, one))).collect();
    let mut sets = Vec::new();
    for (overlay, set) in overlays {
        let own = deployments.iter().filter(|(folder, _)| *folder == overlay).map(|(_, deployment)| deployment);
        let (patching, others): (Vec<_>, Vec<_>) = own.partition(|deployment| deployment.has_patches());
        for Deployment { object, changes, .. } in &patching {
            let place = object.place_of(&[]);
            let name = set.name.as_ref().map(|name| format!("{name} (patched by {})", place.file));
            match overlay::patch(set.members.iter().map(|one| (**one).clone()).collect(), object, changes) {
                Ok(objects) => sets.push(Set { name, ..Set::of(objects) }),
                Err(error) => context.gaps.push(error.into_gap(Gap::object(Subject::Release, object, ""))),
            }
            context.applied_patches.insert(place);
        }
        if patching.is_empty() || !others.is_empty() {
            sets.push(set);
        }
    }
    sets
}
