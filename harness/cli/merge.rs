//! `lblab merge`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::exit::{Exit, complain};
use super::runner::exit_of;
use crate::run::report::coverage::{self, Matrix, Part};
use crate::run::report::{self, Results};
use crate::support::output::say;
use crate::support::{Problem, Problems, Text};

#[derive(clap::Args)]
pub struct Merge {
    /// The --out folders of the runs
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder for the merged reports
    #[arg(long, value_name = "DIR", default_value = "lblab-out")]
    out: PathBuf,
    /// A file with the output of `lblab matrix`, or - for standard input. Every job of the matrix must have a run
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Allow runs that cover only a part of a suite. Missing shards and providers are listed, and are not an error
    #[arg(long, conflicts_with = "matrix")]
    partial: bool,
}

impl Merge {
    /// Its exit code is what one run of all the scenarios would have had.
    pub fn run(self) -> Result<Exit> {
        let out = self.out.canonicalize().ok();
        if out.is_some() && self.folders.iter().any(|folder| folder.canonicalize().ok() == out) {
            report::folder::ensure_is_writable(&self.out)?;
        } else {
            report::folder::clear(&self.out)?;
        }
        let parts = self.folders.iter().map(|folder| Ok((folder.as_path(), report::folder::read(folder)?)));
        let parts: Vec<(&Path, Results)> = parts.collect::<Result<_>>()?;
        ensure_no_repeats(&parts)?;
        self.ensure_none_is_missing(&runs_of(&parts))?;
        if let Some((folder, _)) = parts.iter().find(|(_, part)| part.scenarios.is_empty()) {
            complain(&format!("{} holds no scenario", folder.display()));
            return Ok(Exit::NothingSelected);
        }

        let mut merged = Results::default();
        for (folder, part) in parts {
            report::folder::copy_evidence(&part, folder, &self.out)?;
            merged.runs.extend(part.runs);
            merged.scenarios.extend(part.scenarios);
            merged.lab_error = merged.lab_error.or(part.lab_error);
        }
        merged.scenarios.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        report::folder::write(&merged, &self.out)?;
        say(merged.to_string());
        Ok(exit_of(&merged))
    }

    fn ensure_none_is_missing(&self, runs: &[Part]) -> Result<()> {
        let mut missing = coverage::missing_shards(runs);
        match &self.matrix {
            Some(path) => {
                let text = Text::read(path, 1)?;
                let matrix: Matrix = serde_json::from_str(&text.body).map_err(|error| {
                    text.problem(error.line(), format!("this is not what `lblab matrix` prints: {error}"))
                })?;
                if matrix.include.is_empty() {
                    return Err(Problem::new(&text.name, "this matrix has no job").into());
                }
                missing.extend(matrix.missing_jobs(&text.name, runs));
            }
            None => missing.extend(coverage::missing_providers(runs)),
        }
        if self.partial || missing.is_empty() {
            missing.iter().for_each(|problem| complain(&problem.to_string()));
            return Ok(());
        }
        if let (Some(last), None) = (missing.last_mut(), &self.matrix) {
            last.hint = Some("to merge only a part of a suite, pass --partial".to_owned());
        }
        Err(Problems(missing).into())
    }
}

fn runs_of<'a>(parts: &'a [(&Path, Results)]) -> Vec<Part<'a>> {
    parts.iter().flat_map(|(folder, part)| part.runs.iter().map(|run| Part { folder, run })).collect()
}

fn ensure_no_repeats(parts: &[(&Path, Results)]) -> Result<(), Problems> {
    let mut problems = coverage::repeats(&runs_of(parts));
    // Version 1 does not say what it selected. But no two runs begin the same scenario in the same millisecond.
    let mut seen = std::collections::HashMap::new();
    for (place, (folder, part)) in parts.iter().enumerate().filter(|_| problems.is_empty()).collect::<Vec<_>>() {
        let begun = part.scenarios.iter().filter(|scenario| scenario.started_ms > 0);
        let mut firsts = begun
            .map(|one| *seen.entry((&one.file, one.line, &one.name, one.started_ms, one.duration_ms)).or_insert(place));
        if let Some(first) = firsts.find(|first| *first != place) {
            problems.push(Problem::new(
                folder.display(),
                format!("repeats scenarios that {} has", parts[first].0.display()),
            ));
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
}
