//! Tells the files that lblab wrote into a folder from a user's own.
//!
//! A report is known by its content, since a folder may be from an earlier release or a download from CI.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::summary;
use crate::support::{Problem, Problems, has_extension};

/// The names of the files in each scenario's folder of evidence, by the folder's name.
pub type EvidenceFiles = BTreeMap<String, Vec<String>>;

/// The reports in `folder`.
///
/// # Errors
/// If anything else has the name of a report, or if a write would go through a link.
pub fn reports(folder: &Path) -> Result<Vec<PathBuf>, Problems> {
    ensure_is_plain_folder(folder).map_err(|problem| Problems(vec![problem]))?;
    let (mut found, mut problems) = (Vec::new(), Vec::from_iter(ensure_is_plain_folder(&folder.join(EVIDENCE)).err()));
    for (name, is_ours) in REPORTS {
        let path = folder.join(name);
        match path.symlink_metadata() {
            Err(_) => {}
            Ok(entry) if entry.is_symlink() => problems.push(in_the_way(&path, LINK)),
            Ok(entry) if entry.is_file() && std::fs::read_to_string(&path).is_ok_and(|text| is_ours(&text)) => {
                found.push(path);
            }
            Ok(_) => problems.push(in_the_way(&path, "lblab did not write this, and will not replace it")),
        }
    }
    if problems.is_empty() { Ok(found) } else { Err(Problems(problems)) }
}

/// The files of evidence in `folder`. Those of a scenario that `listed` lacks are known by their names.
pub fn evidence(folder: &Path, listed: &EvidenceFiles) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for name in names_in(&folder.join(EVIDENCE), std::fs::FileType::is_dir) {
        let scenario = folder.join(EVIDENCE).join(&name);
        let mut files = names_in(&scenario, std::fs::FileType::is_file);
        match listed.get(&name) {
            Some(listed) => files.retain(|file| listed.contains(file)),
            None if SCENARIO_FOLDER.is_match(&name) && files.iter().any(|file| file == "balancers.json") => {
                files.retain(|file| is_evidence(file));
            }
            None => continue,
        }
        found.extend(files.iter().map(|file| scenario.join(file)));
    }
    found
}

/// The files of evidence in the folder of a scenario.
pub fn evidence_names(scenario: &Path) -> Vec<String> {
    names_in(scenario, std::fs::FileType::is_file).into_iter().filter(|name| is_evidence(name)).collect()
}

/// A folder that does not exist yet passes.
pub fn ensure_is_plain_folder(path: &Path) -> Result<(), Problem> {
    // With a slash at its end, a link would be followed.
    match path.components().as_path().symlink_metadata() {
        Ok(entry) if entry.is_symlink() => Err(in_the_way(path, LINK)),
        Ok(entry) if !entry.is_dir() => Err(in_the_way(path, "this is not a folder, and lblab will not replace it")),
        _ => Ok(()),
    }
}

fn in_the_way(path: &Path, cause: &str) -> Problem {
    Problem::new(path.display(), cause).hint("move it away, or name another folder with --out or LBLAB_OUT".to_owned())
}

/// Links are left out.
fn names_in(folder: &Path, is_wanted: fn(&std::fs::FileType) -> bool) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| entry.file_type().is_ok_and(|kind| is_wanted(&kind)));
    wanted.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn is_evidence(name: &str) -> bool {
    matches!(name, "balancers.json" | "objects.yaml") || has_extension(Path::new(name), &["log", "pem"])
}

fn is_results(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|file| file["scenarios"].is_array() && file.get("trouble").is_some())
}

fn is_junit(text: &str) -> bool {
    text.lines().nth(1).is_some_and(|root| root.starts_with("<testsuites name=\"lblab\" "))
}

/// Other tools make the ids from names, and lblab from the file and the line.
fn is_cucumber(text: &str) -> bool {
    let is_ours = |feature: &Value| {
        let id = format!("{};{}", feature["uri"].as_str().unwrap_or_default(), feature["elements"][0]["line"]);
        feature["id"] == feature["uri"] && feature["elements"][0]["id"] == id
    };
    serde_json::from_str::<Vec<Value>>(text).is_ok_and(|features| !features.is_empty() && features.iter().all(is_ours))
}

fn is_html(text: &str) -> bool {
    text.starts_with("<!doctype html>") && text.lines().take(10).any(|line| line.starts_with("<title>lblab: "))
}

/// A summary that a person has added to is that person's.
fn is_summary(text: &str) -> bool {
    summary::is_untouched(text) || EARLIER_SUMMARY.is_match(text)
}

pub const EVIDENCE: &str = "evidence";
pub const RESULTS: &str = "results.json";

type Recogniser = fn(&str) -> bool;

/// Each report's name, and whether a text is such a report.
pub const REPORTS: [(&str, Recogniser); 5] = [
    (RESULTS, is_results),
    ("junit.xml", is_junit),
    ("cucumber.json", is_cucumber),
    ("report.html", is_html),
    ("summary.md", is_summary),
];

const LINK: &str = "this is a symbolic link, and lblab will not write through it";

static SCENARIO_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[a-z0-9-]{0,50}-[0-9a-f]{4}$").expect("it is a constant"));

/// As earlier releases wrote it.
static EARLIER_SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^### lblab: [0-9]+ passed.*\n\n(.*\n\n)?(\|.*\n)+(\n#### .*\n\n(    .*\n)*)*$")
        .expect("it is a constant")
});
