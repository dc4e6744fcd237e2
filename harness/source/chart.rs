//! Renders a chart, and remembers which template and values each object came from.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::chart_copy::{Chart, ChartCopy};
use super::context::RenderContext;
use super::error::RenderError;
use super::paths::{identity, shown};
use super::redact::{add_secret_values, is_secret_key, redact};
use super::scratch::Network;
use super::unknown_values::UnknownValues;
use super::values::{Setting, Values};
use super::{helm, values_schema};
use crate::objects::{Gap, Manifest, Origin, Place, Subject};
use crate::support::{Secrets, Text};

#[derive(Clone)]
pub struct Rendering {
    pub chart: Chart,
    pub release: String,
    pub namespace: Option<String>,
    /// They take the place of the chart's own `values.yaml`.
    pub defaults: Option<Vec<Values>>,
    /// A later one wins.
    pub values: Vec<Values>,
    /// They win over the values.
    pub settings: Vec<Setting>,
    /// More flags for Helm, such as `--kube-version=1.33.0`.
    pub flags: Vec<String>,
    /// What asks for it. Findings point there where no better line is known.
    pub asked_at: Place,
}

/// The values and flags of a rendering, as Helm gets them.
#[derive(Debug)]
struct Input {
    defaults: Option<Value>,
    values: Value,
    flags: Vec<String>,
    has_unknown_values: bool,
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
    /// With no values, for the namespace `default`.
    pub fn new(chart: Chart, release: String, asked_at: Place) -> Self {
        let (namespace, defaults, values, settings, flags) = Default::default();
        Self { chart, release, namespace, defaults, values, settings, flags, asked_at }
    }

    /// The objects that the release leaves in a cluster. Hooks count, since issuers are often installed as hooks.
    pub fn render(&self, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
        context.used.extend(self.values.iter().map(|one| identity(Path::new(&*one.source.file))));
        let (input, mut unknown) = self.input(&context.access);
        let key = format!("{:?}", (self.chart.identity(), &self.release, &self.namespace, &input));
        let rendered = context.results.rendered.get(key, || Arc::new(context.apart(|own| self.run_helm(&input, own))));
        let (output, mut notes) = (*rendered).clone();
        notes.gaps.iter_mut().for_each(|dependency| self.add_values_of(dependency, &input, &context.access));
        // A dependency that was left out has its own gap, and could not pass its values on.
        notes.gaps.iter().for_each(|dependency| unknown.forget_below(&dependency.name));
        notes.gaps.retain(|dependency| !self.is_turned_off(dependency, &input, &context.access));
        context.add(notes);
        let output = output.map_err(|error| error.reworded(|cause| unknown.without_marks(cause)))?;
        let text = Text::new(format!("(helm template {})", self.chart.name()), &unknown.without_marks(&output));
        let objects = self.objects(&text, &context.access)?;
        context.clues.add_objects(&objects);
        unknown.ensure_passed_on(&output)?;
        Ok(context.results.keep_release(self, &context.access, objects))
    }

    /// A lab installs a value such as `${NAME}` as it stands, so there it is known.
    fn input(&self, access: &Access) -> (Input, UnknownValues) {
        let (mut values, mut defaults) = (Values::joined(&self.values), self.defaults.as_ref().map(Values::joined));
        let (mut unknown, mut settings) = (UnknownValues::default(), self.settings.clone());
        if !access.is_trusted() {
            defaults.iter_mut().chain([&mut values]).for_each(|tree| unknown.mark(tree));
            settings.iter_mut().for_each(|setting| unknown.mark_text(&setting.path, &mut setting.value));
        }
        let flags = settings.iter().map(Setting::flag).chain(self.flags.clone()).collect();
        (Input { defaults, values, flags, has_unknown_values: !unknown.is_empty() }, unknown)
    }

    fn run_helm(&self, input: &Input, context: &mut RenderContext) -> Result<String, RenderError> {
        let mut copy = copy_for_helm(&self.chart, context)?;
        input.defaults.iter().try_for_each(|defaults| copy.replace_defaults(defaults))?;
        let mut files = helm::Values::default();
        files.add_path(&copy.scratch.write("values.json", input.values.to_string())?);
        let network = if matches!(context.access, Access::Trusted) { Network::Render } else { Network::Closed };
        let run = |files: &helm::Values, flags: &[String], applies_schema: bool| {
            let command = helm::renderer(self.namespace.as_deref().unwrap_or("default"), files)
                .args((!applies_schema).then_some("--skip-schema-validation"))
                .args(flags)
                .args(["--", &self.release])
                .args([&copy.path]);
            copy.scratch.run(command, network)
        };
        let says = |result: &anyhow::Result<String>, words: &str| {
            result.as_ref().is_err_and(|error| format!("{error:#}").contains(words))
        };
        let is_refused = |result: &anyhow::Result<String>| says(result, "specifications of the schema");
        let mut output = run(&files, &input.flags, !input.has_unknown_values && self.applies_schema(&copy, context));
        // Versions of Helm read some schemas differently. One that refuses the chart's own defaults proves nothing,
        // unless it asks for a value that the user is meant to give.
        let lacks_a_value = ["missing propert", "is required"].iter().any(|words| says(&output, words));
        if is_refused(&output)
            && !lacks_a_value
            && !context.access.is_trusted()
            && is_refused(&run(&Default::default(), &[], true))
        {
            output = run(&files, &input.flags, false);
        }
        output.map_err(|error| self.explain(&error, &copy))
    }

    fn applies_schema(&self, copy: &ChartCopy, context: &mut RenderContext) -> bool {
        if context.access.is_trusted() {
            return context.access.may_fetch();
        }
        let is_self_contained = values_schema::is_self_contained(&copy.path);
        if !is_self_contained {
            let reason = "a values schema of this chart refers to other files, so the values were not validated \
                          against that schema";
            context.gaps.push(Gap::file(Subject::File, self.chart.name(), reason));
        }
        is_self_contained
    }

    /// A dependency that was left out gets the values under its name.
    fn add_values_of(&self, dependency: &mut Gap, input: &Input, access: &Access) {
        let defaults = Values::joined(&self.defaults(access));
        dependency.clues.values.extend([&defaults, &input.values].map(|values| values[&dependency.name].clone()));
    }

    /// Helm goes by the first path of a dependency's condition that has a boolean.
    fn is_turned_off(&self, dependency: &Gap, input: &Input, access: &Access) -> bool {
        let Some(condition) = dependency.clues.condition.as_ref().filter(|_| self.is_own(dependency)) else {
            return false;
        };
        let settings = self.settings.iter().rev().map(|setting| setting.as_document().object);
        let trees: Vec<Value> =
            settings.chain([input.values.clone(), Values::joined(&self.defaults(access))]).collect();
        let value =
            |path: &str| trees.iter().find_map(|tree| tree.pointer(&format!("/{}", path.trim().replace('.', "/"))));
        condition.split(',').find_map(value).is_some_and(|value| value == false)
    }

    /// The condition of a dependency's own dependency counts from other values.
    fn is_own(&self, dependency: &Gap) -> bool {
        self.chart.folder().is_some_and(|folder| shown(&folder.join("Chart.yaml")) == dependency.file)
    }

    fn defaults(&self, access: &Access) -> Vec<Values> {
        let own = || Values::read(&self.chart.folder()?.join("values.yaml"), access).ok();
        self.defaults.clone().or_else(own).unwrap_or_default()
    }

    fn explain(&self, error: &anyhow::Error, copy: &ChartCopy) -> RenderError {
        let mut secrets = Secrets::default();
        self.values.iter().for_each(|one| add_secret_values(&one.values, &mut secrets));
        self.settings.iter().filter(|one| is_secret_key(&one.path)).for_each(|one| secrets.add(&one.value));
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
        let files = self
            .defaults(access)
            .into_iter()
            .map(|one| one.source)
            .chain(self.values.iter().map(|one| one.source.clone()));
        let values: Vec<Arc<Manifest>> =
            files.chain(self.settings.iter().map(|one| Arc::new(one.as_document()))).rev().collect();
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

fn copy_for_helm(chart: &Chart, context: &mut RenderContext) -> Result<ChartCopy, RenderError> {
    which::which("helm").map_err(|_| RenderError::MissingInput("helm is not on the PATH".to_owned()))?;
    ChartCopy::of(chart, context)
}
