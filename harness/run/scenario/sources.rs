//! Reads the files that a topology names.

use anyhow::{Result, anyhow};

use super::desired::{Desired, ensure_services_can_come};
use crate::lab::helm;
use crate::lab::topology::{Topology, Variables};
use crate::objects::Manifest;
use crate::source::read_deployable;

/// Without what its charts make.
pub fn desired(topology: &Topology, variables: &Variables) -> Result<Desired> {
    Desired::new(topology, manifests(topology)?, variables)
}

/// As much of the desired state as lint can know. It does not run Helm.
pub fn preview(topology: &Topology) -> Result<Desired> {
    desired(topology, &Variables::sample())
}

/// For where there is no cluster to install the charts in.
pub async fn with_rendered_charts(topology: &Topology, variables: &Variables) -> Result<Desired> {
    let mut objects = manifests(topology)?;
    for chart in topology.expanded(variables).map_err(|cause| anyhow!(cause))?.charts {
        objects.extend(helm::template(&chart, variables).await?);
    }
    let desired = Desired::new(topology, objects, variables)?;
    ensure_services_can_come(&desired.topology, &desired.objects, variables).map(|()| desired)
}

fn manifests(topology: &Topology) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for path in &topology.manifests {
        manifests.extend(read_deployable(path)?);
    }
    Ok(manifests)
}
