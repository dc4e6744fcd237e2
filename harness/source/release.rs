//! Adds to a set what its releases would install: HelmReleases, Applications and HelmCharts.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::context::RenderContext;
use super::error::RenderError;
use super::{argo, deployment, flux, k3s, separate};
use crate::objects::{ByName, Gap, Manifest, Set, Subject};

/// Where a release finds what it refers to.
pub struct ReleaseContext<'a> {
    /// The set that the release is in.
    pub set: ByName<'a, Manifest>,
    /// Repositories are usually declared once, in a place of their own.
    pub input: &'a ByName<'a, Manifest>,
    /// The folders and files that are checked anyway.
    pub paths: &'a [PathBuf],
}

/// One set, unless two releases make the same object.
pub fn install(
    set: Set<Manifest>,
    input: &ByName<'_, Manifest>,
    paths: &[PathBuf],
    context: &mut RenderContext,
) -> Vec<Set<Manifest>> {
    install_below(set, input, paths, context, &[])
}

impl ReleaseContext<'_> {
    /// Whether a folder that an object names, from the top of its repository, is checked anyway.
    pub fn has_folder(
        &self,
        object: &Manifest,
        path: &str,
        changes: &Value,
        context: &RenderContext,
    ) -> Result<(), RenderError> {
        let is_checked = |folder: PathBuf| self.paths.iter().any(|checked| folder.starts_with(checked));
        if !deployment::folder(object, path, &context.access)?.is_some_and(is_checked) {
            return Err(RenderError::MissingInput(format!("its folder {path} is not in the input")));
        }
        let is_applied = |field: &str| field == "patches" && context.applied_patches.contains(&object.place_of(&[]));
        match ["patches", "components"].into_iter().find(|field| !changes[field][0].is_null() && !is_applied(field)) {
            Some(field) => {
                Err(RenderError::MissingInput(format!("its folder {path} is checked without these {field}")))
            }
            None => Ok(()),
        }
    }
}

/// `above` has the releases that led here. An Application that installs Applications often installs itself too.
fn install_below(
    set: Set<Manifest>,
    input: &ByName<'_, Manifest>,
    paths: &[PathBuf],
    context: &mut RenderContext,
    above: &[&Manifest],
) -> Vec<Set<Manifest>> {
    let is_new = |release: &Manifest| !above.iter().any(|outer| installs_the_same(outer, release));
    let releases: Vec<&Arc<Manifest>> = set.members.iter().filter(|one| is_release(one) && is_new(one)).collect();
    if releases.is_empty() {
        return vec![set];
    }
    let release_context =
        ReleaseContext { set: ByName::of(set.members.iter().map(|one| (&**one, &**one))), input, paths };
    let mut installed = Vec::new();
    for release in releases {
        let rendered = match release.kind() {
            _ if above.len() >= DEEPEST => {
                Err(RenderError::MissingInput(format!("releases nest deeper than {DEEPEST}")))
            }
            "HelmRelease" => flux::render(release, &release_context, context),
            "Application" => argo::render(release, &release_context, context),
            "HelmChart" => k3s::render(release, context),
            "Kustomization" => {
                let path = release.text("/spec/path").unwrap_or(".");
                release_context.has_folder(release, path, &release.object["spec"], context).map(|()| Vec::new())
            }
            kind => Err(RenderError::MissingInput(format!("lblab does not render the kind {kind}"))),
        };
        match rendered {
            Ok(objects) => {
                let sets = install_below(Set::of(objects), input, paths, context, &[above, &[&**release]].concat());
                installed.push((format!("{} {}", release.kind(), release.name()), sets));
            }
            Err(error) => context.gaps.push(error.into_gap(Gap::object(Subject::Release, release, ""))),
        }
    }
    let joined = |own: Set<Manifest>| {
        let name =
            [set.name.clone(), own.name].into_iter().flatten().reduce(|outer, inner| format!("{outer} ({inner})"));
        Set { name, members: [set.members.clone(), own.members].concat() }
    };
    separate::siblings(installed).into_iter().map(joined).collect()
}

/// The name alone does not tell: a chart often gives the release inside it the name of its own.
fn installs_the_same(one: &Manifest, other: &Manifest) -> bool {
    (one.kind(), one.name(), &one.object["spec"]) == (other.kind(), other.name(), &other.object["spec"])
}

fn is_release(object: &Manifest) -> bool {
    RELEASES.contains(&(object.group(), object.kind()))
}

const RELEASES: [(&str, &str); 7] = [
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("fluxcd.controlplane.io", "ResourceSet"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.cattle.io", "HelmChartConfig"),
];
const DEEPEST: usize = 4;
