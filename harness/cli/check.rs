//! `lblab check`.

use std::path::PathBuf;

use anyhow::Result;

use super::exit::{Exit, Format, complain};
use crate::input::read_manifests;
use crate::provider::settings::{Settings, Version};
use crate::provider::{Provider, Severity};

#[derive(clap::Args)]
pub struct Check {
    /// YAML or JSON files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Default: the one that each Service's annotations belong to
    #[arg(long)]
    provider: Option<Provider>,
    /// The cloud controller's version. Default: the newest that lblab knows
    #[arg(long, value_name = "VERSION")]
    controller: Option<Version>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let mut manifests = Vec::new();
        for path in &self.paths {
            manifests.extend(read_manifests(path)?);
        }
        let report = crate::check::check(
            &manifests,
            self.provider,
            &Settings { controller: self.controller, ..Settings::default() },
        )?;
        self.format.print(&report, &report)?;
        // An empty pipe, from a `helm template` that failed, must not look like a pass.
        if report.services.is_empty() {
            complain(&format!("there is no LoadBalancer Service among the {} objects read", manifests.len()));
            return Ok(Exit::NothingSelected);
        }
        Ok(Exit::passed_if(report.count(Severity::Error) == 0))
    }
}
