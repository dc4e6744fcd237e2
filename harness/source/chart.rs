//! Renders a chart, and remembers which template and values each object came from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::context::{RenderContext, RenderError};
use super::dependencies;
use super::walk::{identity, read_shown, shown};
use crate::objects::{Manifest, Origin, Place};
use crate::source::helm;
use crate::support::{Problem, Text};

pub struct Rendering {
    /// A folder or an archive.
    pub chart: PathBuf,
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

impl Rendering {
    pub fn render(&self, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
        if which::which("helm").is_err() {
            return Err(RenderError::MissingInput("helm is not on the PATH".to_owned()));
        }
        let chart = dependencies::complete(&self.chart, context)?;
        let mut files = helm::Values::default();
        for values in self.values.iter().filter(|one| !one.values.is_null()) {
            context.used_values.insert(identity(Path::new(&*values.source.file)));
            files.add_as_it_is(&values.values)?;
        }
        // Hooks stay in, since issuers are often installed as hooks. A schema may refer to others on the network.
        let command = helm::renderer(self.namespace.as_deref().unwrap_or("default"), &files)
            .args(["--skip-tests"])
            .args((!context.may_fetch).then_some("--skip-schema-validation"))
            .args(&self.settings);
        let command = context.confined(command).args(["--", &self.release]).args([&chart.path]);
        let output = command.run_blocking().map_err(|error| {
            let said = format!("{error:#}");
            let cause =
                format!("it does not render: {}", said.split_once("Error: ").map_or(&*said, |(_, cause)| cause));
            let cause = cause.replace("Use --debug flag to render out invalid YAML", "");
            // Other failures may be for want of values or of a dependency's templates.
            if cause.contains("parse error at (") && !chart.is_trimmed {
                RenderError::Damaged(cause)
            } else {
                RenderError::MissingInput(cause)
            }
        })?;
        self.objects(&Text::new(format!("(helm template {})", shown(&self.chart)), &output))
    }

    fn objects(&self, output: &Text) -> Result<Vec<Manifest>, RenderError> {
        let defaults = Values::read(&self.chart.join("values.yaml")).unwrap_or_default();
        let values: Vec<Arc<Manifest>> =
            defaults.iter().chain(&self.values).rev().map(|one| one.source.clone()).collect();
        let comments =
            output.body.lines().enumerate().filter_map(|(at, line)| Some((at, line.strip_prefix("# Source: ")?)));
        let comments: Vec<(usize, &str)> = comments.collect();
        let mut origins = HashMap::new();
        let mut objects = Vec::new();
        for mut object in Manifest::parse(output)?.into_iter().filter(|one| one.object["metadata"].is_object()) {
            let source = comments[..comments.partition_point(|(at, _)| *at < object.line_of(&[]))]
                .last()
                .map(|(_, source)| *source);
            let origin = origins.entry(source).or_insert_with(|| {
                let template = source.and_then(|source| self.template(source));
                Arc::new(Origin { values: values.clone(), template, ..Origin::at(self.asked_at.clone()) })
            });
            if object.namespace().is_none() {
                object.object["metadata"]["namespace"] = self.namespace.clone().into();
            }
            objects.push(object.made_from(origin.clone()));
        }
        Ok(objects)
    }

    /// Helm names it by the chart's name and its path in the chart.
    fn template(&self, source: &str) -> Option<Text> {
        let path = self.chart.join(source.split_once('/')?.1);
        Text::read(Path::new(&shown(&path)), 1).ok()
    }
}

impl Values {
    /// One for each document of a values file.
    pub fn read(path: &Path) -> Result<Vec<Self>, Problem> {
        Ok(read_shown(path)?.into_iter().map(Self::whole).collect())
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
