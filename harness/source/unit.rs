//! The parts of the input that can each be read alone: a plain file, a kustomization that no other builds on, a chart.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chart::Rendering;
use super::chart_copy::{self, Chart};
use super::context::RenderContext;
use super::error::RenderError;
use super::kustomization::Tree;
use super::paths::{identity, shown};
use super::values::Values;
use super::walk::{Entry, Found};
use super::{file, overlay, separate};
use crate::objects::{Gap, Manifest, Place, Subject};
use crate::support::Problem;

pub struct Unit {
    pub entry: Entry,
    /// Its path without links.
    pub identity: PathBuf,
    pub body: Body,
}

pub enum Body {
    File(Vec<Arc<Manifest>>),
    Overlay(Tree),
    Chart,
}

impl Unit {
    /// A file that holds no manifest becomes a gap of the context.
    pub fn all_of(found: &Found, context: &mut RenderContext) -> Result<Vec<Self>, Problem> {
        let mut trees = Vec::new();
        let read = context.each(&found.kustomizations, |entry, own| {
            Tree::of(&entry.path, &own.access).map(|tree| (tree.paths().collect::<Vec<_>>(), tree))
        });
        let mut listed = HashSet::new();
        for (entry, (tree, _)) in found.kustomizations.iter().zip(read) {
            match tree {
                Ok((paths, tree)) => {
                    listed.extend(paths);
                    trees.push((entry, tree));
                }
                Err(problem) if entry.is_named => return Err(problem),
                Err(problem) => context.gaps.push(Gap::damaged(problem)),
            }
        }
        let mut units = Vec::from_iter(tops(trees, &listed).map(|(entry, tree)| Self::new(entry, Body::Overlay(tree))));
        let plain =
            Vec::from_iter(found.files.iter().filter(|one| one.is_named || !listed.contains(&identity(&one.path))));
        for (entry, (objects, _)) in
            plain.iter().zip(context.each(&plain, |entry, own| file::objects(entry, &own.access)))
        {
            match objects? {
                Ok(objects) => units.push(Self::new(entry, Body::File(objects.into_iter().map(Arc::new).collect()))),
                Err(gap) => context.gaps.push(gap),
            }
        }
        units.extend(found.charts.iter().map(|entry| Self::new(entry, Body::Chart)));
        Ok(units)
    }

    pub fn is_file(&self) -> bool {
        matches!(self.body, Body::File(_))
    }

    pub fn is_chart(&self) -> bool {
        matches!(self.body, Body::Chart)
    }

    pub fn folder(&self) -> &Path {
        self.identity.parent().filter(|_| self.is_file()).unwrap_or(&self.identity)
    }

    /// What fails becomes a gap, unless the unit was named on the command line. `values` are for a chart.
    pub fn objects(&self, values: &[PathBuf], context: &mut RenderContext) -> Result<Vec<Arc<Manifest>>, Problem> {
        let objects = match &self.body {
            Body::File(objects) => return Ok(objects.clone()),
            Body::Overlay(tree) => self.build(tree, context)?,
            Body::Chart => self.render(values, context)?,
        };
        Ok(objects.into_iter().map(Arc::new).collect())
    }

    fn new(entry: &Entry, body: Body) -> Self {
        Self { entry: entry.clone(), identity: identity(&entry.path), body }
    }

    fn build(&self, tree: &Tree, context: &mut RenderContext) -> Result<Vec<Manifest>, Problem> {
        let file = &tree.0[0].document.file;
        let gap = |reason: &str| Gap::file(Subject::Kustomization, file, reason);
        if tree.0[0].document.kind() == "Component" {
            context.gaps.push(gap("it is a component, and no kustomization of the input uses it"));
            return Ok(Vec::new());
        }
        match overlay::build(tree, context) {
            Ok(Ok(objects)) => return Ok(objects),
            Ok(Err(cause @ RenderError::MissingInput(_))) if self.entry.is_named && tree.is_local() => {
                return Err(Problem::new(file, cause));
            }
            Ok(Err(error)) => {
                let gap = gap("").with_clues(context.take_clues());
                context.gaps.push(error.into_gap(gap));
            }
            Err(problem) if self.entry.is_named => return Err(problem),
            Err(problem) => context.gaps.push(Gap::damaged(problem)),
        }
        Ok(Vec::new())
    }

    fn render(&self, files: &[PathBuf], context: &mut RenderContext) -> Result<Vec<Manifest>, Problem> {
        let (path, mut values) = (&self.entry.path, Vec::new());
        for file in files {
            values.extend(Values::of_release(file, context)?);
        }
        Chart::Local(path.clone()).add_clues(&mut context.clues, &context.access);
        match render_alone(path, values, context) {
            Err(cause @ RenderError::Damaged(_)) if self.entry.is_named => Err(Problem::new(path.display(), cause)),
            Err(error) => {
                let gap = Gap::file(Subject::Chart, path.display(), "").with_clues(context.take_clues());
                context.gaps.push(error.into_gap(gap));
                Ok(Vec::new())
            }
            Ok(objects) => Ok(objects),
        }
    }
}

/// Those that are named, that no other builds on, or that stand for an environment.
fn tops<'a>(
    mut trees: Vec<(&'a Entry, Tree)>,
    listed: &HashSet<PathBuf>,
) -> impl Iterator<Item = (&'a Entry, Tree)> + use<'a> {
    // Those in a cycle list each other, and come last so that one of them is built and fails.
    trees.sort_by_key(|(entry, tree)| !entry.is_named && listed.contains(&tree.0[0].folder));
    let mut covered = HashSet::new();
    // Staging often builds on production, which is deployed as it stands too.
    let siblings = |tree: &Tree| {
        let is_sibling =
            |folder: &&PathBuf| folder.parent() == tree.0[0].folder.parent() && separate::environment(folder).is_some();
        Vec::from_iter(tree.0[1..].iter().map(|one| &one.folder).filter(is_sibling).cloned())
    };
    let environments: HashSet<PathBuf> = trees.iter().flat_map(|(_, tree)| siblings(tree)).collect();
    trees.into_iter().filter(move |(entry, tree)| {
        let is_top = entry.is_named || environments.contains(&tree.0[0].folder) || !covered.contains(&tree.0[0].folder);
        covered.extend(tree.0.iter().map(|one| one.folder.clone()));
        is_top
    })
}

fn render_alone(chart: &Path, values: Vec<Values>, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
    let about = chart.is_dir().then(|| chart_copy::about(chart, &context.access)).transpose()?;
    if about.as_ref().is_some_and(|about| about.text("/type") == Some("library")) {
        return Ok(Vec::new());
    }
    let name = about.as_ref().and_then(|about| about.text("/name")).unwrap_or("release");
    let release = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let asked_at = about.as_ref().map_or(Place { file: shown(chart), line: 1 }, |about| about.place_of(&["name"]));
    Rendering { values, ..Rendering::new(Chart::Local(chart.to_owned()), release, asked_at) }.render(context)
}
