//! The HelmChart of k3s and RKE2, and the HelmChartConfig that adds to its values.

use std::sync::Arc;

use serde_json::Value;

use super::chart::Rendering;
use super::context::RenderContext;
use super::error::RenderError;
use super::fields::{self, Fields, is_unset};
use super::known::Scope;
use super::remote::Remote;
use super::values::{Setting, Values};
use crate::objects::Manifest;
use crate::support::json::{scalar, text};

pub fn render(
    release: &Arc<Manifest>,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (spec, config) = (&release.object["spec"], scope.find("HelmChartConfig", release.namespace(), release.name()));
    let (repository, name) =
        spec["repo"].as_str().map_or((text(&spec["chart"]), ""), |repo| (repo, text(&spec["chart"])));
    let remote = Remote { repository: repository.to_owned(), name: name.to_owned(), version: scalar(&spec["version"]) };
    context.clues.sources.push(remote.chart_name().to_owned());
    let mut values = Vec::new();
    for source in [release].into_iter().chain(config) {
        values.extend(values_of(source, context)?);
    }
    if !is_unset(&spec["chartContent"]) {
        return Err(RenderError::MissingInput("lblab does not read chartContent".to_owned()));
    }
    let settings =
        spec["set"].as_object().into_iter().flatten().map(|entry| setting(entry, release).noted(context)).collect();
    let rendering = Rendering {
        namespace: spec["targetNamespace"].as_str().or(release.namespace()).map(str::to_owned),
        values,
        settings,
        ..Rendering::new(context.pull(&remote)?, release.name().to_owned(), release.place_of(&["metadata", "name"]))
    };
    let objects = rendering.render(context)?;
    for source in [release].into_iter().chain(config) {
        fields::note_others(source, &["spec"], &FIELDS, &objects, context);
    }
    Ok(objects)
}

/// A HelmChartConfig installs nothing by itself. Without a HelmChart, it is for a chart that k3s brings along.
pub fn ensure_has_chart(
    config: &Arc<Manifest>,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<(), RenderError> {
    if scope.find("HelmChart", config.namespace(), config.name()).is_some() {
        return Ok(());
    }
    context.clues.sources.push(config.name().to_owned());
    values_of(config, context)?;
    let cause = "its chart comes with the cluster. To check the chart, pass a HelmChart of the same name, with the \
                 chart's address and the cluster's own values";
    Err(RenderError::MissingInput(cause.to_owned()))
}

fn values_of(source: &Arc<Manifest>, context: &mut RenderContext) -> Result<Vec<Values>, RenderError> {
    let content = Values::within(source, &["spec", "valuesContent"], context)?;
    let values = Values::within(source, &["spec", "values"], context)?;
    if !is_unset(&source.object["spec"]["valuesSecrets"]) {
        return Err(RenderError::MissingInput("it has values from a Secret, which lblab does not read".to_owned()));
    }
    Ok([content, values].concat())
}

/// k3s passes a text as text, unless it spells a boolean or null.
fn setting((path, value): (&String, &Value), release: &Manifest) -> Setting {
    let is_text = value.as_str().is_some_and(|text| !["true", "false", "null"].contains(&text.to_lowercase().as_str()));
    Setting {
        path: path.clone(),
        value: scalar(value).unwrap_or_default(),
        is_text,
        place: release.place_of(&["spec", "set", path]),
    }
    .with_commas_as_text()
}

const FIELDS: [Fields; 1] = [Fields {
    at: "",
    applied: "chart repo version targetNamespace set values valuesContent",
    harmless: "createNamespace repoCA repoCAConfigMap authSecret authPassCredentials dockerRegistrySecret bootstrap \
        insecureSkipTLSVerify plainHTTP helmVersion jobImage backOffLimit timeout failurePolicy takeOwnership \
        podSecurityContext securityContext driver",
}];
