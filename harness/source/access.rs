//! What a reader may touch: which paths, and whether the network.

use std::path::{Component, Path, PathBuf};

use super::kustomize::is_kustomization;
use crate::support::Problem;

#[derive(Clone, Debug)]
pub enum Access {
    /// For the files of a suite, which its own author runs.
    Trusted,
    /// The same, without the network.
    TrustedOffline,
    /// For `lblab check`, whose input may be a stranger's pull request.
    Confined { roots: Vec<PathBuf>, may_fetch: bool },
}

impl Access {
    /// Allows the paths that the user named, and the repository of each. Outside Git, that is the working directory.
    pub fn around<'p>(named: impl IntoIterator<Item = &'p PathBuf>, may_fetch: bool) -> Result<Self, Problem> {
        let (here, mut roots) = (resolved(Path::new(".")), Vec::new());
        for path in named {
            ensure_links_stay_in_their_repository(path)?;
            let own = resolved(path);
            let stands_for_its_folder = is_kustomization(&own) || own.ends_with("Chart.yaml");
            roots.push(repository_of(&own).unwrap_or(&here).to_owned());
            // The path may be in a submodule, and refer to the repository around that.
            roots.extend(repository_of(&here).filter(|top| own.starts_with(top)).map(Path::to_owned));
            roots.push(own.parent().filter(|_| stands_for_its_folder).unwrap_or(&own).to_owned());
        }
        Ok(Self::Confined { roots, may_fetch })
    }

    /// The same, with one more folder.
    pub fn and(mut self, folder: &Path) -> Self {
        if let Self::Confined { roots, .. } = &mut self {
            roots.push(resolved(folder));
        }
        self
    }

    pub fn may_fetch(&self) -> bool {
        matches!(self, Self::Trusted | Self::Confined { may_fetch: true, .. })
    }

    pub fn is_trusted(&self) -> bool {
        matches!(self, Self::Trusted | Self::TrustedOffline)
    }

    /// Refuses a path that leads outside, whether or not anything is there.
    pub fn allow(&self, path: &Path) -> Result<(), Problem> {
        let Self::Confined { roots, .. } = self else { return Ok(()) };
        let target = resolved(path);
        if target.components().any(|part| part.as_os_str().eq_ignore_ascii_case(".git")) {
            return Err(Problem::new(as_written(path), "leads into .git, which lblab does not read"));
        }
        if roots.iter().any(|root| target.starts_with(root)) { Ok(()) } else { Err(outside(path)) }
    }
}

/// The top of the Git repository that holds a path which has no links.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// A workflow names the same folder for every pull request, and one of them may have made that folder a link.
fn ensure_links_stay_in_their_repository(path: &Path) -> Result<(), Problem> {
    // Without a final slash, which would hide that the path is a link.
    let path: PathBuf = path.components().collect();
    for link in path.ancestors().filter(|part| part.is_symlink()) {
        let folder = resolved(link.parent().unwrap_or(link));
        if repository_of(&folder).is_some_and(|top| !resolved(link).starts_with(top)) {
            return Err(outside(link));
        }
    }
    Ok(())
}

fn outside(path: &Path) -> Problem {
    Problem::new(as_written(path), "leads outside the repository, so it was not read")
        .hint("to allow a folder outside the repository, name it on the command line too".to_owned())
}

/// Its links are not followed, so that a message tells nothing about where they lead.
fn as_written(path: &Path) -> String {
    path.strip_prefix(resolved(Path::new("."))).or(path.strip_prefix(".")).unwrap_or(path).display().to_string()
}

/// The absolute path without links. The part of it that does not exist is taken as it is written.
fn resolved(path: &Path) -> PathBuf {
    let whole = Path::new(".").join(path);
    let found = whole.ancestors().find_map(|start| Some((start.canonicalize().ok()?, whole.strip_prefix(start).ok()?)));
    let Some((mut resolved, rest)) = found else { return whole };
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_can_be_read_only_if_it_lies_in_the_repository(
            parts in prop::collection::vec(prop::sample::select(vec!["..", ".", "in", "up", "git", ".git", "repo", "absent"]), 0..5),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let top = folder.path().join("repo");
            for (place, text) in [("repo/in", "public"), ("repo/.git", "private"), ("repo", "public"), ("", "private")] {
                std::fs::create_dir_all(folder.path().join(place)).unwrap();
                std::fs::write(folder.path().join(place).join("file"), text).unwrap();
            }
            symlink("../..", top.join("in/up")).unwrap();
            symlink(".git", top.join("git")).unwrap();
            let path = top.join(parts.join("/")).join("file");
            let is_allowed = Access::around([&top.join("in")], false).unwrap().allow(&path).is_ok();
            if let Ok(text) = std::fs::read_to_string(&path) {
                prop_assert_eq!(is_allowed, text == "public");
            }
        }
    }
}
