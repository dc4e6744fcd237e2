//! JUnit XML that fits `junit-10.xsd` of Jenkins' xUnit plugin.
//!
//! A case's name has no line number, so an edit above it does not rename it.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Results, ScenarioResult, Status};

pub fn render(results: &Results) -> anyhow::Result<String> {
    let mut report = Report::new("lblab");
    for scenarios in results.by_feature() {
        let mut suite = TestSuite::new(&scenarios[0].feature);
        suite.add_test_cases(scenarios.into_iter().map(|outcome| case(results, outcome)));
        report.add_test_suite(suite);
    }
    // Every scenario may have passed before the lab failed, and the run has not.
    if let Some(cause) = results.lab_error.as_ref().filter(|_| results.count(Status::NotRun) == 0) {
        let mut suite = TestSuite::new("lblab");
        suite.add_test_case(TestCase::new("The lab", unsuccessful(NonSuccessKind::Error, cause.clone())));
        report.add_test_suite(suite);
    }
    // quick-junit always counts skipped cases on the root, where the schema has no such attribute. lblab skips none.
    let xml = report.to_string()?.replacen(r#" skipped="0""#, "", 1);
    // XML has no way to write these two, and quick-junit takes out only control characters.
    Ok(xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

fn case(results: &Results, outcome: &ScenarioResult) -> TestCase {
    let status = match outcome.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => unsuccessful(NonSuccessKind::Failure, outcome.failure()),
        // Not skipped, which most readers of JUnit count as fine.
        Status::NotRun => unsuccessful(NonSuccessKind::Error, results.why_not_run(outcome)),
    };
    let mut case = TestCase::new(&outcome.name, status);
    case.set_classname(&outcome.file).set_time(Duration::from_millis(outcome.duration_ms));
    // The schema allows a case no properties.
    case.extra.insert("group".into(), if outcome.needs_cluster { "cluster" } else { "loopback" }.into());
    if !outcome.notes.is_empty() {
        case.set_system_out(outcome.notes.join("\n"));
    }
    case
}

fn unsuccessful(kind: NonSuccessKind, text: String) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(text.lines().next().unwrap_or_default()).set_description(text.as_str());
    status
}
