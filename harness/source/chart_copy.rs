//! Gives a chart the dependencies that it lacks, in a copy, so that nothing is written into the user's folder.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use super::context::{Remote, RenderContext, RenderError, copy};
use super::files;
use super::walk::{identity, read_shown};
use crate::objects::{Manifest, Skipped, Subject};
use crate::support::json::{items, scalar, text};

/// A chart that Helm will render.
pub struct Complete {
    pub path: PathBuf,
    /// Some dependency was left out.
    pub is_trimmed: bool,
    _copy: Option<TempDir>,
}

pub fn complete(chart: &Path, context: &mut RenderContext) -> Result<Complete, RenderError> {
    if !chart.is_dir() || lacking(chart, &about(chart)?).is_empty() {
        return Ok(Complete { path: identity(chart), is_trimmed: false, _copy: None });
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("chart");
    let is_trimmed = assemble(chart, &path, context, 0)?;
    Ok(Complete { path, is_trimmed, _copy: Some(folder) })
}

/// Its `Chart.yaml`.
pub fn about(chart: &Path) -> Result<Manifest, RenderError> {
    let documents = read_shown(&chart.join("Chart.yaml"))?;
    documents
        .into_iter()
        .next()
        .filter(|one| one.object.is_object())
        .ok_or(RenderError::Damaged("its Chart.yaml is empty".to_owned()))
}

/// Answers whether any dependency was left out.
fn assemble(chart: &Path, to: &Path, context: &mut RenderContext, depth: usize) -> Result<bool, RenderError> {
    if depth > DEEPEST {
        return Err(RenderError::Damaged(format!("its dependencies nest deeper than {DEEPEST}")));
    }
    copy(chart, to)?;
    let (about, mut left_out, mut is_trimmed) = (about(chart)?, Vec::new(), false);
    for at in lacking(chart, &about) {
        let dependency = &about.object["dependencies"][at];
        let (name, repository) = (text(&dependency["name"]), text(&dependency["repository"]));
        let target = to.join("charts").join(format!("dependency-{at}"));
        if let Some(path) = repository.strip_prefix("file://") {
            context.used_charts.insert(identity(&chart.join(path)));
            is_trimmed |= assemble(&chart.join(path), &target, context, depth + 1)?;
            continue;
        }
        let version = locked_version(chart, name).or(scalar(&dependency["version"]));
        match context.pull(&Remote { repository: repository.to_owned(), name: name.to_owned(), version }) {
            Ok(archive) => copy(&archive, &target.with_extension("tgz"))?,
            Err(error) => {
                let line = Some(about.line_of(&["dependencies", &at.to_string()]));
                let skipped = Skipped { name: name.to_owned(), line, ..Skipped::file(Subject::Chart, &about.file, "") };
                context.skipped.push(error.into_skipped(skipped));
                left_out.push(at);
            }
        }
    }
    let mut trimmed = about.object.clone();
    let kept = items(&about.object["dependencies"]).enumerate().filter(|(at, _)| !left_out.contains(at));
    trimmed["dependencies"] = kept.map(|(_, dependency)| dependency.clone()).collect();
    if !left_out.is_empty() {
        std::fs::write(to.join("Chart.yaml"), trimmed.to_string())?;
    }
    Ok(is_trimmed || !left_out.is_empty())
}

/// The positions of the dependencies that `charts/` has neither as a folder nor as an archive.
fn lacking(chart: &Path, about: &Manifest) -> Vec<usize> {
    let entries = std::fs::read_dir(chart.join("charts")).into_iter().flatten().flatten();
    let present: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    let has = |dependency: &Value| {
        let is_version = |rest: &str| rest.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
        let is_it = |rest: &str| rest.is_empty() || rest.strip_prefix('-').is_some_and(is_version);
        text(&dependency["repository"]).is_empty()
            || present.iter().filter_map(|file| file.strip_prefix(text(&dependency["name"]))).any(is_it)
    };
    items(&about.object["dependencies"])
        .enumerate()
        .filter(|(_, dependency)| !has(dependency))
        .map(|(at, _)| at)
        .collect()
}

fn locked_version(chart: &Path, name: &str) -> Option<String> {
    let lock = files::read(&chart.join("Chart.lock")).ok()?.pop()?;
    scalar(&items(&lock.object["dependencies"]).find(|one| one["name"] == name)?["version"])
}

const DEEPEST: usize = 8;
