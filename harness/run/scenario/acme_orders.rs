//! Pebble issues some certificates that Let's Encrypt refuses. A scenario that got one has no verdict.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::cluster::ClusterScenario;
use crate::cloud::stand_in::lets_encrypt;
use crate::net::pki::Chain;
use crate::objects::resources::{Known, Order};

pub(super) async fn after_the_steps(cluster: &mut ClusterScenario) -> Result<()> {
    for order in cluster.list::<Order>().await? {
        let Some(issued) = order.status.certificate.as_ref().filter(|_| lets_encrypt::is_its_url(&order.status.url))
        else {
            continue;
        };
        if let Some(objection) = lets_encrypt::objection_to(Chain::parse(&BASE64_STANDARD.decode(issued)?)?.leaf()) {
            let reason = format!("Pebble has issued {}, and Let's Encrypt would not: {objection}", order.reference());
            return Err(cluster.tenant.notes.cannot_run(reason));
        }
    }
    Ok(())
}
