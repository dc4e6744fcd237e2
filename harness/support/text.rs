//! The one place where a file becomes text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, FilterEntry, WalkDir};

use super::Problem;

/// A named text with no byte order mark, whose lines end in LF.
#[derive(Clone, Debug)]
pub struct Text {
    pub name: String,
    pub body: String,
}

impl Text {
    pub fn new(name: impl ToString, raw: &str) -> Self {
        let body = raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self { name: name.to_string(), body }
    }

    /// Reads a UTF-8 file of at most `limit_mib`, or standard input for `-`.
    pub fn read(path: &Path, limit_mib: u64) -> Result<Self, Problem> {
        let name = display_name(path);
        let bytes = read_limited(path, limit_mib)?;
        let raw = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Problem::new(&name, "this is not UTF-8 text").at(line).hint("save the file as UTF-8".to_owned())
        })?;
        Ok(Self::new(name, raw))
    }

    pub fn problem(&self, line: usize, cause: impl std::fmt::Display) -> Problem {
        Problem::new(&self.name, cause).at(line)
    }
}

/// Reads a file, or standard input for `-`, and stops as soon as it is past the limit.
pub fn read_limited(path: &Path, limit_mib: u64) -> Result<Vec<u8>, Problem> {
    let unreadable = |error: io::Error| Problem::new(display_name(path), format!("cannot be read: {error}"));
    let source: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).map_err(unreadable)?),
    };
    let limit = limit_mib << 20;
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(Problem::new(display_name(path), format!("is larger than the limit of {limit_mib} MiB")));
    }
    Ok(bytes)
}

/// `path` itself unless it is a folder; otherwise the files below it with one of the extensions, in order.
pub fn files_under(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, Problem> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in visible_under(path) {
        let entry = entry.map_err(|error| Problem::new(path.display(), error))?;
        if entry.file_type().is_file() && has_extension(entry.path(), extensions) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// A folder and all below it, in order. A mounted ConfigMap and a checkout both keep copies in hidden folders.
pub fn visible_under(folder: &Path) -> FilterEntry<walkdir::IntoIter, fn(&DirEntry) -> bool> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
}

fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "(standard input)".to_owned() } else { path.display().to_string() }
}
