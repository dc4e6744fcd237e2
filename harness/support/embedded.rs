//! The files that travel in the binary, and the cache folder that they are unpacked into.

use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};
use include_dir::{Dir, DirEntry, include_dir};

/// Named folders that are unpacked side by side.
pub struct Bundle(&'static str, &'static [(&'static str, &'static Dir<'static>)]);

pub static CATALOGUE: Bundle = Bundle(
    "catalogue",
    &[
        ("features", &include_dir!("$CARGO_MANIFEST_DIR/features")),
        ("scenarios", &include_dir!("$CARGO_MANIFEST_DIR/scenarios")),
    ],
);
pub static RECIPES: Bundle = Bundle(
    "recipes",
    &[
        ("images", &include_dir!("$CARGO_MANIFEST_DIR/ci/images")),
        ("launcher", &include_dir!("$CARGO_MANIFEST_DIR/ci/launcher")),
    ],
);
/// It is apart from the other recipes, so that a change of it rebuilds no other image.
pub static HAPROXYTECH_RECIPE: Bundle =
    Bundle("recipes", &[("haproxytech", &include_dir!("$CARGO_MANIFEST_DIR/ci/haproxytech"))]);

pub fn cache() -> PathBuf {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let general = || {
        variable("XDG_CACHE_HOME")
            .or(std::env::home_dir().map(|home| home.join(".cache")))
            .unwrap_or_else(std::env::temp_dir)
    };
    let folder = variable("LBLAB_CACHE").unwrap_or_else(|| general().join("lblab"));
    std::path::absolute(&folder).unwrap_or(folder)
}

/// A short name for some bytes.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = Context::new(&SHA256);
    parts.into_iter().for_each(|part| context.update(part));
    hex::encode(&context.finish().as_ref()[..6])
}

impl Bundle {
    /// Changes whenever a file does.
    pub fn digest(&self) -> String {
        let files = self.1.iter().flat_map(|(_, folder)| files(folder));
        digest(files.flat_map(|file| [file.path().as_os_str().as_encoded_bytes(), file.contents()]))
    }

    /// The folder appears whole or not at all, so processes that race both see all of it.
    pub fn unpack(&self) -> io::Result<PathBuf> {
        let parent = cache().join(self.0);
        let target = parent.join(self.digest());
        if !target.exists() {
            std::fs::create_dir_all(&parent)?;
            let draft = tempfile::tempdir_in(&parent)?;
            self.1.iter().try_for_each(|(name, folder)| extract(folder, &draft.path().join(name)))?;
            std::fs::rename(draft.path(), &target)
                .or_else(|error| if target.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(target)
    }
}

fn extract(folder: &Dir<'_>, into: &Path) -> io::Result<()> {
    std::fs::create_dir_all(into)?;
    folder.extract(into)
}

/// The value of a key of `versions.env`: a version, or several between spaces.
pub fn pinned(key: &str) -> &'static str {
    let mut lines = include_str!("../../ci/images/versions.env").lines();
    let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).expect("versions.env has the key");
    value.trim_matches('"')
}

fn files(folder: &'static Dir<'static>) -> Vec<&'static include_dir::File<'static>> {
    let within = |entry: &'static DirEntry<'static>| match entry {
        DirEntry::Dir(folder) => files(folder),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(within).collect()
}
