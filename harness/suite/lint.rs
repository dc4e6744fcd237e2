//! Turns feature files into cases, and finds every mistake that can be found without a lab.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use gherkin::{Feature, Rule, Scenario, StepType};

use super::case::{Case, Line};
use super::{gherkin_file, selection};
use crate::embedded::CATALOGUE;
use crate::input::{Attachment, Problem, Problems, Text, files_under};
use crate::steps::{Args, Body, Needs, Step, Vocabulary};
use crate::topology::{Library, Topology, Variables};

/// With no path: `features` if there is one here, and otherwise the built-in catalogue, which is also `builtin:`.
pub fn load(paths: &[PathBuf], vocabulary: &Vocabulary) -> Result<Vec<Case>> {
    let built_in = CATALOGUE.unpack()?;
    let default = [PathBuf::from(if Path::new("features").is_dir() { "features" } else { BUILT_IN })];
    let (mut cases, mut problems, mut seen) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
    for path in if paths.is_empty() { &default } else { paths } {
        let path = path
            .to_str()
            .and_then(|path| path.strip_prefix(BUILT_IN))
            .map_or(path.clone(), |rest| built_in.join("features").join(rest));
        for file in files_under(&path, &["feature"])?.into_iter().filter(|file| seen.insert(file.clone())) {
            match read_file(&file, &built_in, vocabulary) {
                Ok(found) => cases.extend(found),
                Err(found) => problems.extend(found),
            }
        }
    }
    // A mistake in a background, an outline or a topology is met once for each scenario that has it.
    problems.sort();
    problems.dedup();
    if problems.is_empty() { Ok(cases) } else { Err(Problems(problems).into()) }
}

fn read_file(file: &Path, built_in: &Path, vocabulary: &Vocabulary) -> Result<Vec<Case>, Vec<Problem>> {
    let mut text = Text::read(file, 1).map_err(|problem| vec![problem])?;
    if let Ok(rest) = file.strip_prefix(built_in.join("features")) {
        text.name = format!("{BUILT_IN}{}", rest.display());
    }
    let feature = gherkin_file::parse(&text, vocabulary)?;
    let mut reader = Reader {
        text: &text,
        feature: &feature,
        library: Library::for_feature(file, built_in),
        vocabulary,
        problems: Vec::new(),
    };
    let in_rules =
        feature.rules.iter().flat_map(|rule| rule.scenarios.iter().map(move |scenario| (Some(rule), scenario)));
    let cases = feature
        .scenarios
        .iter()
        .map(|scenario| (None, scenario))
        .chain(in_rules)
        .map(|(rule, scenario)| reader.case(rule, scenario))
        .collect();
    if reader.problems.is_empty() { Ok(cases) } else { Err(reader.problems) }
}

struct Reader<'a> {
    text: &'a Text,
    feature: &'a Feature,
    library: Library,
    vocabulary: &'a Vocabulary,
    problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    fn case(&mut self, rule: Option<&Rule>, scenario: &Scenario) -> Case {
        let backgrounds = self.feature.background.iter().chain(rule.and_then(|rule| rule.background.as_ref()));
        let steps = backgrounds.flat_map(|background| &background.steps).chain(&scenario.steps);
        let lines: Vec<Line> = steps.map(|step| gherkin_file::line(self.text, step)).collect();
        let tags: Vec<String> = self
            .feature
            .tags
            .iter()
            .chain(rule.iter().flat_map(|rule| &rule.tags))
            .chain(&scenario.tags)
            .cloned()
            .collect();

        let (mut topology, mut used, mut programs) = (Topology::default(), Vec::new(), Vec::new());
        let mut has_topology = true;
        for Line { step, attachment } in &lines {
            match self.dry_run(&step.value, attachment, &mut topology, &mut has_topology) {
                Ok(found) => {
                    programs.extend(
                        found
                            .programs
                            .iter()
                            .filter(|program| step.value.contains(**program))
                            .map(|program| program.to_lowercase()),
                    );
                    used.push(found);
                }
                // A mistake inside a topology or a manifest has a place of its own.
                Err(error) => self.problems.push(
                    error
                        .downcast()
                        .unwrap_or_else(|error| self.text.problem(step.position.line, format!("{error:#}"))),
                ),
            }
        }

        let needs = |wanted: &[Needs]| used.iter().any(|step| wanted.contains(&step.needs));
        let (on_loopback, in_lab) = (needs(&[Needs::Loopback]), needs(&[Needs::Namespace, Needs::Deployment]));
        let mistakes = [
            (!scenario.steps.iter().any(|step| step.ty == StepType::Then))
                .then(|| "this scenario has no `Then`, so it asserts nothing".to_owned()),
            (on_loopback && in_lab)
                .then(|| "this scenario has backends on loopback, and steps that need a cluster".to_owned()),
            tags.iter().find_map(|tag| selection::version_needed(tag)?.err()),
        ];
        self.problems
            .extend(mistakes.into_iter().flatten().map(|cause| self.text.problem(scenario.position.line, cause)));
        Case {
            feature: self.feature.name.clone(),
            file: self.text.name.clone(),
            line: scenario.position.line,
            name: scenario.name.clone(),
            needs_cluster: in_lab || (needs(&[Needs::Balancer]) && !on_loopback),
            is_alone: tags.iter().any(|tag| tag == "serial") || used.iter().any(|step| step.is_disruptive),
            tags,
            lines,
            library: self.library.clone(),
            topology,
            programs,
        }
    }

    /// After a topology that could not be read, edits of it are passed over: they would all fail for that one reason.
    fn dry_run(
        &self,
        line: &str,
        attachment: &Attachment,
        topology: &mut Topology,
        has_topology: &mut bool,
    ) -> Result<&'a Step> {
        let (step, values) = self.vocabulary.find(line)?;
        let args = Args { values, attachment: attachment.clone() };
        match (line.ends_with(':').then_some(step.body), attachment.rows().first().map(Vec::len), attachment.document())
        {
            (None, None, None) | (Some(Body::Table), Some(2), None) | (Some(Body::DocString), None, Some(_)) => {}
            (None, ..) => bail!("this step takes no table or doc string, so what follows it would be lost"),
            (Some(Body::Table), ..) => bail!("this step needs a table of two columns"),
            (Some(Body::DocString), ..) => bail!("this step needs a doc string"),
        }
        args.expanded(&Variables::sample())?;
        (step.lint)(&args, &self.library)?;
        if *has_topology {
            step.edit_topology(topology, &self.library, &args).inspect_err(|_| *has_topology = false)?;
        }
        if step.phrase == Step::EXPECT_FAILURE {
            let inner = self.dry_run(args.text(0), &Attachment::None, &mut topology.clone(), &mut false)?;
            ensure!(inner.phrase != step.phrase, "this step cannot be nested");
            return Ok(inner);
        }
        Ok(step)
    }
}

const BUILT_IN: &str = "builtin:";
