//! One page that needs no network and no script.

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use super::chart::Chart;
use super::diagram::Diagram;
use super::{Results, ScenarioResult, Status};

pub fn render(results: &Results) -> anyhow::Result<String> {
    let scenario = |outcome: &ScenarioResult| {
        let paths: Vec<String> = outcome.traffic.paths.iter().map(ToString::to_string).collect();
        let why_not_run = (outcome.status == Status::NotRun).then(|| results.why_not_run(outcome));
        let (diagram, chart) = (Diagram::of(outcome), Chart::of(outcome));
        json!({"outcome": outcome, "diagram": diagram, "chart": chart, "paths": paths, "whyNotRun": why_not_run})
    };
    let mut features = results.by_feature();
    features.sort_by_key(|scenarios| scenarios.iter().all(|outcome| outcome.status != Status::Failed));
    let features: Vec<Vec<Value>> =
        features.into_iter().map(|scenarios| scenarios.into_iter().map(scenario).collect()).collect();
    let is_green = results.count(Status::Passed) == results.scenarios.len() && results.lab_error.is_none();
    let notes: Vec<Value> = results.notes().iter().map(|(text, names)| json!({"text": text, "names": names})).collect();
    let page = json!({
        "summary": results.to_string(), "isGreen": is_green, "lab_error": results.lab_error, "features": features,
        "notes": notes,
    });
    // The name's extension is what turns escaping on.
    Ok(Environment::new().render_named_str("report.html", include_str!("report.html"), Serde(&page))?)
}
