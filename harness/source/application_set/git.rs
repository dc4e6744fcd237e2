//! The Git generators of directories and of files, over the working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use super::parameters::{Parameters, normalize, one_document};
use super::pattern::Pattern;
use super::spec::{Git, GitPath, refusal};
use super::template::Syntax;
use crate::objects::Manifest;
use crate::source::files::LIMIT_MIB;
use crate::source::paths::shown;
use crate::source::{Access, RenderError};
use crate::support::Text;

pub struct Checkout<'a> {
    pub top: PathBuf,
    pub access: &'a Access,
    pub syntax: Syntax,
}

impl Checkout<'_> {
    /// Adds each file that it reads to `read`.
    pub fn generate(&self, git: &Git, read: &mut BTreeSet<PathBuf>) -> Result<Vec<Parameters>, RenderError> {
        self.access.allow(&self.top)?;
        // Argo CD ignores the files of a generator that has both.
        match (git.directories.is_empty(), git.files.is_empty()) {
            (false, _) => self.directories(git),
            (true, false) => self.files(git, read),
            (true, true) => Err(refusal("its Git generator has neither directories nor files")),
        }
    }

    fn directories(&self, git: &Git) -> Result<Vec<Parameters>, RenderError> {
        let is_visible = |entry: &DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        let is_listed = |entry: &DirEntry| entry.file_type().is_dir() && is_visible(entry);
        let mut sets = Vec::new();
        for folder in self.find(&git.directories, Pattern::of_directories, is_listed)? {
            let mut parameters = Parameters::default();
            parameters.add(self.path_parameters(git, &folder, None), self.syntax);
            sets.push(parameters);
        }
        Ok(sets)
    }

    fn files(&self, git: &Git, read: &mut BTreeSet<PathBuf>) -> Result<Vec<Parameters>, RenderError> {
        // Git does not list the files of a submodule.
        let is_listed = |entry: &DirEntry| !(entry.file_type().is_dir() && entry.path().join(".git").exists());
        let mut sets = Vec::new();
        for file in self.find(&git.files, Pattern::of_files, is_listed)? {
            let path = self.top.join(&file);
            if path.is_dir() && !path.is_symlink() {
                continue;
            }
            let (folder, name) = file.rsplit_once('/').unwrap_or((".", &file));
            for mut parameters in self.read(&path, &file)? {
                parameters.add(self.path_parameters(git, folder, Some(name)), self.syntax);
                sets.push(parameters);
            }
            read.insert(path);
        }
        Ok(sets)
    }

    /// The paths from the top that match a pattern and no excluding pattern, in order. It follows no link.
    fn find(
        &self,
        paths: &[GitPath],
        parse: fn(&str) -> Result<Pattern, RenderError>,
        is_listed: impl Fn(&DirEntry) -> bool,
    ) -> Result<BTreeSet<String>, RenderError> {
        let patterns = |exclude: bool| -> Result<Vec<Pattern>, RenderError> {
            paths.iter().filter(|one| one.exclude == exclude).map(|one| parse(&one.path)).collect()
        };
        let (included, excluded) = (patterns(false)?, patterns(true)?);
        let below =
            |entry: &DirEntry| entry.path().strip_prefix(&self.top).unwrap_or(entry.path()).display().to_string();
        let is_wanted = |entry: &DirEntry| {
            let path = below(entry);
            !entry.file_name().eq_ignore_ascii_case(".git")
                && included.iter().any(|pattern| pattern.may_reach(&path))
                && is_listed(entry)
        };
        let mut found = BTreeSet::new();
        for entry in WalkDir::new(&self.top).min_depth(1).into_iter().filter_entry(is_wanted) {
            let entry = entry.map_err(|error| refusal(format!("its Git generator cannot list a folder: {error}")))?;
            let path = below(&entry);
            let is_among = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(&path));
            if is_among(&included) && !is_among(&excluded) {
                self.access.allow(entry.path())?;
                found.insert(path);
            }
        }
        Ok(found)
    }

    /// One set of parameters for a map or an empty file, and one for each item of a list.
    fn read(&self, path: &Path, file: &str) -> Result<Vec<Parameters>, RenderError> {
        self.access.allow(path)?;
        if !path.is_file() {
            return Err(refusal(format!("its Git generator matches {file}, which is not a regular file")));
        }
        let text = Text::read(Path::new(&shown(path)), LIMIT_MIB)?;
        let items = match one_document(&text)? {
            Value::Array(items) => items,
            whole => vec![whole],
        };
        let mut documents = Manifest::parse(&text)?.into_iter().peekable();
        let mut sets = Vec::new();
        for item in items {
            if !item.is_object() && !item.is_null() {
                return Err(refusal(format!("its Git generator matches {file}, which is no map or list of maps")));
            }
            let documents = documents.next_if(|one| one.object == item).map(Arc::new).into_iter().collect();
            let mut parameters = Parameters { documents, ..Parameters::default() };
            parameters.add(item, self.syntax);
            sets.push(parameters);
        }
        Ok(sets)
    }

    fn path_parameters(&self, git: &Git, folder: &str, file: Option<&str>) -> Value {
        let basename = folder.rsplit('/').next().unwrap_or(folder);
        let mut names = json!({"basename": basename, "basenameNormalized": normalize(basename)});
        if let Some(file) = file {
            names["filename"] = file.into();
            names["filenameNormalized"] = normalize(file).into();
        }
        let mut parameters = json!({"path": names});
        if self.syntax == Syntax::Plain {
            // Here `path` is both a parameter and the start of other names.
            parameters = json!({"path": folder});
            for (key, name) in names.as_object().into_iter().flatten() {
                parameters[format!("path.{key}")] = name.clone();
            }
            folder.split('/').enumerate().for_each(|(at, part)| parameters[format!("path[{at}]")] = part.into());
        } else {
            parameters["path"]["path"] = folder.into();
            parameters["path"]["segments"] = folder.split('/').collect();
        }
        if git.path_param_prefix.is_empty() { parameters } else { json!({&git.path_param_prefix: parameters}) }
    }
}
