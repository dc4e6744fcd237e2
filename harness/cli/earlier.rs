//! The paths of `lblab check` at the revision that `--from` names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::check::{ClusterState, Origin};
use crate::source::Revision;
use crate::support::Problem;

/// The named paths that exist in an export.
pub struct EarlierPaths {
    pub paths: Vec<PathBuf>,
    pub values: Vec<PathBuf>,
    /// What the user is told of the other paths.
    pub notes: Vec<String>,
}

/// Takes the export's folder out of what a report shows.
pub struct Relocation {
    top: String,
    working_top: String,
    /// The working directory. `None` for the root, whose name is a part of every path.
    here: Option<String>,
    /// The name that the working tree's report has for a folder, which may be spelt as on the command line.
    names: HashMap<PathBuf, String>,
}

/// Exports the repository of the first path.
pub fn export(paths: &[PathBuf], name: &str) -> Result<(Revision, Origin)> {
    if paths.iter().any(|path| path == Path::new("-")) {
        bail!(Problem::new("(standard input)", "has no earlier revision, so --from cannot compare it"));
    }
    let revision = Revision::export(&paths[0], name)?;
    let origin = Origin { revision: name.to_owned(), commit: revision.commit().to_owned() };
    Ok((revision, origin))
}

impl EarlierPaths {
    pub fn of(paths: &[PathBuf], values: &[PathBuf], revision: &Revision, name: &str) -> Result<Self> {
        let mut notes = Vec::new();
        let mut existing = |named: &[PathBuf]| -> Result<Vec<PathBuf>> {
            let mut found = Vec::new();
            for path in named {
                let earlier = revision.path_of(path)?;
                let is_unknown = |submodule: &PathBuf| earlier.starts_with(revision.top().join(submodule));
                if earlier.symlink_metadata().is_ok() || revision.missing_submodules().iter().any(is_unknown) {
                    found.push(earlier);
                } else {
                    notes.push(format!(
                        "{} does not exist at {name}. All its findings count as new, and the change itself was not \
                         checked",
                        path.display()
                    ));
                }
            }
            Ok(found)
        };
        let (paths, earlier_values) = (existing(paths)?, existing(values)?);
        // A chart's defaults are not the earlier state of a deployment whose values are all new.
        if paths.is_empty() || (earlier_values.is_empty() && !values.is_empty()) {
            return Ok(Self { paths: Vec::new(), values: Vec::new(), notes });
        }
        Ok(Self { paths, values: earlier_values, notes })
    }
}

impl Relocation {
    pub fn of(revision: &Revision) -> Self {
        let text = |path: &Path| path.display().to_string();
        Self {
            top: text(revision.top()),
            working_top: text(revision.working_top()),
            here: std::env::current_dir().ok().filter(|here| here.parent().is_some()).as_deref().map(text),
            names: HashMap::new(),
        }
    }

    /// Spells the names of clusters and sets as these clusters of the working tree do.
    pub fn spelling_as(self, clusters: &[ClusterState]) -> Self {
        let names = clusters.iter().flat_map(ClusterState::names);
        let names = names.filter_map(|name| Some((Path::new(name).canonicalize().ok()?, name.clone())));
        Self { names: names.collect(), ..self }
    }

    /// Paths count from the working directory where they lie below it.
    pub fn shown(&self, text: &str) -> String {
        if !text.contains(&self.top) {
            return text.to_owned();
        }
        let text = text.replace(&self.top, &self.working_top);
        if let Some(name) = Path::new(&text).canonicalize().ok().and_then(|path| self.names.get(&path)) {
            return name.clone();
        }
        match &self.here {
            Some(here) if text == *here => ".".to_owned(),
            // A cluster's name may end with its folder in brackets.
            Some(here) => text.replace(&format!("{here}/"), "").replace(&format!("{here})"), ".)"),
            None => text,
        }
    }
}
