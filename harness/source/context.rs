//! What rendering and building share: the right to use the network, downloads, and notes on what was left out.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::objects::{Place, Skipped, Subject};
use crate::source::helm;
use crate::support::Problem;
use crate::support::process::Program;

#[derive(Default)]
pub struct RenderContext {
    pub may_fetch: bool,
    pub skipped: Vec<Skipped>,
    /// Local charts that a release or another chart has used, with the values that they are meant for.
    pub used_charts: HashSet<PathBuf>,
    pub used_values: HashSet<PathBuf>,
    /// The objects whose patches have been applied to an overlay.
    pub applied_patches: HashSet<Place>,
    pulled: HashMap<Remote, Result<(TempDir, PathBuf), RenderError>>,
}

/// A chart in a repository or a registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    pub repository: String,
    /// Empty where the repository's URL names the chart.
    pub name: String,
    pub version: Option<String>,
}

/// Why there are no manifests.
#[derive(Clone, Debug)]
pub enum RenderError {
    /// It needs something that is not here.
    MissingInput(String),
    Damaged(String),
}

impl RenderContext {
    pub fn new(may_fetch: bool) -> Self {
        Self { may_fetch, ..Self::default() }
    }

    /// Remote parts are taken out beforehand. This stops a program that finds another way to the network.
    pub fn confined(&self, program: Program) -> Program {
        if self.may_fetch {
            return program;
        }
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
        let program = proxies.into_iter().fold(program, |program, name| program.env(name, "http://127.0.0.1:0"));
        program.env("NO_PROXY", "").env("no_proxy", "").env("GIT_ALLOW_PROTOCOL", "none")
    }

    /// The path of the chart's archive.
    pub fn pull(&mut self, remote: &Remote) -> Result<PathBuf, RenderError> {
        if !self.may_fetch {
            return Err(RenderError::MissingInput(format!("the chart {remote} is remote; pass --fetch")));
        }
        let pulled = self.pulled.entry(remote.clone()).or_insert_with(|| {
            remote
                .download()
                .map_err(|error| RenderError::MissingInput(format!("the chart {remote} cannot be pulled: {error:#}")))
        });
        pulled.as_ref().map(|(_, archive)| archive.clone()).map_err(RenderError::clone)
    }
}

impl Remote {
    fn download(&self) -> anyhow::Result<(TempDir, PathBuf)> {
        let folder = tempfile::tempdir()?;
        let (version, in_registry) = (self.version.as_deref(), self.to_string());
        let command = match self.repository.starts_with("oci://") {
            true => helm::puller(&in_registry, None, version, folder.path()),
            false => helm::puller(&self.name, Some(&self.repository), version, folder.path()),
        };
        command.run_blocking()?;
        let archive = helm::pulled_into(folder.path())?;
        Ok((folder, archive))
    }
}

impl std::fmt::Display for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let whole = format!("{}/{}", self.repository.trim_end_matches('/'), self.name);
        f.write_str(&without_password(whole.trim_end_matches('/')))
    }
}

impl RenderError {
    /// A damaged part is reported as such, whatever it is.
    pub fn into_skipped(self, skipped: Skipped) -> Skipped {
        let on_one_line = |reason: String| reason.split_whitespace().collect::<Vec<_>>().join(" ");
        match self {
            Self::MissingInput(reason) => Skipped { reason: on_one_line(reason), ..skipped },
            Self::Damaged(reason) => Skipped { subject: Subject::Damaged, reason: on_one_line(reason), ..skipped },
        }
    }
}

impl From<std::io::Error> for RenderError {
    fn from(error: std::io::Error) -> Self {
        Self::MissingInput(format!("a working copy cannot be made: {error}"))
    }
}

impl From<Problem> for RenderError {
    fn from(problem: Problem) -> Self {
        Self::Damaged(problem.to_string())
    }
}

/// A URL as a report may show it.
pub fn without_password(url: &str) -> String {
    match url.split_once("://") {
        Some((scheme, rest)) if rest.split('/').next().is_some_and(|host| host.contains('@')) => {
            format!("{scheme}://{}", rest.split_once('@').map_or(rest, |(_, host)| host))
        }
        _ => url.to_owned(),
    }
}

/// Copies a file, or a folder with all that it holds.
pub fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let entries = walkdir::WalkDir::new(from).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let target: PathBuf =
            to.components().chain(entry.path().components().skip(from.components().count())).collect();
        if entry.file_type().is_file() {
            std::fs::create_dir_all(target.parent().unwrap_or(to))?;
            std::fs::write(target, std::fs::read(entry.path())?)?;
        }
    }
    Ok(())
}
