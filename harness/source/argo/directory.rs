//! A source that is a folder of plain manifests.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobMatcher};
use walkdir::WalkDir;

use super::source::Source;
use crate::objects::Manifest;
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::files::LIMIT_MIB;
use crate::source::paths::{identity, is_chart, shown};
use crate::source::{file, files, kustomize};
use crate::support::Text;

pub fn read(source: &Source, folder: &Path, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
    let options = &source.value()["directory"];
    let (include, exclude) = (pattern(options["include"].as_str())?, pattern(options["exclude"].as_str())?);
    let (mut objects, is_recursive) = (Vec::new(), options["recurse"] == true);
    context.excluded.extend((!is_recursive).then(|| identity(folder)));
    for path in files_in(folder, if is_recursive { usize::MAX } else { 1 })? {
        let below = path.strip_prefix(folder).unwrap_or(&path);
        if exclude.as_ref().is_some_and(|it| it.is_match(below))
            || include.as_ref().is_some_and(|it| !it.is_match(below))
        {
            context.excluded.insert(identity(&path));
            continue;
        }
        context.access.allow(&path)?;
        context.used.insert(identity(&path));
        if path.extension().is_some_and(|end| end == "jsonnet") {
            context.clues.has_edge = true;
            return Err(RenderError::MissingInput(format!("lblab does not evaluate {}", shown(&path))));
        }
        let read = objects_of(&path)?;
        context.clues.add_objects(&read);
        objects.extend(read);
    }
    Ok(objects)
}

/// The folder's own files tell what the plugin is likely to make.
pub fn refuse_plugin(source: &Source, folder: &Path, context: &mut RenderContext) -> RenderError {
    if is_chart(folder) {
        context.use_chart(folder);
    }
    context.clues.values.push(source.value()["plugin"].clone());
    context.used.insert(identity(folder));
    for path in files_in(folder, usize::MAX).unwrap_or_default() {
        let documents = files::read_shown(&path, &context.access).unwrap_or_default();
        context.used.insert(identity(&path));
        context.clues.add_objects(&documents);
        let others = documents.into_iter().filter(|one| one.kind().is_empty() || kustomize::is_kustomization(&path));
        context.clues.values.extend(others.map(|document| document.object));
    }
    RenderError::MissingInput("lblab runs no plugins".to_owned())
}

/// Argo CD passes over a file that is no manifest, and fails for one that looks like a manifest and does not parse.
fn objects_of(path: &Path) -> Result<Vec<Manifest>, RenderError> {
    let text = Text::read(Path::new(&shown(path)), LIMIT_MIB)?;
    if text.body.contains("+argocd:skip-file-rendering") {
        return Ok(Vec::new());
    }
    match Manifest::parse(&text) {
        Ok(documents) => Ok(file::manifests(documents)?),
        Err(problem) if ["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.body.contains(key)) => {
            Err(problem.into())
        }
        Err(_) => Ok(Vec::new()),
    }
}

fn files_in(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, RenderError> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(depth).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| !entry.file_name().eq_ignore_ascii_case(".git")) {
        let path = entry.map_err(std::io::Error::from)?.into_path();
        let is_manifest =
            path.extension().is_some_and(|end| ["yaml", "yml", "json", "jsonnet"].iter().any(|one| end == *one));
        files.extend((is_manifest && path.is_file()).then_some(path));
    }
    Ok(files)
}

/// In Argo CD's patterns a `*` matches a `/` too.
fn pattern(written: Option<&str>) -> Result<Option<GlobMatcher>, RenderError> {
    let Some(written) = written.filter(|written| !written.is_empty()) else { return Ok(None) };
    let mut single = written.to_owned();
    // To Argo CD, `**/` needs its slash, where other globs let it match nothing.
    while single.contains("**") {
        single = single.replace("**", "*");
    }
    let glob = Glob::new(&single)
        .map_err(|error| RenderError::MissingInput(format!("its pattern cannot be read: {error}")))?;
    Ok(Some(glob.compile_matcher()))
}
