//! Which scenarios a run was meant to hold, so that a merge can tell a missing or a repeated job.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::provider::settings::Version;
use crate::support::Problem;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub selection: SelectionRecord,
    pub versions: Versions,
    /// A run without `--shard` is shard 1 of 1.
    pub shard: ShardRecord,
    /// For a run with `--provider`, each provider of which the rest of its selection has scenarios.
    #[serde(default)]
    pub providers: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SelectionRecord {
    pub paths: Vec<String>,
    pub tags: Option<String>,
    pub name: Option<String>,
    pub provider: Option<String>,
    /// Of the text of the selected scenarios, in all shards. Shards of two states of a suite do not add up.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    pub lblab: String,
    pub images: String,
    /// For topologies that name none.
    pub kubernetes: Version,
    pub cert_manager: Version,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShardRecord {
    pub index: u64,
    pub count: u64,
    /// An empty shard writes no report, and is not missed.
    pub with_scenarios: BTreeSet<u64>,
}

/// What `lblab matrix` prints, in the form of a matrix of GitHub Actions.
#[derive(Serialize, Deserialize)]
pub struct Matrix {
    pub include: Vec<Job>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub provider: String,
    pub kubernetes: Version,
    pub cert_manager: Version,
    /// `I/N`.
    pub shard: String,
}

/// A run, and the folder that has its results.
pub struct Part<'a> {
    pub folder: &'a Path,
    pub run: &'a RunRecord,
}

/// Each run that has scenarios of an earlier one with the same selection.
pub fn repeats(parts: &[Part]) -> Vec<Problem> {
    let repeat = |(place, Part { folder, run }): (usize, &Part)| {
        let ShardRecord { index, count, .. } = run.shard;
        let mut earlier = parts[..place].iter().filter(|other| other.run.is_shard_beside(run));
        let other = earlier.find(|other| other.run.shard.count != count || other.run.shard.index == index)?;
        let cause = format!("shard {index}/{count} of {run} repeats scenarios that {} has", other.folder.display());
        Some(Problem::new(folder.display(), cause))
    };
    parts.iter().enumerate().filter_map(repeat).collect()
}

/// Each shard that is missing from a selection of which another shard is there.
pub fn missing_shards(parts: &[Part]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (Part { folder, run }, group) in groups(parts, RunRecord::is_shard_beside) {
        let present = group.iter().map(|other| other.shard.index).collect();
        problems.extend(run.shard.with_scenarios.difference(&present).map(|index| {
            Problem::new(folder.display(), format!("shard {index}/{} of {run} is missing", run.shard.count))
        }));
    }
    problems
}

/// Each provider of which there is no shard at all, though a run of another provider saw its scenarios.
pub fn missing_providers(parts: &[Part]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (Part { folder, run }, group) in groups(parts, RunRecord::differs_by_provider_at_most) {
        let expected: BTreeSet<&String> = group.iter().flat_map(|other| &other.providers).collect();
        for provider in expected {
            if !group.iter().any(|other| other.selection.provider.as_ref().is_none_or(|own| own == provider)) {
                let mut missing = (*run).clone();
                missing.selection.provider = Some(provider.clone());
                problems.push(Problem::new(folder.display(), format!("{missing} is missing")));
            }
        }
    }
    problems
}

impl Matrix {
    /// Each job that none of the runs is. `file` is where the matrix was read.
    pub fn missing_jobs(&self, file: &str, parts: &[Part]) -> Vec<Problem> {
        let present: Vec<Job> = parts.iter().filter_map(|part| part.run.job()).collect();
        let missing = self.include.iter().filter(|job| !present.contains(job));
        missing.map(|job| Problem::new(file, format!("{job} is missing"))).collect()
    }
}

impl RunRecord {
    fn is_shard_beside(&self, other: &Self) -> bool {
        (&self.selection, &self.versions) == (&other.selection, &other.versions)
    }

    fn differs_by_provider_at_most(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|Self { selection, versions, .. }| {
            (&selection.paths, &selection.tags, &selection.name, versions.kubernetes, versions.cert_manager)
        });
        own == others
    }

    fn job(&self) -> Option<Job> {
        Some(Job {
            provider: self.selection.provider.clone()?,
            kubernetes: self.versions.kubernetes,
            cert_manager: self.versions.cert_manager,
            shard: format!("{}/{}", self.shard.index, self.shard.count),
        })
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { provider, kubernetes, cert_manager, shard } = self;
        write!(
            f,
            "the job `--provider {provider} --shard {shard}` on Kubernetes {kubernetes} and cert-manager {cert_manager}"
        )
    }
}

impl fmt::Display for RunRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SelectionRecord { paths, tags, name, provider, .. } = &self.selection;
        f.write_str("`run")?;
        paths.iter().try_for_each(|path| write!(f, " {path}"))?;
        for (flag, value) in [("tags", tags), ("name", name), ("provider", provider)] {
            value.iter().try_for_each(|value| write!(f, " --{flag} {value}"))?;
        }
        write!(f, "` on Kubernetes {} and cert-manager {}", self.versions.kubernetes, self.versions.cert_manager)
    }
}

/// The runs that belong together, each group with its first part.
fn groups<'a>(
    parts: &'a [Part<'a>],
    belong_together: fn(&RunRecord, &RunRecord) -> bool,
) -> Vec<(&'a Part<'a>, Vec<&'a RunRecord>)> {
    let mut groups: Vec<(&Part, Vec<&RunRecord>)> = Vec::new();
    for part in parts {
        match groups.iter_mut().find(|(first, _)| belong_together(first.run, part.run)) {
            Some((_, group)) => group.push(part.run),
            None => groups.push((part, vec![part.run])),
        }
    }
    groups
}
