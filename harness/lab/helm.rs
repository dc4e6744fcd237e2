//! The Helm program.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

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
    flags.extend(chart.repository.iter().map(|repository| format!("--repo={repository}")));
    flags.extend(chart.version.iter().map(|version| format!("--version={version}")));
    flags.extend(chart.values_files.iter().map(|file| format!("--values={}", file.display())));
    let render = helm(kubeconfig).args(["template", "--include-crds", "--skip-tests"]).args(flags).args([
        "--values=-",
        "--",
        &chart.release,
        &chart.chart,
    ]);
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
