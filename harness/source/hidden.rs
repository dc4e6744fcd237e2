//! Notices parts of the edge in hidden files and folders, which are read only if a release deploys them.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::access::Access;
use super::files;
use super::paths::identity;
use super::walk::may_be_manifest;
use crate::objects::{Clues, Gap, Subject, edge};

/// One gap for each hidden folder, at its first such manifest.
pub fn gaps(hidden: &[PathBuf], is_used: &dyn Fn(&Path) -> bool, access: &Access) -> Vec<Gap> {
    let gap_of = |top: &PathBuf| {
        let walk = WalkDir::new(top).sort_by_file_name().into_iter();
        let mut entries = walk.filter_entry(|entry| !is_a_tools_own(entry.path())).flatten();
        entries.find_map(|entry| {
            let file = entry.path();
            let is_unread = may_be_manifest(file) && file.is_file() && !is_used(&identity(file));
            let objects = is_unread.then(|| files::read(file, access).ok())??;
            let first = objects.iter().find(|object| edge::is_edge_object(object))?;
            let gap = Gap::object(
                Subject::Hidden,
                first,
                format!("it has a part of the edge, the {} {}", first.kind(), first.name()),
            );
            let advice = format!("name {} on the command line too, or waive this gap", top.display());
            Some(Gap { name: top.display().to_string(), ..gap }.with_clues(Clues::objects([first])).with_advice(advice))
        })
    };
    hidden.iter().filter_map(gap_of).collect()
}

/// Programs keep copies in these. A mounted ConfigMap keeps its own under names that start with two dots.
fn is_a_tools_own(path: &Path) -> bool {
    const NAMES: [&str; 7] = [".git", ".terraform", ".terragrunt-cache", ".cache", ".venv", ".direnv", "node_modules"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with("..") || NAMES.contains(&name.as_str())
}
