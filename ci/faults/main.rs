//! Plants faults that nobody chose in sound stacks, and holds lblab's verdicts against an independent judge's.
//! docs/ci.md describes it.
//!
//! `faults plant` writes a suite and runs it. Any other command line is lblab's, with the step that calls the judge.

mod edit;
mod fault;
mod judge;
mod record;
mod stack;
mod suite;
mod table;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::fault::Fault;
use crate::record::Record;
use crate::stack::Stack;

#[derive(Parser)]
#[command(name = "faults plant")]
struct Plant {
    #[arg(long, env = "LBLAB_FAULTS_SEED")]
    seed: u64,
    /// A larger count has the same first faults
    #[arg(long, env = "LBLAB_FAULTS_COUNT", default_value_t = 50)]
    count: usize,
    /// Run only the faults of these numbers. The others keep the verdicts that the folder has
    #[arg(long, env = "LBLAB_FAULTS_ONLY", value_delimiter = ',', value_name = "N,…")]
    only: Vec<usize>,
    /// How many faults run side by side
    #[arg(long, env = "LBLAB_JOBS", default_value_t = 16)]
    jobs: usize,
    /// The folder for the recording, SEED.jsonl, and for the suite and its reports
    #[arg(long, default_value = "lblab-out/nightly/faults")]
    out: PathBuf,
    /// Print the faults instead of running them
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_none_or(|command| command != "plant") {
        return lblab::Suite::new().step(judge::step()).main();
    }
    Plant::parse_from(std::env::args_os().skip(1)).run().unwrap_or_else(|error| {
        eprintln!("faults: {error:#}");
        ExitCode::from(2)
    })
}

impl Plant {
    fn run(self) -> Result<ExitCode> {
        let faults = fault::draw(&Stack::all()?, self.seed, self.count)?;
        ensure!(!faults.is_empty(), "--count is 0");
        ensure!(self.only.iter().all(|number| (1..=self.count).contains(number)), "--only goes from 1 to --count");
        let is_chosen = |fault: &&Fault| self.only.is_empty() || self.only.contains(&fault.number);
        let chosen: Vec<&Fault> = faults.iter().filter(is_chosen).collect();
        if self.list {
            chosen.iter().for_each(|fault| println!("{fault}"));
            return Ok(ExitCode::SUCCESS);
        }

        let folder = std::path::absolute(self.out.join(self.seed.to_string()))?;
        let report = folder.join(self.only.first().map_or("report".to_owned(), |first| format!("report-{first}")));
        suite::write(&folder, &chosen)?;
        self.run_suite(&folder, &report)?;
        record::save_all(&folder, &report, &chosen)?;

        let records: Vec<Record> = faults.iter().map(|fault| Record::load(&folder, fault)).collect();
        let recording = self.out.join(format!("{}.jsonl", self.seed));
        fs::write(&recording, record::recording(&records)?)?;
        print!("\n{}", table::of(&records));
        println!("recording: {}", recording.display());
        Ok(table::exit_code(&records).into())
    }

    /// The suite's exit status says nothing here, since many of its scenarios are meant to fail.
    #[tokio::main(flavor = "current_thread")]
    async fn run_suite(&self, folder: &Path, report: &Path) -> Result<()> {
        // An interrupt reaches the run too. This process stays, to record the faults that have ended.
        let _interrupts = signal(SignalKind::interrupt())?;
        let _ = fs::remove_file(report.join("results.json"));
        let mut run = tokio::process::Command::new(std::env::current_exe()?);
        run.args(["run", "features", "--wait", "2m", "--jobs", &self.jobs.to_string(), "--out"]).arg(report);
        // The run's own load is above the default limit. A sound stack that timed out would differ from the judge.
        run.args(["--max-cpu-pressure", "100"]);
        // The failures that are meant would each become an annotation.
        run.current_dir(folder).env_remove("GITHUB_ACTIONS").status().await?;
        Ok(())
    }
}

/// The folder of this program's sources, which has the stacks and the judge.
fn home() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("ci/faults")
}
