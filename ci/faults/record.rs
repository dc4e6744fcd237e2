//! A fault with its two verdicts and its dump. A recording has one such record a line.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fault::Fault;
use crate::judge::{self, Dump, Verdict};

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub fault: Fault,
    pub judge: Verdict,
    pub lblab: Status,
    pub dump: Dump,
}

/// lblab's verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", content = "reason", rename_all = "kebab-case")]
pub enum Status {
    Passed,
    /// At this step.
    Failed(String),
    None(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Agrees,
    Differs,
    NoVerdict,
}

/// Joins the judge's findings with lblab's results, and keeps each record for later runs of the seed.
pub fn save_all(folder: &Path, report: &Path, faults: &[&Fault]) -> Result<()> {
    let results = fs::read(report.join("results.json")).context("the run has left no results")?;
    let results: Value = serde_json::from_slice(&results)?;
    for fault in faults {
        let scenario = items(&results["scenarios"]).find(|scenario| scenario["name"] == fault.id());
        let lblab = Status::of(scenario.with_context(|| format!("the results lack {}", fault.id()))?);
        let (judge, dump) = judge::findings(folder, fault);
        let record = Record { fault: Fault::clone(fault), judge, lblab, dump };
        fs::write(Record::file(folder, fault), serde_json::to_vec(&record)?)?;
    }
    Ok(())
}

/// Those that have both verdicts, as JSON lines.
pub fn recording(records: &[Record]) -> Result<String> {
    let judged = records.iter().filter(|record| record.comparison() != Comparison::NoVerdict);
    judged.map(|record| Ok(serde_json::to_string(record)? + "\n")).collect()
}

impl Record {
    /// A fault that has not run, or whose stack has changed since, has no verdicts.
    pub fn load(folder: &Path, fault: &Fault) -> Self {
        let saved = fs::read(Self::file(folder, fault)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        saved.filter(|record: &Self| record.fault == *fault).unwrap_or_else(|| Self {
            fault: fault.clone(),
            judge: Verdict::None("it has not run".to_owned()),
            lblab: Status::None("it has not run".to_owned()),
            dump: Dump::default(),
        })
    }

    pub fn comparison(&self) -> Comparison {
        match (&self.lblab, &self.judge) {
            (Status::None(_), _) | (_, Verdict::None(_)) => Comparison::NoVerdict,
            (Status::Passed, Verdict::Sound) | (Status::Failed(_), Verdict::Broken(_)) => Comparison::Agrees,
            // A later failure would mean that lblab has applied what the API server refuses.
            (Status::Failed(step), Verdict::Refused(_)) if step == APPLY => Comparison::Agrees,
            _ => Comparison::Differs,
        }
    }

    fn file(folder: &Path, fault: &Fault) -> PathBuf {
        judge::folder_of(folder, &fault.id()).join("record.json")
    }
}

impl Status {
    /// From a scenario of `results.json`.
    fn of(scenario: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let is_judges = |step: &Value| text(&step["text"]).starts_with(judge::PHRASE_START);
        let was_sound = items(&scenario["steps"]).any(|step| is_judges(step) && step["status"] == "passed");
        let failed = items(&scenario["steps"]).find(|step| step["status"] == "failed");
        match (scenario["status"].as_str(), failed) {
            (Some("passed"), _) => Self::Passed,
            (Some("failed"), Some(step)) if was_sound => Self::Failed(text(&step["text"])),
            (Some("failed"), Some(step)) => Self::None(format!("the sound stack failed: {}", text(&step["error"]))),
            _ => Self::None(scenario["explanation"][0].as_str().unwrap_or("the run has ended early").to_owned()),
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

const APPLY: &str = "I apply:";

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;
    use crate::stack::Stack;

    pub fn record(lblab: Status, judge: Verdict) -> Record {
        let fault = crate::fault::draw(&Stack::all().unwrap(), 1, 1).unwrap().remove(0);
        Record { fault, judge, lblab, dump: Dump::default() }
    }

    #[test]
    fn only_a_failure_after_the_edit_is_a_verdict() {
        let status = |status: &str, [judges, apply]: [&str; 2]| {
            let steps = json!([{"text": judge::PHRASE_START, "status": judges}, {"text": APPLY, "status": apply}]);
            Status::of(&json!({"status": status, "steps": steps}))
        };
        assert_eq!(status("passed", ["passed", "passed"]), Status::Passed);
        assert_eq!(status("failed", ["passed", "failed"]), Status::Failed(APPLY.to_owned()));
        assert!(matches!(status("failed", ["failed", "not-run"]), Status::None(_)));
        assert!(matches!(status("failed", ["passed", "passed"]), Status::None(_)));
        assert!(matches!(status("not-run", ["passed", "not-run"]), Status::None(_)));
    }

    #[test]
    fn a_refused_object_must_fail_where_it_is_applied() {
        let compared = |lblab| record(lblab, Verdict::Refused(String::new())).comparison();
        assert_eq!(compared(Status::Failed(APPLY.to_owned())), Comparison::Agrees);
        assert_eq!(compared(Status::Failed("a later step".to_owned())), Comparison::Differs);
        assert_eq!(compared(Status::Passed), Comparison::Differs);
    }

    #[test]
    fn the_recordings_parse_and_are_redacted() {
        let files = fs::read_dir(crate::home().join("../../tests/faults")).unwrap().map(|entry| entry.unwrap().path());
        let text: String = files.map(|file| fs::read_to_string(file).unwrap()).collect();
        assert!(!text.is_empty());
        for line in text.lines() {
            let Record { fault, dump, .. } = serde_json::from_str(line).unwrap();
            assert!(dump.objects.iter().any(|object| object["kind"] == fault.object["kind"]), "{fault}");
            let secrets = dump.objects.iter().filter_map(|object| object["data"].as_object());
            assert!(secrets.flat_map(|data| data.values()).all(|value| value == ""), "{fault}");
            // The second is the start of any PEM block in base64.
            for unwanted in ["-----BEGIN", "LS0tLS1CRUdJTi", "managedFields", "/judge/"] {
                assert!(!line.contains(unwanted), "{fault} has {unwanted}");
            }
        }
    }
}
