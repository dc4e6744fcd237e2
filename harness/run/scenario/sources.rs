//! Reads the files and charts that a topology names.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::desired::{Desired, ensure_services_can_come};
use crate::lab::topology::{Topology, Variables};
use crate::objects::{Gap, Manifest, Subject};
use crate::source::{Access, RenderContext, RenderError, read_deployable, read_named};
use crate::support::Problem;

/// Without what its charts make. `more` are applied beside its manifests.
pub fn desired(topology: &Topology, more: Vec<Manifest>, variables: &Variables) -> Result<Desired> {
    let manifests: Vec<Vec<Manifest>> =
        topology.manifests.iter().map(|path| read_deployable(path)).collect::<Result<_, _>>()?;
    Desired::new(topology, [more, manifests.concat()].concat(), variables)
}

/// As much of the desired state as lint can know. It does not run Helm.
pub fn preview(topology: &Topology) -> Result<Desired> {
    desired(topology, Vec::new(), &Variables::sample())
}

/// For a scenario that has no cluster to install the charts in.
pub async fn with_rendered_charts(topology: &Topology, variables: &Variables) -> Result<Desired> {
    let (topology, variables) = (topology.clone(), variables.clone());
    let render = move || {
        let mut context = RenderContext::new(Access::Trusted);
        let desired = render(&topology, &unwritten(&topology), &variables, &mut context)?;
        match context.left_out() {
            Some(gap) => bail!("{gap}"),
            None => Ok(desired),
        }
    };
    tokio::task::spawn_blocking(render).await?
}

/// With what its charts make. `document` is the topology as it is written. The context notes what was left out.
pub fn render(
    topology: &Topology,
    document: &Arc<Manifest>,
    variables: &Variables,
    context: &mut RenderContext,
) -> Result<Desired> {
    let releases = topology.edge.iter().flat_map(|edge| &edge.releases);
    let mut objects: Vec<Manifest> = releases.flat_map(|release| release.objects.clone()).collect();
    for path in &topology.manifests {
        objects.extend(read_named(path, context)?);
    }
    for (at, chart) in topology.expanded(variables).map_err(|cause| anyhow!(cause))?.charts.iter().enumerate() {
        let path = ["charts", &at.to_string()];
        context.take_clues();
        match chart.render(variables, (document, &path), context) {
            // A hook may leave its name to the API server.
            Ok(rendered) => objects.extend(
                rendered
                    .into_iter()
                    .filter(|one| !one.name().is_empty() || one.text("/metadata/generateName").is_none()),
            ),
            Err(error @ RenderError::Damaged(_)) => {
                return Err(document.problem(&path, format!("the release {}: {error}", chart.release)).into());
            }
            Err(error) => {
                let Problem { file, line, .. } = document.problem(&path, "");
                let gap = Gap { name: chart.release.clone(), line, ..Gap::file(Subject::Release, file, "") };
                let clues = context.take_clues();
                context.gaps.push(error.into_gap(gap.with_clues(clues)));
            }
        }
    }
    let desired = Desired::new(topology, objects, variables)?;
    if context.left_out().is_none() {
        ensure_services_can_come(&desired.topology, &desired.objects, variables)?;
    }
    Ok(desired)
}

/// Stands for the file of a topology that steps have put together.
pub fn unwritten(topology: &Topology) -> Arc<Manifest> {
    Arc::new(Manifest::rendered("(the topology)", serde_json::json!(topology)))
}
