//! Tells what the balancers have recorded since the scenario's last change from what they had before.

use anyhow::Result;

use super::world::World;
use crate::cloud::balancer::record::Connection;

/// The flows that pass-through balancers had when the last change began. The kernel keeps no times for them.
#[derive(Default)]
struct EarlierFlows(Vec<Connection>);

pub async fn begins(world: &mut World) -> Result<()> {
    let records = world.ground.snapshots().await?.into_iter().flat_map(|snapshot| snapshot.connections);
    world.state::<EarlierFlows>().0 = records.filter(|one| one.at_ms.is_none()).collect();
    world.change_began_ms = world.ground.now_ms().await?;
    Ok(())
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
