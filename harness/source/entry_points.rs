//! Finds the units from which each cluster is deployed. An entry point has a release that nothing else deploys.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::context::{Notes, RenderContext};
use super::deployment::{self, Depth};
use super::paths::shown;
use super::unit::Unit;
use super::written::Written;

/// Units that are applied together. They are several clusters only where they define the same object.
pub struct EntryPoints {
    /// The folder that is known to stand for one cluster. `None` for all the entry points that are in no such folder.
    pub folder: Option<PathBuf>,
    /// Flux deploys that folder.
    pub is_bootstrapped: bool,
    /// Their positions in the list of units.
    pub units: Vec<usize>,
}

/// What the releases of some units deploy or leave out.
#[derive(Default)]
pub struct Reach {
    used: HashSet<PathBuf>,
    excluded: HashSet<PathBuf>,
}

impl Reach {
    pub fn add(&mut self, notes: &Notes) {
        self.used.extend(notes.used.iter().cloned());
        self.excluded.extend(notes.excluded.iter().cloned());
    }

    pub fn add_unit(&mut self, unit: &Unit) {
        self.used.insert(unit.identity.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.used.is_empty()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.used.contains(path)
    }

    /// Whether the unit is passed over by name, or lies below a kustomization or in a chart that does not list it.
    pub fn leaves_out(&self, unit: &Unit) -> bool {
        self.excluded.contains(&unit.identity) || unit.identity.ancestors().skip(1).any(|folder| self.has(folder))
    }

    /// The same, or it lies below a folder whose subfolders Argo CD does not enter.
    fn passes_over(&self, unit: &Unit) -> bool {
        let is_below = unit.identity.ancestors().skip(1).any(|folder| self.excluded.contains(folder));
        self.leaves_out(unit) || (is_below && named_as_a_cluster(unit.folder()).is_none())
    }
}

pub fn find(units: &[Unit], written: &Written, values: &[PathBuf], context: &RenderContext) -> Vec<EntryPoints> {
    let (roots, reach) = roots(units, written, values, context);
    let mut by_folder = BTreeMap::<Option<PathBuf>, Vec<usize>>::new();
    let bootstrapped: Vec<&PathBuf> = roots.iter().filter_map(|at| written.units[*at].bootstrapped.as_ref()).collect();
    let folder_of = |unit: &Unit| {
        let own = bootstrapped
            .iter()
            .filter(|folder| unit.identity.starts_with(folder))
            .max_by_key(|folder| folder.iter().count());
        own.map(|folder| (*folder).clone()).or_else(|| named_as_a_cluster(unit.folder()))
    };
    roots.iter().for_each(|at| by_folder.entry(folder_of(&units[*at])).or_default().push(*at));

    // Whoever applies an entry point also applies the other manifests of its folder.
    let folders: HashSet<&Path> =
        roots.iter().filter(|at| units[**at].is_file()).map(|at| units[*at].folder()).collect();
    let others =
        units.iter().enumerate().filter(|(at, unit)| !written.units[*at].may_be_entry_point && !unit.is_chart());
    for (at, unit) in others.filter(|(_, unit)| !reach.has(&unit.identity) && !reach.leaves_out(unit)) {
        let folder = folder_of(unit);
        if folder.is_some() || (unit.is_file() && folders.contains(unit.folder())) {
            by_folder.get_mut(&folder).into_iter().for_each(|members| members.push(at));
        }
    }
    // An entry point that is named beside the folder of a cluster goes into that cluster.
    let is_named = |members: &Vec<usize>| members.iter().all(|at| units[*at].entry.is_named);
    if by_folder.len() > 1 && by_folder.get(&None).is_some_and(is_named) {
        by_folder.remove(&None);
    }
    by_folder
        .into_iter()
        .map(|(folder, units)| EntryPoints {
            is_bootstrapped: bootstrapped.iter().any(|one| Some(*one) == folder.as_ref()),
            folder,
            units,
        })
        .collect()
}

/// The units with releases that no other unit deploys, and all that they reach.
fn roots(units: &[Unit], written: &Written, values: &[PathBuf], context: &RenderContext) -> (Vec<usize>, Reach) {
    let mut namers = HashMap::<&Path, Vec<usize>>::new();
    for (at, deploys) in written.units.iter().enumerate() {
        deploys.folders.iter().for_each(|folder| namers.entry(folder).or_default().push(at));
    }
    let is_in_a_deployed_folder = |at: &usize| {
        let mut namers = units[*at].identity.ancestors().filter_map(|folder| namers.get(folder)).flatten();
        !written.units[*at].is_bootstrap && namers.any(|other| other != at)
    };
    let mut candidates: Vec<usize> = (0..units.len()).filter(|at| written.units[*at].may_be_entry_point).collect();
    let is_applied = |at: &usize| written.units[*at].is_bootstrap || !may_be_put_aside(&units[*at]);
    if candidates.iter().any(is_applied) {
        candidates.retain(is_applied);
    }
    let (mut later, mut due): (Vec<usize>, Vec<usize>) = candidates.into_iter().partition(is_in_a_deployed_folder);
    later.sort_by_key(|at| std::cmp::Reverse(units[*at].identity.iter().count()));

    let (mut followed, mut reach) = (Vec::<(usize, Reach)>::new(), Reach::default());
    loop {
        let reached = context.each(&due, |at, own| {
            // A unit that cannot be read is reported when it is read again.
            let objects = units[*at].objects(values, own).unwrap_or_default();
            deployment::follow(objects, &written.repositories, Depth::Repository, own)
        });
        for (at, (deliveries, _)) in due.into_iter().zip(reached) {
            let mut own = Reach::default();
            deliveries
                .iter()
                .for_each(|delivery| [&mut own, &mut reach].into_iter().for_each(|it| it.add(&delivery.notes)));
            followed.push((at, own));
        }
        // What is left names each other, or lies in a folder that only another repository's release names.
        later.retain(|at| !reach.has(&units[*at].identity) && !reach.passes_over(&units[*at]));
        let Some(next) = later.pop() else { break };
        due = vec![next];
    }
    // Of two that deploy each other, the one that was followed first stays.
    for position in (0..followed.len()).rev() {
        let (at, unit) = (followed[position].0, &units[followed[position].0]);
        let is_own_cluster = unit.entry.is_named || written.units[at].bootstrapped.is_some();
        let covers = |(other, reach): &(usize, Reach)| {
            *other != at && (reach.has(&unit.identity) || (!is_own_cluster && reach.passes_over(unit)))
        };
        let may_be_covered = !written.units[at].is_bootstrap && (reach.has(&unit.identity) || reach.passes_over(unit));
        if may_be_covered && followed.iter().any(covers) {
            followed.remove(position);
        }
    }
    let mut roots: Vec<usize> = followed.into_iter().map(|(at, _)| at).collect();
    roots.sort_unstable();
    (roots, reach)
}

/// Whether the unit is in a folder whose name says that nobody applies it.
pub fn is_put_aside(unit: &Unit) -> bool {
    is_in_one_of("disabled archive archived deprecated unused", unit)
}

/// The same, or in a folder whose name says that this is likely.
fn may_be_put_aside(unit: &Unit) -> bool {
    is_put_aside(unit) || is_in_one_of("old example examples", unit)
}

fn is_in_one_of(names: &str, unit: &Unit) -> bool {
    let is_one = |part: &str| names.split(' ').any(|name| part.trim_start_matches('_').eq_ignore_ascii_case(name));
    let folder = named_as_a_cluster(unit.folder())
        .and_then(|own| Some(unit.folder().strip_prefix(own).ok()?.display().to_string()));
    !unit.entry.is_named && folder.unwrap_or_else(|| shown(unit.folder())).split('/').any(is_one)
}

/// The folder `clusters/NAME` that holds a path. Only the part of the path within the working directory counts.
fn named_as_a_cluster(path: &Path) -> Option<PathBuf> {
    let is_shared = |folder: &Path| ["base", "common", "shared"].iter().any(|name| folder.ends_with(name));
    let mut within = path.ancestors().take(Path::new(&shown(path)).iter().count());
    let is_one =
        |folder: &&Path| folder.parent().is_some_and(|parent| parent.ends_with("clusters")) && !is_shared(folder);
    within.find(is_one).map(Path::to_owned)
}
