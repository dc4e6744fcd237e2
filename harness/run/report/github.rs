//! A job summary and annotations for GitHub Actions.

use super::{Results, Status};
use crate::check::Reports;
use crate::objects::Subject;
use crate::provider::Severity;
use crate::support::output::Annotation;

pub fn summary(results: &Results) -> String {
    let mut summary = format!("### lblab: {results}\n\n");
    results.lab_error.iter().for_each(|lab_error| summary += &format!("{}\n\n", as_text(lab_error)));
    summary += "| Feature | Passed | Failed | Not run |\n|---|--:|--:|--:|\n";
    for scenarios in results.by_feature() {
        let [passed, failed, not_run] = [Status::Passed, Status::Failed, Status::NotRun]
            .map(|status| scenarios.iter().filter(|one| one.status == status).count());
        summary += &format!("| {} | {passed} | {failed} | {not_run} |\n", as_text(&scenarios[0].feature));
    }
    for outcome in &results.scenarios {
        match outcome.status {
            Status::Failed => summary += &section(&outcome.name, &outcome.failure()),
            Status::NotRun if !outcome.explanation.is_empty() => {
                summary += &section(&format!("Not run: {}", outcome.name), &results.why_not_run(outcome));
            }
            Status::NotRun | Status::Passed => {}
        }
    }
    let notes: String =
        results.notes().iter().map(|(note, names)| format!("{note}\n  in: {}\n", names.join("; "))).collect();
    if !notes.is_empty() {
        summary += &section("What was not real and other notes", &notes);
    }
    summary
}

fn section(title: &str, text: &str) -> String {
    let indented: String = text.split_terminator(['\n', '\r']).map(|line| format!("    {line}\n")).collect();
    format!("\n#### {}\n\n{indented}", as_text(title))
}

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

/// Markdown lets a backslash disarm any ASCII punctuation.
fn as_text(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.to_string().replace('\n', " ") })
        .collect()
}
