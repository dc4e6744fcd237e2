//! Renders a chart, and remembers which template and values each object came from.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::chart_copy::{Chart, ChartCopy};
use super::context::RenderContext;
use super::error::RenderError;
use super::files::read_shown;
use super::paths::{identity, shown};
use super::redact::{add_secret_values, is_secret_key, redact};
use super::scratch::Network;
use super::{helm, values_schema};
use crate::objects::{Gap, Manifest, Origin, Place, Subject};
use crate::support::{Problem, Secrets, Text};

pub struct Rendering {
    pub chart: Chart,
    pub release: String,
    pub namespace: Option<String>,
    /// A later one wins.
    pub values: Vec<Values>,
    /// Flags such as `--set=a=b`.
    pub settings: Vec<String>,
    /// What asks for it. Findings point there where no better line is known.
    pub asked_at: Place,
}

pub struct Values {
    pub values: Value,
    /// The document in which they are written.
    pub source: Arc<Manifest>,
}

/// The name in a chart's `Chart.yaml`.
pub fn chart_name(chart: &Chart, context: &mut RenderContext) -> anyhow::Result<String> {
    let copy = copy_for_helm(chart, context)?;
    let about = copy.scratch.run(helm::show("chart", &copy.path), Network::Closed)?;
    let about = Manifest::parse(&Text::new(format!("(helm show chart {})", chart.name()), &about))?;
    let name = about.first().and_then(|about| about.text("/name"));
    Ok(name.ok_or(anyhow::anyhow!("the chart has no name"))?.to_owned())
}

/// Whether an object of a chart is in the cluster once the release is installed. Some hooks are not.
pub fn stays_installed(object: &Manifest) -> bool {
    // Helm compares these in lowercase.
    let annotation = |key: &str| object.annotation(key).map(str::to_lowercase);
    let Some(events) = annotation("helm.sh/hook") else { return true };
    let is_deleted = annotation("helm.sh/hook-delete-policy").is_some_and(|policy| policy.contains("hook-succeeded"));
    (events.contains("install") || events.contains("upgrade")) && !is_deleted
}

impl Rendering {
    /// The objects that the release leaves in a cluster. Hooks count, since issuers are often installed as hooks.
    pub fn render(&self, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
        let copy = copy_for_helm(&self.chart, context)?;
        let mut files = helm::Values::default();
        for (at, values) in self.values.iter().enumerate().filter(|(_, one)| !one.values.is_null()) {
            context.used_values.insert(identity(Path::new(&*values.source.file)));
            files.add_path(&copy.scratch.write(format!("values-{at}.json"), values.values.to_string())?);
        }
        let command = helm::renderer(self.namespace.as_deref().unwrap_or("default"), &files)
            .args((!self.applies_schema(&copy, context)).then_some("--skip-schema-validation"))
            .args(&self.settings)
            .args(["--", &self.release])
            .args([&copy.path]);
        let network = if matches!(context.access, Access::Trusted) { Network::Render } else { Network::Closed };
        let output = copy.scratch.run(command, network).map_err(|error| self.explain(&error, &copy))?;
        self.objects(&Text::new(format!("(helm template {})", self.chart.name()), &output), &context.access)
    }

    fn applies_schema(&self, copy: &ChartCopy, context: &mut RenderContext) -> bool {
        if context.access.is_trusted() || !context.access.may_fetch() {
            return context.access.may_fetch();
        }
        let is_self_contained = values_schema::is_self_contained(&copy.path);
        if !is_self_contained {
            let reason = "a values schema of this chart refers to other files, so its values were not held against it";
            context.gaps.push(Gap::file(Subject::File, self.chart.name(), reason));
        }
        is_self_contained
    }

    fn explain(&self, error: &anyhow::Error, copy: &ChartCopy) -> RenderError {
        let mut secrets = Secrets::default();
        self.values.iter().for_each(|one| add_secret_values(&one.values, &mut secrets));
        // Each is written as `--set=key=value`.
        let settings = self.settings.iter().filter_map(|flag| flag.split_once('=')?.1.split_once('='));
        settings.filter(|(key, _)| is_secret_key(key)).for_each(|(_, value)| secrets.add(value));
        let said = format!("{error:#}").replace(&copy.path.display().to_string(), &self.chart.name());
        let said = redact(&said, &secrets).replace("Use --debug flag to render out invalid YAML", "");
        let cause = format!("it does not render: {}", said.split_once("Error: ").map_or(&*said, |(_, cause)| cause));
        // Other failures may be for want of values or of a dependency's templates.
        if cause.contains("parse error at (") && !copy.is_trimmed {
            RenderError::Damaged(cause)
        } else {
            RenderError::MissingInput(cause)
        }
    }

    fn objects(&self, output: &Text, access: &Access) -> Result<Vec<Manifest>, RenderError> {
        let defaults = self.chart.folder().and_then(|folder| Values::read(&folder.join("values.yaml"), access).ok());
        let values: Vec<Arc<Manifest>> =
            defaults.iter().flatten().chain(&self.values).rev().map(|one| one.source.clone()).collect();
        let comments =
            output.body.lines().enumerate().filter_map(|(at, line)| Some((at, line.strip_prefix("# Source: ")?)));
        let comments: Vec<(usize, &str)> = comments.collect();
        let mut origins = HashMap::new();
        let mut objects = Vec::new();
        let is_kept =
            |one: &Manifest| (one.object["metadata"].is_object() || !one.kind().is_empty()) && stays_installed(one);
        for mut object in Manifest::parse(output)?.into_iter().filter(is_kept) {
            let source = comments[..comments.partition_point(|(at, _)| *at < object.line_of(&[]))]
                .last()
                .map(|(_, source)| *source);
            let origin = origins.entry(source).or_insert_with(|| {
                let template = source.and_then(|source| self.template(source, access));
                Arc::new(Origin { values: values.clone(), template, ..Origin::at(self.asked_at.clone()) })
            });
            if object.namespace().is_none() && object.object["metadata"].is_object() {
                object.object["metadata"]["namespace"] = self.namespace.clone().into();
            }
            objects.push(object.made_from(origin.clone()));
        }
        Ok(objects)
    }

    /// Helm names it by the chart's name and its path in the chart.
    fn template(&self, source: &str, access: &Access) -> Option<Text> {
        let path = self.chart.folder()?.join(source.split_once('/')?.1);
        access.allow(&path).ok()?;
        Text::read(Path::new(&shown(&path)), 1).ok()
    }
}

impl Values {
    /// One for each document of a values file.
    pub fn read(path: &Path, access: &Access) -> Result<Vec<Self>, Problem> {
        Ok(read_shown(path, access)?.into_iter().map(Self::whole).collect())
    }

    /// Values that an object holds as a map, or as YAML in a string.
    pub fn within(object: &Arc<Manifest>, path: &[&str]) -> Result<Vec<Self>, RenderError> {
        Ok(match object.at(path) {
            Some(Value::String(_)) => object.embedded(path)?.into_iter().map(Self::whole).collect(),
            values => {
                values.map(|values| Self { values: values.clone(), source: object.clone() }).into_iter().collect()
            }
        })
    }

    fn whole(document: Manifest) -> Self {
        Self { values: document.object.clone(), source: Arc::new(document) }
    }
}

fn copy_for_helm(chart: &Chart, context: &mut RenderContext) -> Result<ChartCopy, RenderError> {
    which::which("helm").map_err(|_| RenderError::MissingInput("helm is not on the PATH".to_owned()))?;
    ChartCopy::of(chart, context)
}
