//! `lblab record`, for those who work on lblab.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::exit::{Exit, Interrupt, complain};
use crate::lab::cloud_controller::NamedProgram;
use crate::lab::source::Source;
use crate::lab::topology::Cluster;
use crate::lab::{Labs, recording};
use crate::support::output::say;

#[derive(clap::Args)]
pub struct Record {
    #[arg(required = true, value_name = "PROVIDER[@VERSION]=PATH")]
    programs: Vec<NamedProgram>,
    /// How many Services each controller is shown
    #[arg(long, value_name = "N", default_value_t = 500)]
    services: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, value_name = "DIR", default_value = "tests/controllers")]
    out: PathBuf,
    #[command(flatten)]
    source: Source,
}

impl Record {
    pub async fn run(self) -> Result<Exit> {
        std::fs::create_dir_all(&self.out)?;
        let (interrupt, labs) = (Interrupt::listen()?, Labs::new(self.source.clone(), complain));
        let record_all = async {
            let lab = labs.start(&Cluster::default(), None).await?;
            for program in &self.programs {
                let file = self.out.join(format!("{}-{}.jsonl", program.provider, program.version));
                let text = recording::record(&lab, program, self.services, self.seed).await;
                std::fs::write(&file, text.with_context(|| format!("{} cannot be recorded", file.display()))?)?;
                say(format!("wrote {}", file.display()));
            }
            anyhow::Ok(())
        };
        let recorded = interrupt.token.run_until_cancelled(record_all).await;
        labs.close().await?;
        recorded.transpose()?;
        Ok(interrupt.exit_or(Exit::Passed).await)
    }
}
