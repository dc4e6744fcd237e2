//! Builds a kustomization, and remembers which files it was built from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::context::{RenderContext, RenderError};
use super::kustomization::Tree;
use super::mirror::{self, RENDERED, Trimmed, as_stream};
use super::walk::{read_shown, shown};
use crate::objects::{Manifest, Origin};
use crate::source::kustomize;
use crate::support::json::items;
use crate::support::{Problem, Text};

/// It may fail for want of a file that is generated or kept out of Git, so only a file that does not parse is damage.
pub fn build(tree: &Tree, context: &mut RenderContext) -> Result<Result<Vec<Manifest>, RenderError>, Problem> {
    let trimmed: Vec<Trimmed> = tree.0.iter().map(|one| mirror::trim(one, context)).collect();
    let output = run_tree(tree, &trimmed, context);
    let origin = Arc::new(origin(tree, trimmed, output.is_err())?);
    let name = format!("(kustomize {})", shown(&tree.0[0].folder));
    Ok(output.and_then(|output| objects(&Text::new(name, &output), &origin)))
}

/// Applies the patches at `path` in an object, as Flux and Argo CD do after a build.
pub fn patch(
    unpatched: Vec<Manifest>,
    object: &Arc<Manifest>,
    path: &[&str],
    context: &RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (folder, kustomization) = (tempfile::tempdir()?, object.at(path).unwrap_or(&Value::Null));
    let patches = ["patchesStrategicMerge", "patches", "patchesJson6902"]
        .into_iter()
        .flat_map(|field| items(&kustomization[field]));
    let inline = |patch: &Value| {
        let body = patch.get("patch").unwrap_or(patch);
        json!({"patch": body.as_str().map_or_else(|| body.to_string(), str::to_owned), "target": patch["target"]})
    };
    let document = json!({"resources": [RENDERED], "patches": patches.map(inline).collect::<Vec<_>>()});
    std::fs::write(folder.path().join("kustomization.yaml"), document.to_string())?;
    std::fs::write(folder.path().join(RENDERED), as_stream(&unpatched))?;
    let output = run(folder.path(), context)?;
    let patches: Vec<Arc<Manifest>> = inline_patches(object, path).into_iter().rev().map(Arc::new).collect();
    let origin = Origin {
        objects: patches.iter().cloned().chain(unpatched.into_iter().map(Arc::new)).collect(),
        values: patches,
        ..Origin::at(object.place_of(path))
    };
    objects(&Text::new("(kustomize)", &output), &Arc::new(origin))
}

fn objects(output: &Text, origin: &Arc<Origin>) -> Result<Vec<Manifest>, RenderError> {
    Ok(Manifest::parse(output)?.into_iter().map(|object| object.made_from(origin.clone())).collect())
}

fn run_tree(tree: &Tree, trimmed: &[Trimmed], context: &RenderContext) -> Result<String, RenderError> {
    let top = &tree.0[0].folder;
    if tree.0.iter().zip(trimmed).all(|(one, trimmed)| one.document.object == trimmed.document) {
        return run(top, context);
    }
    let folder = tempfile::tempdir()?;
    mirror::write(tree, trimmed, folder.path())?;
    run(&mirror::within(folder.path(), top), context).map_err(
        |(RenderError::MissingInput(cause) | RenderError::Damaged(cause))| {
            RenderError::MissingInput(cause.replace(&folder.path().display().to_string(), ""))
        },
    )
}

/// Flux and Argo CD let a kustomization read files outside its folder, so this does too.
fn run(folder: &Path, context: &RenderContext) -> Result<String, RenderError> {
    let program = kustomize::builder(folder).map_err(|error| RenderError::MissingInput(error.to_string()))?;
    context.confined(program).args(["--load-restrictor=LoadRestrictionsNone"]).run_blocking().map_err(|error| {
        let said = format!("{error:#}");
        // The last of a chain of causes is the one that names the file.
        let causes =
            ["rror: ", " err=", "': "].into_iter().filter_map(|mark| said.rsplit_once(mark)).map(|(_, cause)| cause);
        let cause = causes.min_by_key(|cause| cause.len()).unwrap_or(&said);
        RenderError::MissingInput(format!("it does not build: {}", cause.trim_matches(['"', '<', '>', ' ', '\n'])))
    })
}

/// An overlay's patches come before its resources, and all of it before its bases.
fn origin(tree: &Tree, trimmed: Vec<Trimmed>, has_failed: bool) -> Result<Origin, Problem> {
    let read = |paths: Vec<PathBuf>, must_parse: bool| {
        let files = paths.into_iter().filter(|path| path.is_file()).map(|path| read_shown(&path));
        files.filter(|file| must_parse || file.is_ok()).collect::<Result<Vec<_>, _>>().map(|files| files.concat())
    };
    let mut origin = Origin::at(tree.0[0].document.place_of(&[]));
    for (kustomization, Trimmed { rendered, .. }) in tree.0.iter().zip(trimmed) {
        let document = &kustomization.document;
        let patches =
            [read(kustomization.patch_files().collect(), has_failed)?, inline_patches(document, &[])].concat();
        let patches: Vec<Arc<Manifest>> = patches.into_iter().rev().map(Arc::new).collect();
        let resources = read(kustomization.existing(kustomization.list("resources")).collect(), has_failed)?;
        origin.objects.extend(patches.iter().cloned().chain(resources.into_iter().chain(rendered).map(Arc::new)));
        let generated =
            read(kustomization.existing(kustomization.generator_inputs("configMapGenerator")).collect(), false)?;
        origin.values.extend(patches.into_iter().chain([document.clone()]).chain(generated.into_iter().map(Arc::new)));
    }
    Ok(origin)
}

fn inline_patches(object: &Manifest, path: &[&str]) -> Vec<Manifest> {
    let mut patches = Vec::new();
    for field in ["patches", "patchesJson6902"] {
        let list = [path, &[field]].concat();
        for at in 0..object.at(&list).into_iter().flat_map(items).count() {
            patches.extend(object.embedded(&[&list[..], &[&at.to_string(), "patch"]].concat()).unwrap_or_default());
        }
    }
    patches
}
