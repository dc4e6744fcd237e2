//! Waits until what a step is about to observe speaks of the scenario as it is now: not of the time before its last
//! change, and not of a balancer that is still starting.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};

use super::cluster::ClusterScenario;
use super::ground::Ground;
use super::service_controller::ServiceController;
use super::workloads;
use super::world::World;
use crate::cloud::balancer::record::{BackendHealth, Snapshot};
use crate::cloud::probe::ProbeResult;
use crate::lab::topology::IngressKind;
use crate::objects::reference::Reference;
use crate::objects::resources::{Certificate, Known};
use crate::provider::keepalived::longest_reaction;
use crate::support::wait::{Timer, eventually, require};

/// How far the lab has caught up with the last change. Each time is by the ground's clock.
#[derive(Clone, Copy, Default)]
pub enum CaughtUp {
    #[default]
    No,
    /// It had at that time, and only certificates have been replaced since.
    ButForCertificates(u64),
    Since(u64),
}

impl CaughtUp {
    pub fn with_new_certificates(self) -> Self {
        match self {
            Self::No => Self::No,
            Self::ButForCertificates(since_ms) | Self::Since(since_ms) => Self::ButForCertificates(since_ms),
        }
    }
}

/// Waits for pods, ingresses and kube-proxy, and answers with the time, by the ground's clock, from which observations
/// are fresh.
pub async fn caught_up(world: &World) -> Result<u64> {
    if let CaughtUp::Since(known) = world.caught_up.get() {
        return Ok(known);
    }
    // The ingress now gets its time to load these. Without them, a later step only waits once more.
    let issued = match world.ground.cluster().ok().filter(|cluster| workloads::has_api_server(cluster)) {
        Some(cluster) => issued_certificates(cluster).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let now = async || world.ground.caught_up(world.change_timeout).await;
    let since_ms = match (world.caught_up.get(), &world.ground) {
        (CaughtUp::ButForCertificates(known), Ground::Cluster(cluster))
            if !may_probes_see_certificates(world).await? =>
        {
            // No ingress tells that it has a reload ahead.
            tokio::time::sleep(workloads::time_to_reload(cluster)).await;
            known
        }
        (_, Ground::Cluster(cluster)) => {
            let (since_ms, notes) = Box::pin(workloads::until_settled(cluster, world.change_timeout, now)).await?;
            world.traffic.notes.borrow_mut().extend(notes);
            since_ms
        }
        (_, Ground::Loopback(_)) => now().await?,
    };
    world.settled_revisions.replace(revisions_of(&issued));
    world.caught_up.set(CaughtUp::Since(since_ms));
    Ok(since_ms)
}

/// A probe that speaks no TLS passes and fails whatever the certificates are.
async fn may_probes_see_certificates(world: &World) -> Result<bool> {
    let (cluster, snapshots) = (world.ground.cluster()?, world.ground.snapshots().await?);
    let probes = snapshots.iter().flat_map(|one| &one.plan.listeners).filter_map(|listener| listener.probe.as_ref());
    let has_tls = probes.filter_map(|probe| probe.http.as_ref()).any(|http| http.tls.is_some());
    Ok(has_tls || cluster.vips.is_some() || workloads::may_depend_on_certificates(cluster).await?)
}

/// Waits for an ingress whose Service a controller makes. Until then, a request would show only that it is missing.
pub async fn for_ingress(world: &World) -> Result<()> {
    let (Ground::Cluster(cluster), Ok(topology)) = (&world.ground, world.ground.topology()) else { return Ok(()) };
    let awaited = topology.ingress.as_ref().filter(|ingress| ingress.kind == IngressKind::Own);
    let Some(ingress) = awaited.filter(|ingress| !cluster.has_had_balancer(&ingress.name)) else { return Ok(()) };
    let what = format!("a controller has made the ingress's Service \"{}\"", ingress.name);
    let is_served = async || match cluster.tenant.service_controller() {
        ServiceController::MetalLb => {
            require!(!cluster.served(Some(&ingress.name)).await?.is_empty(), "no Service of that name has an address")
        }
        ServiceController::Simulated(_) | ServiceController::Real(_) | ServiceController::Nobody => {
            world.ground.snapshot(None).await.map(drop)
        }
    };
    eventually(&what, world.change_timeout, is_served).await?;
    world.caught_up.set(CaughtUp::No);
    Ok(())
}

/// Controllers have had their time to act on the last change. None says that it has work ahead.
pub async fn for_controllers(world: &World) -> Result<()> {
    caught_up(world).await?;
    tokio::time::sleep(world.reaction.remaining()).await;
    Ok(())
}

/// The last change has acted on all that carries traffic. Each backend has had a fresh probe, and is on its way neither
/// up nor down.
pub async fn for_traffic(world: &World) -> Result<()> {
    let since_ms = caught_up(world).await?;
    for_vip_checks(world, since_ms).await?;
    // Backends that flap may never be settled at the same moment.
    let mut settled = HashSet::new();
    let mut ensure_settled = |snapshots: &[Snapshot]| {
        let mut verdict = Ok(());
        for (snapshot, health) in snapshots.iter().flat_map(|one| one.health.iter().map(move |health| (one, health))) {
            let key = (snapshot.address, snapshot.name.clone(), health.backend.clone(), health.port_in_words());
            if is_settled(snapshot, health, since_ms) {
                settled.insert(key);
            } else if !settled.contains(&key) {
                verdict = Err(anyhow::anyhow!("{}", snapshot.describe_health()));
            }
        }
        verdict
    };
    let first = world.ground.snapshots().await?;
    if ensure_settled(&first).is_ok() {
        return Ok(());
    }
    let probes =
        first.iter().flat_map(|snapshot| &snapshot.plan.listeners).filter_map(|listener| listener.probe.as_ref());
    let time_to_turn = probes.map(|probe| probe.interval.max(probe.timeout) * (probe.rise.max(probe.fall) + 1)).max();
    let timeout = world.change_timeout + time_to_turn.unwrap_or_default();
    let look = async || ensure_settled(&world.ground.snapshots().await?);
    eventually("the load balancers' probes have settled", timeout, look).await
}

/// The same, for a verdict that depends on the served certificate: a certificate that is being replaced has been.
pub async fn for_certificates(world: &World) -> Result<()> {
    for_traffic(world).await?;
    let Some(cluster) = world.ground.cluster().ok().filter(|cluster| workloads::has_api_server(cluster)) else {
        return Ok(());
    };
    // A scenario may be about a renewal that is stuck.
    let patience = Timer::started(TIME_TO_RENEW);
    let look = async || {
        let certificates = issued_certificates(cluster).await?;
        for unfinished in certificates.iter().filter(|certificate| !certificate.is_done()) {
            if !patience.has_elapsed() {
                bail!("{} is being issued", unfinished.reference());
            }
            let note = format!("{} was still being issued when requests were judged", unfinished.reference());
            world.traffic.notes.borrow_mut().insert(note);
        }
        Ok(revisions_of(&certificates))
    };
    let revisions = eventually("the renewals have ended", world.change_timeout + TIME_TO_RENEW, look).await?;
    if *world.settled_revisions.borrow() == revisions { Ok(()) } else { for_loaded_certificates(world).await }
}

/// The ingress has had its time to load the certificates that were just issued.
pub async fn for_loaded_certificates(world: &World) -> Result<()> {
    world.caught_up.set(world.caught_up.get().with_new_certificates());
    for_traffic(world).await
}

/// Whether the backend's last probe failed.
pub fn has_failed(health: &BackendHealth) -> bool {
    health.last.as_ref().is_some_and(|verdict| verdict.outcome != ProbeResult::Passed)
}

async fn issued_certificates(cluster: &ClusterScenario) -> Result<Vec<Certificate>> {
    let mut certificates = cluster.list::<Certificate>().await?;
    certificates.retain(|certificate| certificate.status.revision > 0 && !certificate.is_terminating());
    Ok(certificates)
}

fn revisions_of(certificates: &[Certificate]) -> Vec<(Reference, u64)> {
    certificates.iter().map(|one| (one.reference(), one.status.revision)).collect()
}

fn is_settled(snapshot: &Snapshot, health: &BackendHealth, since_ms: u64) -> bool {
    let mut listeners = snapshot.plan.listeners.iter();
    let is_probed =
        listeners.any(|one| (one.port, one.protocol) == (health.port, health.protocol) && one.probe.is_some());
    let is_fresh = health.probed_at_ms.is_some_and(|at_ms| at_ms >= since_ms);
    !is_probed || (is_fresh && health.is_up != has_failed(health))
}

/// keepalived does not tell how far its checks have come, so they get the time that they can take to move a VIP.
async fn for_vip_checks(world: &World, since_ms: u64) -> Result<()> {
    let Some(vips) = world.ground.cluster().ok().and_then(|cluster| cluster.vips.as_ref()) else { return Ok(()) };
    let checks = [&vips.nodes.api_vip.checks, &vips.nodes.ingress_vip.checks];
    if let Some(reaction) = checks.iter().filter(|checks| !checks.is_empty()).map(|it| longest_reaction(it)).max() {
        let elapsed = Duration::from_millis(world.ground.now_ms().await?.saturating_sub(since_ms));
        tokio::time::sleep(reaction.saturating_sub(elapsed)).await;
    }
    Ok(())
}

const TIME_TO_RENEW: Duration = Duration::from_secs(30);
