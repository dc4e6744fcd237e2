//! `lblab merge`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::exit::{Exit, complain};
use super::run::exit_of;
use crate::run::report::coverage::gaps_and_repeats;
use crate::run::report::{self, Results};
use crate::support::output::say;
use crate::support::{Problem, Problems};

#[derive(clap::Args)]
pub struct Merge {
    /// The --out folders of the runs
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[arg(long, value_name = "DIR", default_value = "lblab-out")]
    out: PathBuf,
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
        ensure_each_once(&parts)?;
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
}

fn ensure_each_once(parts: &[(&Path, Results)]) -> Result<(), Problems> {
    let runs =
        parts.iter().flat_map(|(folder, part)| part.runs.iter().map(|run| (folder.display().to_string(), run.clone())));
    let faults = gaps_and_repeats(&runs.collect::<Vec<_>>());
    let mut problems: Vec<Problem> = faults.into_iter().map(|(folder, fault)| Problem::new(folder, fault)).collect();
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
