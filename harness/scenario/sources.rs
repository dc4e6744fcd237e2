//! Reads a topology's manifests and renders its charts.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::desired::{Desired, Files};
use crate::input::{Manifest, read_manifests};
use crate::lab::{Lab, helm};
use crate::topology::{Chart, Topology, Variables};

/// A chart is rendered again only if it or its values change. Many make up passwords and keys at each rendering, and
/// an edit of something else must not replace those.
#[derive(Default)]
pub struct Sources(Vec<(Chart, Vec<Manifest>)>);

impl Sources {
    /// Without a lab, charts are rendered for no cluster in particular.
    pub async fn desired(&mut self, topology: &Topology, variables: &Variables, lab: Option<&Lab>) -> Result<Desired> {
        let mut objects = manifests(topology)?;
        for chart in topology.expanded(variables).map_err(|cause| anyhow!(cause))?.charts {
            if let Some((_, rendered)) = self.0.iter().find(|(known, _)| *known == chart) {
                objects.extend(rendered.clone());
                continue;
            }
            let kubeconfig = lab.map_or(Path::new("/dev/null").to_owned(), |lab| lab.folder.kubeconfig());
            let version = lab.and_then(|lab| lab.recipe.cluster.kubernetes);
            let rendered = helm::template(&chart, &kubeconfig, variables.namespace(), version).await?;
            objects.extend(rendered.clone());
            self.0.push((chart, rendered));
        }
        Desired::new(topology, Files { objects, lacks_charts: false }, variables)
    }
}

/// As much of the desired state as lint can know.
pub fn preview(topology: &Topology) -> Result<Desired> {
    let files = Files { objects: manifests(topology)?, lacks_charts: !topology.charts.is_empty() };
    Desired::new(topology, files, &Variables::sample())
}

fn manifests(topology: &Topology) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in &topology.manifests {
        manifests.extend(read_manifests(path)?);
    }
    Ok(manifests)
}
