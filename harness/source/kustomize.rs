//! Folders that have a kustomization.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::files;
use crate::objects::Manifest;
use crate::support::process::Program;
use crate::support::{Problem, Text};

/// The objects of a file or a folder, as `kubectl apply` would take them with `-k` where that fits, or else with `-f`.
pub fn read_or_build(path: &Path) -> Result<Vec<Manifest>, Problem> {
    let folder = if is_kustomization(path) { path.parent().unwrap_or(path) } else { path };
    if file_in(folder).is_some() {
        return build_once(folder);
    }
    // Read as they are, its bases and patches would be applied one over the other.
    let mut below = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().flatten();
    match below.find(|entry| is_kustomization(entry.path())) {
        Some(entry) => {
            Err(Problem::new(entry.path().display(), format!("is a kustomization within {}", path.display()))
                .hint("name the folder that is to be built".to_owned()))
        }
        None => files::read_all(path),
    }
}

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|file| NAMES.iter().any(|name| file == *name))
}

/// Lint comes first and builds it, so no scenario waits for the program.
fn build_once(folder: &Path) -> Result<Vec<Manifest>, Problem> {
    static BUILT: Mutex<BTreeMap<PathBuf, Vec<Manifest>>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap();
    if !built.contains_key(folder) {
        let output = builder(folder)
            .and_then(Program::run_blocking)
            .map_err(|cause| Problem::new(folder.display(), format!("cannot be built: {cause:#}")))?;
        let text = Text::new(format!("(kustomize {})", folder.display()), &output);
        built.insert(folder.to_owned(), Manifest::parse(&text)?);
    }
    Ok(built[folder].clone())
}

pub fn builder(folder: &Path) -> Result<Program> {
    let programs = [("kustomize", "build"), ("kubectl", "kustomize")];
    let Some((name, command)) = programs.into_iter().find(|(name, _)| which::which(name).is_ok()) else {
        anyhow::bail!("it has a kustomization, and neither kustomize nor kubectl is on the PATH")
    };
    Ok(Program::new(name).args([command]).args([std::path::absolute(folder)?]))
}

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
