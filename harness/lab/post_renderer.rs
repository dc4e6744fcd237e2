//! Lets this process be Helm's post-renderer, so that a chart is rendered once, by the Helm that installs it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::helm;
use crate::objects::Manifest;
use crate::support::process::Program;
use crate::support::{Text, files_under};

/// A folder of Helm plugins. Its one plugin is a script that leaves its input there, and waits for our answer.
pub struct PostRenderer(TempDir);

impl PostRenderer {
    pub fn new_in(parent: &Path) -> Result<Self> {
        let plugins = tempfile::tempdir_in(parent)?;
        let folder = plugins.path().join(NAME);
        fs::create_dir(&folder)?;
        fs::write(folder.join("run"), SCRIPT)?;
        fs::set_permissions(folder.join("run"), fs::Permissions::from_mode(0o700))?;
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": NAME, "version": "1.0.0", "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/run"}]},
        });
        fs::write(folder.join("plugin.yaml"), plugin.to_string())?;
        Ok(Self(plugins))
    }

    /// Helm 3 takes a program, and Helm 4 a plugin's name.
    pub async fn attach(&self, command: Program) -> Result<Program> {
        let command = command.env("LBLAB_PROCESS", std::process::id().to_string()).args(["--post-renderer"]);
        Ok(match helm::is_version_3().await? {
            true => command.args([self.0.path().join(NAME).join("run")]),
            false => command.args([NAME]).env("HELM_PLUGINS", self.0.path()),
        })
    }

    /// It ends only with an error.
    pub async fn serve(
        &self,
        label: &str,
        mut answer: impl AsyncFnMut(Vec<Manifest>) -> Result<Vec<Value>>,
    ) -> Result<()> {
        loop {
            for asked in files_under(self.0.path(), &["asked"])? {
                let rendered = Text::new(label, &Text::read(&asked, 32)?.body);
                let objects = answer(Manifest::parse(&rendered)?).await?;
                // Helm takes no output at all for a failure.
                fs::write(&asked, objects.iter().fold("\n#\n".to_owned(), |all, one| format!("{all}---\n{one}\n")))?;
                fs::rename(&asked, asked.with_extension("answered"))?;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

const NAME: &str = "lblab";
const SCRIPT: &str = r#"#!/bin/sh
cd "$(dirname "$0")" && cat >$$ && mv $$ $$.asked || exit
until [ -e $$.answered ]; do kill -0 "$LBLAB_PROCESS" && sleep 0.05 || exit; done
cat $$.answered
"#;
