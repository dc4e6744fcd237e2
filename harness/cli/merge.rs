//! `lblab merge`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::exit::{Exit, say};
use super::run::exit_of;
use crate::input::{Problem, Text, files_under};
use crate::report::{self, Results};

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
        let mut merged = Results::default();
        for folder in &self.folders {
            let text = Text::read(&folder.join("results.json"), 256)?;
            let results: Results =
                serde_json::from_str(&text.body).map_err(|error| text.problem(error.line(), error))?;
            for evidence in results.scenarios.iter().filter_map(|outcome| outcome.evidence.as_ref()) {
                let name = Path::new("evidence")
                    .join(Path::new(evidence).file_name().ok_or(Problem::new(&text.name, "names no evidence folder"))?);
                copy(&folder.join(&name), &self.out.join(&name))?;
            }
            merged.scenarios.extend(results.scenarios);
            merged.lab_error = merged.lab_error.or(results.lab_error);
        }
        merged.scenarios.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        report::folder::write(&merged, &self.out)?;
        say(merged.to_string());
        Ok(exit_of(&merged))
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    // Evidence may not have been downloaded, or may be in place already.
    if from.is_dir() && !to.exists() {
        std::fs::create_dir_all(to)?;
        for file in files_under(from, &["json", "yaml", "log", "pem"])? {
            std::fs::copy(&file, to.join(file.file_name().unwrap_or_default()))?;
        }
    }
    Ok(())
}
