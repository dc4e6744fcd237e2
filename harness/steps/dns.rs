//! Records in public DNS, and in the view of it that the cluster gets.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Service;

use super::Step;
use super::typed::choice;
use crate::agent::command::{DnsTarget, View};
use crate::lab::resources::Known;
use crate::provider::plan::Entrance;
use crate::scenario::World;
use crate::scenario::desired::machine_host;

pub fn steps() -> Vec<Step> {
    vec![
        Step::change(
            "in [public DNS|the cluster's DNS] the name {name} leads to the [load balancer|machine|Service] \
             {string}",
            point,
        )
        .on_cluster()
        .means(
            "Sets an address record in one view. The ACME server and outside clients use the public one. A \
             Service stands for its cluster IP.",
            r#"Given in the cluster's DNS the name "shop" leads to the Service "hairpin-proxy""#,
        ),
    ]
}

choice!(Dns { Public = "public DNS", Cluster = "the cluster's DNS" });
choice!(Destination { Balancer = "load balancer", Machine = "machine", Service = "Service" });

async fn point(world: &mut World, (dns, host, kind, name): (Dns, String, Destination, String)) -> Result<()> {
    let cluster = world.ground.cluster()?;
    let target = match kind {
        Destination::Service => {
            let service = cluster.list::<Service>().await?.into_iter().find(|service| service.name() == name);
            let address = service
                .with_context(|| format!("there is no Service \"{name}\""))?
                .spec
                .and_then(|spec| spec.cluster_ip);
            DnsTarget::Address(
                address.and_then(|address| address.parse().ok()).context("the Service has no cluster IP")?,
            )
        }
        Destination::Machine => {
            cluster.machines.container(&name)?;
            DnsTarget::Host(machine_host(&name, cluster.tenant.namespace()))
        }
        // The topology's may not exist yet, and on baremetal they are VIPs.
        Destination::Balancer => match cluster.dns_target(&name) {
            Some(target) if !matches!(target, DnsTarget::Host(_)) => target.clone(),
            _ => DnsTarget::Balancer {
                scope: world.ground.balancer(Some(&name)).await?.0,
                name,
                entrance: Entrance::Frontend,
            },
        },
    };
    let (host, view) = (cluster.variables.host(&host), if dns == Dns::Public { View::Public } else { View::Cluster });
    world.ground.cluster_mut()?.set_record(host, view, target).await
}
