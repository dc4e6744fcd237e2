//! Tells what has happened since the scenario's last change from what was there before: the balancers' records, and the
//! objects' states.

use anyhow::Result;
use serde_json::Value;

use super::ground::Ground;
use super::workloads;
use super::world::World;
use crate::cloud::balancer::record::Connection;
use crate::support::json::text;
use crate::support::wait::{QUIET, Timer};

/// The cluster's resource version when a change began. An object with a higher one was written since.
#[derive(Clone, Copy)]
pub struct Version(u64);

#[derive(Clone, Copy)]
pub struct Versions {
    pub first_change: Version,
    pub last_change: Version,
}

impl Version {
    pub fn is_before(self, written_at: Option<&str>) -> bool {
        written_at.and_then(|version| version.parse().ok()).is_some_and(|version: u64| version > self.0)
    }
}

/// The flows that pass-through balancers had when the last change began. The kernel keeps no times for them.
#[derive(Default)]
struct EarlierFlows(Vec<Connection>);

pub async fn begins(world: &mut World) -> Result<()> {
    let records = world.ground.snapshots().await?.into_iter().flat_map(|snapshot| snapshot.connections);
    world.state::<EarlierFlows>().0 = records.filter(|one| one.at_ms.is_none()).collect();
    world.change_began_ms = world.ground.now_ms().await?;
    if let Ground::Cluster(cluster) = &mut world.ground {
        // Without the API server, no object counts as written since.
        let now = match workloads::has_api_server(cluster) {
            true => cluster.lab().kubernetes.resource_version().await.unwrap_or(u64::MAX),
            false => u64::MAX,
        };
        let first_change = cluster.versions.map_or(Version(now), |known| known.first_change);
        cluster.versions = Some(Versions { first_change, last_change: Version(now) });
    }
    Ok(())
}

/// From here on, what was observed before is not fresh.
pub fn has_ended(world: &mut World) {
    world.caught_up_ms.set(None);
    world.reaction = Timer::started(QUIET);
}

/// Whether the object was written since the last change began. If not, a controller may have yet to act on that change.
pub fn has_written(world: &World, resource_version: Option<&str>) -> bool {
    let versions = world.ground.cluster().ok().and_then(|cluster| cluster.versions);
    versions.is_none_or(|versions| versions.last_change.is_before(resource_version))
}

pub fn written_among(world: &World, objects: &[Value]) -> Vec<Value> {
    objects.iter().filter(|one| has_written(world, Some(text(&one["metadata"]["resourceVersion"])))).cloned().collect()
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
