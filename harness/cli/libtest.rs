//! Speaks `cargo test`'s protocol. The scenarios run first, side by side in one lab, and are then reported as tests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use serde_json::{Value, json};

use super::exit::{Exit, complain};
use super::renders::load_suite;
use super::run::Run;
use crate::lab::docker::Docker;
use crate::lab::topology::Cluster;
use crate::run::report::{self, Status};
use crate::run::steps::Vocabulary;
use crate::run::suite::{Case, Selection};
use crate::support::output::inert;

/// Scenarios that run only with `--ignored`.
#[derive(Clone)]
pub enum Ignored {
    Tag(String),
    /// Those that need a lab with this setting of a topology's `cluster`.
    Cluster {
        key: String,
        value: Value,
    },
}

impl Ignored {
    fn covers(&self, case: &Case) -> bool {
        match self {
            Self::Tag(tag) => case.tags.contains(tag),
            Self::Cluster { key, value } => {
                case.needs_cluster && json!(case.topology.needed_cluster()).get(key) == Some(value)
            }
        }
    }
}

pub async fn test(
    arguments: Arguments,
    features: PathBuf,
    ignored: &[Ignored],
    vocabulary: Rc<Vocabulary>,
) -> Result<Exit> {
    // Its options come from the environment.
    let mut run = Run::try_parse_from(["run"])?.runner;
    if !arguments.list {
        report::folder::ensure_is_plain_folder(&run.out)?;
    }
    // One `cargo test` can have several suites, whose reports must not replace each other.
    run.out.push(features.file_name().unwrap_or_default());
    if !arguments.list {
        report::folder::clear(&run.out)?;
    }
    let paths = [features];
    let cases = load_suite(&paths, &vocabulary)?;
    if cases.is_empty() {
        complain(&format!("there is no feature file in {}", paths[0].display()));
        return Ok(Exit::NothingSelected);
    }
    let names = test_names(&cases);
    let is_wanted = |(name, case): &(&String, &Case)| {
        let trial = trial(name, case, ignored, Ok(Completion::Completed));
        !arguments.list && !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial)
    };
    let wanted: Vec<(&String, &Case)> = names.iter().zip(&cases).filter(is_wanted).collect();

    let required = std::env::var("LBLAB_REQUIRE_ALL").unwrap_or_default();
    let (requires_docker, requires_programs) = (required == "1", required == "1" || required == "except-docker");
    let lacks_docker =
        !requires_docker && wanted.iter().any(|(_, case)| case.needs_cluster) && Docker::connect().await.is_err();
    let (mut verdicts, mut runnable) = (HashMap::new(), Vec::new());
    for (name, case) in wanted {
        let missing = case.programs.iter().find(|program| !requires_programs && which::which(program).is_err());
        let reason = match (case.unmet_need(&run.source), missing) {
            (Some(need), _) => format!("needs {need}"),
            (_, Some(program)) => format!("needs {program} on the PATH"),
            _ if case.needs_cluster && lacks_docker => "needs Docker, and no engine answers".to_owned(),
            _ => {
                runnable.push((name, case.clone()));
                continue;
            }
        };
        verdicts.insert(name.clone(), Ok(Completion::ignored_with(reason)));
    }

    let mut exit = Exit::Passed;
    if !runnable.is_empty() {
        let (names, cases): (Vec<_>, Vec<_>) = runnable.into_iter().unzip();
        let record = Selection::default().record(&paths, &cases, &run.source);
        let results;
        (results, exit) = run.execute(cases, record, vocabulary).await?;
        verdicts.extend(names.into_iter().cloned().zip(results.scenarios.iter().map(|outcome| match outcome.status {
            Status::Passed => Ok(Completion::Completed),
            Status::Failed => Err(inert(&outcome.failure()).into()),
            Status::NotRun => Err(inert(&format!("not run: {}", results.why_not_run(outcome))).into()),
        })));
    }
    let trials = names
        .iter()
        .zip(&cases)
        .map(|(name, case)| trial(name, case, ignored, verdicts.remove(name).unwrap_or(Err("not run".into()))));
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    Ok(if exit == Exit::Passed { Exit::passed_if(!conclusion.has_failed()) } else { exit })
}

/// A test that reports a verdict which is known already.
fn trial(name: &str, case: &Case, ignored: &[Ignored], verdict: Result<Completion, Failed>) -> Trial {
    let has_custom_cluster = case.needs_cluster && case.topology.needed_cluster() != Cluster::default();
    Trial::ignorable_test(name, move || verdict)
        .with_kind(if has_custom_cluster { "custom cluster" } else { "" })
        .with_ignored_flag(ignored.iter().any(|rule| rule.covers(case)))
}

/// Rows of an outline may share a name, and tests may not.
fn test_names(cases: &[Case]) -> Vec<String> {
    let mut seen = HashMap::<String, usize>::new();
    let name = |case: &Case| {
        let name = format!("{}::{}", case.file.trim_start_matches("features/").trim_end_matches(".feature"), case.name);
        let name = inert(&name);
        match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} #{count}"),
        }
    };
    cases.iter().map(name).collect()
}
