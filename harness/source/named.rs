//! Reads the manifests that a topology or a step names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::access::Access;
use super::context::RenderContext;
use super::error::RenderError;
use super::kustomization::Tree;
use super::kustomize::{file_in, is_kustomization};
use super::walk::{may_be_manifest, refusal};
use super::{files, overlay};
use crate::objects::{Gap, Manifest, Subject};
use crate::support::{Problem, visible_under};

/// The objects of a file or a folder, as `kubectl apply` would take them with `-k` where that fits, or else with `-f`.
pub fn read_named(path: &Path, context: &mut RenderContext) -> Result<Vec<Manifest>, Problem> {
    context.access.allow(path)?;
    let Some(folder) = kustomization_folder(path) else { return read_plain(path, &context.access) };
    let tree = Tree::of(folder, &context.access)?;
    match overlay::build(&tree, context)? {
        Ok(objects) => Ok(objects),
        Err(error @ RenderError::Remote(_)) => {
            let gap = Gap::file(Subject::Kustomization, folder.display(), "").with_clues(context.take_clues());
            context.gaps.push(error.into_gap(gap));
            Ok(Vec::new())
        }
        Err(error) => Err(Problem::new(folder.display(), error)),
    }
}

/// The same for a lab, which must get all of them. Lint comes first and builds them, so no scenario waits for that.
pub fn read_deployable(path: &Path) -> Result<Vec<Manifest>, Problem> {
    static BUILT: Mutex<BTreeMap<PathBuf, Vec<Manifest>>> = Mutex::new(BTreeMap::new());
    let Some(folder) = kustomization_folder(path) else { return read_plain(path, &Access::Trusted) };
    let mut built = BUILT.lock().unwrap();
    if !built.contains_key(folder) {
        let mut context = RenderContext::new(Access::Trusted);
        let objects = read_named(folder, &mut context)?;
        if let Some(gap) = context.left_out() {
            return Err(Problem::new(folder.display(), format!("cannot be built whole: {gap}")));
        }
        built.insert(folder.to_owned(), objects);
    }
    Ok(built[folder].clone())
}

fn kustomization_folder(path: &Path) -> Option<&Path> {
    let folder = if is_kustomization(path) { path.parent()? } else { path };
    file_in(folder).map(|_| if folder == Path::new("") { Path::new(".") } else { folder })
}

fn read_plain(path: &Path, access: &Access) -> Result<Vec<Manifest>, Problem> {
    if !path.is_dir() {
        return files::read(path, access);
    }
    let mut found = Vec::new();
    for entry in visible_under(path) {
        let entry = entry.map_err(|error| Problem::new(path.display(), error))?;
        refusal(&entry, access).map_or(Ok(()), Err)?;
        // Read as they are, its bases and patches would be applied one over the other.
        if is_kustomization(entry.path()) {
            let cause = format!("is a kustomization within {}", path.display());
            return Err(
                Problem::new(entry.path().display(), cause).hint("name the folder that is to be built".to_owned())
            );
        }
        if entry.file_type().is_file() && may_be_manifest(entry.path()) {
            found.push(entry.into_path());
        }
    }
    found.iter().map(|file| files::read(file, access)).collect::<Result<Vec<_>, _>>().map(|files| files.concat())
}
