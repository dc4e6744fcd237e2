//! The releases and repositories of the input as they are written, before anything is built.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use walkdir::WalkDir;

use super::access::Access;
use super::checkout::Checkout;
use super::context::RenderContext;
use super::files::{LIMIT_MIB, glance};
use super::known::{Known, Position, Scope};
use super::once::Once;
use super::release::{Kind, Release};
use super::unit::{Body, Unit};
use super::walk::may_be_manifest;
use crate::objects::Manifest;
use crate::support::Text;

pub struct Written {
    pub repositories: Known,
    /// One for each unit.
    pub units: Vec<Deploys>,
}

/// What one unit is written to deploy.
pub struct Deploys {
    /// It has a Flux Kustomization, an Application or an ApplicationSet.
    pub may_be_entry_point: bool,
    /// It has the Kustomization with which Flux was bootstrapped, so it starts a cluster whatever else names it.
    pub is_bootstrap: bool,
    pub folders: Vec<PathBuf>,
    /// The folder that Flux keeps in step with the cluster, if the unit is in it and holds the release that says so.
    pub bootstrapped: Option<PathBuf>,
}

impl Written {
    pub fn of(units: &[Unit], context: &RenderContext) -> Self {
        let (files, mut repositories) = (Once::<PathBuf, Vec<Arc<Manifest>>>::default(), Known::default());
        let objects = context.each(units, |unit, own| match &unit.body {
            Body::File(objects) => objects.clone(),
            Body::Overlay(tree) => {
                tree.paths().flat_map(|path| files.get(path.clone(), || of_file(&path, &own.access))).collect()
            }
            Body::Chart => Vec::new(),
        });
        let top = Position::default();
        repositories
            .add(&top, objects.iter().flat_map(|(all, _)| all).filter(|one| one.kind().ends_with("Repository")));
        let scope = Scope {
            cluster: &repositories,
            repositories: &repositories,
            checkout: &Checkout::default(),
            position: &top,
        };
        let deploys = |(unit, (objects, _)): (&Unit, &(Vec<Arc<Manifest>>, _))| {
            let releases: Vec<Release> =
                objects.iter().filter_map(Release::of).filter(Release::may_be_entry_point).collect();
            let folders: Vec<(Kind, PathBuf)> = releases
                .iter()
                .flat_map(|one| one.folders(&scope, context).into_iter().map(|folder| (one.kind, folder)))
                .collect();
            let own =
                folders.iter().find(|(kind, folder)| *kind == Kind::Kustomization && unit.identity.starts_with(folder));
            Deploys {
                may_be_entry_point: !releases.is_empty()
                    || (unit.is_chart() && has_entry_points(&unit.identity, &context.access)),
                is_bootstrap: releases
                    .iter()
                    .any(|one| one.kind == Kind::Kustomization && one.object.name() == "flux-system"),
                bootstrapped: own.map(|(_, folder)| folder.clone()),
                folders: folders.into_iter().map(|(_, folder)| folder).collect(),
            }
        };
        let units = units.iter().zip(&objects).map(deploys).collect();
        Self { repositories, units }
    }
}

/// Most files are not parsed, since they name none of the groups of Flux and Argo CD.
fn of_file(path: &Path, access: &Access) -> Vec<Arc<Manifest>> {
    let text = read(path, access)
        .filter(|text| ["fluxcd.", "argoproj.io", "Repository"].iter().any(|word| text.body.contains(word)));
    text.and_then(|text| Manifest::parse(&text).ok()).into_iter().flatten().map(Arc::new).collect()
}

fn has_entry_points(chart: &Path, access: &Access) -> bool {
    static KIND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)(^|\{|, )kind: *["']?(Application|ApplicationSet|Kustomization)\b"#)
            .expect("it is a constant")
    });
    let mut templates = WalkDir::new(chart.join("templates")).into_iter().flatten();
    templates.any(|file| read(file.path(), access).is_some_and(|text| KIND.is_match(&text.body)))
}

fn read(path: &Path, access: &Access) -> Option<Text> {
    may_be_manifest(path).then(|| glance(path, LIMIT_MIB, access))?
}
