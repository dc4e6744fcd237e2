//! The folder that a run's reports go to.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Results, cucumber_json, github, html, junit};
use crate::support::{Problem, Text};

#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    results: &'a Results,
}

/// Version 1 did not say so.
#[derive(Deserialize)]
struct Header {
    version: Option<u32>,
}

/// Removes an earlier run's reports, so that they cannot be taken for those of one that wrote none.
pub fn clear(folder: &Path) -> Result<()> {
    for path in REPORTS.iter().map(|name| folder.join(name)).filter(|path| path.is_file()) {
        std::fs::remove_file(&path)
            .with_context(|| format!("the earlier report {} cannot be removed", path.display()))?;
    }
    Ok(())
}

pub fn write(results: &Results, folder: &Path) -> Result<()> {
    let texts = [
        serde_json::to_string(&Versioned { version: VERSION, results })?,
        junit::render(results)?,
        cucumber_json::render(results).to_string(),
        html::render(results)?,
        github::summary(results),
    ];
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| REPORTS.iter().zip(texts).try_for_each(|(name, text)| std::fs::write(folder.join(name), text)));
    written.with_context(|| format!("the reports cannot be written to {}", folder.display()))
}

pub fn read(folder: &Path) -> Result<Results, Problem> {
    let text = Text::read(&folder.join(REPORTS[0]), 256)?;
    let unreadable = |error: serde_json::Error| text.problem(error.line(), error);
    match serde_json::from_str::<Header>(&text.body).map_err(unreadable)?.version {
        Some(version) if version > VERSION => Err(Problem::new(
            &text.name,
            format!("this is version {version} of the format, and this lblab reads up to {VERSION}"),
        )),
        _ => serde_json::from_str(&text.body).map_err(unreadable),
    }
}

const VERSION: u32 = 2;
const REPORTS: [&str; 5] = ["results.json", "junit.xml", "cucumber.json", "report.html", "summary.md"];
