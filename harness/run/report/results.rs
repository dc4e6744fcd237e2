//! What became of each scenario. `results.json` holds this and its version, so that shards can be merged.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::coverage::RunRecord;
use crate::provider::Provider;
use crate::run::scenario::losses::Losses;
use crate::run::scenario::timeline::Timeline;
use crate::run::scenario::traffic_report::TrafficReport;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    /// One, or after a merge several. A file of version 1 has none.
    #[serde(default)]
    pub runs: Vec<RunRecord>,
    pub scenarios: Vec<ScenarioResult>,
    /// Why the run ended early, if it did.
    #[serde(rename = "trouble")]
    pub lab_error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScenarioResult {
    pub feature: String,
    pub file: String,
    pub line: usize,
    pub name: String,
    pub tags: Vec<String>,
    pub provider: Option<Provider>,
    pub needs_cluster: bool,
    pub status: Status,
    pub started_ms: u64,
    pub duration_ms: u64,
    /// For its turn at the shared names. No duration includes it.
    pub waited_ms: u64,
    pub steps: Vec<StepResult>,
    pub explanation: Vec<String>,
    /// After a failure in a lab, the broken hops of its hosts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnosis: Vec<String>,
    pub notes: Vec<String>,
    /// A folder, relative to the reports.
    pub evidence: Option<String>,
    #[serde(rename = "picture")]
    pub traffic: TrafficReport,
    /// After a failure, the steady requests that were lost since counting last started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub losses: Option<Losses>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StepResult {
    pub keyword: String,
    pub text: String,
    pub line: usize,
    pub rows: Vec<Vec<String>>,
    pub doc_string: Option<String>,
    pub status: Status,
    pub duration_ms: u64,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    #[default]
    NotRun,
}

impl Results {
    pub fn count(&self, status: Status) -> usize {
        self.scenarios.iter().filter(|outcome| outcome.status == status).count()
    }

    /// Scenarios in their order, grouped by feature file.
    pub(super) fn by_feature(&self) -> Vec<Vec<&ScenarioResult>> {
        let mut groups: Vec<Vec<&ScenarioResult>> = Vec::new();
        for outcome in &self.scenarios {
            match groups.iter_mut().rfind(|group| group[0].file == outcome.file) {
                Some(group) => group.push(outcome),
                None => groups.push(vec![outcome]),
            }
        }
        groups
    }

    /// Each note once, with the names of the scenarios that have it.
    pub(super) fn notes(&self) -> BTreeMap<&str, Vec<&str>> {
        let mut notes = BTreeMap::<_, Vec<_>>::new();
        for outcome in &self.scenarios {
            outcome.notes.iter().for_each(|note| notes.entry(note.as_str()).or_default().push(outcome.name.as_str()));
        }
        notes
    }

    pub fn why_not_run(&self, outcome: &ScenarioResult) -> String {
        outcome
            .explanation
            .first()
            .or(self.lab_error.as_ref())
            .cloned()
            .unwrap_or_else(|| "the run was stopped".to_owned())
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed", self.count(Status::Passed), self.count(Status::Failed))?;
        match self.count(Status::NotRun) {
            0 => Ok(()),
            count => write!(f, ", {count} not run"),
        }
    }
}

impl ScenarioResult {
    pub fn failed_step(&self) -> Option<&StepResult> {
        self.steps.iter().find(|step| step.status == Status::Failed)
    }

    /// The failed step, its error, and what the lab saw.
    pub fn failure(&self) -> String {
        let step = self.failed_step().into_iter().flat_map(|step| {
            let line = format!("{}:{}: {} {}", self.file, step.line, step.keyword, step.text);
            [line].into_iter().chain(self.diagnosis.clone()).chain(step.error.clone())
        });
        step.chain(self.explanation.clone())
            .chain(self.evidence.iter().map(|folder| format!("evidence: {folder}")))
            .collect::<Vec<_>>()
            .join("\n")
    }
}
