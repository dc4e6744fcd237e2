//! One Helm release in a lab.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::helm::Archive;
use super::post_renderer::PostRenderer;
use crate::objects::Manifest;
use crate::source::helm::{Values, helm};
use crate::support::Text;
use crate::support::process::Program;

pub struct Release {
    pub name: String,
    pub namespace: String,
    pub kubeconfig: PathBuf,
    /// For each of its hooks.
    pub timeout: Duration,
}

impl Release {
    /// Installs it if it is new. `post_render` gets what Helm has rendered, and answers with what it is to apply.
    pub async fn upgrade(
        &self,
        chart: &Archive,
        values: &Values,
        post_render: impl AsyncFnMut(Vec<Manifest>) -> Result<Vec<Value>>,
    ) -> Result<()> {
        let renderer = PostRenderer::new_in(self.kubeconfig.parent().unwrap_or(Path::new("")))?;
        let command = self.command("upgrade").args(["--install", "--reset-values"]);
        let command = renderer.attach(command.args(values.flags())).await?;
        let label = self.label();
        tokio::select! {
            ended = command.args(["--", &self.name]).args([chart.path()]).run() => ended.map(drop),
            failed = renderer.serve(&label, post_render) => failed,
        }
    }

    /// To the revision before its last.
    pub async fn roll_back(&self) -> Result<()> {
        self.command("rollback").args(["--", &self.name]).run().await.map(drop)
    }

    pub async fn uninstall(&self) -> Result<()> {
        self.command("uninstall").args(["--", &self.name]).run().await.map(drop)
    }

    /// Those of its last revision, without its hooks.
    pub async fn objects(&self) -> Result<Vec<Manifest>> {
        self.get("manifest").await
    }

    pub async fn hooks(&self) -> Result<Vec<Manifest>> {
        self.get("hooks").await
    }

    async fn get(&self, part: &str) -> Result<Vec<Manifest>> {
        let get = helm(&self.kubeconfig).args(["get", part, "--namespace", &self.namespace, "--", &self.name]);
        let text = get.run().await.with_context(|| format!("the release {} cannot be read", self.name))?;
        Ok(Manifest::parse(&Text::new(self.label(), &text))?)
    }

    /// Its own deadline is long, since images are pulled while it runs.
    fn command(&self, verb: &str) -> Program {
        let timeout = format!("--timeout={}s", self.timeout.as_secs().max(1));
        helm(&self.kubeconfig).args([verb, "--namespace", &self.namespace, &timeout]).within(Duration::from_hours(1))
    }

    fn label(&self) -> String {
        format!("(the release {})", self.name)
    }
}
