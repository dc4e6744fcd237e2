//! `lblab check`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use ipnet::IpNet;

use super::exit::{Exit, complain};
use super::renders::ExitOnSignal;
use super::topology_file::TopologyFile;
use crate::check::{self, Options, Report};
use crate::objects::{Inventory, Subject};
use crate::provider::environment::Environment;
use crate::provider::settings::{AwsController, Version};
use crate::provider::{Provider, Severity};
use crate::run::report::{github, sarif};
use crate::source::{self, Access};
use crate::support::output::{Annotation, annotate, say};

#[derive(clap::Args)]
pub struct Check {
    /// YAML or JSON files, charts, kustomizations, folders of these, topologies, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Default: the one that each Service's annotations belong to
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
}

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
    fn read(&self) -> Result<Vec<(Inventory, Options)>> {
        let access = Access::around(self.paths.iter().chain(&self.values), self.fetch)?;
        let (mut inputs, mut others) = (Vec::new(), Vec::new());
        for path in &self.paths {
            match TopologyFile::at(path, &access) {
                Some(topology) => inputs.push(topology.read(&access)?),
                None => others.push(path.clone()),
            }
        }
        inputs.push((source::read(&others, &self.values, access)?, Options::default()));
        Ok(inputs)
    }

    /// A flag wins over what a topology says.
    fn with_flags(&self, Options { provider, mut settings, node_subnets }: Options) -> Options {
        settings.controller = self.controller.or(settings.controller);
        settings.aws_controller = self.aws_controller.or(settings.aws_controller);
        settings.shared_health_probe |= self.shared_health_probe;
        self.controller_env.iter().for_each(|variable| settings.controller_env.extend(variable));
        let node_subnets = if self.node_subnet.is_empty() { node_subnets } else { self.node_subnet.clone() };
        Options { provider: self.provider.or(provider), settings, node_subnets }
    }

    pub fn judge(&self, inputs: Vec<(Inventory, Options)>) -> Result<Outcome> {
        let (mut report, mut objects) = (Report::default(), 0);
        for (inventory, options) in inputs {
            report.append(check::check(&inventory, &self.with_flags(options))?);
            objects += inventory.objects().count();
        }
        let providers: BTreeSet<Provider> = report.services.iter().filter_map(|service| service.provider).collect();
        let caveats = providers.into_iter().filter_map(|provider| provider.caveat_on(self.controller?));
        let mut complaints: Vec<String> = caveats.map(|caveat| format!("--controller: {caveat}")).collect();
        let exit = self.exit(&report, objects, &mut complaints);
        let annotations =
            if matches!(self.format, Format::Github) { github::check_annotations(&report) } else { Vec::new() };
        let report = match self.format {
            Format::Text => report.to_string(),
            Format::Json => serde_json::to_string_pretty(&report)?,
            Format::Sarif => serde_json::to_string_pretty(&sarif::log(&report))?,
            Format::Github => report.totals(),
        };
        Ok(Outcome { annotations, report, complaints, exit })
    }

    fn exit(&self, report: &Report, objects: usize, complaints: &mut Vec<String>) -> Exit {
        let damaged: Vec<String> =
            report.skipped.iter().filter(|one| one.subject == Subject::Damaged).map(ToString::to_string).collect();
        if !damaged.is_empty() {
            complaints.extend(damaged);
            return Exit::BadInput;
        }
        if report.count(Severity::Error) > 0 {
            return Exit::Failed;
        }
        // An empty pipe, from a `helm template` that failed, must not look like a pass.
        if !report.has_judged() {
            complaints.push(match report.count_unchecked() {
                0 => format!("there is no LoadBalancer Service among the {objects} objects read"),
                _ => "no LoadBalancer Service was judged; the report names what was not checked, and why".to_owned(),
            });
            return Exit::NothingSelected;
        }
        let is_there = |denied: &Denied| match denied {
            Denied::Warnings => report.count(Severity::Warning) > 0,
            Denied::Unchecked => report.count_unchecked() > 0,
        };
        Exit::passed_if(!self.deny.iter().any(is_there))
    }
}
