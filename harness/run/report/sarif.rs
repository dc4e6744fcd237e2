//! The report of `lblab check` in SARIF 2.1.0, which code scanning reads.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::check::{Located, Report};
use crate::objects::{Gap, Subject};

pub fn log(report: &Report) -> Value {
    let findings: Vec<&Located> = report.findings().chain(&report.waived).collect();
    let mut codes: Vec<String> = findings.iter().map(|finding| finding.code.to_string()).collect();
    codes.sort();
    codes.dedup();
    let rule = |code: &String| json!({"id": code, "shortDescription": {"text": code.replace('-', " ")}});
    let is_whole = report.skipped.iter().all(|skipped| skipped.subject != Subject::Damaged);
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "lblab", "version": env!("CARGO_PKG_VERSION"),
                "rules": codes.iter().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": is_whole && report.has_judged(),
                "toolExecutionNotifications": report.skipped.iter().map(notification).collect::<Vec<_>>(),
            }],
            "results": findings.into_iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Located) -> Value {
    let suppression = |reason: &String| json!({"kind": "inSource", "justification": reason});
    json!({
        "ruleId": finding.code,
        "level": finding.severity,
        "message": message(&finding.message()),
        "locations": [location(&finding.file, Some(finding.line))],
        "suppressions": finding.waiver.iter().map(suppression).collect::<Vec<_>>(),
    })
}

fn notification(skipped: &Gap) -> Value {
    let level = match skipped.subject {
        Subject::Damaged => "error",
        Subject::File => "note",
        _ => "warning",
    };
    let locations = [location(&skipped.file, skipped.line)];
    json!({"level": level, "message": message(&skipped.message()), "locations": locations})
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
