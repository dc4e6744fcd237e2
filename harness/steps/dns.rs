//! Records in public DNS, and in the view of it that the cluster gets.

use anyhow::{Context, Result};

use super::{Args, Step};
use crate::agent::command::{DnsTarget, View};
use crate::input::json::text;
use crate::scenario::World;

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("in [public DNS|the cluster's DNS] the name {name} leads to the [load balancer|machine|Service] {string}", point).on_cluster().means(
            "Sets an address record in one view. The ACME server and outside clients use the public one. A Service stands for its cluster IP.",
            r#"Given in the cluster's DNS the name "shop" leads to the Service "hairpin-proxy""#,
        ),
    ]
}

async fn point(world: &mut World, args: &Args) -> Result<()> {
    let (cluster, name) = (world.cluster_mut()?, args.text(3));
    let target = match args.text(2) {
        "Service" => {
            let service = cluster.lab.kubernetes.get(&cluster.own("Service", name)).await?;
            DnsTarget::Address(text(&service["spec"]["clusterIP"]).parse().context("the Service has no cluster IP")?)
        }
        kind => cluster.place(name).with_context(|| format!("the topology has no {kind} \"{name}\""))?,
    };
    let view = if args.text(0) == "public DNS" { View::Public } else { View::Cluster };
    cluster.set_record(&cluster.variables.host(args.text(1)), Some(view), target).await
}
