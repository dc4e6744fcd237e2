//! The files of `lblab init` that work only at the top of a repository: the GitHub workflow and `.vscode/`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::json;

use super::editor;
use crate::source::repository_of;

/// Where a suite lies in its repository.
pub struct SuitePlace {
    /// The top of the Git repository. Outside Git it is the suite's folder, which may become a repository later.
    pub top: PathBuf,
    /// The suite's folder, from the top.
    folder: PathBuf,
}

pub struct RepositoryFile {
    /// From the top.
    pub name: String,
    pub contents: String,
    /// What a user can do who already has a file of this name.
    pub advice: String,
}

impl SuitePlace {
    /// The folder must exist.
    pub fn of(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize()?;
        let top = repository_of(&folder).unwrap_or(&folder);
        Ok(Self { top: top.to_owned(), folder: folder.strip_prefix(top)?.to_owned() })
    }

    /// `topology` counts from the suite's folder. With `fetch`, the workflow lets `check` download charts and bases.
    pub fn files(&self, topology: &str, fetch: bool) -> Vec<RepositoryFile> {
        let of_editor = editor::vscode_files(&self.path_of("features")).map(|(name, settings)| RepositoryFile {
            name: name.to_owned(),
            contents: format!("{settings:#}\n"),
            advice: format!("add this to it: {settings}"),
        });
        [self.workflow(topology, fetch)].into_iter().chain(of_editor).collect()
    }

    fn workflow(&self, topology: &str, fetch: bool) -> RepositoryFile {
        // The template is a valid workflow as it stands, so that actionlint can read it.
        let blanks = Regex::new("__(TOPOLOGY|FEATURES|CHECK_OPTIONS)__").expect("it is a constant");
        let contents = blanks.replace_all(include_str!("scaffold/workflow.yml"), |blank: &Captures| {
            let value = match &blank[1] {
                "TOPOLOGY" => self.path_of(topology),
                "FEATURES" => self.path_of("features"),
                _ => if fetch { "--fetch" } else { "" }.to_owned(),
            };
            json!(value).to_string()
        });
        // Each suite of a repository gets a workflow of its own.
        let name = Path::new("lblab")
            .join(&self.folder)
            .iter()
            .map(|part| part.to_string_lossy().into_owned())
            .collect::<Vec<_>>();
        RepositoryFile {
            name: format!(".github/workflows/{}.yml", name.join("-")),
            contents: contents.into_owned(),
            advice: format!("see that it names {} and {}", self.path_of(topology), self.path_of("features")),
        }
    }

    fn path_of(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }
}
