//! `lblab check` on a topology. The command and its steps come through here.

use std::sync::Arc;

use anyhow::Result;

use super::ground::Ground;
use super::sources;
use super::world::World;
use crate::check::{self, Report};
use crate::lab::topology::{IngressKind, Topology, Variables, routes};
use crate::objects::{Inventory, Manifest};
use crate::source::{Access, RenderContext, inventory_of};

/// Checks all that the scenario has applied, or before that its topology.
pub async fn of_scenario(world: &World) -> Result<Report> {
    let applied = match &world.ground {
        Ground::Cluster(cluster) if cluster.deployed().is_some() => Some(cluster.objects.applied.clone()),
        _ => None,
    };
    let topology = world.topology.clone();
    // Helm and kustomize would hold up every other scenario, since one task polls them all.
    let predict = move || {
        let inventory = match applied {
            // The scenario has not asked for the charts of any Flux or Argo CD objects that it applied.
            Some(applied) => in_a_lab(applied, RenderContext::new(Access::TrustedOffline)),
            None => inventory(&topology, &sources::unwritten(&topology), Access::Trusted)?,
        };
        Ok(check::check(&inventory, &topology.completed().written_options())?)
    };
    tokio::task::spawn_blocking(predict).await?
}

/// What a lab would have of the topology, which is written in `document`. Of a repository it is the whole cluster.
pub fn inventory(topology: &Topology, document: &Arc<Manifest>, access: Access) -> Result<Inventory> {
    let (mut context, variables) = (RenderContext::new(access.clone()), Variables::without_a_lab(&topology.cluster));
    let Some(repository) = &topology.repository else {
        let desired = sources::render(topology, document, &variables, &mut context)?;
        return Ok(in_a_lab(desired.objects, context));
    };
    // The rules get the whole cluster, with its own applications and policies.
    let mut cluster = repository.inventory(if access.is_trusted() { repository.access()? } else { access })?;
    let ingress = topology.ingress.clone().filter(|ingress| ingress.kind != IngressKind::Own);
    let rest = Topology { repository: None, edge: None, ingress, ..topology.clone() };
    let rest = inventory_of(sources::render(&rest, document, &variables, &mut context)?.objects, context);
    let more: Vec<_> = rest.sets.into_iter().flat_map(|set| set.members).collect();
    cluster.sets.iter_mut().for_each(|set| set.members.extend(more.clone()));
    cluster.gaps.extend(rest.gaps);
    Ok(cluster)
}

fn in_a_lab(mut manifests: Vec<Manifest>, context: RenderContext) -> Inventory {
    manifests.extend(routes::default_classes().map(|class| Manifest::rendered("(the lab)", class)));
    inventory_of(manifests, context)
}
