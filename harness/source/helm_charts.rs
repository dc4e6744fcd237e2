//! The `helmCharts` of a kustomization. Kustomize would download a chart into the user's folder, so lblab renders it.

use serde_json::Value;

use super::chart::Rendering;
use super::context::RenderContext;
use super::error::RenderError;
use super::fields::{self, Fields};
use super::helm;
use super::kustomization::Kustomization;
use super::paths::is_chart;
use super::remote::Remote;
use super::values::Values;
use crate::objects::Manifest;
use crate::support::json::{scalar, strings, text};

pub fn render(
    kustomization: &Kustomization,
    position: &str,
    context: &mut RenderContext,
) -> Result<Vec<Manifest>, RenderError> {
    let (source, at) = (&kustomization.document, ["helmCharts", position]);
    let entry = source.at(&at).unwrap_or(&Value::Null);
    let (name, repository, version) = (text(&entry["name"]), text(&entry["repo"]), scalar(&entry["version"]));
    let mut home = kustomization.folder.join(source.text("/helmGlobals/chartHome").unwrap_or("charts"));
    // Kustomize keeps each version of a repository's chart in a folder of its own.
    home.extend(version.iter().filter(|_| !repository.is_empty()).map(|version| format!("{name}-{version}")));
    context.access.allow(&home.join(name))?;
    context.clues.sources.push(name.to_owned());
    let local = is_chart(&home.join(name)).then(|| context.use_chart(&home.join(name)));

    let mut read = |file: &str| match file.contains("://") {
        true => Err(RenderError::MissingInput(format!("its values file {file} is remote, and lblab fetches none"))),
        false => Ok(Values::of_release(&kustomization.folder.join(file), context)?),
    };
    let file = entry["valuesFile"].as_str().map(&mut read).transpose()?;
    let additional = strings(&entry["additionalValuesFiles"]).map(read).collect::<Result<Vec<_>, _>>()?.concat();
    let inline = Values::within(source, &[&at[..], &["valuesInline"]].concat(), context)?;
    let remote = Remote { repository: repository.to_owned(), name: name.to_owned(), version };
    let chart = local.map_or_else(|| context.pull(&remote), Ok)?;
    let values = match text(&entry["valuesMerge"]) {
        "" | "override" => [file.unwrap_or_default(), inline],
        "replace" if fields::is_unset(&entry["valuesInline"]) => [file.unwrap_or_default(), inline],
        "replace" => [Vec::new(), inline],
        // Without a file of its own, the chart's values are the file.
        "merge" => match file {
            Some(file) => [inline, file],
            None => [inline, Values::in_chart(&chart, "values.yaml", context)?.unwrap_or_default()],
        },
        other => {
            return Err(RenderError::MissingInput(format!("its valuesMerge is \"{other}\", which kustomize refuses")));
        }
    };
    let mut flags = helm::capability_flags(entry);
    flags.extend((entry["skipHooks"] == true).then(|| "--no-hooks".to_owned()));
    let release = entry["releaseName"].as_str().unwrap_or("release-name").to_owned();
    let rendering = Rendering {
        namespace: entry["namespace"].as_str().or(source.text("/namespace")).map(str::to_owned),
        values: [values.concat(), additional].concat(),
        flags,
        ..Rendering::new(chart, release, source.place_of(&at))
    };
    let objects = rendering.render(context)?;
    fields::note_others(source, &at, &FIELDS, &objects, context);
    Ok(objects)
}

const FIELDS: [Fields; 1] = [Fields {
    at: "",
    applied: "name repo version releaseName namespace valuesFile valuesInline valuesMerge additionalValuesFiles \
        apiVersions kubeVersion skipHooks",
    harmless: "includeCRDs skipTests debug",
}];
