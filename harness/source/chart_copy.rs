//! A private copy of a chart, with the dependencies that it lacks. Helm would follow the chart's links anywhere, and
//! would write its dependencies into the user's folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::access::Access;
use super::context::RenderContext;
use super::error::RenderError;
use super::paths::{identity, shown};
use super::remote::Remote;
use super::scratch::{MOST_MIB, Scratch};
use super::{archive, files};
use crate::objects::{Clues, Gap, Manifest, Subject, edge};
use crate::support::json::{items, scalar, text};
use crate::support::{Text, has_extension, read_limited};

#[derive(Clone)]
pub enum Chart {
    /// A folder or an archive.
    Local(PathBuf),
    Pulled {
        name: String,
        version: Option<String>,
        archive: Arc<[u8]>,
    },
}

pub struct ChartCopy {
    pub path: PathBuf,
    /// Some dependency was left out.
    pub is_trimmed: bool,
    pub(super) scratch: Scratch,
}

impl Chart {
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Local(path) if path.is_dir() => Some(path),
            _ => None,
        }
    }

    /// As a report names it.
    pub fn name(&self) -> String {
        match self {
            Self::Local(path) => shown(path),
            Self::Pulled { name, .. } => name.clone(),
        }
    }

    /// The same for any two that render alike.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Local(path) => identity(path).display().to_string(),
            Self::Pulled { name, version, .. } => format!("{name} {version:?}"),
        }
    }

    /// Adds what a local chart's own files show, without rendering it.
    pub(super) fn add_clues(&self, clues: &mut Clues, access: &Access) {
        let Some(folder) = self.folder().filter(|folder| access.allow(folder).is_ok()) else { return };
        clues.sources.extend(identity(folder).file_name().map(|name| name.display().to_string()));
        if let Ok(about) = about(folder, access) {
            let charts = items(&about.object["dependencies"]).chain([&about.object]);
            clues.sources.extend(charts.map(|chart| text(&chart["name"]).to_owned()));
        }
        let defaults = files::read(&folder.join("values.yaml"), access).unwrap_or_default();
        clues.values.splice(..0, defaults.into_iter().map(|document| document.object));
        let templates = WalkDir::new(folder.join("templates")).into_iter().flatten().map(DirEntry::into_path);
        let templates =
            templates.filter(|file| has_extension(file, &Manifest::EXTENSIONS) && access.allow(file).is_ok());
        for Text { body, .. } in templates.filter_map(|file| Text::read(&file, 1).ok()) {
            let (is_route, is_optional) = (edge::is_route_template(&body), body.contains(".enabled"));
            clues.has_edge |= edge::is_edge_template(&body) || (is_route && !is_optional);
            clues.has_optional_route |= is_route;
        }
    }
}

impl ChartCopy {
    pub fn of(chart: &Chart, context: &mut RenderContext) -> Result<Self, RenderError> {
        let scratch = Scratch::new()?;
        let place = Path::new(if chart.folder().is_some() { "chart" } else { "chart.tgz" });
        let is_trimmed = assemble(chart, place, &scratch, context, 0)?;
        Ok(Self { path: scratch.path().join(place), is_trimmed, scratch })
    }

    /// Gives the copy another `values.yaml`.
    pub(super) fn replace_defaults(&mut self, values: &Value) -> Result<(), RenderError> {
        let folder = Path::new("chart");
        if self.path.is_file() {
            for (path, contents) in archive::files(&std::fs::read(&self.path)?)? {
                self.scratch.write(folder.join(path), contents)?;
            }
            self.path = self.scratch.path().join(folder);
        }
        self.scratch.write(folder.join("values.yaml"), values.to_string())?;
        Ok(())
    }
}

/// Whether a chart of a suite has dependencies that are not in its `charts` folder.
pub fn lacks_dependencies(chart: &Path) -> Result<bool, RenderError> {
    Ok(chart.is_dir() && !lacking(chart, &about(chart, &Access::Trusted)?).is_empty())
}

/// The `Chart.yaml` of a chart's folder.
pub fn about(folder: &Path, access: &Access) -> Result<Manifest, RenderError> {
    let first = files::read_shown(&folder.join("Chart.yaml"), access)?.into_iter().next();
    first.filter(|one| one.object.is_object()).ok_or(RenderError::Damaged("its Chart.yaml is empty".to_owned()))
}

/// Answers whether any dependency was left out.
fn assemble(
    chart: &Chart,
    to: &Path,
    scratch: &Scratch,
    context: &mut RenderContext,
    depth: usize,
) -> Result<bool, RenderError> {
    if depth > DEEPEST {
        return Err(RenderError::Damaged(format!("its dependencies nest deeper than {DEEPEST}")));
    }
    match chart {
        Chart::Local(path) => copy(path, to, scratch, &context.access)?,
        Chart::Pulled { archive, .. } => drop(scratch.write(to, archive)?),
    }
    let Some(folder) = chart.folder() else { return Ok(false) };
    let (about, mut left_out, mut is_trimmed) = (about(folder, &context.access)?, Vec::new(), false);
    for at in lacking(folder, &about) {
        let dependency = &about.object["dependencies"][at];
        let (name, repository) = (text(&dependency["name"]), text(&dependency["repository"]));
        let target = to.join("charts").join(format!("dependency-{at}"));
        if let Some(path) = repository.strip_prefix("file://") {
            is_trimmed |= assemble(&context.use_chart(&folder.join(path)), &target, scratch, context, depth + 1)?;
            continue;
        }
        let version = locked_version(folder, name, &context.access).or(scalar(&dependency["version"]));
        let remote = Remote { repository: repository.to_owned(), name: name.to_owned(), version };
        let (name, line) =
            (dependency["alias"].as_str().unwrap_or(name), about.line_of(&["dependencies", &at.to_string()]));
        let gap = || Gap { name: name.to_owned(), line: Some(line), ..Gap::file(Subject::Chart, &about.file, "") };
        let pull = |context: &mut RenderContext| {
            context.clues.condition = scalar(&dependency["condition"]);
            context.pull(&remote)
        };
        match context.attempt(gap, pull) {
            Some(pulled) => {
                is_trimmed |= assemble(&pulled, &target.with_extension("tgz"), scratch, context, depth + 1)?
            }
            None => left_out.push(at),
        }
    }
    if !left_out.is_empty() {
        let mut trimmed = about.object.clone();
        let kept = items(&about.object["dependencies"]).enumerate().filter(|(at, _)| !left_out.contains(at));
        trimmed["dependencies"] = kept.map(|(_, dependency)| dependency.clone()).collect();
        scratch.write(to.join("Chart.yaml"), trimmed.to_string())?;
    }
    Ok(is_trimmed || !left_out.is_empty())
}

/// Copies a file, or a folder with all that it holds. The copy has no links.
fn copy(from: &Path, to: &Path, scratch: &Scratch, access: &Access) -> Result<(), RenderError> {
    access.allow(from)?;
    let ignored = ignored_names(from, access);
    let is_wanted = |entry: &DirEntry| {
        let below = entry.path().strip_prefix(from).unwrap_or(entry.path());
        let is_named = |name: &String| entry.file_name() == name.as_str() || below == Path::new(name);
        entry.depth() == 0 || !(entry.file_name().eq_ignore_ascii_case(".git") || ignored.iter().any(is_named))
    };
    for entry in WalkDir::new(from).follow_links(true).into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(std::io::Error::from)?;
        if entry.path_is_symlink() {
            access.allow(entry.path())?;
        }
        if entry.file_type().is_file() {
            let target: PathBuf = to.iter().chain(entry.path().strip_prefix(from).unwrap_or(Path::new(""))).collect();
            scratch.write(target, read_limited(entry.path(), MOST_MIB as u64)?)?;
        } else {
            scratch.count(0)?;
        }
    }
    Ok(())
}

/// The lines of `.helmignore` that are plain names, such as `.venv/`. Helm applies the patterns to the copy.
fn ignored_names(chart: &Path, access: &Access) -> Vec<String> {
    let path = chart.join(".helmignore");
    let rules = access.allow(&path).and_then(|()| Text::read(&path, 1)).map(|text| text.body).unwrap_or_default();
    let lines = rules.lines().map(str::trim).filter(|_| !rules.contains('!'));
    lines.map(|line| line.trim_end_matches('/').to_owned()).filter(|name| !name.is_empty()).collect()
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

fn locked_version(chart: &Path, name: &str, access: &Access) -> Option<String> {
    let lock = files::read(&chart.join("Chart.lock"), access).ok()?.pop()?;
    scalar(&items(&lock.object["dependencies"]).find(|one| one["name"] == name)?["version"])
}

const DEEPEST: usize = 8;
