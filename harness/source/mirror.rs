//! A copy of a kustomization without the parts that would need the network or a plugin.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::chart::{Rendering, Values};
use super::context::{Remote, RenderContext, RenderError, copy, without_password};
use super::files;
use super::kustomization::{Kustomization, Tree};
use super::walk::{identity, is_chart};
use crate::objects::{Manifest, Skipped, Subject};
use crate::support::Text;
use crate::support::json::{items, scalar, strings, text};

/// A kustomization as it can be built here.
pub struct Trimmed {
    pub document: Value,
    /// What its `helmCharts` make.
    pub rendered: Vec<Manifest>,
}

pub fn trim(kustomization: &Kustomization, context: &mut RenderContext) -> Trimmed {
    let (source, mut document) = (&kustomization.document, kustomization.document.object.clone());
    let skipped = |subject: Subject, name: &str, path: &[&str], reason: &str| Skipped {
        name: without_password(name),
        line: Some(source.line_of(path)),
        ..Skipped::file(subject, &source.file, reason)
    };
    for field in Kustomization::LISTS.into_iter().filter(|_| !context.may_fetch) {
        for (at, entry) in kustomization.list(field).enumerate().filter(|(_, entry)| kustomization.is_remote(entry)) {
            context.skipped.push(skipped(
                Subject::Base,
                entry,
                &[field, &at.to_string()],
                "it is remote; pass --fetch",
            ));
            document[field] = kustomization.list(field).filter(|entry| !kustomization.is_remote(entry)).collect();
        }
    }
    if kustomization.list("generators").next().is_some() {
        context.skipped.push(skipped(Subject::Generator, "", &["generators"], "lblab runs no plugins"));
        document["generators"] = json!([]);
    }
    // Such files are kept out of Git, and no rule reads a Secret.
    if kustomization.generator_inputs("secretGenerator").any(|file| !kustomization.folder.join(file).exists()) {
        document["secretGenerator"] = json!([]);
    }
    let mut rendered = Vec::new();
    for (at, chart) in items(&source.object["helmCharts"]).enumerate() {
        let position = at.to_string();
        match render(kustomization, chart, &position, context) {
            Ok(objects) => rendered.extend(objects),
            Err(error) => context.skipped.push(error.into_skipped(skipped(
                Subject::Chart,
                text(&chart["name"]),
                &["helmCharts", &position],
                "",
            ))),
        }
        document["helmCharts"] = json!([]);
    }
    if !rendered.is_empty() {
        document["resources"] = strings(&document["resources"]).chain([RENDERED]).collect();
    }
    Trimmed { document, rendered }
}

/// Kustomize would download the chart into the user's folder, so lblab renders it.
fn render(
    kustomization: &Kustomization,
    chart: &Value,
    position: &str,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (source, name) = (&kustomization.document, text(&chart["name"]));
    let local = kustomization.folder.join(source.text("/helmGlobals/chartHome").unwrap_or("charts")).join(name);
    let path = if is_chart(&local) {
        context.used_charts.insert(identity(&local));
        local
    } else {
        context.pull(&Remote {
            repository: text(&chart["repo"]).to_owned(),
            name: name.to_owned(),
            version: scalar(&chart["version"]),
        })?
    };
    let read = |file: &str| Values::read(&kustomization.folder.join(file));
    let mut values = chart["valuesFile"].as_str().map(read).transpose()?.unwrap_or_default();
    values.extend(Values::within(source, &["helmCharts", position, "valuesInline"])?);
    for file in strings(&chart["additionalValuesFiles"]) {
        values.extend(read(file)?);
    }
    let rendering = Rendering {
        chart: path,
        release: chart["releaseName"].as_str().unwrap_or("release-name").to_owned(),
        namespace: chart["namespace"].as_str().or(source.text("/namespace")).map(str::to_owned),
        values,
        settings: Vec::new(),
        asked_at: source.place_of(&["helmCharts", position]),
    };
    rendering.render(context)
}

/// Every file keeps its whole path below the mirror, so that references between them hold.
pub fn write(tree: &Tree, trimmed: &[Trimmed], mirror: &Path) -> std::io::Result<()> {
    for path in tree.paths().filter(|path| path.is_file()) {
        copy(&path, &within(mirror, &path))?;
    }
    for (kustomization, Trimmed { document, rendered }) in tree.0.iter().zip(trimmed) {
        let (folder, mut document) = (within(mirror, &kustomization.folder), document.clone());
        // Kustomize refuses one that is left with nothing.
        document["resources"] = strings(&document["resources"]).chain([NOTHING]).collect();
        aim_patches(kustomization, &mut document);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("kustomization.yaml"), document.to_string())?;
        std::fs::write(folder.join(RENDERED), as_stream(rendered))?;
        std::fs::write(folder.join(NOTHING), "")?;
    }
    Ok(())
}

pub fn within(mirror: &Path, path: &Path) -> PathBuf {
    mirror.join(path.strip_prefix("/").unwrap_or(path))
}

pub fn as_stream(objects: &[Manifest]) -> String {
    objects.iter().map(|one| format!("---\n{}\n", one.object)).collect()
}

/// A patch of an object that was left out fails the build, unless it has a `target`, which may match nothing.
fn aim_patches(kustomization: &Kustomization, document: &mut Value) {
    let older = kustomization
        .list("patchesStrategicMerge")
        .map(|entry| json!({if entry.contains('\n') { "patch" } else { "path" }: entry}));
    let aimed = |patch: &Manifest| {
        let target = json!({"kind": patch.kind(), "name": regex::escape(patch.name()), "namespace": patch.namespace()});
        json!({"patch": patch.object.to_string(), "target": target})
    };
    let mut patches = Vec::new();
    for entry in older.chain(items(&document["patches"]).cloned()) {
        let objects = match entry["path"].as_str() {
            Some(file) => files::read(&kustomization.folder.join(file)),
            None => Manifest::parse(&Text::new("", text(&entry["patch"]))),
        };
        match objects.ok().filter(|_| entry["target"].is_null()) {
            Some(objects) => patches.extend(objects.iter().map(aimed)),
            None => patches.push(entry),
        }
    }
    (document["patches"], document["patchesStrategicMerge"]) = (patches.into(), Value::Null);
}

pub const RENDERED: &str = "lblab-rendered.yaml";
const NOTHING: &str = "lblab-nothing.yaml";
