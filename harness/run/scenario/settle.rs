//! Waits until what a step is about to observe speaks of the scenario as it is now: not of the time before its last
//! change, and not of a balancer that is still starting.

use std::time::Duration;

use anyhow::Result;

use super::ground::Ground;
use super::service_controller::ServiceController;
use super::world::World;
use crate::cloud::balancer::record::{BackendHealth, Snapshot};
use crate::cloud::probe::ProbeResult;
use crate::lab::topology::IngressKind;
use crate::support::wait::{eventually, require};

/// Answers with the time, by the ground's clock, from which observations are fresh.
pub async fn caught_up(world: &World) -> Result<u64> {
    let since_ms = match world.caught_up_ms.get() {
        Some(known) => known,
        None => world.ground.caught_up(world.change_timeout).await?,
    };
    world.caught_up_ms.set(Some(since_ms));
    Ok(since_ms)
}

/// Waits for an ingress whose Service a controller makes. Until then, a request would show only that it is missing.
pub async fn for_ingress(world: &World) -> Result<()> {
    let (Ground::Cluster(cluster), Ok(topology)) = (&world.ground, world.ground.topology()) else { return Ok(()) };
    let awaited = topology.ingress.as_ref().filter(|ingress| ingress.kind == IngressKind::Own);
    let Some(ingress) = awaited.filter(|ingress| !cluster.has_had_balancer(&ingress.name)) else { return Ok(()) };
    let what = format!("a controller has made the ingress's Service \"{}\"", ingress.name);
    let is_served = async || match cluster.tenant.service_controller() {
        ServiceController::MetalLb => {
            require!(!cluster.served(Some(&ingress.name)).await?.is_empty(), "none of that name has an address")
        }
        ServiceController::Simulated(_) | ServiceController::Real(_) | ServiceController::Nobody => {
            world.ground.snapshot(None).await.map(drop)
        }
    };
    eventually(&what, world.change_timeout, is_served).await?;
    world.caught_up_ms.set(None);
    Ok(())
}

/// Every backend is up, or is down because a fresh probe failed.
pub async fn for_traffic(world: &World) -> Result<()> {
    until_every_backend(world, "the load balancers have started", |health, is_fresh| {
        health.is_up || (is_fresh && has_failed(health))
    })
    .await
}

/// Every backend has had a fresh probe, and is not on its way up.
pub async fn for_health(world: &World) -> Result<()> {
    let is_known = |health: &BackendHealth, is_fresh: bool| is_fresh && (health.is_up || has_failed(health));
    until_every_backend(world, "the load balancers have probed their backends", is_known).await
}

/// Whether the backend's last probe failed.
pub fn has_failed(health: &BackendHealth) -> bool {
    health.last.as_ref().is_some_and(|verdict| verdict.outcome != ProbeResult::Passed)
}

async fn until_every_backend(
    world: &World,
    what: &str,
    is_settled: impl Fn(&BackendHealth, bool) -> bool,
) -> Result<()> {
    let since_ms = caught_up(world).await?;
    let is_settled = |snapshot: &Snapshot, health: &BackendHealth| {
        let is_probed = snapshot
            .plan
            .listeners
            .iter()
            .any(|one| (one.port, one.protocol) == (health.port, health.protocol) && one.probe.is_some());
        !is_probed || is_settled(health, health.probed_at_ms.is_some_and(|at_ms| at_ms >= since_ms))
    };
    let unsettled = |snapshots: &[Snapshot]| {
        let found = snapshots.iter().find(|one| !one.health.iter().all(|health| is_settled(one, health)));
        require!(found.is_none(), "{}", found.map(Snapshot::describe_health).unwrap_or_default())
    };
    let first = world.ground.snapshots().await?;
    if unsettled(&first).is_ok() {
        return Ok(());
    }
    let probes =
        first.iter().flat_map(|snapshot| &snapshot.plan.listeners).filter_map(|listener| listener.probe.as_ref());
    let time_to_rise = probes.map(|probe| probe.interval * probe.rise).max().unwrap_or(Duration::ZERO);
    eventually(what, world.change_timeout + time_to_rise, async || unsettled(&world.ground.snapshots().await?)).await
}
