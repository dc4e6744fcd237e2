//! Records in public DNS, and in the view of it that the cluster gets.

use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Service;

use super::Step;
use super::typed::choice;
use crate::cloud::agent::command::{self, DnsTarget, RecordKey, View};
use crate::net::addresses::{Family, is_in_lab};
use crate::objects::resources::Known;
use crate::provider::plan::Entrance;
use crate::run::scenario::World;
use crate::run::scenario::desired::machine_host;

pub fn steps() -> Vec<Step> {
    vec![
        Step::change(
            "in [public DNS|the cluster's DNS] the [name|A record of|AAAA record of] {name} leads to the \
             [load balancer|machine|Service|address] {string}",
            point,
        )
        .on_cluster()
        .means(
            "Sets a name's address records, or only its record for IPv4 (A) or IPv6 (AAAA). The ACME server and \
                 outside clients use public DNS, and pods use the cluster's DNS. A Service stands for its cluster \
                 IPs. An address must be the lab's, or lie in `cluster.allowedEgress`.",
            r#"Given in the cluster's DNS the name "shop" leads to the Service "hairpin-proxy""#,
        ),
        Step::change("in [public DNS|the cluster's DNS] the [A|AAAA] record of {name} is removed", remove)
            .on_cluster()
            .means(
                "Removes the name's record for IPv4 (A) or IPv6 (AAAA). The record for the other family stays.",
                r#"Given in public DNS the AAAA record of "shop" is removed"#,
            ),
    ]
}

choice!(Dns { Public = "public DNS", Cluster = "the cluster's DNS" });
choice!(Records { Both = "name", A = "A record of", Aaaa = "AAAA record of" });
choice!(Record { A = "A", Aaaa = "AAAA" });
choice!(Destination { Balancer = "load balancer", Machine = "machine", Service = "Service", Address = "address" });

async fn point(
    world: &mut World,
    (dns, records, host, kind, name): (Dns, Records, String, Destination, String),
) -> Result<()> {
    let family = match records {
        Records::Both => None,
        Records::A => Some(Family::V4),
        Records::Aaaa => Some(Family::V6),
    };
    let target = target(world, kind, &name).await?;
    // The record would be missing, and the scenario would pass without it.
    if let Some(family) = family {
        ensure!(has_family(world, &target, family).await?, "the {kind} \"{name}\" has no {family} address");
    }
    set(world, dns, &host, family, target).await
}

async fn remove(world: &mut World, (dns, record, host): (Dns, Record, String)) -> Result<()> {
    let family = if record == Record::A { Family::V4 } else { Family::V6 };
    set(world, dns, &host, Some(family), DnsTarget::Addresses(Vec::new())).await
}

async fn set(world: &mut World, dns: Dns, host: &str, family: Option<Family>, target: DnsTarget) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    let view = Some(if dns == Dns::Public { View::Public } else { View::Cluster });
    cluster.set_record(RecordKey { name: cluster.variables.host(host), view, family }, target).await
}

async fn target(world: &World, kind: Destination, name: &str) -> Result<DnsTarget> {
    let cluster = world.ground.cluster()?;
    Ok(match kind {
        Destination::Service => {
            let service = cluster.list::<Service>().await?.into_iter().find(|service| service.name() == name);
            let spec = service.with_context(|| format!("there is no Service \"{name}\""))?.spec.unwrap_or_default();
            let addresses: Vec<IpAddr> = spec.cluster_ips.iter().flatten().filter_map(|one| one.parse().ok()).collect();
            ensure!(!addresses.is_empty(), "the Service has no cluster IP");
            DnsTarget::Addresses(addresses)
        }
        Destination::Machine => {
            cluster.machines.container(name)?;
            DnsTarget::Host(machine_host(name, cluster.tenant.namespace()))
        }
        Destination::Address => {
            let address = name.parse().with_context(|| format!("\"{name}\" is no IP address"))?;
            let mut subnets = cluster.lab().recipe.cluster.allowed_egress.clone();
            subnets.extend(cluster.lab().network.all());
            ensure!(
                is_in_lab(address, &subnets),
                "{address} is not an address of the lab, nor in cluster.allowedEgress"
            );
            DnsTarget::Addresses(vec![address])
        }
        // The topology's may not exist yet, and on baremetal they are VIPs.
        Destination::Balancer => match cluster.dns_target(name) {
            Some(target) if !matches!(target, DnsTarget::Host(_)) => target.clone(),
            _ => match &cluster.served(Some(name)).await?[..] {
                [(scope, _)] => {
                    DnsTarget::Balancer { scope: scope.clone(), name: name.to_owned(), entrance: Entrance::Frontend }
                }
                [] => bail!("there is no load balancer \"{name}\""),
                _ => bail!("several of the scenario's load balancers are named \"{name}\""),
            },
        },
    })
}

async fn has_family(world: &World, target: &DnsTarget, family: Family) -> Result<bool> {
    let call = command::Resolve { target: target.clone() };
    Ok(world.ground.cluster()?.lab().agent.call(call).await?.into_iter().any(|address| Family::of(address) == family))
}
