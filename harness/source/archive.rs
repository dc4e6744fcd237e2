//! The files in a chart's archive.

use std::io::{self, Read};
use std::path::{Component, PathBuf};

use flate2::read::MultiGzDecoder;

use super::scratch::MOST_MIB;

/// Each regular file with its path below the chart's own folder.
pub fn files(archive: &[u8]) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(archive).take((MOST_MIB as u64) << 20));
    let mut files = Vec::new();
    for entry in archive.entries()? {
        let (mut entry, mut contents) = (entry?, Vec::new());
        let path = entry.path()?.into_owned();
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other("the chart's archive has a path that leads out of it"));
        }
        if entry.header().entry_type().is_file() {
            entry.read_to_end(&mut contents)?;
            files.push((path.iter().skip(1).collect(), contents));
        }
    }
    Ok(files)
}
