//! How long an object is known to have stayed as it is since the scenario's last change. The API server gives each
//! write a new resource version, so an object that still has the same one has passed through no other state.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::settle::CaughtUp;
use super::world::World;
use super::{last_change, workloads};
use crate::objects::reference::Reference;
use crate::support::wait::QUIET;

/// The cluster's resource version after the last change, and a moment after it was read.
#[derive(Default)]
struct Mark(Option<(u64, Instant)>);

pub fn before_a_change(world: &mut World) {
    world.state::<Mark>().0 = None;
}

pub async fn after_a_change(world: &mut World) {
    let Ok(cluster) = world.ground.cluster() else { return };
    if cluster.deployed().is_some() && workloads::has_api_server(cluster) {
        let version = timeout(PATIENCE, cluster.lab().kubernetes.resource_version()).await.ok().and_then(Result::ok);
        world.state::<Mark>().0 = version.map(|version| (version, Instant::now()));
    }
}

/// Zero if the object has been written since, or if that cannot be told. The time that a change of a deployed topology
/// gets to act does not count.
pub async fn time_of(world: &World, object: &Value) -> Duration {
    known_time_of(world, object).await.unwrap_or_default()
}

async fn known_time_of(world: &World, object: &Value) -> Option<Duration> {
    let (cluster, (version, marked)) = (world.ground.cluster().ok()?, world.existing_state::<Mark>()?.0?);
    let written: u64 = object["metadata"]["resourceVersion"].as_str()?.parse().ok()?;
    if written > version {
        return None;
    }
    let mut time = marked.elapsed();
    if last_change::has_happened(cluster) {
        let CaughtUp::Since(caught_up_ms) = world.caught_up.get() else { return None };
        let since_caught_up = world.ground.now_ms().await.ok()?.checked_sub(caught_up_ms)?;
        time = time.saturating_sub(QUIET).min(Duration::from_millis(since_caught_up));
    }
    // An aggregated API counts its versions apart, so the server must confirm what the object was. The look after that
    // shows that the object has lasted for all of `time`.
    let (kubernetes, at) = (&cluster.lab().kubernetes, Reference::to(object));
    let then = kubernetes.list_at(&(&at).into(), version).await.ok()?;
    let now = kubernetes.get(&at).await.ok()?;
    let is_same =
        |one: &Value| ["uid", "resourceVersion"].iter().all(|key| one["metadata"][key] == object["metadata"][key]);
    (then.iter().any(is_same) && is_same(&now)).then_some(time)
}

/// A scenario may have broken the API server.
const PATIENCE: Duration = Duration::from_secs(1);
