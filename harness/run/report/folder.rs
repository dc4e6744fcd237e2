//! The folder that a run's reports go to.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use super::own_files::ensure_is_plain_folder;
use super::own_files::{self, EVIDENCE, EvidenceFiles, REPORTS, RESULTS};
use super::{Results, cucumber_json, html, junit, summary};
use crate::support::{Problem, Text};

#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    results: &'a Results,
    #[serde(rename = "evidenceFiles")]
    evidence_files: EvidenceFiles,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Header {
    /// Version 1 did not say so.
    version: Option<u32>,
    evidence_files: EvidenceFiles,
}

/// Removes earlier runs' reports and evidence, so that they cannot be taken for those of a run that wrote none.
///
/// # Errors
/// If a report could not be written without harm to a user's file. Nothing is removed then.
pub fn clear(folder: &Path) -> Result<()> {
    let reports = own_files::reports(folder)?;
    let header = fs::read(folder.join(RESULTS)).ok().and_then(|bytes| serde_json::from_slice::<Header>(&bytes).ok());
    let evidence = own_files::evidence(folder, &header.unwrap_or_default().evidence_files);
    remove(&evidence)?;
    // A folder that holds a user's file is not empty, and stays.
    evidence.iter().flat_map(|file| file.ancestors().skip(1).take(2)).for_each(|folder| _ = fs::remove_dir(folder));
    remove(&reports)
}

/// Fails as [`clear`] does, and removes nothing.
pub fn ensure_is_writable(folder: &Path) -> Result<()> {
    Ok(own_files::reports(folder).map(drop)?)
}

/// Copies the evidence of `results` from one folder of reports to another.
pub fn copy_evidence(results: &Results, from: &Path, to: &Path) -> Result<()> {
    for name in evidence_folders(results) {
        let (from, to) = (from.join(EVIDENCE).join(name), to.join(EVIDENCE).join(name));
        ensure_is_plain_folder(&to)?;
        // Evidence may not have been downloaded, or may be in place already.
        for file in own_files::evidence_names(&from).iter().filter(|file| to.join(file).symlink_metadata().is_err()) {
            let copied = fs::create_dir_all(&to).and_then(|()| fs::copy(from.join(file), to.join(file)));
            copied.with_context(|| format!("{} cannot be copied", from.display()))?;
        }
    }
    Ok(())
}

pub fn write(results: &Results, folder: &Path) -> Result<()> {
    let list = |name: &str| (name.to_owned(), own_files::evidence_names(&folder.join(EVIDENCE).join(name)));
    let evidence_files = evidence_folders(results).map(list).collect();
    let texts = [
        serde_json::to_string(&Versioned { version: VERSION, results, evidence_files })?,
        junit::render(results)?,
        cucumber_json::render(results).to_string(),
        html::render(results)?,
        summary::render(results),
    ];
    remove(&own_files::reports(folder)?)?;
    let written = fs::create_dir_all(folder)
        .and_then(|()| REPORTS.iter().zip(texts).try_for_each(|((name, _), text)| create(folder, name, &text)));
    written.with_context(|| format!("the reports cannot be written to {}", folder.display()))
}

pub fn read(folder: &Path) -> Result<Results, Problem> {
    let text = Text::read(&folder.join(RESULTS), 256)?;
    let unreadable = |error: serde_json::Error| text.problem(error.line(), error);
    match serde_json::from_str::<Header>(&text.body).map_err(unreadable)?.version {
        Some(version) if version > VERSION => Err(Problem::new(
            &text.name,
            format!(
                "this file has version {version} of the format, and this lblab reads up to version {VERSION}. Upgrade \
                 lblab"
            ),
        )),
        _ => serde_json::from_str(&text.body).map_err(unreadable),
    }
}

fn evidence_folders(results: &Results) -> impl Iterator<Item = &str> {
    results.scenarios.iter().filter_map(|scenario| Path::new(scenario.evidence.as_ref()?).file_name()?.to_str())
}

fn remove(files: &[PathBuf]) -> Result<()> {
    let remove = |file: &PathBuf| {
        fs::remove_file(file).with_context(|| format!("{} of an earlier run cannot be removed", file.display()))
    };
    files.iter().try_for_each(remove)
}

/// The file appears whole or not at all, since the next run would take half a report for a user's file.
fn create(folder: &Path, name: &str, text: &str) -> io::Result<()> {
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist_noclobber(folder.join(name)).map(drop)?)
}

const VERSION: u32 = 2;
