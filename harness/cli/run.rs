//! `lblab run`.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use super::exit::{Exit, complain};
use super::renders::load_suite;
use super::runner::Runner;
use crate::run::report;
use crate::run::steps::Vocabulary;
use crate::run::suite::{Case, Selection};
use crate::support::output::say;

#[derive(clap::Parser)]
pub struct Run {
    /// Feature files or folders. FILE:LINE is the scenario at that line, and builtin:azure is a folder of the built-in
    /// catalogue. Default: ./features, or else builtin:
    paths: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Run every scenario N times, to find flakes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    repeat: u16,
    /// Print the selected scenarios instead of running them
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    pub(super) runner: Runner,
}

impl Run {
    pub async fn run(self, vocabulary: Rc<Vocabulary>) -> Result<Exit> {
        if !self.list {
            report::folder::clear(&self.runner.out)?;
        }
        let mut cases = load_suite(&self.paths, &vocabulary)?;
        let record = self.selection.record(&self.paths, &cases, &self.runner.source);
        cases.retain(|case| self.selection.admits(case));
        cases.retain(|case| {
            case.unmet_need(&self.runner.source)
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
        let (results, exit) = self.runner.execute(cases, record, vocabulary).await?;
        say(results.to_string());
        Ok(exit)
    }
}
