//! Where a real controller comes from.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use crate::lab::images;
use crate::lab::source::{Origin, Source};
use crate::provider::Provider;
use crate::provider::settings::Version;
use crate::support::embedded::cache;

pub enum Executable {
    Image(String),
    File(PathBuf),
}

/// `PROVIDER=PATH` or `PROVIDER@VERSION=PATH`. Without a version it stands for the newest that lblab knows.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedProgram {
    pub provider: Provider,
    pub version: Version,
    pub path: PathBuf,
}

impl Executable {
    /// A program that the user has named comes first.
    pub async fn obtain(provider: Provider, version: Version, named: &[NamedProgram], source: &Source) -> Result<Self> {
        if let Some(program) = named.iter().rfind(|one| (one.provider, one.version) == (provider, version)) {
            return Ok(Self::File(program.path.clone()));
        }
        match (source.origin, provider) {
            (Origin::Upstream, _) => {
                let image = source.mirrored(&official_image(provider, version));
                images::pull_if_absent(&image).await.map(|()| Self::Image(image))
            }
            (Origin::Packages, Provider::Azure) => {
                images::run_script("fetch.sh", &[&format!("azure={}", version.number())]).await?;
                Ok(Self::File(cache().join(format!("packages/azure-{}/cloud-controller-manager", version.number()))))
            }
            (Origin::Packages, _) => bail!(
                "--images packages does not have this controller. Name your own copy with --controller-program \
                 {provider}@{version}=PATH, or use --images upstream"
            ),
        }
    }
}

impl FromStr for NamedProgram {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (what, path) = text.split_once('=').context("write PROVIDER=PATH or PROVIDER@VERSION=PATH")?;
        let (name, version) = what.split_once('@').map_or((what, None), |(name, version)| (name, Some(version)));
        let provider = <Provider as ValueEnum>::from_str(name, false).ok().filter(|one| one.has_real_controller());
        let provider = provider.context("the provider is digitalocean, hetzner or azure")?;
        let version = version.map(str::parse).transpose().map_err(anyhow::Error::msg)?.or(provider.newest_controller());
        anyhow::ensure!(PathBuf::from(path).is_file(), "there is no file {path}");
        Ok(Self { provider, version: version.context("it needs a version")?, path: path.into() })
    }
}

fn official_image(provider: Provider, version: Version) -> String {
    let repository = match provider {
        Provider::Digitalocean => "docker.io/digitalocean/digitalocean-cloud-controller-manager",
        Provider::Hetzner => "docker.io/hetznercloud/hcloud-cloud-controller-manager",
        _ if version < Version(1, 32, 0) => "mcr.microsoft.com/oss/kubernetes/azure-cloud-controller-manager",
        _ => "mcr.microsoft.com/oss/v2/kubernetes/azure-cloud-controller-manager",
    };
    format!("{repository}:{version}")
}
