//! Reads plain files of manifests.

use std::path::Path;

use super::access::Access;
use super::paths::shown;
use crate::objects::Manifest;
use crate::support::{Problem, Text};

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path, access: &Access) -> Result<Vec<Manifest>, Problem> {
    access.allow(path)?;
    Manifest::parse(&Text::read(path, LIMIT_MIB)?)
}

/// The same, under the name that the report gives the file.
pub fn read_shown(path: &Path, access: &Access) -> Result<Vec<Manifest>, Problem> {
    access.allow(path)?;
    read(Path::new(&shown(path)), access)
}

/// For a file that is only looked into. `None` unless it is a regular file that may be read, and is text.
pub fn glance(path: &Path, limit_mib: u64, access: &Access) -> Option<Text> {
    (path.is_file() && access.allow(path).is_ok()).then(|| Text::read(Path::new(&shown(path)), limit_mib).ok())?
}

pub const LIMIT_MIB: u64 = 32;
