//! The names of files: for telling them apart, for the report, and from the top of a repository.

use std::path::{Path, PathBuf};

use super::access::{Access, repository_of};
use crate::support::Problem;

/// One name for a file, however it was reached.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// A path for the report: from the working directory where it lies below that.
pub fn shown(path: &Path) -> String {
    let (path, here) = (identity(path), identity(Path::new(".")));
    match path.strip_prefix(here) {
        Ok(below) if below == Path::new("") => ".".to_owned(),
        // A bare dash would stand for standard input.
        Ok(below) if below == Path::new("-") => "./-".to_owned(),
        below => below.unwrap_or(&path).display().to_string(),
    }
}

/// Finds a path that counts from the top of the repository which has `file`. Outside Git, any folder above may be that.
pub fn in_repository(
    file: &Path,
    path: &str,
    is_it: fn(&Path) -> bool,
    access: &Access,
) -> Result<Option<PathBuf>, Problem> {
    let Ok(file) = file.canonicalize() else { return Ok(None) };
    let tops: Vec<&Path> = repository_of(&file).map_or_else(|| file.ancestors().skip(1).collect(), |top| vec![top]);
    let candidates = || tops.iter().map(|top| top.join(path.trim_start_matches('/')));
    if let Some(found) = candidates().find(|candidate| access.allow(candidate).is_ok() && is_it(candidate)) {
        return Ok(Some(found));
    }
    // Outside Git most candidates lie outside, and only the nearest tells whether the path itself leads there.
    let nearest = candidates().take(1).filter(|_| tops.len() == 1 || path.contains(".."));
    nearest.chain(candidates().filter(|one| is_it(one))).try_for_each(|one| access.allow(&one)).map(|()| None)
}

pub fn is_chart(folder: &Path) -> bool {
    folder.join(CHART).is_file()
}

pub const CHART: &str = "Chart.yaml";
