//! `lblab check`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::exit::Exit;
use super::judging::{CloudFlags, Outcome, ReportFlags};
use super::progress::Progress;
use super::renders::ExitOnSignal;
use super::topology_file::TopologyFile;
use crate::check::{self, Options, Reports};
use crate::objects::Inventory;
use crate::source::{self, Access, RenderContext, Results};

#[derive(clap::Args)]
pub struct Check {
    /// A repository or the folder of a cluster; or YAML or JSON files, charts, kustomizations, topologies, or - for
    /// standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    cloud: CloudFlags,
    /// A values file for the charts. A later one wins
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Download remote charts, dependencies and bases. Without it, they are named as not checked
    #[arg(long)]
    fetch: bool,
    #[command(flatten)]
    report: ReportFlags,
    /// List each gap, each file that holds no manifest, the listeners of each Service and the path of each host
    #[arg(long)]
    verbose: bool,
}

/// The clusters that were read together, and what is known of them beyond their objects.
type Input = (Vec<Inventory>, Options);

impl Check {
    pub fn run(self) -> Result<Exit> {
        let signals = ExitOnSignal::listen()?;
        Ok(self.judge(signals.unless_signalled(self.read())?)?.print())
    }

    /// Each topology is a cluster of its own. The other paths are read together.
    fn read(&self) -> Result<Vec<Input>> {
        let access = Access::around(self.paths.iter().chain(&self.values), self.fetch)?;
        let (mut inputs, mut others) = (Vec::new(), Vec::new());
        for path in &self.paths {
            match TopologyFile::at(path, &access) {
                Some(topology) => {
                    inputs.push(topology.read(&access).map(|(inventory, options)| (vec![inventory], options))?)
                }
                None => others.push(path.clone()),
            }
        }
        if !others.is_empty() || !self.values.is_empty() {
            let results = Arc::<Results>::default();
            let _progress = Progress::show(results.clone());
            let inventories = source::read(&others, &self.values, RenderContext::sharing(access, results))?;
            inputs.push((inventories, Options::default()));
        }
        Ok(inputs)
    }

    pub fn judge(&self, inputs: Vec<Input>) -> Result<Outcome> {
        let inventories = || inputs.iter().flat_map(|(inventories, _)| inventories);
        let objects = inventories().map(|inventory| inventory.objects().count()).sum();
        let (clusters, mut reports) = (inventories().map(check::count_clusters).sum(), Reports::default());
        for (inventories, options) in inputs {
            reports.0.extend(check::check_all(&inventories, &self.cloud.over(options, clusters))?);
        }
        let mut complaints = self.cloud.caveats(&reports);
        let exit = self.exit(&reports, objects, &mut complaints);
        let (annotations, report) = self.report.render(&reports, self.verbose, || reports.text(self.verbose))?;
        Ok(Outcome { annotations, report, complaints, exit })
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
            _ => "no LoadBalancer Service was judged; the report names what was not checked, and why".to_owned(),
        });
        self.report.exit(reports, lack, complaints)
    }
}
