//! The kustomize program, and the files that it looks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::Results;
use super::error::RenderError;
use super::redact::redact;
use super::scratch::{Network, Scratch};
use crate::support::Secrets;
use crate::support::process::Program;

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|file| NAMES.iter().any(|name| file == *name))
}

/// Builds a folder of the scratch folder. Kustomize lets a kustomization read only the files in its own folder.
pub fn build(
    scratch: &Scratch,
    folder: &Path,
    network: Network,
    secrets: &Secrets,
    results: &Results,
) -> Result<Arc<str>, RenderError> {
    let key = [&scratch.digest(), folder.as_os_str().as_encoded_bytes()].concat();
    results.built.get(key, || run(scratch, folder, network, secrets).map(Arc::from))
}

fn run(scratch: &Scratch, folder: &Path, network: Network, secrets: &Secrets) -> Result<String, RenderError> {
    let programs = [("kustomize", "build"), ("kubectl", "kustomize")];
    let Some((name, command)) = programs.into_iter().find(|(name, _)| which::which(name).is_ok()) else {
        let cause = "it has a kustomization, and neither kustomize nor kubectl is on the PATH";
        return Err(RenderError::MissingInput(cause.to_owned()));
    };
    let program = Program::new(name).args([command]).args([scratch.path().join(folder)]);
    scratch.run(program, network).map_err(|error| {
        let said = format!("{error:#}").replace(&scratch.path().join(MIRROR).display().to_string(), "");
        let said = redact(&said, secrets);
        // After a file has failed, kustomize tries it as a folder, and that failure says nothing.
        let said = said
            .split("': must build at directory")
            .next()
            .filter(|_| said.contains("file is not directory"))
            .unwrap_or(&said);
        // The last of a chain of causes is the one that names the file.
        let causes =
            ["rror: ", " err=", "': "].into_iter().filter_map(|mark| said.rsplit_once(mark)).map(|(_, cause)| cause);
        let cause = causes.min_by_key(|cause| cause.len()).unwrap_or(said);
        RenderError::MissingInput(format!("it does not build: {}", cause.trim_matches(['"', '<', '>', ' ', '\n'])))
    })
}

/// The folder of a scratch folder below which copies keep their whole path.
pub const MIRROR: &str = "mirror";
const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
