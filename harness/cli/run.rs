//! `lblab run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use super::exit::{Exit, Interrupt, complain};
use super::renders::load_suite;
use crate::lab::source::Source;
use crate::run::report::coverage::RunRecord;
use crate::run::report::{self, Results, Status};
use crate::run::scenario::controllers::RealControllers;
use crate::run::steps::Vocabulary;
use crate::run::suite::{self, Case, Keep, Options, Selection};
use crate::support::Problem;
use crate::support::output::{annotate, say};

#[derive(clap::Parser)]
pub struct Run {
    /// Feature files or folders; builtin:azure is a folder of the built-in catalogue. Default: ./features, or else builtin:
    paths: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Run every scenario N times, to find flakes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    repeat: u16,
    /// How many scenarios run side by side. Default: four a core, and 24 at most
    #[arg(long, short, env = "LBLAB_JOBS", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long a step waits, for an assertion or a rollout. Default: 3m, and 20s on loopback
    #[arg(long, env = "LBLAB_WAIT", value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<std::time::Duration>,
    /// Above this CPU pressure, in percent, a timeout or a lost request gives no verdict. With 100, each is a failure
    #[arg(long, env = "LBLAB_MAX_CPU_PRESSURE", value_name = "PERCENT", default_value_t = 90, value_parser = clap::value_parser!(u8).range(0..=100))]
    max_cpu_pressure: u8,
    /// When to leave the lab and the scenario's objects in place
    #[arg(long, value_enum, default_value_t = Keep::Never)]
    keep: Keep,
    /// The folder for reports and evidence
    #[arg(long, env = "LBLAB_OUT", value_name = "DIR", default_value = "lblab-out")]
    pub(super) out: PathBuf,
    /// Print the selected scenarios instead of running them
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    pub(super) source: Source,
    #[command(flatten)]
    real_controllers: RealControllers,
}

impl Run {
    pub async fn run(self, vocabulary: Rc<Vocabulary>) -> Result<Exit> {
        if !self.list {
            report::folder::clear(&self.out)?;
        }
        let mut cases = load_suite(&self.paths, &vocabulary)?;
        let record = self.selection.record(&self.paths, &cases, &self.source);
        cases.retain(|case| self.selection.admits(case));
        cases.retain(|case| {
            case.unmet_need(&self.source)
                .inspect(|need| complain(&format!("not selected, for @{need}: {}", case.name)))
                .is_none()
        });
        if cases.is_empty() {
            complain("no scenario is selected");
            return Ok(Exit::NothingSelected);
        }
        if self.list {
            cases.iter().for_each(|case| say(format!("{}:{}: {}", case.file, case.line, case.name)));
            return Ok(Exit::Passed);
        }
        let round = |number: u16| {
            cases.iter().map(move |case| Case { name: format!("{} (run {number})", case.name), ..case.clone() })
        };
        let cases = if self.repeat == 1 { cases.clone() } else { (1..=self.repeat).flat_map(round).collect() };
        let (results, exit) = self.execute(cases, record, vocabulary).await?;
        say(results.to_string());
        Ok(exit)
    }

    /// Runs the cases, and writes the reports whatever happens.
    pub(super) async fn execute(
        self,
        cases: Vec<Case>,
        record: RunRecord,
        vocabulary: Rc<Vocabulary>,
    ) -> Result<(Results, Exit)> {
        std::fs::create_dir_all(&self.out)
            .map_err(|error| Problem::new(self.out.display(), format!("cannot be made: {error}")))?;
        let interrupt = Interrupt::listen()?;
        let jobs = self.jobs.map_or_else(default_jobs, usize::from);
        let options = Options {
            source: self.source,
            jobs,
            wait: self.wait,
            max_cpu_pressure: self.max_cpu_pressure,
            keep: self.keep,
            out: self.out.clone(),
            real_controllers: self.real_controllers,
        };
        let (scenarios, lab_error) = suite::run(cases, vocabulary, options, interrupt.token.clone()).await;
        let results = Results { runs: vec![record], scenarios, lab_error };
        report::folder::write(&results, &self.out)?;

        let mut reasons: Vec<String> = results
            .scenarios
            .iter()
            .filter(|one| one.status == Status::NotRun)
            .map(|one| results.why_not_run(one))
            .collect();
        reasons.extend(results.lab_error.clone());
        reasons.into_iter().collect::<std::collections::BTreeSet<_>>().iter().for_each(|reason| complain(reason));
        if std::env::var_os("GITHUB_ACTIONS").is_some() {
            report::github::annotations(&results).iter().for_each(annotate);
        }
        say(format!("report: {}", self.out.join("report.html").display()));
        let exit = interrupt.exit_or(exit_of(&results)).await;
        Ok((results, exit))
    }
}

pub(super) fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(4, |cores| 4 * cores.get()).min(24)
}

/// A scenario that could not run is never counted as passed.
pub(super) fn exit_of(results: &Results) -> Exit {
    match results.count(Status::Failed) {
        _ if results.lab_error.is_some() => Exit::NoLab,
        0 if results.count(Status::NotRun) > 0 => Exit::NoLab,
        failed => Exit::passed_if(failed == 0),
    }
}
