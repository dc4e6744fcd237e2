//! Makes one scenario's world fit for the next scenario on the same install.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::traffic::Traffic;
use super::world::World;

/// Ends the scenario's traffic, and completes its notes.
pub async fn finish(world: &mut World) -> Result<()> {
    world.traffic.streams.clear();
    world.ground.cluster_mut()?.tenant.note_what_was_not_real().await
}

/// The next scenario knows no request, answer or usual answer of the last, and has the run's own timeout.
pub fn begin(world: &mut World, is_alone: bool, timeout: Duration) -> Result<()> {
    world.change_timeout = timeout;
    world.set_timeout(timeout);
    let real_client = Rc::clone(&world.traffic.real_client);
    real_client.borrow_mut().forget_answers();
    world.traffic = Traffic { real_client, ..Traffic::default() };
    let tenant = &mut world.ground.cluster_mut()?.tenant;
    tenant.is_alone = is_alone;
    tenant.shared_names.forget_wait();
    Ok(())
}
