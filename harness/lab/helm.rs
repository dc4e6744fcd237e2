//! The Helm program.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;

use super::once::OncePerKey;
use super::source::ChartSource;
use super::versions::Product;
use crate::embedded::{cache, digest};
use crate::input::json::items;
use crate::input::{Manifest, Text, yaml};
use crate::process::Program;
use crate::topology::{Chart, Variables};

pub fn helm(kubeconfig: &Path) -> Program {
    Program::new("helm").env("KUBECONFIG", kubeconfig).env("HELM_KUBECONTEXT", "").within(Duration::from_mins(5))
}

/// A chart on this machine.
pub enum Archive {
    Local(PathBuf),
    /// Some versions of Helm write what they pull to standard output, among the objects, so pulling comes first.
    Pulled(NamedTempFile),
}

/// Files of values. A later one wins over an earlier one.
#[derive(Default)]
pub struct Values {
    paths: Vec<PathBuf>,
    written: Vec<NamedTempFile>,
}

impl Archive {
    pub async fn of(chart: &Chart) -> Result<Self> {
        if !chart.is_remote() {
            return Ok(Self::Local(std::path::absolute(&chart.chart)?));
        }
        let archive = tempfile::Builder::new().suffix(".tgz").tempfile()?;
        std::fs::write(&archive, pull(&chart.chart, chart.repository.as_deref(), chart.version.as_deref()).await?)?;
        Ok(Self::Pulled(archive))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Local(path) => path,
            Self::Pulled(file) => file.path(),
        }
    }

    pub async fn name(&self) -> Result<String> {
        let about: Value = yaml::parse(&self.show("chart").await?)?;
        Ok(about["name"].as_str().context("the chart has no name")?.to_owned())
    }

    /// Whether values decide which of its subcharts there are, and so which of its CRDs.
    pub async fn has_optional_subcharts(&self) -> Result<bool> {
        let about: Value = yaml::parse(&self.show("chart").await?)?;
        Ok(items(&about["dependencies"]).any(|one| !one["condition"].is_null() || !one["tags"].is_null()))
    }

    /// Those in `crds` folders, which Helm installs before it renders anything.
    pub async fn definitions(&self) -> Result<Vec<Manifest>> {
        let mut manifests = Manifest::parse(&self.show("crds").await?)?;
        manifests.retain(|manifest| manifest.kind() == "CustomResourceDefinition");
        Ok(manifests)
    }

    async fn show(&self, part: &str) -> Result<Text> {
        let output = helm(Path::new("/dev/null")).args(["show", part]).args([self.path()]).run().await?;
        Ok(Text::new(format!("(helm show {part} {})", self.path().display()), &output))
    }
}

impl Values {
    pub fn of(chart: &Chart, variables: &Variables) -> Result<Self> {
        let mut values = Self::default();
        chart.values_files.iter().try_for_each(|path| values.add_file(path, variables))?;
        values.add(chart.values.clone().into(), variables)?;
        Ok(values)
    }

    /// Helm gets the file itself, unless it has variables to be filled in.
    pub fn add_file(&mut self, path: &Path, variables: &Variables) -> Result<()> {
        let text = Text::read(path, 32)?;
        if !text.body.contains("${lab.") {
            // Helm would take a bare name with a colon for a URL.
            self.paths.push(Path::new(".").join(path));
            return Ok(());
        }
        for document in Manifest::parse(&text)? {
            self.add(document.object.clone(), variables).map_err(|cause| document.problem(&[], cause))?;
        }
        Ok(())
    }

    pub fn add(&mut self, mut values: Value, variables: &Variables) -> Result<()> {
        variables.expand_within(&mut values).map_err(anyhow::Error::msg)?;
        Ok(self.add_as_it_is(&values)?)
    }

    pub fn add_as_it_is(&mut self, values: &Value) -> std::io::Result<()> {
        let file = NamedTempFile::new()?;
        std::fs::write(&file, values.to_string())?;
        self.paths.push(file.path().to_owned());
        self.written.push(file);
        Ok(())
    }

    /// Helm reads this flag as a line of CSV, so a comma in a path needs quotes.
    pub(super) fn flags(&self) -> impl Iterator<Item = String> {
        self.paths.iter().map(|path| format!("--values=\"{}\"", path.display().to_string().replace('"', "\"\"")))
    }
}

/// What a chart would install, as far as that can be told with no cluster. Hooks are left out.
pub async fn template(chart: &Chart, variables: &Variables) -> Result<Vec<Manifest>> {
    let (archive, values) = (Archive::of(chart).await?, Values::of(chart, variables)?);
    let namespace = chart.namespace.as_deref().unwrap_or(variables.namespace());
    let render = renderer(namespace, &values).args(["--no-hooks", "--", &chart.release]);
    let output = render.args([archive.path()]).run().await;
    let output = output.with_context(|| format!("the chart {} does not render", chart.chart))?;
    let mut manifests = Manifest::parse(&Text::new(format!("(helm template {})", chart.chart), &output))?;
    for manifest in manifests.iter_mut().filter(|one| one.namespace().is_none() && one.object["metadata"].is_object()) {
        manifest.object["metadata"]["namespace"] = namespace.into();
    }
    Ok(manifests)
}

/// `helm template`, still without the release and the chart.
pub fn renderer(namespace: &str, values: &Values) -> Program {
    helm(Path::new("/dev/null"))
        .args(["template", "--namespace", namespace, "--api-versions", API_VERSIONS])
        .args(["--kube-version", &Product::Kubernetes.default_version().to_string()])
        .args(values.flags())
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

/// `helm pull`, into an empty folder.
pub fn puller(chart: &str, repository: Option<&str>, version: Option<&str>, folder: &Path) -> Program {
    helm(Path::new("/dev/null"))
        .args(["pull", "--destination"])
        .args([folder])
        .args(repository.map(|repository| format!("--repo={repository}")))
        .args(version.map(|version| format!("--version={version}")))
        .args(is_on_loopback(chart).then_some("--plain-http"))
        .args(["--", chart])
}

pub fn pulled_into(folder: &Path) -> Result<PathBuf> {
    Ok(std::fs::read_dir(folder)?.next().context("Helm wrote no archive")??.path())
}

/// The flags with which an upgrade overwrites fields that others have changed. Helm 3 does that unasked.
pub async fn overwriting() -> Result<Option<&'static str>> {
    Ok((!is_version_3().await?).then_some("--force-conflicts"))
}

pub(super) async fn is_version_3() -> Result<bool> {
    static VERSION: OnceCell<String> = OnceCell::const_new();
    let ask = || Program::new("helm").args(["version", "--template={{.Version}}"]).run();
    Ok(VERSION.get_or_try_init(ask).await?.trim_start_matches('v').starts_with("3."))
}

/// Docker, too, speaks plain HTTP to a registry there.
fn is_on_loopback(chart: &str) -> bool {
    let host = chart.strip_prefix("oci://").and_then(|rest| rest.split([':', '/']).next());
    matches!(host, Some("127.0.0.1" | "localhost"))
}

/// What charts ask about, and Helm does not know of without a cluster.
const API_VERSIONS: &str = "cert-manager.io/v1,gateway.networking.k8s.io/v1,policy/v1/PodDisruptionBudget,\
    networking.k8s.io/v1/Ingress,networking.k8s.io/v1/IngressClass,autoscaling/v2/HorizontalPodAutoscaler";
