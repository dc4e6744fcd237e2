//! Which scenarios a run was meant to hold, so that a merge can tell a missing or a repeated shard.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::provider::settings::Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub selection: SelectionRecord,
    pub versions: Versions,
    /// A run without `--shard` is shard 1 of 1.
    pub shard: ShardRecord,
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

/// Each gap or repeat among the runs, with the folder of one that shows it. Selections are judged one by one.
pub fn gaps_and_repeats(runs: &[(String, RunRecord)]) -> Vec<(String, String)> {
    let mut faults = Vec::new();
    for (place, (folder, run)) in runs.iter().enumerate() {
        let is_alike =
            |other: &&(String, RunRecord)| (&other.1.selection, &other.1.versions) == (&run.selection, &run.versions);
        let ShardRecord { index, count, with_scenarios } = &run.shard;
        let mut earlier = runs[..place].iter().filter(is_alike).peekable();
        let is_first = earlier.peek().is_none();
        if let Some((other, _)) = earlier.find(|(_, other)| other.shard.count != *count || other.shard.index == *index)
        {
            faults.push((folder.clone(), format!("shard {index}/{count} of {run} repeats scenarios that {other} has")));
        }
        let present: BTreeSet<u64> = runs.iter().filter(is_alike).map(|(_, other)| other.shard.index).collect();
        let missing = with_scenarios.difference(&present).filter(|_| is_first);
        faults.extend(missing.map(|index| (folder.clone(), format!("shard {index}/{count} of {run} is missing"))));
    }
    faults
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
