//! Sorts what is at the given paths into charts, kustomizations and plain files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::access::Access;
use super::paths::{CHART, identity, is_chart};
use super::{installers, kustomize};
use crate::objects::{Gap, Manifest, Subject};
use crate::support::{Problem, has_extension};

#[derive(Default)]
pub struct Found {
    pub charts: Vec<Entry>,
    /// Their folders.
    pub kustomizations: Vec<Entry>,
    pub files: Vec<Entry>,
    /// Terraform's files and helmfiles.
    pub installers: Vec<PathBuf>,
    /// Hidden files and folders. They are not entered.
    pub hidden: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
}

#[derive(Clone)]
pub struct Entry {
    pub path: PathBuf,
    /// It was on the command line, and not just in a folder.
    pub is_named: bool,
}

pub fn walk(paths: &[PathBuf], access: &Access) -> Found {
    let mut found = Found::default();
    for path in paths {
        let stands_for_its_folder = path.is_file() && (kustomize::is_kustomization(path) || path.ends_with(CHART));
        match path.parent().filter(|_| stands_for_its_folder) {
            Some(folder) => found.add_folder(if folder == Path::new("") { Path::new(".") } else { folder }, access),
            None if path.is_dir() => found.add_folder(path, access),
            None if path.extension().is_some_and(|end| end == "tgz") => {
                found.charts.push(Entry { path: path.clone(), is_named: true })
            }
            None if path.is_file() && installers::is_installer(path) => found.installers.push(path.clone()),
            None => found.files.push(Entry { path: path.clone(), is_named: true }),
        }
    }
    for entries in [&mut found.charts, &mut found.kustomizations, &mut found.files] {
        let named: HashSet<PathBuf> =
            entries.iter().filter(|one| one.is_named).map(|one| identity(&one.path)).collect();
        entries.iter_mut().for_each(|entry| entry.is_named = named.contains(&identity(&entry.path)));
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert(identity(&entry.path)));
    }
    // A hidden folder that is named is read.
    found.hidden.retain(|hidden| !paths.iter().any(|path| identity(path).starts_with(identity(hidden))));
    found
}

/// Why a link that may lead to manifests is not followed.
pub fn refusal(entry: &DirEntry, access: &Access) -> Option<Problem> {
    let matters = entry.file_type().is_dir() || may_be_manifest(entry.path());
    (entry.path_is_symlink() && matters).then(|| access.allow(entry.path()).err()).flatten()
}

impl Found {
    fn add_folder(&mut self, folder: &Path, access: &Access) {
        let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => continue,
                Err(error) => {
                    self.add_unreadable(error.path().unwrap_or(folder), &error);
                    continue;
                }
            };
            let path = entry.path().strip_prefix(".").ok().filter(|_| entry.depth() > 0).unwrap_or(entry.path());
            let found = Entry { path: path.to_owned(), is_named: entry.depth() == 0 };
            if entry.depth() > 0 && is_hidden(path) {
                self.hidden.extend((!entry.path_is_symlink()).then_some(found.path));
                entry.file_type().is_dir().then(|| entries.skip_current_dir());
                continue;
            }
            let (is_charts, refusal) = (entry.depth() > 0 && belongs_to_chart(entry.path()), refusal(&entry, access));
            if is_charts || refusal.is_some() {
                self.gaps.extend(refusal.filter(|_| !is_charts).map(Gap::damaged));
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            } else if is_chart(entry.path()) {
                // A folder may have both. The chart is then rendered only if it is named, or if a release uses it.
                self.kustomizations
                    .extend(kustomize::file_in(entry.path()).map(|_| Entry { is_named: false, ..found.clone() }));
                self.charts.push(found);
            } else if entry.file_type().is_file() && installers::is_installer(path) {
                self.installers.push(found.path);
            } else if entry.file_type().is_file() && !may_be_manifest(path) && may_be_manifest(&path.with_extension(""))
            {
                self.gaps.push(Gap::file(
                    Subject::File,
                    path.display(),
                    "its name does not end in .yaml, .yml or .json",
                ));
            } else if kustomize::file_in(entry.path()).is_some() {
                self.kustomizations.push(found);
            } else if entry.file_type().is_file()
                && may_be_manifest(entry.path())
                && !kustomize::is_kustomization(entry.path())
            {
                self.files.push(found);
            }
        }
    }

    fn add_unreadable(&mut self, path: &Path, error: &walkdir::Error) {
        let cause = error
            .io_error()
            .map_or("it links to a folder above it".to_owned(), |cause| format!("it cannot be read: {cause}"));
        let may_hide_manifests = error.io_error().is_some() && (may_be_manifest(path) || path.is_dir());
        self.gaps.push(Gap::file(
            if may_hide_manifests { Subject::Damaged } else { Subject::File },
            path.display(),
            cause,
        ));
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Anything else in a chart's folder is read as it would be elsewhere.
fn belongs_to_chart(path: &Path) -> bool {
    let own = [
        CHART,
        "values.yaml",
        "values.schema.json",
        "requirements.yaml",
        "templates",
        "charts",
        "crds",
        "files",
        "ci",
        "tests",
    ];
    own.iter().any(|name| path.ends_with(name)) && path.parent().is_some_and(is_chart)
}

pub fn may_be_manifest(path: &Path) -> bool {
    has_extension(path, &Manifest::EXTENSIONS)
}
