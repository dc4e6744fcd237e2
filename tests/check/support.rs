//! Runs the program on standard input.

pub use crate::builders::*;
use crate::common::{self, Folder, LBLAB, Ran};

pub fn check(manifests: &str, options: &str) -> Ran {
    common::run(&mut Folder::new().command(LBLAB, &format!("check - {options}")), manifests)
}

/// Each as `severity code line`.
pub fn findings(manifests: &str, options: &str) -> Vec<String> {
    let ran = check(manifests, &format!("{options} --format json"));
    let found = common::findings(&ran.json(), &["severity", "code", "line"]);
    ran.exits(found.iter().any(|finding| finding.starts_with("error")).into());
    found
}
