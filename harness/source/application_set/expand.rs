//! The way from an ApplicationSet, through its generators and its template, to Applications.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::application;
use super::generators::Generators;
use super::parameters::Parameters;
use super::spec::{Generator, Spec, refusal};
use super::template::{Job, Syntax};
use crate::objects::{Manifest, Origin};
use crate::source::{Access, RenderError};
use crate::support::json::mentions;

pub struct GeneratorInput<'a> {
    /// The top of the checkout, if a Git generator's `repoURL` is this repository.
    pub checkout: &'a dyn Fn(&str) -> Option<PathBuf>,
    /// The Secrets with the label `argocd.argoproj.io/secret-type: cluster`.
    pub cluster_secrets: &'a [Arc<Manifest>],
    pub access: &'a Access,
}

#[derive(Debug, Default)]
pub struct Generated {
    pub applications: Vec<Manifest>,
    /// The files that Git file generators read.
    pub files: Vec<PathBuf>,
    /// What was taken for granted, in plain sentences.
    pub assumed: Vec<String>,
}

/// All the Applications of the set, or an error. It runs Helm only for a set with `goTemplate: true`.
pub fn applications(set: &Arc<Manifest>, input: &GeneratorInput<'_>) -> Result<Generated, RenderError> {
    let spec = Spec::parse(&set.object["spec"])?;
    let syntax = Syntax::of(&spec)?;
    let written: Vec<Generator> = spec.generators.iter().map(Generator::parse).collect::<Result<_, _>>()?;
    let mut generators = Generators::new(input, syntax);
    let parameters = generators.run(&written, 0)?;

    let mut templates = Vec::new();
    for generator in &written {
        templates.push(json!([application::template(&generator.template, &spec.template)?, spec.template_patch]));
    }
    let mut jobs = Vec::new();
    for (template, sets) in templates.iter().zip(&parameters) {
        // Argo CD does not render the template for such a set.
        if sets.iter().any(|one| one.fields.is_empty()) && mentions(template, "{{") {
            return Err(refusal("one of its generators gives an element that has no parameters"));
        }
        jobs.extend(sets.iter().map(|parameters| Job { template, parameters }));
    }
    if jobs.is_empty() {
        return Err(refusal("its generators give no Application"));
    }

    let (mut applications, mut names) = (Vec::new(), HashSet::new());
    for (job, mut rendered) in jobs.iter().zip(syntax.render(&jobs)?) {
        let object = application::build(rendered[0].take(), rendered[1].as_str(), set.namespace(), syntax)?;
        let application = manifest(object, set, job.parameters);
        if !names.insert(application.name().to_owned()) {
            return Err(refusal(format!("it gives more than one Application the name {}", application.name())));
        }
        applications.push(application);
    }
    let (files, assumed) = (generators.files.into_iter().collect(), generators.assumed.into_iter().collect());
    Ok(Generated { applications, files, assumed })
}

fn manifest(object: Value, set: &Arc<Manifest>, parameters: &Parameters) -> Manifest {
    let values = parameters.documents.iter().chain([set]).cloned().collect();
    let origin = Origin { values, ..Origin::at(set.place_of(&["metadata", "name"])) };
    Manifest::rendered(&set.file, object).made_from(Arc::new(origin))
}
