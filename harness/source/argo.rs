//! Argo CD's Application.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::chart::{Rendering, Values};
use super::chart_copy::Chart;
use super::context::RenderContext;
use super::error::RenderError;
use super::paths::{in_repository, is_chart};
use super::release::ReleaseContext;
use super::remote::Remote;
use crate::objects::{Gap, Manifest, Subject};
use crate::support::json::{items, scalar, strings, text};
use crate::support::{Problem, without_password};

/// One source that cannot be rendered is named, and the others are still checked.
pub fn render(
    application: &Arc<Manifest>,
    release_context: &ReleaseContext<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let Some(sources) = application.object["spec"]["sources"].as_array() else {
        return render_source(application, &["spec", "source"], release_context, context);
    };
    let mut objects = Vec::new();
    for at in 0..sources.len() {
        match render_source(application, &["spec", "sources", &at.to_string()], release_context, context) {
            Ok(rendered) => objects.extend(rendered),
            Err(error) => context.gaps.push(error.into_gap(Gap::object(Subject::Release, application, ""))),
        }
    }
    Ok(objects)
}

fn render_source(
    application: &Arc<Manifest>,
    at: &[&str],
    release_context: &ReleaseContext<'_>,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let source = application.at(at).ok_or(RenderError::MissingInput("it has no source".to_owned()))?;
    let (asked_at, helm) = (application.place_of(&["metadata", "name"]), &source["helm"]);
    let file = PathBuf::from(&asked_at.file);
    if source["plugin"].is_object() {
        return Err(RenderError::MissingInput("lblab runs no plugins".to_owned()));
    }
    let chart = match (source["path"].as_str(), source["chart"].as_str()) {
        (_, Some(name)) => context.pull(&remote(source, name))?,
        _ if text(&source["repoURL"]).starts_with("oci://") => context.pull(&remote(source, ""))?,
        (Some(path), None) => match in_repository(&file, path, is_chart, &context.access)? {
            Some(chart) => context.use_chart(&chart),
            None => {
                return release_context
                    .has_folder(application, path, &source["kustomize"], context)
                    .map(|()| Vec::new());
            }
        },
        // It only lends its files to the other sources.
        (None, None) => return Ok(Vec::new()),
    };
    let mut values = Vec::new();
    for name in strings(&helm["valueFiles"]) {
        match values_file(name, &chart, &file, &context.access)? {
            Some(path) => values.extend(Values::read(&path, &context.access)?),
            None if helm["ignoreMissingValueFiles"] == true || (name == "values.yaml" && chart.folder().is_none()) => {}
            None => {
                return Err(RenderError::MissingInput(format!(
                    "its values file {} is not here",
                    without_password(name)
                )));
            }
        }
    }
    let inline = if helm["valuesObject"].is_object() { "valuesObject" } else { "values" };
    values.extend(Values::within(application, &[at, &["helm", inline]].concat())?);
    let rendering = Rendering {
        chart,
        release: scalar(&helm["releaseName"]).unwrap_or(application.name().to_owned()),
        namespace: application.text("/spec/destination/namespace").map(str::to_owned),
        values,
        settings: items(&helm["parameters"]).map(setting).collect(),
        asked_at,
    };
    rendering.render(context)
}

/// Argo CD writes a registry without its scheme.
fn remote(source: &Value, name: &str) -> Remote {
    let url = text(&source["repoURL"]);
    let repository = if url.contains("://") { url.to_owned() } else { format!("oci://{url}") };
    Remote { repository, name: name.to_owned(), version: scalar(&source["targetRevision"]) }
}

/// `$NAME/` and `/` stand for the top of a repository, which is taken to be this one.
fn values_file(name: &str, chart: &Chart, application: &Path, access: &Access) -> Result<Option<PathBuf>, Problem> {
    match (name.split_once('/').filter(|(first, _)| first.is_empty() || first.starts_with('$')), chart.folder()) {
        (Some((_, path)), _) => in_repository(application, path, Path::is_file, access),
        (None, Some(folder)) => {
            let path = folder.join(name);
            access.allow(&path).map(|()| Some(path).filter(|path| path.is_file()))
        }
        (None, None) => Ok(None),
    }
}

/// Helm would read a comma as the start of another setting, except within a list.
fn setting(parameter: &Value) -> String {
    let flag = if parameter["forceString"] == true { "--set-string" } else { "--set" };
    let value = scalar(&parameter["value"]).unwrap_or_default();
    let value = if value.starts_with('{') { value } else { value.replace("\\,", ",").replace(',', "\\,") };
    format!("{flag}={}={value}", text(&parameter["name"]))
}
