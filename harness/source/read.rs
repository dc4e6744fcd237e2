//! Reads what is at some paths as the deployment tools would, into an inventory for each cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::batches::Reader;
use super::cluster::{Cluster, Rivals};
use super::context::{Notes, RenderContext};
use super::deployment::{self, Depth};
use super::known::Known;
use super::paths::identity;
use super::unit::Unit;
use super::walk::walk;
use super::written::Written;
use super::{comments, definitions, entry_points, hidden, installers};
use crate::objects::{Inventory, Manifest, Set, Standing, Subject};
use crate::support::Problem;

/// `values` are for the charts that no release gives values to.
pub fn read(paths: &[PathBuf], values: &[PathBuf], mut context: RenderContext) -> Result<Vec<Inventory>, Problem> {
    paths.iter().try_for_each(|path| context.access.allow(path))?;
    let mut found = walk(paths, &context.access);
    context.gaps = std::mem::take(&mut found.gaps);
    let units = Unit::all_of(&found, &mut context)?;
    let mut loose = std::mem::take(&mut context.gaps);
    let written = Written::of(&units, &context);
    let entry_points = entry_points::find(&units, &written, values, &context);
    let mut reader = Reader::new(&units, &written, values, &context);

    let mut clusters = reader.clusters(&entry_points)?;
    let deployed = std::mem::take(&mut reader.reach);
    let mut rest: Vec<&Unit> = units.iter().filter(|unit| !deployed.has(&unit.identity)).collect();
    let mut others = reader.rest(&mut rest, |unit| !unit.is_chart(), &deployed)?;
    let is_used =
        |path: &Path| deployed.has(path) || reader.reach.has(path) || values.iter().any(|file| identity(file) == path);
    loose.retain(|gap| gap.subject != Subject::File || !is_used(&identity(Path::new(&gap.file))));
    let has_values = !values.is_empty();
    let roots = entry_points.iter().flat_map(|one| &one.units).map(|at| &units[*at]);
    roots
        .filter(|unit| unit.is_chart() && !has_values)
        .for_each(|chart| installers::note_values_of_root(chart, &mut loose));
    installers::note(&found.installers, &mut loose, &mut rest, &is_used, has_values, &context.access);
    others.extend(reader.rest(&mut rest, Unit::is_chart, &deployed)?);
    loose.extend(hidden::gaps(&found.hidden, &|path| deployed.has(path) || reader.reach.has(path), &context.access));
    if let Some(file) = values.first().filter(|_| !reader.has_charts) {
        let hint =
            "--values applies to a chart that you name on the command line, or to a chart that no release in the \
             input installs"
                .to_owned();
        return Err(
            Problem::new(file.display(), "is given with --values, and there is no chart to render with it").hint(hint)
        );
    }

    let mut remainder = Cluster { notes: Notes { gaps: loose, ..Notes::default() }, ..Cluster::default() };
    if clusters.is_empty() {
        others.into_iter().for_each(|(_, other)| remainder.add(other));
        clusters.push((Standing::Cluster, remainder));
    } else {
        clusters.extend(others.into_iter().chain([(Standing::Unclaimed, remainder)]));
        let set = Set { name: None, members: definitions::outside(paths, &context.access) };
        clusters.push((Standing::Unread, Cluster { sets: vec![set], ..Cluster::default() }));
    }
    let finished = |(standing, mut cluster): (Standing, Cluster)| {
        cluster.notes.gaps.iter_mut().try_for_each(|gap| comments::add_waiver(gap, &context.access))?;
        Ok(cluster.into_inventory(standing))
    };
    clusters.into_iter().map(finished).collect()
}

/// The inventory of one cluster whose objects are known already, with what the releases among them would install.
pub fn inventory_of(manifests: Vec<Manifest>, context: RenderContext) -> Inventory {
    let start = manifests.into_iter().map(Arc::new).collect();
    let deliveries = deployment::follow(start, &Known::default(), Depth::Whole, &context);
    let mut whole = Cluster { notes: Notes { gaps: context.gaps, ..Notes::default() }, ..Cluster::default() };
    Cluster::all_of(deliveries, None, Rivals::Possible).into_iter().for_each(|cluster| whole.add(cluster));
    whole.into_inventory(Standing::Cluster)
}
