//! A chart in a repository or a registry, and its download.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};

use super::helm;
use super::redact::redact;
use super::scratch::{Network, Scratch};
use crate::support::embedded::cache;
use crate::support::{Secrets, add_password_of, without_password};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    pub repository: String,
    /// Empty where the repository's URL names the chart.
    pub name: String,
    pub version: Option<String>,
}

impl Remote {
    /// Without its repository, tag or digest.
    pub(super) fn chart_name(&self) -> &str {
        let path = if self.name.is_empty() { self.repository.trim_end_matches('/') } else { &self.name };
        path.rsplit('/').next().and_then(|last| last.split(['@', ':']).next()).unwrap_or_default()
    }

    /// A chart with an exact version or a digest is downloaded once, and then kept in the cache folder.
    pub(super) fn cached_or_downloaded(&self) -> Result<Arc<[u8]>> {
        let is_exact = |version: &String| semver::Version::parse(version.trim_start_matches('v')).is_ok();
        if !self.version.as_ref().is_some_and(is_exact) && !self.url().contains("@sha256:") {
            return self.download();
        }
        let key = digest(&SHA256, format!("{:?}", (&self.repository, &self.name, &self.version)).as_bytes());
        let path = cache().join("pulled").join(format!("{}.tgz", hex::encode(key)));
        if let Ok(archive) = std::fs::read(&path) {
            return Ok(archive.into());
        }
        // A cache that cannot be written only costs the next run a download.
        self.download().inspect(|archive| drop(keep(&path, archive)))
    }

    /// The chart's archive.
    pub(super) fn download(&self) -> Result<Arc<[u8]>> {
        // A plugin of Helm's, such as helm-git, would follow `git+file://` to any folder of this machine.
        let scheme = self.repository.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        ensure!(
            scheme.is_some_and(|scheme| !scheme.contains("file")),
            "that is not the address of a remote repository"
        );
        let scratch = Scratch::new()?;
        let (version, folder) = (self.version.as_deref(), scratch.path().join("pulled"));
        std::fs::create_dir(&folder)?;
        let command = match self.repository.starts_with("oci://") || self.name.is_empty() {
            true => helm::puller(&self.url(), None, version, &folder),
            false => helm::puller(&self.name, Some(&self.repository), version, &folder),
        };
        scratch.run(command, Network::Pull).map_err(|error| {
            let mut secrets = Secrets::default();
            add_password_of(&self.repository, &mut secrets);
            let said = redact(&format!("{error:#}"), &secrets);
            anyhow!(said.split_once("Error: ").map_or(&*said, |(_, cause)| cause).to_owned())
        })?;
        Ok(std::fs::read(helm::pulled_into(&folder)?)?.into())
    }

    fn url(&self) -> String {
        format!("{}/{}", self.repository.trim_end_matches('/'), self.name).trim_end_matches('/').to_owned()
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The `@` before a digest would be taken for the end of a password.
        match self.url().split_once("@sha256:") {
            Some((url, digest)) => write!(f, "{} with the digest sha256:{digest}", without_password(url)),
            None => f.write_str(&without_password(&self.url())),
        }
    }
}

/// The file appears whole or not at all, and only its owner can read it, since the chart may be private.
fn keep(path: &Path, archive: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(archive)?;
    draft.persist(path)?;
    Ok(())
}
