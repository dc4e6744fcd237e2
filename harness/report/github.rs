//! A job summary and annotations for GitHub Actions.

use super::{Results, Status};

pub fn summary(results: &Results) -> String {
    let mut summary = format!("### lblab: {results}\n\n");
    results.lab_error.iter().for_each(|lab_error| summary += &format!("{}\n\n", as_text(lab_error)));
    summary += "| Feature | Passed | Failed | Not run |\n|---|--:|--:|--:|\n";
    for scenarios in results.by_feature() {
        let [passed, failed, not_run] = [Status::Passed, Status::Failed, Status::NotRun]
            .map(|status| scenarios.iter().filter(|one| one.status == status).count());
        summary += &format!("| {} | {passed} | {failed} | {not_run} |\n", as_text(&scenarios[0].feature));
    }
    for outcome in results.scenarios.iter().filter(|outcome| outcome.status == Status::Failed) {
        let indented: String = outcome.failure().lines().map(|line| format!("    {line}\n")).collect();
        summary += &format!("\n#### {}\n\n{indented}", as_text(&outcome.name));
    }
    summary
}

/// Commands that make GitHub Actions mark each failed step's line.
pub fn annotations(results: &Results) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let failed = results.scenarios.iter().filter(|outcome| outcome.status == Status::Failed);
    failed
        .map(|outcome| (outcome, outcome.failed_step().map_or(outcome.line, |step| step.line)))
        .map(|(outcome, line)| {
            format!(
                "::error file={},line={line},title={}::{}\n",
                property(&outcome.file),
                property(&outcome.name),
                data(&outcome.failure())
            )
        })
        .collect()
}

/// Markdown lets a backslash disarm any ASCII punctuation.
fn as_text(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_ascii_punctuation() { format!("\\{c}") } else { c.to_string().replace('\n', " ") })
        .collect()
}
