//! A line for each scenario as it ends, and on a terminal a progress bar below them.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::{ScenarioResult, Status};
use crate::support::output::say;

pub struct Console(ProgressBar);

impl Console {
    pub fn new(scenarios: usize) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {pos}/{len} {wide_bar} {elapsed}").expect("it is a constant");
        let bar = ProgressBar::new(scenarios as u64).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self(bar)
    }

    pub fn tell(&self, line: &str) {
        self.0.suspend(|| say(line));
    }

    pub fn show(&self, outcome: &ScenarioResult) {
        self.0.inc(1);
        let (verdict, details) = match outcome.status {
            Status::Passed => ("pass", outcome.notes.join("\n")),
            Status::Failed => {
                ("FAIL", [outcome.failure()].into_iter().chain(outcome.notes.clone()).collect::<Vec<_>>().join("\n"))
            }
            Status::NotRun => return,
        };
        let details: String = details.lines().map(|line| format!("\n     | {line}")).collect();
        self.tell(&format!(
            "{verdict} {:>6.1}s  {}: {}{details}",
            outcome.duration_ms as f64 / 1000.0,
            outcome.feature,
            outcome.name
        ));
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }
}
