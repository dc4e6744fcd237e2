//! Flux's Kustomization: builds a folder of the repository with the Kustomization's changes.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::artifact::Artifact;
use super::metadata;
use super::variables::Variables;
use crate::objects::{Edit, Manifest};
use crate::source::checkout::{GitPath, is_top};
use crate::source::context::RenderContext;
use crate::source::edit::Editor;
use crate::source::error::RenderError;
use crate::source::fields::{self, Fields};
use crate::source::known::Scope;
use crate::source::paths::{identity, shown};
use crate::source::{kustomize, overlay};
use crate::support::json::{items, text};

/// The Kustomization that Flux's operator makes for a FluxInstance. `None` if the instance follows no repository.
pub fn of_instance(instance: &Arc<Manifest>) -> Option<Manifest> {
    let (sync, namespace) = (instance.at(&["spec", "sync"])?, instance.namespace());
    let name = sync["name"].as_str().or(namespace).unwrap_or("flux-system");
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"path": sync["path"].as_str()?, "sourceRef": {"kind": sync["kind"], "name": name}},
    });
    Some((**instance).clone().edited(kustomization, vec![Edit::new(&["spec"], instance, &["spec", "sync"])]))
}

/// The GitRepository or other source that a reference such as `sourceRef` names, if the input has it.
pub fn source<'a>(release: &Manifest, reference: &Value, scope: &Scope<'a>) -> Option<&'a Arc<Manifest>> {
    let namespace = reference["namespace"].as_str().or(release.namespace());
    scope.find(text(&reference["kind"]), namespace, text(&reference["name"]))
}

pub fn git_path<'a>(release: &'a Manifest, scope: &Scope<'a>) -> GitPath<'a> {
    let source = source(release, &release.object["spec"]["sourceRef"], scope);
    GitPath {
        url: source.and_then(|one| one.text("/spec/url")),
        path: release.text("/spec/path").unwrap_or("."),
        is_in_artifact: release.text("/spec/sourceRef/kind").is_some_and(|kind| kind != "GitRepository"),
    }
}

/// The objects before their variables are filled in.
pub fn build(
    release: &Arc<Manifest>,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (wanted, source) = (git_path(release, scope), source(release, &release.object["spec"]["sourceRef"], scope));
    let address = wanted.url.filter(|_| !scope.checkout.has(wanted)).unwrap_or_default();
    context.clues.sources.push(format!("{address}/{}", wanted.path));
    let folder = identity(&scope.checkout.locate(release, ("folder", wanted), Path::is_dir, context)?);
    context.assumed.extend(wanted.is_in_artifact.then(|| "each artifact holds the files of this checkout".to_owned()));
    let depth = Path::new(wanted.path).iter().filter(|part| !is_top(&part.to_string_lossy())).count();
    let artifact = Artifact::new(folder.ancestors().nth(depth).unwrap_or(&folder).to_owned(), source.map(|one| &**one));
    let mut editor = match kustomize::file_in(&folder) {
        Some(_) => Editor::open(&folder, release, &["spec"], &context.access)?,
        None => Editor::listing(&folder, &artifact.resources(&folder, context)?, release, &["spec"]),
    };
    editor.set("namespace", "targetNamespace");
    editor.set("namePrefix", "namePrefix");
    editor.set("nameSuffix", "nameSuffix");
    editor.extend_list("patches");
    editor.add_components();
    items(editor.option("images")).for_each(|image| editor.replace_named("images", image.clone()));
    let tree = editor.tree(&context.access)?;
    let objects = overlay::build(&tree, context)??;
    context.clues.add_objects(&objects);
    if let Some(file) = tree.paths().find(|path| path.is_file() && artifact.lacks(path, &context.access)) {
        return Err(RenderError::MissingInput(format!("it does not build: Flux is told to ignore {}", shown(&file))));
    }
    fields::note_others(release, &["spec"], &FIELDS, &objects, context);
    if let Some(source) = source.filter(|source| !fields::is_unset(&source.object["spec"]["include"])) {
        let reason = "lblab does not add the files that it includes from other repositories";
        fields::note_doubt(source, &["spec", "include"], reason, &objects, context);
    }
    Ok(objects)
}

/// The objects as Flux applies them.
pub fn finish(
    release: &Arc<Manifest>,
    built: Vec<Manifest>,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    context.clues.add_objects(&built);
    let variables = Variables::of(release, scope, context);
    let is_applied = |object: &Manifest| {
        let is_ignored = |value: &str| value.eq_ignore_ascii_case("ignore");
        !object.annotation("kustomize.toolkit.fluxcd.io/ssa").is_some_and(is_ignored)
    };
    let finish = |mut object: Manifest| {
        // Flux takes out the records of SOPS when it decrypts an object.
        object.object.as_object_mut().map(|fields| fields.shift_remove("sops"));
        Ok(metadata::with_common(variables.fill_in(object)?, release))
    };
    built.into_iter().filter(is_applied).map(finish).collect()
}

const FIELDS: [Fields; 3] = [
    Fields {
        at: "",
        applied: "path sourceRef targetNamespace namePrefix nameSuffix patches images components \
            ignoreMissingComponents postBuild commonMetadata kubeConfig",
        harmless: "interval retryInterval timeout prune deletionPolicy dependsOn healthChecks healthCheckExprs wait \
            force suspend serviceAccountName decryption validation buildMetadata",
    },
    Fields { at: "postBuild", applied: "substitute substituteFrom", harmless: "" },
    Fields { at: "postBuild substituteFrom *", applied: "kind name optional", harmless: "" },
];
