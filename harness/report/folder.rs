//! The folder that a run's reports go to.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Results, cucumber_json, github, html, junit};

pub fn write(results: &Results, folder: &Path) -> Result<()> {
    let files = [
        ("results.json", serde_json::to_string(results)?),
        ("junit.xml", junit::render(results)?),
        ("cucumber.json", cucumber_json::render(results).to_string()),
        ("report.html", html::render(results)?),
        ("summary.md", github::summary(results)),
    ];
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| files.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text)));
    written.with_context(|| format!("the reports cannot be written to {}", folder.display()))
}
