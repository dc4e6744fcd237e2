//! The flags that `run` and `rehearse` share, and how both run their scenarios and report.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use super::exit::{Exit, Interrupt, complain};
use crate::lab::source::Source;
use crate::run::report::coverage::RunRecord;
use crate::run::report::{self, Results, ScenarioResult, Status};
use crate::run::scenario::controllers::RealControllers;
use crate::run::steps::Vocabulary;
use crate::run::suite::{self, Case, Keep, Options};
use crate::support::Problem;
use crate::support::output::{annotate, say};

#[derive(clap::Args)]
pub struct Runner {
    /// How many scenarios run at the same time. Default: four per CPU core, and at most 24
    #[arg(long, short, env = "LBLAB_JOBS", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How long a step waits for an assertion or a rollout. Default: 3m, or 20s in a scenario without a cluster
    #[arg(long, env = "LBLAB_WAIT", value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<std::time::Duration>,
    /// The limit on this machine's CPU pressure, in percent. Above the limit, a scenario with a timeout or a lost
    /// request counts as not run, instead of as failed. With 100, such a scenario always fails
    #[arg(long, env = "LBLAB_MAX_CPU_PRESSURE", value_name = "PERCENT", default_value_t = 90, value_parser = clap::value_parser!(u8).range(0..=100))]
    max_cpu_pressure: u8,
    /// When to keep the lab and the scenario's objects after the run, so that you can inspect them
    #[arg(long, value_enum, default_value_t = Keep::Never)]
    keep: Keep,
    /// The folder for reports and evidence
    #[arg(long, env = "LBLAB_OUT", value_name = "DIR", default_value = "lblab-out")]
    pub(super) out: PathBuf,
    #[command(flatten)]
    pub(super) source: Source,
    #[command(flatten)]
    real_controllers: RealControllers,
}

impl Runner {
    /// Runs the cases, and writes the reports whatever happens.
    pub async fn execute(
        &self,
        cases: Vec<Case>,
        record: RunRecord,
        vocabulary: Rc<Vocabulary>,
    ) -> Result<(Results, Exit)> {
        let interrupt = Interrupt::listen()?;
        let (scenarios, lab_error) = self.play(cases, vocabulary, &interrupt).await?;
        let results = Results { runs: vec![record], scenarios, lab_error };
        self.report(&results)?;
        let exit = interrupt.exit_or(exit_of(&results)).await;
        Ok((results, exit))
    }

    /// Each case gets a result, in their order. The text, if any, is why the lab failed.
    pub async fn play(
        &self,
        cases: Vec<Case>,
        vocabulary: Rc<Vocabulary>,
        interrupt: &Interrupt,
    ) -> Result<(Vec<ScenarioResult>, Option<String>)> {
        std::fs::create_dir_all(&self.out)
            .map_err(|error| Problem::new(self.out.display(), format!("cannot be made: {error}")))?;
        let options = Options {
            source: self.source.clone(),
            jobs: self.jobs.map_or_else(default_jobs, usize::from),
            wait: self.wait,
            max_cpu_pressure: self.max_cpu_pressure,
            keep: self.keep,
            out: self.out.clone(),
            real_controllers: self.real_controllers.clone(),
        };
        Ok(suite::run(cases, vocabulary, options, interrupt.token.clone()).await)
    }

    pub fn report(&self, results: &Results) -> Result<()> {
        report::folder::write(results, &self.out)?;
        let not_run = results.scenarios.iter().filter(|one| one.status == Status::NotRun);
        let reasons = not_run.map(|one| results.why_not_run(one)).chain(results.lab_error.clone());
        reasons.collect::<std::collections::BTreeSet<_>>().iter().for_each(|reason| complain(reason));
        if std::env::var_os("GITHUB_ACTIONS").is_some() {
            report::github::annotations(results).iter().for_each(annotate);
        }
        say(format!("report: {}", self.out.join("report.html").display()));
        Ok(())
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
