//! Records in public DNS, and in the view of it that the cluster gets.

use anyhow::{Context, Result};

use super::Step;
use super::typed::choice;
use crate::agent::command::{DnsTarget, View};
use crate::input::json::text;
use crate::scenario::World;

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("in [public DNS|the cluster's DNS] the name {name} leads to the [load balancer|machine|Service] {string}", point).on_cluster().means(
            "Sets an address record in one view. The ACME server and outside clients use the public one. A Service stands for its cluster IP.",
            r#"Given in the cluster's DNS the name "shop" leads to the Service "hairpin-proxy""#,
        ),
    ]
}

choice!(Dns { Public = "public DNS", Cluster = "the cluster's DNS" });
choice!(Destination { Balancer = "load balancer", Machine = "machine", Service = "Service" });

async fn point(world: &mut World, (dns, host, kind, name): (Dns, String, Destination, String)) -> Result<()> {
    let cluster = world.cluster_mut()?;
    let target = match kind {
        Destination::Service => {
            let service = cluster.lab.kubernetes.get(&cluster.own("Service", &name)).await?;
            DnsTarget::Address(text(&service["spec"]["clusterIP"]).parse().context("the Service has no cluster IP")?)
        }
        _ => cluster.place(&name).with_context(|| format!("the topology has no {kind} \"{name}\""))?,
    };
    let view = if dns == Dns::Public { View::Public } else { View::Cluster };
    cluster.set_record(&cluster.variables.host(&host), Some(view), target).await
}
