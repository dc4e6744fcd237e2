//! Builds a kustomization, and remembers which files it was built from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::access::Access;
use super::context::RenderContext;
use super::error::RenderError;
use super::files::{glance, read_shown};
use super::kustomization::Tree;
use super::kustomize::{self, MIRROR};
use super::mirror::{self, Built, as_stream};
use super::paths::shown;
use super::scratch::{Network, Scratch};
use crate::objects::{Manifest, Origin};
use crate::support::json::items;
use crate::support::{Problem, Secrets, Text};

/// It may fail for want of a file that is generated or kept out of Git, so only a file that does not parse is damage.
pub fn build(tree: &Tree, context: &mut RenderContext) -> Result<Result<Vec<Manifest>, RenderError>, Problem> {
    let Built { output, rendered } = mirror::build(tree, context);
    context.used.extend(tree.paths().chain(tree.0.iter().map(|one| one.folder.clone())));
    let origin = Arc::new(origin(tree, rendered, output.is_err(), &context.access)?);
    if output.is_err() {
        context.clues.add_objects(origin.objects.iter().map(|object| &**object));
    }
    let name = format!("(kustomize {})", shown(&tree.0[0].folder));
    Ok(output.and_then(|output| objects(&Text::new(name, &output), &origin)))
}

/// Applies the patches and images at `path` in a HelmRelease, as its post-renderer does.
pub fn patch(
    unpatched: Vec<Manifest>,
    object: &Arc<Manifest>,
    path: &[&str],
    context: &RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (scratch, kustomization) = (Scratch::new()?, object.at(path).unwrap_or(&Value::Null));
    let patches = ["patchesStrategicMerge", "patches", "patchesJson6902"]
        .into_iter()
        .flat_map(|field| items(&kustomization[field]));
    let inline = |patch: &Value| {
        let body = patch.get("patch").unwrap_or(patch);
        json!({"patch": body.as_str().map_or_else(|| body.to_string(), str::to_owned), "target": patch["target"]})
    };
    let patches: Vec<Value> = patches.map(inline).collect();
    let document = json!({"resources": ["rendered.yaml"], "patches": patches, "images": kustomization["images"]});
    scratch.write(Path::new(MIRROR).join("kustomization.yaml"), document.to_string())?;
    scratch.write(Path::new(MIRROR).join("rendered.yaml"), as_stream(&unpatched))?;
    let patches: Vec<Arc<Manifest>> = inline_patches(object, path).into_iter().rev().map(Arc::new).collect();
    let mut secrets = Secrets::default();
    unpatched.iter().chain(patches.iter().map(|one| &**one)).for_each(|one| secrets.add_from(&one.object));
    let output = kustomize::build(&scratch, Path::new(MIRROR), Network::Closed, &secrets, &context.results)?;
    let release = unpatched.first().and_then(|object| object.release);
    let origin = Origin {
        objects: patches.iter().cloned().chain(unpatched.into_iter().map(Arc::new)).collect(),
        values: patches,
        ..Origin::at(object.place_of(path))
    };
    let mut patched = objects(&Text::new("(kustomize)", &output), &Arc::new(origin))?;
    patched.iter_mut().for_each(|object| object.release = release);
    Ok(patched)
}

fn objects(output: &Text, origin: &Arc<Origin>) -> Result<Vec<Manifest>, RenderError> {
    Ok(Manifest::parse(output)?.into_iter().map(|object| object.made_from(origin.clone())).collect())
}

/// An overlay's patches come before its resources, and all of it before its bases.
fn origin(tree: &Tree, rendered: Vec<Vec<Manifest>>, has_failed: bool, access: &Access) -> Result<Origin, Problem> {
    let read = |paths: Vec<PathBuf>, must_parse: bool| {
        let files = paths
            .into_iter()
            .filter(|path| access.allow(path).is_ok() && path.is_file())
            .map(|path| read_shown(&path, access));
        files.filter(|file| must_parse || file.is_ok()).collect::<Result<Vec<_>, _>>().map(|files| files.concat())
    };
    let mut origin = Origin::at(tree.0[0].document.place_of(&[]));
    for (kustomization, rendered) in tree.0.iter().zip(rendered) {
        let document = &kustomization.document;
        let patches =
            [read(kustomization.patch_files().collect(), has_failed)?, inline_patches(document, &[])].concat();
        let patches: Vec<Arc<Manifest>> = patches.into_iter().rev().map(Arc::new).collect();
        let resources = read(kustomization.existing(kustomization.list("resources")).collect(), has_failed)?;
        origin.objects.extend(patches.iter().cloned().chain(resources.into_iter().chain(rendered).map(Arc::new)));
        let inputs: Vec<PathBuf> =
            kustomization.existing(kustomization.generator_inputs("configMapGenerator")).collect();
        origin.files.extend(inputs.iter().filter_map(|path| glance(path, 1, access)));
        let generated = read(inputs, false)?;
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
