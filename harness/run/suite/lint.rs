//! Turns feature files into cases, and finds every mistake that can be found without a lab.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gherkin::{Feature, Rule, Scenario, StepType};

use super::case::{Case, Line};
use super::dry_run::DryRun;
use super::places::Place;
use super::schedule::Isolation;
use super::sharing::{self, Sharing};
use super::{gherkin_file, selection};
use crate::lab::topology::Library;
use crate::run::scenario::echo::Echo;
use crate::run::steps::{Needs, Role, Vocabulary};
use crate::support::embedded::CATALOGUE;
use crate::support::{Problem, Problems, Text, files_under};

/// With no path: `features` if there is one here, and otherwise the built-in catalogue, which is also `builtin:`.
/// Of a `FILE:LINE`, only the scenarios at that line are read.
pub fn load(paths: &[PathBuf], vocabulary: &Vocabulary) -> Result<Vec<Case>> {
    let built_in = CATALOGUE.unpack()?;
    let default = [PathBuf::from(if Path::new("features").is_dir() { "features" } else { BUILT_IN })];
    let (mut cases, mut problems) = (Vec::new(), Vec::new());
    for file in files_at(if paths.is_empty() { &default } else { paths }, &built_in)? {
        match read_file(&file, &built_in, vocabulary) {
            Ok(found) => cases.extend(found),
            Err(found) => problems.extend(found),
        }
    }
    // A mistake in a background, an outline or a topology is met once for each scenario that has it.
    problems.sort();
    problems.dedup();
    if problems.is_empty() { Ok(cases) } else { Err(Problems(problems).into()) }
}

/// For a feature that has no file. It counts as one in the working directory.
pub fn load_text(text: Text, vocabulary: &Vocabulary) -> Result<Vec<Case>> {
    let library = Library::for_feature(Path::new(&text.name), &CATALOGUE.unpack()?);
    Ok(read_text(&text, &[], library, vocabulary).map_err(Problems)?)
}

/// Each file once, with all the lines that were asked of it.
fn files_at(paths: &[PathBuf], built_in: &Path) -> Result<Vec<Place>, Problem> {
    let on_disk = |path: &Path| match path.to_str().and_then(|path| path.strip_prefix(BUILT_IN)) {
        Some(rest) => built_in.join("features").join(rest),
        None => path.to_owned(),
    };
    let (mut files, mut indices) = (Vec::<Place>::new(), HashMap::new());
    for written in paths {
        let Place { path, lines } = Place::parse(written, |path| on_disk(path).exists());
        if on_disk(&path).is_dir() && !lines.is_empty() {
            return Err(Problem::new(path.display(), "this is a folder, and only a file has lines"));
        }
        for path in files_under(&on_disk(&path), &["feature"])? {
            let index = *indices.entry(path.clone()).or_insert(files.len());
            match files.get_mut(index) {
                None => files.push(Place { path, lines: lines.clone() }),
                Some(file) if file.lines.is_empty() || lines.is_empty() => file.lines.clear(),
                Some(file) => file.lines.extend(&lines),
            }
        }
    }
    Ok(files)
}

fn read_file(file: &Place, built_in: &Path, vocabulary: &Vocabulary) -> Result<Vec<Case>, Vec<Problem>> {
    let mut text = Text::read(&file.path, 1).map_err(|problem| vec![problem])?;
    if let Ok(rest) = file.path.strip_prefix(built_in.join("features")) {
        text.name = format!("{BUILT_IN}{}", rest.display());
    }
    read_text(&text, &file.lines, Library::for_feature(&file.path, built_in), vocabulary)
}

fn read_text(
    text: &Text,
    lines: &[usize],
    library: Library,
    vocabulary: &Vocabulary,
) -> Result<Vec<Case>, Vec<Problem>> {
    let (feature, headings) = gherkin_file::parse(text, vocabulary)?;
    let mut reader = Reader { text, feature: &feature, library, vocabulary, problems: Vec::new() };
    let select = |line: &usize| headings.selected_by(*line, text).map_err(|problem| reader.problems.push(problem)).ok();
    let selected: Vec<_> = lines.iter().filter_map(select).collect();
    let in_rules =
        feature.rules.iter().flat_map(|rule| rule.scenarios.iter().map(move |scenario| (Some(rule), scenario)));
    let cases = feature
        .scenarios
        .iter()
        .map(|scenario| (None, scenario))
        .chain(in_rules)
        .filter(|(_, scenario)| {
            lines.is_empty() || selected.iter().any(|range| range.contains(&scenario.position.line))
        })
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

impl Reader<'_> {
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

        let mut dry_run = DryRun::new(self.vocabulary, &self.library);
        let mut is_sound = true;
        for line @ Line { step, .. } in &lines {
            if let Err(error) = dry_run.step(line) {
                is_sound = false;
                // A mistake inside a topology or a manifest has a place of its own.
                let at_step = |error: anyhow::Error| self.text.problem(step.position.line, format!("{error:#}"));
                let problem = error.downcast().unwrap_or_else(at_step);
                self.problems.push(Problem { cause: dry_run.secrets.redact(&problem.cause), ..problem });
            }
        }
        self.problems.extend(dry_run.void_edits.iter().map(|(line, setting)| self.text.problem(*line, setting)));
        for (line, cause, hint) in &dry_run.missing {
            self.problems
                .push(self.text.problem(*line, dry_run.secrets.redact(cause)).hint(dry_run.secrets.redact(hint)));
        }
        let is_unchecked =
            |line: &&Line| line.step.ty == StepType::Then && dry_run.unchecked.contains(&line.step.position.line);
        if let Some(Line { step, .. }) = lines.iter().find(is_unchecked).filter(|_| is_sound && dry_run.asserts) {
            self.problems.push(self.text.problem(step.position.line, UNCHECKED_UNDER_THEN));
        }

        let DryRun { topology, used, programs, secrets, asserts, echo, .. } = dry_run;
        let needs = |wanted: &[Needs]| used.iter().any(|step| wanted.contains(&step.needs));
        let (on_loopback, in_lab) = (needs(&[Needs::Loopback]), needs(&[Needs::Cluster, Needs::Deployment]));
        let mistakes = [
            match scenario.steps.iter().any(|step| step.ty == StepType::Then) {
                false => Some("this scenario has no `Then`, so it asserts nothing".to_owned()),
                true => (is_sound && !asserts).then(|| "no step of this scenario asserts anything".to_owned()),
            },
            (on_loopback && in_lab)
                .then(|| "this scenario has backends on loopback, and steps that need a cluster".to_owned()),
            (on_loopback && topology.ingress.as_ref().is_some_and(|ingress| ingress.redirect_to_https))
                .then(|| "no ingress runs on loopback, so `ingress.redirectToHttps` would have no effect".to_owned()),
            topology.ensure_edge_is_whole().err().filter(|_| is_sound).map(|gaps| gaps.to_string()),
            tags.iter().find_map(|tag| selection::version_needed(tag)?.err()),
        ];
        self.problems
            .extend(mistakes.into_iter().flatten().map(|cause| self.text.problem(scenario.position.line, cause)));
        let is_serial = tags.iter().any(|tag| tag == "serial") || used.iter().any(|step| step.is_disruptive);
        let isolation = match is_serial {
            true if used.iter().any(|step| step.role == Role::Own) => Isolation::Run,
            true => Isolation::Lab,
            false => Isolation::None,
        };
        let background = lines[..lines.len() - scenario.steps.len()].iter().map(|line| line.step.position.line);
        let may_share = in_lab && is_sound && programs.is_empty() && tags.iter().any(|tag| tag == sharing::TAG);
        // A step that wraps another is there twice.
        let sharing =
            (may_share && used.len() == lines.len()).then(|| Sharing::of(&used, background.collect(), is_serial));
        Case {
            sharing: sharing.flatten(),
            feature: self.feature.name.clone(),
            file: self.text.name.clone(),
            line: scenario.position.line,
            name: scenario.name.clone(),
            needs_cluster: in_lab || (needs(&[Needs::Balancer]) && !on_loopback),
            isolation,
            // A fault of the lab is meant to reach the scenario's own pods.
            echo: if is_serial { Echo::Own } else { echo },
            tags,
            lines,
            library: self.library.clone(),
            topology: topology.completed(),
            programs,
            secrets,
        }
    }
}

const BUILT_IN: &str = "builtin:";
const UNCHECKED_UNDER_THEN: &str = "this step acts and asserts nothing, but it stands under `Then` and no \
    assertion follows; put it under `When`, and assert what it should lead to";
