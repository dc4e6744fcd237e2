//! Argo CD's Application: its sources, and the cluster that it deploys to.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::source::{Source, Tool};
use super::{chart, directory, kustomize};
use crate::objects::{Gap, Manifest, Subject};
use crate::source::checkout::GitPath;
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::fields::{self, Fields};
use crate::source::known::{Known, Scope};
use crate::support::json::strings;
use crate::support::without_password;

/// One source that cannot be rendered is named, and the others are still checked.
pub fn render(application: &Arc<Manifest>, scope: &Scope<'_>, context: &mut RenderContext) -> Vec<Manifest> {
    let mut objects: Vec<Manifest> = Vec::new();
    for source in Source::all_of(application) {
        let gap = || Gap::object(Subject::Release, application, "");
        let rendered = context.attempt(gap, |context| render_source(source, scope, context)).unwrap_or_default();
        // Where two sources make one object, the later one wins.
        let key = |one: &Manifest| (one.kind().to_owned(), one.namespace().map(str::to_owned), one.name().to_owned());
        let replaced: HashSet<_> = rendered.iter().map(key).collect();
        objects.retain(|earlier| !replaced.contains(&key(earlier)));
        objects.extend(rendered);
    }
    fields::note_others(application, &["spec"], &FIELDS, &objects, context);
    objects
}

/// The folders of Git repositories that it deploys, and the values files that it takes from them.
pub fn git_paths(application: &Manifest) -> Vec<GitPath<'_>> {
    let spec = &application.object["spec"];
    let sources = spec["sources"].as_array().map_or(std::slice::from_ref(&spec["source"]), Vec::as_slice);
    let in_git = sources.iter().filter(|source| source["chart"].is_null());
    let folders = in_git.filter_map(|source| Some(GitPath::new(source["repoURL"].as_str(), source["path"].as_str()?)));
    let files = sources.iter().flat_map(|source| strings(&source["helm"]["valueFiles"])).filter_map(|name| {
        let (reference, path) = name.strip_prefix('$')?.split_once('/')?;
        Some(GitPath::new(sources.iter().find(|source| source["ref"] == reference)?["repoURL"].as_str(), path))
    });
    folders.chain(files).collect()
}

/// The name of the cluster that it deploys to. `None` for the one in which Argo CD runs.
pub fn destination(application: &Manifest, known: &Known) -> Option<String> {
    let field = |key: &str| application.object["spec"]["destination"][key].as_str().filter(|value| !value.is_empty());
    let by_server = |server: &str| {
        let secret = known.cluster_secrets.iter().find(|secret| secret.text("/stringData/server") == Some(server));
        secret
            .and_then(|secret| secret.text("/stringData/name"))
            .map_or_else(|| without_password(server), str::to_owned)
    };
    match (field("server"), field("name")) {
        (Some(server), _) if server.contains("://kubernetes.default") => None,
        (Some(server), _) => Some(by_server(server)),
        (None, name) => name.filter(|name| *name != "in-cluster").map(str::to_owned),
    }
}

fn render_source(source: Source, scope: &Scope<'_>, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
    if !source.value().is_object() {
        return Err(RenderError::MissingInput("it has no source".to_owned()));
    }
    let (source, objects) = match (source.remote_chart(), source.value()["path"].as_str()) {
        (Some(remote), _) => {
            let objects = chart::render_remote(&source, &remote, scope, context)?;
            (source, objects)
        }
        (None, Some(path)) => {
            let wanted = GitPath::new(source.value()["repoURL"].as_str(), path);
            let address = wanted.url.filter(|_| !scope.checkout.has(wanted)).unwrap_or_default();
            context.clues.sources.push(format!("{address}/{path}"));
            let folder = scope.checkout.locate(&source.application, ("folder", wanted), Path::is_dir, context)?;
            let source = source.with_overrides(&folder, context)?;
            let objects = match source.tool(&folder) {
                Tool::Helm => chart::render_local(&source, &folder, scope, context)?,
                Tool::Kustomize => kustomize::build(&source, &folder, context)?,
                Tool::Directory => directory::read(&source, &folder, context)?,
                Tool::Plugin => return Err(directory::refuse_plugin(&source, &folder, context)),
            };
            (source, objects)
        }
        // It only lends its files to the other sources.
        (None, None) => return Ok(Vec::new()),
    };
    fields::note_others(&source.application, &source.path(&[]), &SOURCE_FIELDS, &objects, context);
    let namespace = source.application.text("/spec/destination/namespace").filter(|namespace| !namespace.is_empty());
    Ok(objects.into_iter().filter(stays_deployed).map(|object| in_namespace(object, namespace)).collect())
}

/// Argo CD never applies some hooks, and deletes others once they have run.
fn stays_deployed(object: &Manifest) -> bool {
    let Some(phases) = object.annotation("argocd.argoproj.io/hook") else { return true };
    let policy = object.annotation("argocd.argoproj.io/hook-delete-policy").unwrap_or_default();
    phases.split(',').any(|phase| phase.trim().ends_with("Sync")) && !policy.contains("HookSucceeded")
}

fn in_namespace(object: Manifest, namespace: Option<&str>) -> Manifest {
    if namespace.is_none() || object.namespace().is_some() || !object.object["metadata"].is_object() {
        return object;
    }
    let mut changed = object.object.clone();
    changed["metadata"]["namespace"] = namespace.into();
    object.edited(changed, Vec::new())
}

const FIELDS: [Fields; 1] = [Fields {
    at: "",
    applied: "source sources destination",
    harmless: "project syncPolicy ignoreDifferences info revisionHistoryLimit",
}];

const SOURCE_FIELDS: [Fields; 4] = [
    Fields { at: "", applied: "repoURL path chart targetRevision helm kustomize directory ref", harmless: "name" },
    Fields {
        at: "helm",
        applied: "releaseName namespace valueFiles ignoreMissingValueFiles values valuesObject parameters \
            fileParameters kubeVersion apiVersions skipSchemaValidation",
        harmless: "version passCredentials skipCrds skipTests",
    },
    Fields {
        at: "kustomize",
        applied: "namePrefix nameSuffix namespace images replicas commonLabels labelWithoutSelector \
            labelIncludeTemplates commonAnnotations forceCommonAnnotations commonAnnotationsEnvsubst patches \
            components ignoreMissingComponents",
        harmless: "version forceCommonLabels",
    },
    Fields { at: "directory", applied: "recurse include exclude", harmless: "" },
];
