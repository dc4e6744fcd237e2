//! Cucumber's classic JSON, which reporting tools read. It fits `cucumber-ruby.json` of cucumber-json-schema.

use serde_json::{Value, json};

use super::{Results, ScenarioResult, Status, StepResult};

pub fn render(results: &Results) -> Value {
    let feature = |scenarios: Vec<&ScenarioResult>| {
        let ScenarioResult { file, feature, .. } = scenarios[0];
        let elements: Vec<Value> = scenarios.iter().copied().map(scenario).collect();
        json!({
            "uri": file, "id": file, "keyword": "Feature", "name": feature, "line": 1, "description": "",
            "elements": elements,
        })
    };
    results.by_feature().into_iter().map(feature).collect()
}

fn scenario(outcome: &ScenarioResult) -> Value {
    // Readers judge a scenario by its steps and hooks, so a failure after the last step is a hook's.
    let after = (outcome.status == Status::Failed && outcome.failed_step().is_none())
        .then(|| json!({"match": {}, "result": {"status": "failed", "error_message": outcome.failure()}}));
    json!({
        "after": after.as_slice(),
        "id": format!("{};{}", outcome.file, outcome.line),
        "type": "scenario", "keyword": "Scenario", "name": outcome.name, "line": outcome.line,
        "description": outcome.notes.join("\n"),
        "tags": outcome.tags.iter().map(|tag| json!({"name": format!("@{tag}"), "line": outcome.line})).collect::<Vec<_>>(),
        "steps": outcome.steps.iter().map(step).collect::<Vec<_>>(),
    })
}

fn step(step: &StepResult) -> Value {
    let status = match step.status {
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::NotRun => "skipped",
    };
    let mut result = json!({"status": status, "duration": step.duration_ms * 1_000_000});
    step.error.iter().for_each(|error| result["error_message"] = error.as_str().into());
    let mut rendered =
        json!({"keyword": format!("{} ", step.keyword), "name": step.text, "line": step.line, "result": result});
    if !step.rows.is_empty() {
        rendered["rows"] = step.rows.iter().map(|cells| json!({"cells": cells})).collect();
    }
    step.doc_string.iter().for_each(|text| rendered["doc_string"] = json!({"value": text, "line": step.line + 1}));
    rendered
}
