//! What the reader has given Helm for one release, so that a lab can install the same release.

use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use super::access::Access;
use super::chart::Rendering;
use super::chart_copy::{Chart, ChartCopy, about};
use super::context::RenderContext;
use super::error::RenderError;
use super::values::{Setting, Values};
use crate::objects::{Manifest, Place};
use crate::support::embedded::digest;

pub struct RenderedRelease {
    pub(super) rendering: Rendering,
    pub(super) access: Access,
    /// As Helm has made them, before any post-renderer.
    pub objects: Vec<Manifest>,
}

impl RenderedRelease {
    pub fn name(&self) -> &str {
        &self.rendering.release
    }

    pub fn namespace(&self) -> Option<&str> {
        self.rendering.namespace.as_deref()
    }

    /// Where the object that asks for the release has its name.
    pub fn asked_at(&self) -> &Place {
        &self.rendering.asked_at
    }

    /// The name in its `Chart.yaml`, or for a remote chart the last word of its address.
    pub fn is_of_chart(&self, name: &str) -> bool {
        match &self.rendering.chart {
            Chart::Local(path) => about(path, &self.access).is_ok_and(|about| about.text("/name") == Some(name)),
            Chart::Pulled { name: address, .. } => address.split(['/', ' ', '@']).any(|word| word == name),
        }
    }

    pub fn values(&self) -> Value {
        Values::joined(&self.rendering.values)
    }

    /// For `helm upgrade`. The flags that describe a cluster are left out, since Helm asks the lab.
    pub fn flags(&self) -> Vec<String> {
        let is_for_upgrade =
            |flag: &&String| !flag.starts_with("--kube-version") && !flag.starts_with("--api-versions");
        let others = self.rendering.flags.iter().filter(is_for_upgrade).cloned();
        self.rendering.settings.iter().map(Setting::flag).chain(others).collect()
    }

    /// A private copy of the chart, with its dependencies and with the release's own `values.yaml`.
    pub fn copy_chart(&self) -> Result<ChartCopy, RenderError> {
        let mut copy = ChartCopy::of(&self.rendering.chart, &mut RenderContext::new(self.access.clone()))?;
        self.defaults().iter().try_for_each(|defaults| copy.replace_defaults(defaults))?;
        Ok(copy)
    }

    /// The same for two releases that give Helm the same files, values and flags, wherever those files are.
    pub fn digest(&self) -> std::io::Result<String> {
        let mut parts = vec![format!("{:?}", (self.values(), self.defaults(), self.flags())).into_bytes()];
        match &self.rendering.chart {
            Chart::Pulled { archive, .. } => parts.push(archive.to_vec()),
            Chart::Local(path) => parts.extend(files_of(path)?),
        }
        Ok(digest(parts.iter().map(Vec::as_slice)))
    }

    fn defaults(&self) -> Option<Value> {
        self.rendering.defaults.as_ref().map(Values::joined)
    }
}

/// The path and the contents of each file that Helm may read.
fn files_of(chart: &Path) -> std::io::Result<Vec<Vec<u8>>> {
    let mut parts = Vec::new();
    let entries = WalkDir::new(chart).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git").flatten() {
        if entry.file_type().is_file() {
            let below = entry.path().strip_prefix(chart).unwrap_or(entry.path());
            parts.extend([below.as_os_str().as_encoded_bytes().to_vec(), std::fs::read(entry.path())?]);
        }
    }
    Ok(parts)
}
