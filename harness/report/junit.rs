//! JUnit XML. A case's name has no line number, so an edit above it does not rename it.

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
    Ok(report.to_string()?)
}

fn case(results: &Results, outcome: &ScenarioResult) -> TestCase {
    let unsuccessful = |kind: NonSuccessKind, text: String| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(text.lines().next().unwrap_or_default()).set_description(text.as_str());
        status
    };
    let status = match outcome.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => unsuccessful(NonSuccessKind::Failure, outcome.failure()),
        // Not skipped, which most readers of JUnit count as fine.
        Status::NotRun => unsuccessful(NonSuccessKind::Error, results.why_not_run(outcome)),
    };
    let mut case = TestCase::new(&outcome.name, status);
    case.set_classname(&outcome.file).set_time(Duration::from_millis(outcome.duration_ms));
    case.add_property(("runs-on", if outcome.needs_cluster { "cluster" } else { "loopback" }));
    case
}
