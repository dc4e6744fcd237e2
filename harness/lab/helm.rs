//! A topology's charts and the lab's own, as Helm needs them: pulled, and with their values.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;

use super::once::OncePerKey;
use super::source::ChartSource;
use crate::lab::topology::{Chart, Variables};
use crate::objects::Manifest;
use crate::source::helm::{Values, pulled_into, puller, show};
use crate::source::{self, Access, ChartCopy, RenderContext, lacks_dependencies};
use crate::support::Text;
use crate::support::embedded::{cache, digest};
use crate::support::json::items;
use crate::support::process::Program;

/// A chart on this machine.
pub enum Archive {
    Local(PathBuf),
    /// A folder, with the dependencies that the user's own folder lacks.
    Completed(ChartCopy),
    /// Some versions of Helm write what they pull to standard output, among the objects, so pulling comes first.
    Pulled(NamedTempFile),
}

impl Archive {
    pub async fn of(chart: &Chart) -> Result<Self> {
        if let Some(rendered) = chart.of_repository.as_ref().map(|release| release.rendered.clone()) {
            return Ok(Self::Completed(tokio::task::spawn_blocking(move || rendered.copy_chart()).await??));
        }
        if !chart.is_remote() {
            let path = std::path::absolute(&chart.chart)?;
            return tokio::task::spawn_blocking(|| Self::local(path)).await?;
        }
        let archive = tempfile::Builder::new().suffix(".tgz").tempfile()?;
        std::fs::write(&archive, pull(&chart.chart, chart.repository.as_deref(), chart.version.as_deref()).await?)?;
        Ok(Self::Pulled(archive))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Local(path) => path,
            Self::Completed(copy) => &copy.path,
            Self::Pulled(file) => file.path(),
        }
    }

    /// Whether values decide which of its subcharts there are, and so which of its CRDs.
    pub async fn has_optional_subcharts(&self) -> Result<bool> {
        let about = Manifest::parse(&self.show("chart").await?)?;
        let mut dependencies = about.iter().flat_map(|about| items(&about.object["dependencies"]));
        Ok(dependencies.any(|one| !one["condition"].is_null() || !one["tags"].is_null()))
    }

    /// Those in `crds` folders, which Helm installs before it renders anything.
    pub async fn definitions(&self) -> Result<Vec<Manifest>> {
        let mut manifests = Manifest::parse(&self.show("crds").await?)?;
        manifests.retain(|manifest| manifest.kind() == "CustomResourceDefinition");
        Ok(manifests)
    }

    fn local(path: PathBuf) -> Result<Self> {
        if !lacks_dependencies(&path)? {
            return Ok(Self::Local(path));
        }
        let mut context = RenderContext::new(Access::Trusted);
        let copy = ChartCopy::of(&source::Chart::Local(path), &mut context)?;
        context.gaps.first().map_or(Ok(Self::Completed(copy)), |gap| Err(anyhow!("{gap}")))
    }

    async fn show(&self, part: &str) -> Result<Text> {
        let output = show(part, self.path()).run().await?;
        Ok(Text::new(format!("(helm show {part} {})", self.path().display()), &output))
    }
}

/// The values of a topology's chart, with their variables filled in.
pub fn values_of(chart: &Chart, variables: &Variables) -> Result<Values> {
    let mut values = Values::default();
    chart.values_files.iter().try_for_each(|path| add_file(&mut values, path, variables))?;
    add(&mut values, chart.values.clone().into(), variables)?;
    values.more_flags.extend(chart.of_repository.iter().flat_map(|release| release.rendered.flags()));
    Ok(values)
}

/// Helm gets the file itself, unless it has variables to be filled in.
pub fn add_file(values: &mut Values, path: &Path, variables: &Variables) -> Result<()> {
    let text = Text::read(path, 32)?;
    if !text.body.contains("${lab.") {
        values.add_path(path);
        return Ok(());
    }
    for document in Manifest::parse(&text)? {
        add(values, document.object.clone(), variables).map_err(|cause| document.problem(&[], cause))?;
    }
    Ok(())
}

pub fn add(values: &mut Values, mut more: Value, variables: &Variables) -> Result<()> {
    variables.expand_within(&mut more).map_err(anyhow::Error::msg)?;
    Ok(values.add_as_it_is(&more)?)
}

/// The chart of one of the lab's own programs. A released one never changes, so it is pulled once for all labs.
pub(super) async fn released(name: &str, source: ChartSource, version: &str) -> Result<PathBuf> {
    let address = match source {
        ChartSource::Local(path) => return Ok(path),
        ChartSource::Registry(address) => address,
    };
    let folder = cache().join("charts");
    let path = folder.join(format!("{name}-{version}-{}.tgz", digest([address.as_bytes()])));
    if !path.exists() {
        let archive = pull(&address, None, Some(version)).await?;
        std::fs::create_dir_all(&folder)?;
        let draft = NamedTempFile::new_in(&folder)?;
        std::fs::write(&draft, archive)?;
        draft.persist(&path)?;
    }
    Ok(path)
}

/// A chart's archive, which one process pulls once.
pub async fn pull(chart: &str, repository: Option<&str>, version: Option<&str>) -> Result<Arc<[u8]>> {
    static PULLED: LazyLock<OncePerKey<Arc<[u8]>>> = LazyLock::new(OncePerKey::default);
    let pull = async {
        let folder = tempfile::tempdir()?;
        puller(chart, repository, version, folder.path()).run().await?;
        Ok(std::fs::read(pulled_into(folder.path())?)?.into())
    };
    let pulled = PULLED.get_or(&format!("{chart} {repository:?} {version:?}"), pull).await;
    pulled.with_context(|| format!("the chart {chart} cannot be pulled"))
}

pub(super) async fn is_version_3() -> Result<bool> {
    static VERSION: OnceCell<String> = OnceCell::const_new();
    let ask = || Program::new("helm").args(["version", "--template={{.Version}}"]).run();
    Ok(VERSION.get_or_try_init(ask).await?.trim_start_matches('v').starts_with("3."))
}
