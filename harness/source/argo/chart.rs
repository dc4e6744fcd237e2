//! A source that Argo CD renders with Helm.

use std::path::Path;

use super::source::Source;
use crate::objects::{Manifest, Place};
use crate::source::chart::Rendering;
use crate::source::chart_copy::Chart;
use crate::source::checkout::{GitPath, VALUES_FILE};
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::files::LIMIT_MIB;
use crate::source::helm;
use crate::source::known::Scope;
use crate::source::paths::{is_chart, shown};
use crate::source::remote::Remote;
use crate::source::values::{Setting, Values};
use crate::support::json::{items, scalar, strings, text};
use crate::support::{Text, without_password};

pub fn render_local(
    source: &Source,
    folder: &Path,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    if !is_chart(folder) {
        return Err(RenderError::MissingInput("it has options for Helm, and its folder has no Chart.yaml".to_owned()));
    }
    let chart = context.use_chart(folder);
    render(source, |_| Ok(chart), scope, context)
}

pub fn render_remote(
    source: &Source,
    remote: &Remote,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    context.clues.sources.push(remote.chart_name().to_owned());
    render(source, |context| context.pull(remote), scope, context)
}

/// The values come first, so that they are known even if the chart cannot be had.
fn render(
    source: &Source,
    chart: impl FnOnce(&mut RenderContext) -> Result<Chart, RenderError>,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (application, options) = (&source.application, &source.value()["helm"]);
    let mut files = Vec::new();
    // The plugin helm-secrets decrypts such a file with SOPS. Its encrypted values then count as unknown.
    for name in strings(&options["valueFiles"]).map(|name| name.strip_prefix("secrets://").unwrap_or(name)) {
        files.push((name, from_the_top(source, name, scope, context)?));
    }
    let inline = if options["valuesObject"].is_object() { "valuesObject" } else { "values" };
    let inline = Values::within(application, &source.path(&["helm", inline]), context)?;
    let mut settings: Vec<Setting> =
        items(&options["parameters"]).enumerate().map(|(at, one)| setting(source, at, one).noted(context)).collect();
    let chart = chart(context)?;

    let mut values = Vec::new();
    for (name, read) in files {
        let read = match read {
            ValuesFile::InChart => Values::in_chart(&chart, &source.with_build_variables(name), context)?,
            ValuesFile::Missing => None,
            ValuesFile::Read(values) => Some(values),
        };
        match read {
            Some(read) => values.extend(read),
            None if options["ignoreMissingValueFiles"] == true && !name.contains(['*', '?', '[', '{']) => {}
            None => return Err(not_here("values file", name)),
        }
    }
    for parameter in items(&options["fileParameters"]) {
        let name = text(&parameter["path"]);
        let path = chart.folder().map(|folder| folder.join(name)).ok_or_else(|| not_here("file", name))?;
        context.access.allow(&path)?;
        let contents = path.is_file().then(|| Text::read(&path, LIMIT_MIB)).ok_or_else(|| not_here("file", name))??;
        let value = contents.body.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
        settings.push(Setting {
            path: text(&parameter["name"]).to_owned(),
            value,
            is_text: true,
            place: Place { file: shown(&path), line: 1 },
        });
    }
    let mut flags = helm::capability_flags(options);
    flags.extend((options["skipSchemaValidation"] == true).then(|| "--skip-schema-validation".to_owned()));
    let release =
        scalar(&options["releaseName"]).filter(|name| !name.is_empty()).unwrap_or(application.name().to_owned());
    let rendering = Rendering {
        namespace: options["namespace"].as_str().or(application.text("/spec/destination/namespace")).map(str::to_owned),
        values: [values, inline].concat(),
        settings,
        flags,
        ..Rendering::new(chart, release, application.place_of(&["metadata", "name"]))
    };
    rendering.render(context)
}

enum ValuesFile {
    /// Its path counts from the chart's folder.
    InChart,
    Missing,
    Read(Vec<Values>),
}

/// `/` stands for the top of the source's own repository, and `$NAME/` for that of the source with this `ref`.
fn from_the_top(
    source: &Source,
    name: &str,
    scope: &Scope<'_>,
    context: &mut RenderContext,
) -> Result<ValuesFile, RenderError> {
    if name.contains("://") {
        return Err(not_here("values file", name));
    }
    let (first, path) = name.split_once('/').unwrap_or((name, ""));
    let mut others = items(&source.application.object["spec"]["sources"]);
    let owner = match first.strip_prefix('$') {
        None if first.is_empty() => source.value(),
        Some(reference) if !reference.contains("ARGOCD_") => {
            others.find(|other| other["ref"] == reference).ok_or_else(|| not_here("values file", name))?
        }
        _ => return Ok(ValuesFile::InChart),
    };
    let path = source.with_build_variables(path);
    let wanted = GitPath::new(owner["repoURL"].as_str(), &path);
    match scope.checkout.locate(&source.application, (VALUES_FILE, wanted), Path::is_file, context) {
        Ok(path) => Ok(ValuesFile::Read(Values::of_release(&path, context)?)),
        // Only a file of this repository is known to be missing.
        Err(RenderError::MissingInput(_)) if scope.checkout.is_known_as(wanted.url) => Ok(ValuesFile::Missing),
        Err(error) => Err(error),
    }
}

fn setting(source: &Source, position: usize, parameter: &serde_json::Value) -> Setting {
    let value = source.with_build_variables(&scalar(&parameter["value"]).unwrap_or_default());
    let path = text(&parameter["name"]).to_owned();
    let place = source.application.place_of(&source.path(&["helm", "parameters", &position.to_string(), "value"]));
    Setting { path, value, is_text: parameter["forceString"] == true, place }.with_commas_as_text()
}

fn not_here(what: &str, name: &str) -> RenderError {
    RenderError::MissingInput(format!("its {what} {} is not here", without_password(name)))
}
