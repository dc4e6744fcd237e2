//! `lblab check`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::earlier::{self, EarlierPaths, Relocation};
use super::exit::Exit;
use super::judging::{CloudFlags, Outcome, ReportFlags};
use super::progress::Progress;
use super::renders::ExitOnSignal;
use super::topology_file::TopologyFile;
use crate::check::{self, ClusterState, Comparison, Options, Origin, Reports};
use crate::objects::Inventory;
use crate::source::{self, Access, RenderContext, Results};
use crate::support::Problem;

#[derive(clap::Args)]
pub struct Check {
    /// What to check: a repository, the folder of a cluster, YAML or JSON files, charts, kustomizations or topologies.
    /// Pass - for standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Compare with this Git revision. Only new findings then fail the check. A change that would lose requests while
    /// it rolls out gets a warning
    #[arg(long, value_name = "REV")]
    from: Option<String>,
    #[command(flatten)]
    cloud: CloudFlags,
    /// A values file for the charts. May be repeated, and a later file overrides an earlier file
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Download remote charts, dependencies and bases. Without this flag, the report lists them as not checked
    #[arg(long)]
    fetch: bool,
    #[command(flatten)]
    report: ReportFlags,
    /// List everything that was not checked, each file that holds no manifest, the listeners of each Service, and
    /// every hop of each host
    #[arg(long)]
    verbose: bool,
}

/// The clusters that were read together, and what is known of them beyond their objects.
type Input = (Vec<Inventory>, Options);

/// What was read at the revision that `--from` names.
struct Earlier {
    origin: Origin,
    clusters: Vec<ClusterState>,
    /// Why it could not be read or judged.
    unread: Option<Problem>,
    relocation: Relocation,
    notes: Vec<String>,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let signals = ExitOnSignal::listen()?;
        let earlier = signals.unless_signalled(self.from.as_deref().map(|name| self.read_earlier(name)).transpose())?;
        let access = Access::around(self.paths.iter().chain(&self.values), self.fetch)?;
        let inputs = signals.unless_signalled(read(&self.paths, &self.values, access))?;
        Ok(match earlier {
            Some(earlier) => self.compare(earlier, inputs)?.print(),
            None => self.judge(inputs)?.print(),
        })
    }

    pub fn judge(&self, inputs: Vec<Input>) -> Result<Outcome> {
        let objects = count_objects(&inputs);
        let reports = Reports(self.check_each(inputs, check::check_all)?);
        let mut complaints = self.cloud.caveats(&reports);
        let exit = self.exit(&reports, objects, &mut complaints);
        let (annotations, report) = self.report.render(&reports, self.verbose, || reports.text(self.verbose))?;
        Ok(Outcome { annotations, report, complaints, exit })
    }

    fn read_earlier(&self, name: &str) -> Result<Earlier> {
        // It is dropped after the export is removed.
        let _exporting = source::delay_stop();
        let (revision, origin) = earlier::export(&self.paths, name)?;
        let EarlierPaths { paths, values, mut notes } = EarlierPaths::of(&self.paths, &self.values, &revision, name)?;
        let clusters = || -> Result<_> {
            let access = Access::around(paths.iter().chain(&values), self.fetch)?.and(revision.top());
            self.check_each(read(&paths, &values, access)?, check::check_states)
        };
        let (clusters, unread) = match clusters() {
            Ok(clusters) => (clusters, None),
            Err(error) => {
                let other = |error| Problem::new(self.paths[0].display(), format!("{error:#}"));
                (Vec::new(), Some(error.downcast::<Problem>().unwrap_or_else(other)))
            }
        };
        notes.extend(revision.missing_submodules().iter().map(|path| {
            format!("the clone lacks the submodule {} as it is at {name}; fetch it with its history", path.display())
        }));
        Ok(Earlier { origin, clusters, unread, relocation: Relocation::of(&revision), notes })
    }

    fn compare(&self, earlier: Earlier, inputs: Vec<Input>) -> Result<Outcome> {
        let Earlier { origin, clusters: before, unread, relocation, notes: mut complaints } = earlier;
        let (objects, after) = (count_objects(&inputs), self.check_each(inputs, check::check_states)?);
        let relocation = relocation.spelling_as(&after);
        let comparison = Comparison::of(before, unread, after, origin, &|text| relocation.shown(text));
        complaints.extend(self.cloud.caveats(&comparison.reports));
        let exit = self.exit(&comparison.reports, objects, &mut complaints);
        let (annotations, report) = self.report.render_comparison(&comparison, self.verbose)?;
        Ok(Outcome { annotations, report, complaints, exit })
    }

    /// Checks each input with its options and the flags.
    fn check_each<T>(
        &self,
        inputs: Vec<Input>,
        check: impl Fn(&[Inventory], &Options) -> Result<Vec<T>, Problem>,
    ) -> Result<Vec<T>> {
        let clusters = inputs.iter().flat_map(|(inventories, _)| inventories).map(check::count_clusters).sum();
        let mut results = Vec::new();
        for (inventories, options) in inputs {
            results.extend(check(&inventories, &self.cloud.over(options, clusters))?);
        }
        Ok(results)
    }

    fn exit(&self, reports: &Reports, objects: usize, complaints: &mut Vec<String>) -> Exit {
        let damaged: BTreeSet<String> = reports.damaged().map(ToString::to_string).collect();
        if !damaged.is_empty() {
            complaints.extend(damaged);
            return Exit::BadInput;
        }
        // An empty pipe, from a `helm template` that failed, must not look like a pass.
        let lack = (!reports.has_judged()).then(|| match reports.count_unchecked() {
            0 => format!("there is no LoadBalancer Service among the {objects} objects read"),
            _ => "no LoadBalancer Service was judged. The report says what was not checked, and why".to_owned(),
        });
        self.report.exit(reports, lack, complaints)
    }
}

/// Each topology is a cluster of its own. The other paths are read together.
fn read(paths: &[PathBuf], values: &[PathBuf], access: Access) -> Result<Vec<Input>> {
    let (mut inputs, mut others) = (Vec::new(), Vec::new());
    for path in paths {
        match TopologyFile::at(path, &access) {
            Some(topology) => {
                inputs.push(topology.read(&access).map(|(inventory, options)| (vec![inventory], options))?)
            }
            None => others.push(path.clone()),
        }
    }
    if !others.is_empty() || !values.is_empty() {
        let results = Arc::<Results>::default();
        let _progress = Progress::show(results.clone());
        let inventories = source::read(&others, values, RenderContext::sharing(access, results))?;
        inputs.push((inventories, Options::default()));
    }
    Ok(inputs)
}

fn count_objects(inputs: &[Input]) -> usize {
    inputs.iter().flat_map(|(inventories, _)| inventories).map(|inventory| inventory.objects().count()).sum()
}
