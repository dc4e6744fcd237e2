//! The Helm program.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};

use super::once::OncePerKey;
use crate::input::{Manifest, Text};
use crate::process::Program;
use crate::provider::settings::Version;
use crate::topology::Chart;

pub fn helm(kubeconfig: &Path) -> Program {
    Program::new("helm")
        .args(["--kubeconfig"])
        .args([kubeconfig])
        .env("HELM_KUBECONTEXT", "")
        .within(Duration::from_mins(5))
}

/// A chart's objects, CRDs included and tests left out.
pub async fn template(
    chart: &Chart,
    kubeconfig: &Path,
    namespace: &str,
    kubernetes: Option<Version>,
) -> Result<Vec<Manifest>> {
    let mut flags = vec![format!("--namespace={namespace}"), "--api-versions=cert-manager.io/v1".to_owned()];
    flags.extend(kubernetes.iter().map(|version| format!("--kube-version={version}")));
    flags.extend(chart.values_files.iter().map(|file| format!("--values={}", file.display())));
    // Some versions of Helm write what they pull to standard output, among the objects.
    let archive = tempfile::Builder::new().suffix(".tgz").tempfile()?;
    let local = if chart.repository.is_some() || chart.chart.starts_with("oci://") {
        std::fs::write(&archive, pull(&chart.chart, chart.repository.as_deref(), chart.version.as_deref()).await?)?;
        archive.path()
    } else {
        Path::new(&chart.chart)
    };
    let render = helm(kubeconfig).args(["template", "--include-crds", "--skip-tests"]).args(flags);
    let render = render.args(["--values=-", "--", &chart.release]).args([local]);
    let output = render
        .input(serde_json::to_string(&chart.values)?)
        .run()
        .await
        .with_context(|| format!("the chart {} does not render", chart.chart))?;
    let mut manifests = Manifest::parse(&Text::new(format!("(helm template {})", chart.chart), &output))?;
    // These hooks belong to the end of a release, and would run at its start.
    manifests.retain(|manifest| {
        manifest.text("/metadata/annotations/helm.sh~1hook").is_none_or(|hooks| hooks.contains("install"))
    });
    Ok(manifests)
}

/// A chart's archive, which one process pulls once.
pub async fn pull(chart: &str, repository: Option<&str>, version: Option<&str>) -> Result<Arc<[u8]>> {
    static PULLED: LazyLock<OncePerKey<Arc<[u8]>>> = LazyLock::new(OncePerKey::default);
    let mut flags: Vec<String> = repository.iter().map(|repository| format!("--repo={repository}")).collect();
    flags.extend(version.map(|version| format!("--version={version}")));
    flags.extend(is_on_loopback(chart).then(|| "--plain-http".to_owned()));
    let pull = async {
        let folder = tempfile::tempdir()?;
        let command = helm(Path::new("/dev/null")).args(["pull", "--destination"]).args([folder.path()]);
        command.args(&flags).args(["--", chart]).run().await?;
        let archive = std::fs::read_dir(&folder)?.next().context("Helm wrote no archive")??;
        Ok(std::fs::read(archive.path())?.into())
    };
    let pulled = PULLED.get_or(&format!("{chart} {flags:?}"), pull).await;
    pulled.with_context(|| format!("the chart {chart} cannot be pulled"))
}

/// The flags with which an upgrade overwrites fields that others have changed. Helm 3 does that unasked.
pub async fn overwriting() -> Result<Option<&'static str>> {
    let version = Program::new("helm").args(["version", "--template={{.Version}}"]).run().await?;
    Ok((!version.trim_start_matches('v').starts_with("3.")).then_some("--force-conflicts"))
}

/// Docker, too, speaks plain HTTP to a registry there.
fn is_on_loopback(chart: &str) -> bool {
    let host = chart.strip_prefix("oci://").and_then(|rest| rest.split([':', '/']).next());
    matches!(host, Some("127.0.0.1" | "localhost"))
}
