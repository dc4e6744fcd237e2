//! `lblab check`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use ipnet::IpNet;

use super::exit::{Exit, complain};
use super::progress::Progress;
use super::renders::ExitOnSignal;
use super::topology_file::TopologyFile;
use crate::check::{self, Options, Report, Reports};
use crate::objects::Inventory;
use crate::provider::environment::Environment;
use crate::provider::settings::{AwsController, Version};
use crate::provider::{Provider, Severity};
use crate::run::report::{github, sarif};
use crate::source::{self, Access, RenderContext, Results};
use crate::support::output::{Annotation, annotate, say};

#[derive(clap::Args)]
pub struct Check {
    /// A repository or the folder of a cluster; or YAML or JSON files, charts, kustomizations, topologies, or - for
    /// standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Default: the one that a cluster's controller or its Services name. Of several clusters, it is for those that
    /// name none
    #[arg(long)]
    provider: Option<Provider>,
    /// The cloud controller's version. Default: that of its workload in the input, or else the newest that lblab knows
    #[arg(long, value_name = "VERSION")]
    controller: Option<Version>,
    /// DigitalOcean, Hetzner: a variable that gives the controller another default. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    controller_env: Vec<Environment>,
    /// Azure: the controller is in the shared health probe mode
    #[arg(long)]
    shared_health_probe: bool,
    /// AWS: the controller that takes a Service which names neither. Default: judge both
    #[arg(long, value_name = "WHICH")]
    aws_controller: Option<AwsController>,
    /// A values file for the charts. A later one wins
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Download remote charts, dependencies and bases. Without it, they are named as not checked
    #[arg(long)]
    fetch: bool,
    /// The range from which the nodes pass traffic on, so that trusted ranges can be judged. May be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    node_subnet: Vec<IpNet>,
    /// Exit 1 for these too
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    deny: Vec<Denied>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// List each gap, each file that holds no manifest, and the listeners of each Service
    #[arg(long)]
    verbose: bool,
}

/// The clusters that were read together, and what is known of them beyond their objects.
type Input = (Vec<Inventory>, Options);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Denied {
    Warnings,
    /// Anything that is named as not checked, but for files that are no manifests
    Unchecked,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Commands that make GitHub Actions mark the lines
    Github,
}

/// What the command prints on each stream, and how it ends.
pub struct Outcome {
    pub annotations: Vec<Annotation>,
    pub report: String,
    pub complaints: Vec<String>,
    pub exit: Exit,
}

fn variable(text: &str) -> Result<Environment, String> {
    let ((name, value), mut environment) = (text.split_once('=').ok_or("write NAME=VALUE")?, Environment::default());
    environment.set(name, value).map(|()| environment)
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let signals = ExitOnSignal::listen()?;
        let Outcome { annotations, report, complaints, exit } = self.judge(signals.unless_signalled(self.read())?)?;
        annotations.iter().for_each(annotate);
        say(report);
        complaints.iter().for_each(|complaint| complain(complaint));
        Ok(exit)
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

    /// A flag wins over what a topology says. Of several clusters, `--provider` is for those that name none.
    fn with_flags(&self, Options { provider, mut settings, node_subnets, .. }: Options, clusters: usize) -> Options {
        settings.controller = self.controller.or(settings.controller);
        settings.aws_controller = self.aws_controller.or(settings.aws_controller);
        settings.shared_health_probe |= self.shared_health_probe;
        self.controller_env.iter().for_each(|variable| settings.controller_env.extend(variable));
        let node_subnets = if self.node_subnet.is_empty() { node_subnets } else { self.node_subnet.clone() };
        let provider = self.provider.filter(|_| clusters <= 1).or(provider);
        Options { provider, default_provider: self.provider, settings, node_subnets }
    }

    pub fn judge(&self, inputs: Vec<Input>) -> Result<Outcome> {
        let inventories = || inputs.iter().flat_map(|(inventories, _)| inventories);
        let objects = inventories().map(|inventory| inventory.objects().count()).sum();
        let (clusters, mut reports) = (inventories().map(check::count_clusters).sum(), Reports::default());
        for (inventories, options) in inputs {
            reports.0.extend(check::check_all(&inventories, &self.with_flags(options, clusters))?);
        }
        let providers: BTreeSet<Provider> = reports.0.iter().flat_map(Report::providers).collect();
        let caveats = providers.into_iter().filter_map(|provider| provider.caveat_on(self.controller?));
        let mut complaints: Vec<String> = caveats.map(|caveat| format!("--controller: {caveat}")).collect();
        let exit = self.exit(&reports, objects, &mut complaints);
        let annotations = match self.format {
            Format::Github => github::check_annotations(&reports, self.verbose),
            _ => Vec::new(),
        };
        let report = match self.format {
            Format::Text => reports.text(self.verbose),
            Format::Json => serde_json::to_string_pretty(&reports.json())?,
            Format::Sarif => serde_json::to_string_pretty(&sarif::log(&reports))?,
            Format::Github => reports.closing(),
        };
        Ok(Outcome { annotations, report, complaints, exit })
    }

    fn exit(&self, reports: &Reports, objects: usize, complaints: &mut Vec<String>) -> Exit {
        let damaged: BTreeSet<String> = reports.damaged().map(ToString::to_string).collect();
        if !damaged.is_empty() {
            complaints.extend(damaged);
            return Exit::BadInput;
        }
        if reports.count(Severity::Error) > 0 {
            return Exit::Failed;
        }
        // An empty pipe, from a `helm template` that failed, must not look like a pass.
        if !reports.has_judged() {
            complaints.push(match reports.count_unchecked() {
                0 => format!("there is no LoadBalancer Service among the {objects} objects read"),
                _ => "no LoadBalancer Service was judged; the report names what was not checked, and why".to_owned(),
            });
            return Exit::NothingSelected;
        }
        let is_there = |denied: &Denied| match denied {
            Denied::Warnings => reports.count(Severity::Warning) > 0,
            Denied::Unchecked => reports.count_unchecked() > 0,
        };
        if self.deny.iter().any(is_there) {
            return Exit::Failed;
        }
        if reports.edge_gaps().next().is_none() {
            return Exit::Passed;
        }
        if !matches!(self.format, Format::Text | Format::Github) {
            complaints.push("a part of the edge was not checked; the report names it, and why".to_owned());
        }
        Exit::NothingSelected
    }
}
