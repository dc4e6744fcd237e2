//! Annotations for GitHub Actions.

use super::{Results, Status};
use crate::check::Reports;
use crate::objects::Subject;
use crate::provider::Severity;
use crate::support::output::Annotation;

/// Commands that make GitHub Actions mark each failed step's line.
pub fn annotations(results: &Results) -> Vec<Annotation> {
    let failed = results.scenarios.iter().filter(|outcome| outcome.status == Status::Failed);
    failed
        .map(|outcome| (outcome, outcome.failed_step().map_or(outcome.line, |step| step.line)))
        .map(|(outcome, line)| annotation("error", &outcome.file, line, &outcome.name, &outcome.failure()))
        .collect()
}

/// The same for each finding of `lblab check`, and for what it left out. An unchanged finding gets none.
pub fn check_annotations(reports: &Reports, is_verbose: bool) -> Vec<Annotation> {
    let mut annotations = Vec::new();
    for report in &reports.0 {
        for finding in report.findings().filter(|finding| !finding.is_unchanged()) {
            let level = if finding.severity == Severity::Error { "error" } else { "warning" };
            let message = report.with_name(finding.message());
            annotations.push(annotation(level, &finding.file, finding.line, &finding.code.to_string(), &message));
        }
        for finding in &report.waived {
            let (title, reason) = (format!("waived {}", finding.code), finding.waiver.as_deref().unwrap_or_default());
            annotations.push(annotation("notice", &finding.file, finding.line, &title, reason));
        }
        for gap in report.skipped.iter().filter(|gap| is_verbose || gap.subject != Subject::File) {
            let level = if gap.subject == Subject::Damaged || gap.is_open_in_edge() { "error" } else { "notice" };
            let message = report.with_name(gap.message());
            annotations.push(annotation(level, &gap.file, gap.line.unwrap_or(1), "not checked", &message));
        }
    }
    annotations
}

fn annotation(level: &'static str, file: &str, line: usize, title: &str, message: &str) -> Annotation {
    let file = file.trim_start_matches("./").to_owned();
    Annotation { level, file, line, title: title.to_owned(), message: message.to_owned() }
}
