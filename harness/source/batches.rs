//! Reads units in batches: those of one cluster together, and each of the others alone.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::cluster::{Cluster, Rivals};
use super::context::RenderContext;
use super::deployment::{self, Delivery, Depth};
use super::entry_points::{EntryPoints, Reach, is_put_aside};
use super::paths::{is_chart, shown};
use super::separate::{self, Clash, Part};
use super::unit::Unit;
use super::written::Written;
use crate::objects::Standing;
use crate::support::{Problem, some_of};

pub struct Reader<'a> {
    units: &'a [Unit],
    written: &'a Written,
    values: &'a [PathBuf],
    context: &'a RenderContext,
    /// The units that have been read, and all that their releases reach.
    pub reach: Reach,
    /// Some chart has been rendered with `values`.
    pub has_charts: bool,
}

/// Units that are read together, and what the result is called.
struct Batch<'a> {
    name: Option<String>,
    standing: Standing,
    units: Vec<&'a Unit>,
    rivals: Rivals,
    /// It is one of several that its units were separated into.
    is_separated: bool,
}

impl Batch<'_> {
    /// Only a cluster's own folder says which entry points go into it.
    fn assumptions(&self) -> impl Iterator<Item = String> {
        let folders = Vec::from_iter(BTreeSet::from_iter(self.units.iter().map(|unit| shown(unit.folder()))));
        let joined = format!("{} are all applied to this cluster", some_of(&folders));
        let apart = "lblab treats these folders as a separate cluster, because folders beside them define the same \
                     object or are named after another environment";
        let is_joined = folders.len() > 1 && self.rivals == Rivals::Possible;
        is_joined.then_some(joined).into_iter().chain(self.is_separated.then(|| apart.to_owned()))
    }
}

impl<'a> Reader<'a> {
    pub fn new(units: &'a [Unit], written: &'a Written, values: &'a [PathBuf], context: &'a RenderContext) -> Self {
        Self { units, written, values, context, reach: Reach::default(), has_charts: false }
    }

    /// Entry points outside the folders of clusters may be leftovers, where there are such folders.
    pub fn clusters(&mut self, all: &[EntryPoints]) -> Result<Vec<(Standing, Cluster)>, Problem> {
        let members = |one: &EntryPoints| Vec::from_iter(one.units.iter().map(|at| &self.units[*at]));
        let mut batches = Vec::new();
        for entry_points in all {
            let (units, is_unclaimed) = (members(entry_points), entry_points.folder.is_none() && all.len() > 1);
            let name = shown(entry_points.folder.as_deref().unwrap_or(&common_folder(&units)));
            let standing = if is_unclaimed { Standing::Unclaimed } else { Standing::Cluster };
            // Each subfolder of `clusters/NAME` may still be a cluster, as in `clusters/eu/prod`.
            let is_one = entry_points.folder.is_some()
                && (units.iter().all(|unit| Some(unit.folder()) == entry_points.folder.as_deref())
                    || entry_points.is_bootstrapped);
            let rivals = if is_one { Rivals::None } else { Rivals::Possible };
            batches
                .extend(self.separated(units, Some(name), standing).into_iter().map(|batch| Batch { rivals, ..batch }));
        }
        // What is named beside the clusters, such as the output of a script, goes into each of them.
        let entries: Vec<&Unit> = all.iter().flat_map(members).collect();
        let is_beside =
            |unit: &&Unit| unit.entry.is_named && !entries.iter().any(|one| one.identity.starts_with(&unit.identity));
        let named: Vec<&Unit> = self.units.iter().filter(is_beside).collect();
        batches
            .iter_mut()
            .filter(|batch| batch.standing == Standing::Cluster)
            .for_each(|batch| batch.units.extend(&named));
        self.read(batches, false)
    }

    /// Reads and takes out the units that are due. Each overlay and chart is read alone, and the plain files together.
    pub fn rest(
        &mut self,
        rest: &mut Vec<&'a Unit>,
        is_due: fn(&Unit) -> bool,
        deployed: &Reach,
    ) -> Result<Vec<(Standing, Cluster)>, Problem> {
        let due = rest
            .extract_if(.., |unit| is_due(unit))
            .filter(|unit| unit.entry.is_named || !self.reach.has(&unit.identity));
        let (files, alone): (Vec<&Unit>, Vec<&Unit>) = due.partition(|unit| unit.is_file());
        let standing = |unit: &Unit| {
            if deployed.leaves_out(unit) || (!deployed.is_empty() && is_put_aside(unit)) {
                Standing::LeftOut
            } else {
                Standing::Unclaimed
            }
        };
        let batch = |unit: &'a Unit| Batch {
            name: Some(shown(&unit.entry.path)),
            standing: standing(unit),
            units: vec![unit],
            rivals: Rivals::Possible,
            is_separated: false,
        };
        let mut batches: Vec<Batch<'_>> = alone.into_iter().map(batch).collect();
        for wanted in [Standing::Unclaimed, Standing::LeftOut] {
            let files: Vec<&Unit> = files.iter().copied().filter(|unit| standing(unit) == wanted).collect();
            // Beside clusters, the report names the files that none of them deploys.
            let name = (!deployed.is_empty())
                .then(|| some_of(&Vec::from_iter(files.iter().map(|unit| shown(&unit.entry.path)))));
            batches.extend((!files.is_empty()).then(|| self.separated(files, name, wanted)).into_iter().flatten());
        }
        self.read(batches, true)
    }

    fn separated(&self, units: Vec<&'a Unit>, name: Option<String>, standing: Standing) -> Vec<Batch<'a>> {
        // A unit that cannot be read is reported when it is read again.
        let objects = self.context.each(&units, |unit, own| unit.objects(self.values, own).unwrap_or_default());
        let read = units.iter().zip(&objects);
        let parts = Vec::from_iter(read.map(|(unit, (objects, _))| Part { path: unit.entry.path.clone(), objects }));
        let batch = |group: separate::Group| Batch {
            rivals: Rivals::Possible,
            is_separated: group.name.is_some(),
            name: group.name.or(name.clone()),
            standing,
            units: group.parts.iter().map(|at| units[*at]).collect(),
        };
        separate::groups(&parts, Clash::Repeated).into_iter().map(batch).collect()
    }

    /// With `may_be_parts`, a batch is dropped if another one deploys all of its units.
    fn read(&mut self, batches: Vec<Batch<'a>>, may_be_parts: bool) -> Result<Vec<(Standing, Cluster)>, Problem> {
        let results = self.context.each(&batches, |batch, own| {
            let objects =
                batch.units.iter().map(|unit| unit.objects(self.values, own)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Problem>(deployment::follow(objects.concat(), &self.written.repositories, Depth::Whole, own))
        });
        let (mut read, mut by_others) = (Vec::new(), HashSet::new());
        for (batch, (deliveries, notes)) in batches.into_iter().zip(results) {
            let mut deliveries = deliveries?;
            // A chart whose Application installs the chart itself is still the top. So is an overlay that another
            // builds on.
            let own: HashSet<&PathBuf> = batch.units.iter().map(|unit| &unit.identity).collect();
            let charts = notes.used.iter().filter(|path| is_chart(path));
            let used = deliveries.iter().flat_map(|delivery| &delivery.notes.used).chain(charts);
            by_others.extend(used.filter(|path| !own.contains(path)).cloned());
            deliveries[0].notes.add(notes);
            deliveries[0].notes.assumed.extend(batch.assumptions().filter(|_| !may_be_parts));
            deliveries.iter().for_each(|delivery| self.reach.add(&delivery.notes));
            read.push((batch, deliveries));
        }
        // Only now is it known which of them another one uses.
        let is_used = |unit: &&Unit| may_be_parts && !unit.entry.is_named && by_others.contains(&unit.identity);
        join_by_destination(&mut read);
        let is_all_used = read.iter().all(|(batch, _)| batch.units.iter().all(is_used));
        let mut clusters = Vec::new();
        for (batch, deliveries) in read {
            batch.units.iter().for_each(|unit| self.reach.add_unit(unit));
            if batch.units.iter().all(is_used) && !is_all_used {
                continue;
            }
            self.has_charts |= batch.units.iter().any(|unit| unit.is_chart());
            let mut all = Cluster::all_of(deliveries, batch.name.as_deref(), batch.rivals);
            if (all.len() > 1 || (batch.standing == Standing::Unclaimed && !may_be_parts)) && all[0].is_only_a_hub() {
                all.remove(0);
            }
            clusters.extend(all.into_iter().map(|cluster| (batch.standing, cluster)));
        }
        Ok(clusters)
    }
}

/// What an entry point outside the clusters' folders deploys to a named cluster goes to each batch that deploys there.
fn join_by_destination(read: &mut [(Batch<'_>, Vec<Delivery>)]) {
    let of = |deliveries: &[Delivery]| {
        HashSet::<String>::from_iter(deliveries.iter().filter_map(|one| one.position.destination.clone()))
    };
    let known: Vec<HashSet<String>> = read
        .iter()
        .map(|(batch, all)| if batch.standing == Standing::Cluster { of(all) } else { HashSet::new() })
        .collect();
    let goes_to = |delivery: &Delivery, destinations: &HashSet<String>| {
        delivery.position.destination.as_ref().is_some_and(|name| destinations.contains(name))
    };
    let unclaimed = read.iter_mut().filter(|(batch, _)| batch.standing == Standing::Unclaimed);
    let moved: Vec<Delivery> =
        unclaimed.flat_map(|(_, all)| all.extract_if(.., |one| known.iter().any(|it| goes_to(one, it)))).collect();
    for ((_, deliveries), destinations) in read.iter_mut().zip(&known) {
        deliveries.extend(moved.iter().filter(|one| goes_to(one, destinations)).cloned());
    }
}

fn common_folder(units: &[&Unit]) -> PathBuf {
    let holds_all = |folder: &&Path| units.iter().all(|unit| unit.identity.starts_with(folder));
    units.first().and_then(|first| first.folder().ancestors().find(holds_all)).unwrap_or(Path::new(".")).to_owned()
}
