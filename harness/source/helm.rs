//! The Helm program's command lines.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::embedded::pinned;
use crate::support::json::{scalar, strings};
use crate::support::process::Program;

pub fn helm(kubeconfig: &Path) -> Program {
    Program::new("helm").env("KUBECONFIG", kubeconfig).env("HELM_KUBECONTEXT", "").within(Duration::from_mins(5))
}

/// Files of values. A later one wins over an earlier one.
#[derive(Default)]
pub struct Values {
    paths: Vec<PathBuf>,
    written: Vec<NamedTempFile>,
    /// Such as `--set`, which wins over every file.
    pub more_flags: Vec<String>,
}

impl Values {
    pub fn add_path(&mut self, path: &Path) {
        // Helm would take a bare name with a colon for a URL.
        self.paths.push(Path::new(".").join(path));
    }

    pub fn add_as_it_is(&mut self, values: &Value) -> std::io::Result<()> {
        let file = NamedTempFile::new()?;
        std::fs::write(&file, values.to_string())?;
        self.paths.push(file.path().to_owned());
        self.written.push(file);
        Ok(())
    }

    /// Helm reads this flag as a line of CSV, so a comma in a path needs quotes.
    pub fn flags(&self) -> impl Iterator<Item = String> {
        let flag = |path: &PathBuf| format!("--values=\"{}\"", path.display().to_string().replace('"', "\"\""));
        self.paths.iter().map(flag).chain(self.more_flags.clone())
    }
}

/// `helm template`, still without the release and the chart.
pub fn renderer(namespace: &str, values: &Values) -> Program {
    helm(Path::new("/dev/null"))
        .args(["template", "--namespace", namespace, "--api-versions", API_VERSIONS])
        .args(["--include-crds", "--kube-version", pinned("KUBERNETES")])
        .args(values.flags())
}

/// The flags for the `kubeVersion` and `apiVersions` that kustomize and Argo CD let a release state.
pub fn capability_flags(options: &Value) -> Vec<String> {
    let version = scalar(&options["kubeVersion"]).filter(|version| !version.is_empty());
    let apis = strings(&options["apiVersions"]).map(|api| format!("--api-versions={api}"));
    apis.chain(version.map(|version| format!("--kube-version={version}"))).collect()
}

/// `helm show`, of a part such as `chart` or `crds`.
pub fn show(part: &str, chart: &Path) -> Program {
    helm(Path::new("/dev/null")).args(["show", part]).args([chart])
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

/// Docker, too, speaks plain HTTP to a registry there.
fn is_on_loopback(chart: &str) -> bool {
    let host = chart.strip_prefix("oci://").and_then(|rest| rest.split([':', '/']).next());
    matches!(host, Some("127.0.0.1" | "localhost"))
}

/// What charts ask about, and Helm does not know of without a cluster.
const API_VERSIONS: &str = "cert-manager.io/v1,gateway.networking.k8s.io/v1,policy/v1/PodDisruptionBudget,\
    networking.k8s.io/v1/Ingress,networking.k8s.io/v1/IngressClass,autoscaling/v2/HorizontalPodAutoscaler";
