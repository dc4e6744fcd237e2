//! `lblab check`.

use std::path::PathBuf;

use anyhow::Result;
use ipnet::IpNet;

use super::exit::{Exit, complain};
use crate::check::{self, Options, Report, Subject};
use crate::output::say;
use crate::provider::settings::{Settings, Version};
use crate::provider::{Provider, Severity};
use crate::report::{github, sarif};
use crate::repository;

#[derive(clap::Args)]
pub struct Check {
    /// YAML or JSON files, charts, kustomizations, folders of these, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Default: the one that each Service's annotations belong to
    #[arg(long)]
    provider: Option<Provider>,
    /// The cloud controller's version. Default: the newest that lblab knows
    #[arg(long, value_name = "VERSION")]
    controller: Option<Version>,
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

impl Check {
    pub fn run(self) -> Result<Exit> {
        let (sets, skipped) = repository::read(&self.paths, &self.values, self.fetch)?;
        let settings = Settings { controller: self.controller, ..Settings::default() };
        let options = Options { provider: self.provider, settings: &settings, node_subnets: &self.node_subnet };
        let report = check::check(&sets, skipped, &options)?;
        say(match self.format {
            Format::Text => report.to_string(),
            Format::Json => serde_json::to_string_pretty(&report)?,
            Format::Sarif => serde_json::to_string_pretty(&sarif::log(&report))?,
            Format::Github => github::check_annotations(&report),
        });
        Ok(self.exit(&report, sets.iter().map(|set| set.manifests.len()).sum()))
    }

    fn exit(&self, report: &Report, objects: usize) -> Exit {
        let damaged: Vec<String> =
            report.skipped.iter().filter(|one| one.subject == Subject::Damaged).map(ToString::to_string).collect();
        if !damaged.is_empty() {
            complain(&damaged.join("\n"));
            return Exit::BadInput;
        }
        if report.count(Severity::Error) > 0 {
            return Exit::Failed;
        }
        // An empty pipe, from a `helm template` that failed, must not look like a pass.
        if !report.has_judged() {
            complain(&match report.count_unchecked() {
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
