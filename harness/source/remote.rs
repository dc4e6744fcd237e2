//! A chart in a repository or a registry, and its download.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::helm;
use super::redact::redact;
use super::scratch::{Network, Scratch};
use crate::support::{Secrets, add_password_of, without_password};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    pub repository: String,
    /// Empty where the repository's URL names the chart.
    pub name: String,
    pub version: Option<String>,
}

impl Remote {
    /// The chart's archive.
    pub(super) fn download(&self) -> Result<Arc<[u8]>> {
        // A plugin of Helm's, such as helm-git, would follow `git+file://` to any folder of this machine.
        let scheme = self.repository.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        ensure!(scheme.is_some_and(|scheme| !scheme.contains("file")), "that is no address of a remote repository");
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
            anyhow!(redact(&format!("{error:#}"), &secrets))
        })?;
        Ok(std::fs::read(helm::pulled_into(&folder)?)?.into())
    }

    fn url(&self) -> String {
        format!("{}/{}", self.repository.trim_end_matches('/'), self.name).trim_end_matches('/').to_owned()
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_password(&self.url()))
    }
}
