//! The flags and the formats that `check` and `explain` share.

use anyhow::Result;
use ipnet::IpNet;

use super::exit::{Exit, complain};
use crate::check::{Comparison, Options, Reports};
use crate::provider::environment::Environment;
use crate::provider::settings::{AwsController, Version};
use crate::provider::{Provider, Severity};
use crate::run::report::{github, sarif};
use crate::support::output::{Annotation, annotate, say};

#[derive(clap::Args)]
pub struct CloudFlags {
    /// The cloud provider. Default: detected from the cluster's cloud controller, Services or Nodes. If the input has
    /// several clusters, this flag applies only to clusters whose provider is not detected
    #[arg(long)]
    provider: Option<Provider>,
    /// The cloud controller's version. Default: the version of the controller's workload in the input, or else the
    /// newest version that lblab knows
    #[arg(long, value_name = "VERSION")]
    controller: Option<Version>,
    /// DigitalOcean, Hetzner: an environment variable of the cloud controller that changes a default. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    controller_env: Vec<Environment>,
    /// Azure: assume that the cloud controller runs in the shared health probe mode
    #[arg(long)]
    shared_health_probe: bool,
    /// AWS: the controller that manages a Service if the Service names no controller. Default: check with both
    #[arg(long, value_name = "WHICH")]
    aws_controller: Option<AwsController>,
    /// The nodes' address range. lblab checks that the ingress trusts PROXY headers from this range. May be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    node_subnet: Vec<IpNet>,
}

#[derive(clap::Args)]
pub struct ReportFlags {
    /// Also fail with exit code 1 for these, and not only for errors
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    deny: Vec<Denied>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Denied {
    /// Any warning
    Warnings,
    /// Anything that the report lists as not checked, except files that are not manifests
    Unchecked,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations, which GitHub Actions shows at the lines of the findings
    Github,
}

/// What the command prints on each stream, and how it ends.
pub struct Outcome {
    pub annotations: Vec<Annotation>,
    pub report: String,
    pub complaints: Vec<String>,
    pub exit: Exit,
}

impl CloudFlags {
    /// A flag wins over what a topology says. Of several clusters, `--provider` is for those that name none.
    pub fn over(&self, mut options: Options, clusters: usize) -> Options {
        let settings = &mut options.settings;
        settings.controller = self.controller.or(settings.controller);
        settings.aws_controller = self.aws_controller.or(settings.aws_controller);
        settings.shared_health_probe |= self.shared_health_probe;
        self.controller_env.iter().for_each(|variable| settings.controller_env.extend(variable));
        let node_subnets = if self.node_subnet.is_empty() { options.node_subnets } else { self.node_subnet.clone() };
        let provider = self.provider.filter(|_| clusters <= 1).or(options.provider);
        Options { provider, default_provider: self.provider, node_subnets, ..options }
    }

    /// Says where `--controller` has no effect.
    pub fn caveats(&self, reports: &Reports) -> Vec<String> {
        let caveats = reports.providers().into_iter().filter_map(|provider| provider.caveat_on(self.controller?));
        caveats.map(|caveat| format!("--controller: {caveat}")).collect()
    }
}

impl ReportFlags {
    /// `lack` says why nothing was judged, if that is so.
    pub fn exit(&self, reports: &Reports, lack: Option<String>, complaints: &mut Vec<String>) -> Exit {
        if reports.count(Severity::Error) > 0 {
            return Exit::Failed;
        }
        if let Some(lack) = lack {
            complaints.push(lack);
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
            complaints.push(
                "a part of the edge was not checked. The edge is everything that your hosts' traffic and certificates \
                 depend on. The report names the part, and says why"
                    .to_owned(),
            );
        }
        Exit::NothingSelected
    }

    /// The annotations and the report. `text` gives the report for a terminal.
    pub fn render(
        &self,
        reports: &Reports,
        is_verbose: bool,
        text: impl FnOnce() -> String,
    ) -> Result<(Vec<Annotation>, String)> {
        Ok(match self.format {
            Format::Text => (Vec::new(), text()),
            Format::Json => (Vec::new(), serde_json::to_string_pretty(&reports.json())?),
            Format::Sarif => (Vec::new(), serde_json::to_string_pretty(&sarif::log(reports))?),
            Format::Github => (github::check_annotations(reports, is_verbose), reports.closing()),
        })
    }

    /// The same for `--from`.
    pub fn render_comparison(&self, comparison: &Comparison, is_verbose: bool) -> Result<(Vec<Annotation>, String)> {
        Ok(match self.format {
            Format::Text => (Vec::new(), comparison.text(is_verbose)),
            Format::Json => (Vec::new(), serde_json::to_string_pretty(&comparison.json())?),
            Format::Sarif => (Vec::new(), serde_json::to_string_pretty(&sarif::comparison_log(comparison))?),
            Format::Github => (github::check_annotations(&comparison.reports, is_verbose), comparison.closing()),
        })
    }
}

impl Outcome {
    pub fn print(self) -> Exit {
        self.annotations.iter().for_each(annotate);
        say(self.report);
        self.complaints.iter().for_each(|complaint| complain(complaint));
        self.exit
    }
}

fn variable(text: &str) -> Result<Environment, String> {
    let ((name, value), mut environment) = (text.split_once('=').ok_or("write NAME=VALUE")?, Environment::default());
    environment.set(name, value).map(|()| environment)
}
