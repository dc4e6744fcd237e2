//! `lblab matrix`: providers by versions by shards, without the jobs that would select nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::exit::Exit;
use super::renders::load_suite;
use crate::lab::source::{Origin, Source};
use crate::lab::topology::Cluster;
use crate::provider::settings::Version;
use crate::run::report::coverage::{self, Job};
use crate::run::steps::Vocabulary;
use crate::run::suite::{ProviderChoice, Selection, Shard};
use crate::support::output::say;

#[derive(clap::Args)]
pub struct Matrix {
    /// Feature files or folders, as for `lblab run`
    paths: Vec<PathBuf>,
    /// Kubernetes versions, separated by commas. Default: the version that `lblab run` uses
    #[arg(long, value_delimiter = ',', value_name = "VERSIONS")]
    kubernetes: Vec<Version>,
    /// cert-manager versions, separated by commas. Default: the version that `lblab run` uses
    #[arg(long, value_delimiter = ',', value_name = "VERSIONS")]
    cert_manager: Vec<Version>,
    /// Split each provider's scenarios over up to this many jobs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=64))]
    shards: u64,
}

impl Matrix {
    pub fn run(self, vocabulary: &Vocabulary) -> Result<Exit> {
        let cases = load_suite(&self.paths, vocabulary)?;
        let providers: BTreeSet<ProviderChoice> =
            cases.iter().map(|case| ProviderChoice(case.topology.provider)).collect();
        let or_default = |versions: &[Version]| {
            if versions.is_empty() { vec![None] } else { versions.iter().copied().map(Some).collect() }
        };
        let mut jobs = Vec::new();
        for (kubernetes, cert_manager) in or_default(&self.kubernetes)
            .into_iter()
            .flat_map(|one| or_default(&self.cert_manager).into_iter().map(move |other| (one, other)))
        {
            let source = Source {
                origin: Origin::Upstream,
                mirror: None,
                kubernetes,
                cert_manager,
                cert_manager_chart: None,
                metallb_chart: None,
            };
            for (provider, index) in
                providers.iter().flat_map(|provider| (1..=self.shards).map(move |index| (*provider, index)))
            {
                let selection = Selection {
                    provider: Some(provider),
                    shard: Some(Shard { index, count: self.shards }),
                    ..Selection::default()
                };
                if cases.iter().any(|case| selection.admits(case) && case.unmet_need(&source).is_none()) {
                    jobs.push(Job {
                        provider: provider.to_string(),
                        kubernetes: source.kubernetes_of(&Cluster::default()),
                        cert_manager: source.cert_manager_of(&Cluster::default()),
                        shard: format!("{index}/{}", self.shards),
                    });
                }
            }
        }
        let exit = if jobs.is_empty() { Exit::NothingSelected } else { Exit::Passed };
        say(serde_json::to_string(&coverage::Matrix { include: jobs })?);
        Ok(exit)
    }
}
