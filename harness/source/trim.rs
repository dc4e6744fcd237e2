//! Takes out of a kustomization the parts that would need the network, and renders its charts.

use serde_json::{Value, json};

use super::access::Access;
use super::context::RenderContext;
use super::error::RenderError;
use super::kustomization::Kustomization;
use super::{files, helm_charts};
use crate::objects::{Clues, Gap, Manifest, Subject};
use crate::support::json::{items, text};
use crate::support::{Text, without_password};

/// A kustomization as it can be built here.
pub struct Trimmed {
    pub document: Value,
    /// What its `helmCharts` make.
    pub rendered: Vec<Manifest>,
}

/// What becomes of remote bases.
pub enum Bases {
    Fetched,
    /// Each is a gap with this cause.
    LeftOut(RenderError),
}

pub fn trim(kustomization: &Kustomization, bases: &Bases, context: &mut RenderContext) -> Trimmed {
    let (source, mut document) = (&kustomization.document, kustomization.document.object.clone());
    let gap = |subject: Subject, name: &str, path: &[&str], reason: &str| Gap {
        name: without_password(name),
        line: Some(source.line_of(path)),
        ..Gap::file(subject, &source.file, reason)
    };
    for field in Kustomization::LISTS {
        let Bases::LeftOut(cause) = bases else { break };
        for (at, entry) in kustomization.list(field).enumerate().filter(|(_, entry)| kustomization.is_remote(entry)) {
            let base = gap(Subject::Base, entry, &[field, &at.to_string()], "").with_clues(Clues::source(entry));
            context.gaps.push(cause.clone().into_gap(base));
            document[field] = kustomization.list(field).filter(|entry| !kustomization.is_remote(entry)).collect();
        }
    }
    // Such files are kept out of Git, and no rule reads a Secret. A lab needs them.
    let is_kept_out = |file: &str| {
        let path = kustomization.folder.join(file);
        !file.contains("://") && context.access.allow(&path).is_ok() && !path.exists()
    };
    if !context.access.is_trusted() && kustomization.generator_inputs("secretGenerator").any(is_kept_out) {
        document["secretGenerator"] = json!([]);
    }
    let mut rendered = Vec::new();
    for (at, chart) in items(&source.object["helmCharts"]).enumerate() {
        let position = at.to_string();
        let gap = || gap(Subject::Chart, text(&chart["name"]), &["helmCharts", &position], "");
        let render = |context: &mut RenderContext| helm_charts::render(kustomization, &position, context);
        rendered.extend(context.attempt(gap, render).into_iter().flatten());
        document["helmCharts"] = json!([]);
    }
    Trimmed { document, rendered }
}

/// A patch of an object that was left out fails the build, unless it has a `target`, which may match nothing.
pub fn aim_patches(kustomization: &Kustomization, document: &mut Value, access: &Access) {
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
            Some(file) => files::read(&kustomization.folder.join(file), access),
            None => Manifest::parse(&Text::new("", text(&entry["patch"]))),
        };
        match objects.ok().filter(|_| entry["target"].is_null()) {
            Some(objects) => patches.extend(objects.iter().map(aimed)),
            None => patches.push(entry),
        }
    }
    (document["patches"], document["patchesStrategicMerge"]) = (patches.into(), Value::Null);
}
