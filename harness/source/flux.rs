//! Flux's HelmRelease.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::chart::{Rendering, Values};
use super::chart_copy::Chart;
use super::context::RenderContext;
use super::error::RenderError;
use super::overlay;
use super::paths::{in_repository, is_chart};
use super::release::ReleaseContext;
use super::remote::Remote;
use crate::objects::Manifest;
use crate::support::json::{items, scalar, strings, text};

pub fn render(
    release: &Arc<Manifest>,
    release_context: &ReleaseContext<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (spec, asked_at) = (&release.object["spec"], release.place_of(&["metadata", "name"]));
    let chart = chart(release, Path::new(&asked_at.file), release_context, context)?;
    let mut values = Vec::new();
    for file in strings(&spec["chart"]["spec"]["valuesFiles"]) {
        let path = in_repository(Path::new(&asked_at.file), file, Path::is_file, &context.access)?
            .filter(|_| chart.folder().is_some());
        values.extend(Values::read(
            &path.ok_or(RenderError::MissingInput(format!("its values file {file} is not here")))?,
            &context.access,
        )?);
    }
    for reference in items(&spec["valuesFrom"]) {
        values.extend(referred(reference, release, release_context)?);
    }
    values.extend(Values::within(release, &["spec", "values"])?);
    let target = spec["targetNamespace"].as_str();
    let default_name = target.map_or(release.name().to_owned(), |target| format!("{target}-{}", release.name()));
    let rendering = Rendering {
        chart,
        release: scalar(&spec["releaseName"]).unwrap_or(default_name),
        namespace: target.or(release.namespace()).map(str::to_owned),
        values,
        settings: Vec::new(),
        asked_at,
    };
    let mut objects = rendering.render(context)?;
    for at in 0..items(&spec["postRenderers"]).count() {
        objects = overlay::patch(objects, release, &["spec", "postRenderers", &at.to_string(), "kustomize"])?;
    }
    Ok(objects)
}

fn chart(
    release: &Manifest,
    file: &Path,
    release_context: &ReleaseContext<'_>,
    context: &mut RenderContext,
) -> Result<Chart, RenderError> {
    let (spec, own) = (&release.object["spec"], &release.object["spec"]["chart"]["spec"]);
    let (reference, name) = (spec.get("chartRef").unwrap_or(&own["sourceRef"]), text(&own["chart"]));
    let (kind, source_name) = (text(&reference["kind"]), text(&reference["name"]));
    if kind == "GitRepository" {
        let local = in_repository(file, name, is_chart, &context.access)?;
        let local = local.ok_or(RenderError::MissingInput(format!(
            "its chart {name} is in the GitRepository {source_name}, and not here"
        )))?;
        return Ok(context.use_chart(&local));
    }
    let namespace = reference["namespace"].as_str().or(release.namespace());
    let source = release_context
        .set
        .find(kind, namespace, source_name)
        .or_else(|| release_context.input.find(kind, namespace, source_name));
    let Some(source) = source.filter(|_| ["HelmRepository", "OCIRepository"].contains(&kind)) else {
        return Err(RenderError::MissingInput(match kind {
            "" => "it names no source for its chart".to_owned(),
            _ => format!("its chart is remote, and the input gives no address for the {kind} {source_name}"),
        }));
    };
    let pinned = &source.object["spec"]["ref"];
    let version = scalar(&own["version"]).or(scalar(&pinned["semver"])).or(scalar(&pinned["tag"]));
    context.pull(&Remote { repository: text(&source.object["spec"]["url"]).to_owned(), name: name.to_owned(), version })
}

/// Secrets are not read, so a release that needs one is not rendered: its result could be another.
fn referred(
    reference: &Value,
    release: &Manifest,
    release_context: &ReleaseContext<'_>,
) -> Result<Vec<Values>, RenderError> {
    let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
    let key = reference["valuesKey"].as_str().unwrap_or("values.yaml");
    let source = release_context.set.find(kind, release.namespace(), name);
    let Some(config_map) = source.filter(|one| kind == "ConfigMap" && one.at(&["data", key]).is_some()) else {
        return match (source, kind) {
            (None, _) if reference["optional"] == true => Ok(Vec::new()),
            (_, "Secret") => Err(RenderError::MissingInput(format!(
                "it has values from the Secret {name}, which lblab does not read"
            ))),
            _ => Err(RenderError::MissingInput(format!(
                "it has values from {key} in the {kind} {name}, which is not beside it"
            ))),
        };
    };
    let source = Arc::new(config_map.clone());
    match reference["targetPath"].as_str() {
        None => Values::within(&source, &["data", key]),
        Some(path) => {
            let keys: Vec<String> = path.replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect();
            let values = keys.iter().rev().fold(source.object["data"][key].clone(), |inner, key| json!({key: inner}));
            Ok(vec![Values { values, source }])
        }
    }
}
