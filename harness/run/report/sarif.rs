//! The report of `lblab check` in SARIF 2.1.0, which code scanning reads.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::check::{Comparison, Reports};
use crate::objects::{Gap, Subject, waiver};

/// GitHub shows only results, and makes an alert of a suppressed one too. So what fails the check is a result, and
/// what is waived or fixed is a notification.
pub fn log(reports: &Reports) -> Value {
    let (mut results, mut notifications) = (Vec::new(), Vec::new());
    for report in &reports.0 {
        for finding in report.findings() {
            let mut entry = entry(
                &finding.severity.to_string(),
                &report.with_name(finding.message()),
                &finding.file,
                Some(finding.line),
            );
            finding.baseline.iter().for_each(|baseline| entry["baselineState"] = baseline.to_string().into());
            results.push(result(&finding.code.to_string(), entry));
        }
        for finding in &report.fixed {
            let text = format!("{} is fixed: {}", finding.code, finding.cause);
            notifications.push(entry("note", &report.with_name(text), &finding.file, Some(finding.line)));
        }
        for finding in &report.waived {
            let text = format!("{} is waived: {}", finding.code, finding.waiver.as_deref().unwrap_or_default());
            notifications.push(entry("note", &report.with_name(text), &finding.file, Some(finding.line)));
        }
        for gap in &report.skipped {
            let entry = entry(level(gap), &report.with_name(gap.message()), &gap.file, gap.line);
            results.extend((level(gap) == "error").then(|| result(waiver::GAP, entry.clone())));
            notifications.push(entry);
        }
    }
    let codes: BTreeSet<&str> = results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "lblab", "version": env!("CARGO_PKG_VERSION"),
                "rules": codes.into_iter().map(rule).collect::<Vec<_>>(),
            }},
            // GitHub drops the whole upload of a run that was not successful. The exit code tells the verdict.
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
            "results": results,
        }],
    })
}

/// Every result has a `baselineState`. A gap counts as new, since it fails the check whenever it came.
pub fn comparison_log(comparison: &Comparison) -> Value {
    let mut log = log(&comparison.reports);
    for result in log["runs"][0]["results"].as_array_mut().into_iter().flatten() {
        if result["baselineState"].is_null() {
            result["baselineState"] = "new".into();
        }
    }
    log
}

/// GitHub asks for all three texts.
fn rule(code: &str) -> Value {
    let name = code.replace('-', " ");
    json!({
        "id": code,
        "shortDescription": {"text": name},
        "fullDescription": {"text": format!("lblab check: {name}")},
        "help": {"text": format!("The alert gives the cause. docs/findings.md of lblab explains {code}, and how to \
                                  waive it.")},
    })
}

fn result(code: &str, mut entry: Value) -> Value {
    entry["ruleId"] = code.into();
    entry
}

fn entry(level: &str, text: &str, file: &str, line: Option<usize>) -> Value {
    json!({"level": level, "message": message(text), "locations": [location(file, line)]})
}

fn level(gap: &Gap) -> &'static str {
    match gap.subject {
        _ if gap.subject == Subject::Damaged || gap.is_open_in_edge() => "error",
        _ if gap.subject == Subject::File || gap.waiver.is_some() => "note",
        _ => "warning",
    }
}

/// Square brackets would make a link of a user's text.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn location(file: &str, line: Option<usize>) -> Value {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file.trim_start_matches("./"), ESCAPED));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1).max(1)}}})
}
