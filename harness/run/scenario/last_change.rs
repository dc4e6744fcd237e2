//! Tells what has happened since the scenario's last change from what was there before: the balancers' records, and the
//! objects' states.

use anyhow::Result;
use serde_json::Value;

use super::cluster::ClusterScenario;
use super::ground::Ground;
use super::settle::CaughtUp;
use super::workloads;
use super::world::World;
use crate::cloud::balancer::record::Connection;
use crate::objects::reference::Search;
use crate::support::wait::{QUIET, Timer};

/// The cluster's resource version when a change began. An object with a higher one was written since. `None` if the API
/// server could not say.
#[derive(Clone, Copy)]
pub struct Version(Option<u64>);

#[derive(Clone, Copy)]
pub struct Versions {
    pub first_change: Version,
    pub last_change: Version,
}

impl Version {
    pub fn is_before(self, written_at: Option<&str>) -> bool {
        written_at
            .and_then(|version| version.parse().ok())
            .zip(self.0)
            .is_some_and(|(written, own): (u64, u64)| written > own)
    }
}

/// The flows that pass-through balancers had when the last change began. The kernel keeps no times for them.
#[derive(Default)]
struct EarlierFlows(Vec<Connection>);

pub async fn begins(world: &mut World) -> Result<()> {
    let records = world.ground.snapshots().await?.into_iter().flat_map(|snapshot| snapshot.connections);
    world.state::<EarlierFlows>().0 = records.filter(|one| one.at_ms.is_none()).collect();
    world.change_began_ms = next_millisecond(&world.ground).await?;
    world.traffic.sample.clear();
    if let Ground::Cluster(cluster) = &mut world.ground {
        // Without the API server, no object counts as written since.
        let now = match workloads::has_api_server(cluster) {
            true => cluster.lab().kubernetes.resource_version().await.ok(),
            false => None,
        };
        let first_change = cluster.versions.map_or(Version(now), |known| known.first_change);
        cluster.versions = Some(Versions { first_change, last_change: Version(now) });
    }
    Ok(())
}

/// A record from before the change may have the present millisecond.
async fn next_millisecond(ground: &Ground) -> Result<u64> {
    let present = ground.now_ms().await?;
    loop {
        let now = ground.now_ms().await?;
        if now != present {
            return Ok(now);
        }
    }
}

/// From here on, what was observed before is not fresh.
pub fn has_ended(world: &mut World) {
    world.caught_up.set(CaughtUp::No);
    world.reaction = Timer::started(QUIET);
}

/// Whether a step has changed what was deployed.
pub fn has_happened(cluster: &ClusterScenario) -> bool {
    cluster.versions.is_some()
}

/// Those that were written since the last change began. The write may be the end of a controller's earlier work.
pub fn written_among(cluster: &ClusterScenario, objects: &[Value]) -> Vec<Value> {
    let is_written = |object: &&Value| {
        let version = object["metadata"]["resourceVersion"].as_str();
        cluster.versions.is_some_and(|versions| versions.last_change.is_before(version))
    };
    objects.iter().filter(is_written).cloned().collect()
}

/// The objects as they were when the last change began. `None` if the API server cannot say.
pub async fn objects_before(cluster: &ClusterScenario, search: &Search) -> Option<Vec<Value>> {
    let (kubernetes, version) = (&cluster.lab().kubernetes, cluster.versions?.last_change.0?);
    let mut objects = Vec::new();
    for query in kubernetes.queries(search).await.ok()? {
        objects.extend(kubernetes.list_at(&query, version).await.ok()?);
    }
    Some(objects)
}

pub fn has_begun_since(world: &World, connection: &Connection) -> bool {
    match connection.at_ms {
        Some(at_ms) => at_ms >= world.change_began_ms,
        None => earlier(world, connection).is_none(),
    }
}

/// Whether the connection has come to its present state since. It may have begun earlier.
pub fn has_ended_since(world: &World, connection: &Connection) -> bool {
    match connection.ended_at_ms.or(connection.at_ms) {
        Some(at_ms) => at_ms >= world.change_began_ms,
        None => earlier(world, connection).is_none_or(|then| then.end != connection.end),
    }
}

fn earlier<'a>(world: &'a World, flow: &Connection) -> Option<&'a Connection> {
    let key = |one: &Connection| (one.client, one.port, one.protocol);
    world.existing_state::<EarlierFlows>()?.0.iter().find(|one| key(one) == key(flow))
}
