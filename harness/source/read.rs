//! Reads what is at some paths as a deployment tool would: each chart and overlay on its own, and plain files together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::Access;
use super::chart::{Rendering, Values};
use super::chart_copy::{self, Chart};
use super::context::RenderContext;
use super::error::RenderError;
use super::kustomization::Tree;
use super::paths::{identity, shown};
use super::walk::{Entry, walk};
use super::{deployment, file, overlay, release, separate};
use crate::objects::{ByName, Gap, Inventory, Manifest, Place, Set, Subject};
use crate::support::Problem;

/// `values` are for the charts that no release gives values to.
pub fn read(paths: &[PathBuf], values: &[PathBuf], access: Access) -> Result<Inventory, Problem> {
    paths.iter().try_for_each(|path| access.allow(path))?;
    let found = walk(paths, &access);
    let mut context = RenderContext::new(access);
    context.gaps = found.gaps;
    let trees = trees(&found.kustomizations, &mut context)?;
    let listed: HashSet<PathBuf> = trees.iter().flat_map(|(_, tree)| tree.paths()).collect();
    let (tops, bases) = tops_and_bases(trees, &listed);
    let mut overlays = build(&tops, &mut context)?;
    let plain = plain_files(&found.files, &listed, &mut context)?;
    // One cluster may get a base as it stands, while another gets an overlay of it.
    let deployed = deployment::folders(overlays.iter().map(|(_, set)| set).chain(&plain), &context.access);
    let deployed_bases: Vec<_> = bases.into_iter().filter(|(_, tree)| deployed.contains(&tree.0[0].folder)).collect();
    overlays.extend(build(&deployed_bases, &mut context)?);
    let mut sets = deployment::patched(overlays, &plain, &mut context);
    sets.extend(plain);

    let written: Vec<Arc<Manifest>> =
        sets.iter().flat_map(|set| &set.members).filter(|one| one.kind().ends_with("Repository")).cloned().collect();
    let repositories = ByName::of(written.iter().map(|one| (&**one, &**one)));
    let checked: Vec<PathBuf> = paths.iter().map(|path| identity(path)).collect();
    let install =
        |set: Set<Manifest>, context: &mut RenderContext| release::install(set, &repositories, &checked, context);
    let mut sets: Vec<Set<Manifest>> = sets.into_iter().flat_map(|set| install(set, &mut context)).collect();

    let charts = charts(&found.charts, values, &mut context, install)?;
    if let Some(file) = values.first().filter(|_| charts.is_none()) {
        let hint = "--values is for a chart that is named, or that no release in the input installs".to_owned();
        return Err(
            Problem::new(file.display(), "is given with --values, and there is no chart to render with it").hint(hint)
        );
    }
    sets.extend(charts.into_iter().flatten());
    let was_used =
        |note: &Gap| note.subject == Subject::File && context.used_values.contains(&identity(Path::new(&note.file)));
    Ok(Inventory::new(sets, context.gaps.iter().filter(|note| !was_used(note)).cloned().collect()))
}

/// The inventory of one cluster whose objects are known already, with what the releases among them would install.
pub fn inventory_of(manifests: Vec<Manifest>, mut context: RenderContext) -> Inventory {
    let sets = release::install(Set::of(manifests), &ByName::of([]), &[], &mut context);
    Inventory::new(sets, context.gaps)
}

type Kustomizations<'a> = Vec<(&'a Entry, Tree)>;

fn trees<'a>(entries: &'a [Entry], context: &mut RenderContext) -> Result<Kustomizations<'a>, Problem> {
    let mut trees = Vec::new();
    for entry in entries {
        match Tree::of(&entry.path, &context.access) {
            Ok(tree) => trees.push((entry, tree)),
            Err(problem) if entry.is_named => return Err(problem),
            Err(problem) => context.gaps.push(Gap::damaged(problem)),
        }
    }
    Ok(trees)
}

/// Those that are named or that no other builds on, and the rest.
fn tops_and_bases<'a>(
    mut trees: Kustomizations<'a>,
    listed: &HashSet<PathBuf>,
) -> (Kustomizations<'a>, Kustomizations<'a>) {
    // Those in a cycle list each other, and come last so that one of them is built and fails.
    trees.sort_by_key(|(entry, tree)| !entry.is_named && listed.contains(&tree.0[0].folder));
    let mut covered = HashSet::new();
    trees.into_iter().partition(|(entry, tree)| {
        let is_top = entry.is_named || !covered.contains(&tree.0[0].folder);
        covered.extend(tree.0.iter().map(|one| one.folder.clone()));
        is_top
    })
}

/// Each set with its folder.
fn build(trees: &Kustomizations<'_>, context: &mut RenderContext) -> Result<Vec<(PathBuf, Set<Manifest>)>, Problem> {
    let mut sets = Vec::new();
    for (entry, tree) in trees {
        let top = &tree.0[0];
        let gap = |reason: &str| Gap::file(Subject::Kustomization, &top.document.file, reason);
        if top.document.kind() == "Component" {
            context.gaps.push(gap("it is a component, and no kustomization of the input uses it"));
            continue;
        }
        match overlay::build(tree, context) {
            Ok(Ok(objects)) => {
                sets.push((top.folder.clone(), Set { name: Some(shown(&entry.path)), ..Set::of(objects) }))
            }
            Ok(Err(cause @ RenderError::MissingInput(_))) if entry.is_named && tree.is_local() => {
                return Err(Problem::new(&top.document.file, cause));
            }
            Ok(Err(error)) => context.gaps.push(error.into_gap(gap(""))),
            Err(problem) if entry.is_named => return Err(problem),
            Err(problem) => context.gaps.push(Gap::damaged(problem)),
        }
    }
    Ok(sets)
}

fn plain_files(
    entries: &[Entry],
    listed: &HashSet<PathBuf>,
    context: &mut RenderContext,
) -> Result<Vec<Set<Manifest>>, Problem> {
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_named || !listed.contains(&identity(&entry.path))) {
        match file::objects(entry, &context.access)? {
            Ok(objects) => files.push((entry.path.clone(), objects.into_iter().map(Arc::new).collect())),
            Err(gap) => context.gaps.push(gap),
        }
    }
    Ok(if files.is_empty() { Vec::new() } else { separate::files(files) })
}

/// Renders those that nothing else uses. `None` if there is no such chart.
fn charts(
    entries: &[Entry],
    values: &[PathBuf],
    context: &mut RenderContext,
    install: impl Fn(Set<Manifest>, &mut RenderContext) -> Vec<Set<Manifest>>,
) -> Result<Option<Vec<Set<Manifest>>>, Problem> {
    let is_wanted = |entry: &Entry, context: &RenderContext| {
        entry.is_named || !context.used_charts.contains(&identity(&entry.path))
    };
    let mut rendered = Vec::new();
    for entry in entries {
        if !is_wanted(entry, context) {
            continue;
        }
        let (first_note, mut own_values) = (context.gaps.len(), Vec::new());
        for file in values {
            own_values.extend(Values::read(file, &context.access)?);
        }
        let sets = match render(&entry.path, own_values, context) {
            Ok(objects) => install(Set { name: Some(shown(&entry.path)), ..Set::of(objects) }, context),
            Err(cause @ RenderError::Damaged(_)) if entry.is_named => {
                return Err(Problem::new(entry.path.display(), cause));
            }
            Err(error) => {
                context.gaps.push(error.into_gap(Gap::file(Subject::Chart, entry.path.display(), "")));
                Vec::new()
            }
        };
        // A chart whose Application installs the chart itself is still the top.
        context.used_charts.remove(&identity(&entry.path));
        rendered.push((entry, sets, context.gaps.split_off(first_note)));
    }
    // Only now is it known which of them a later one uses.
    rendered.retain(|(entry, ..)| is_wanted(entry, context));
    let mut all = None::<Vec<Set<Manifest>>>;
    for (_, sets, notes) in rendered {
        all.get_or_insert_default().extend(sets);
        context.gaps.extend(notes);
    }
    Ok(all)
}

fn render(chart: &Path, values: Vec<Values>, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
    let about = chart.is_dir().then(|| chart_copy::about(chart, &context.access)).transpose()?;
    if about.as_ref().is_some_and(|about| about.text("/type") == Some("library")) {
        return Ok(Vec::new());
    }
    let name = about.as_ref().and_then(|about| about.text("/name")).unwrap_or("release");
    let release = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let asked_at = about.as_ref().map_or(Place { file: shown(chart), line: 1 }, |about| about.place_of(&["name"]));
    Rendering {
        chart: Chart::Local(chart.to_owned()),
        release,
        namespace: None,
        values,
        settings: Vec::new(),
        asked_at,
    }
    .render(context)
}
