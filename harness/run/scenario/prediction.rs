//! `lblab check` on a topology. The command and its steps come through here.

use std::sync::Arc;

use anyhow::Result;

use super::ground::Ground;
use super::sources;
use super::world::World;
use crate::check::{self, Options, Report};
use crate::lab::topology::{Topology, Variables, routes};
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
        Ok(check::check(&inventory, &options(&topology))?)
    };
    tokio::task::spawn_blocking(predict).await?
}

/// What a lab would have of the topology, which is written in `document`.
pub fn inventory(topology: &Topology, document: &Arc<Manifest>, access: Access) -> Result<Inventory> {
    let mut context = RenderContext::new(access);
    let desired = sources::render(topology, document, &Variables::without_a_lab(&topology.cluster), &mut context)?;
    Ok(in_a_lab(desired.objects, context))
}

pub fn options(topology: &Topology) -> Options {
    Options {
        provider: topology.provider,
        settings: topology.cloud.clone(),
        node_subnets: topology.cluster.source_ranges(),
        are_balancers_new: true,
        ..Options::default()
    }
}

fn in_a_lab(mut manifests: Vec<Manifest>, context: RenderContext) -> Inventory {
    manifests.extend(routes::default_classes().map(|class| Manifest::rendered("(the lab)", class)));
    inventory_of(manifests, context)
}
