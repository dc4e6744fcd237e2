//! Reads plain files of manifests.

use std::path::Path;

use crate::objects::Manifest;
use crate::support::{Problem, Text, files_under};

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<Manifest>, Problem> {
    Manifest::parse(&Text::read(path, LIMIT_MIB)?)
}

/// Reads a file, standard input, or the YAML and JSON files of a folder.
pub fn read_all(path: &Path) -> Result<Vec<Manifest>, Problem> {
    let mut manifests = Vec::new();
    for file in files_under(path, &Manifest::EXTENSIONS)? {
        manifests.extend(read(&file)?);
    }
    Ok(manifests)
}

const LIMIT_MIB: u64 = 32;
