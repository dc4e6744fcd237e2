//! A scenario's Services under MetalLB, which has no balancer of lblab's to be asked.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1 as core;
use tokio::time::Instant;

use super::cluster::ClusterScenario;
use crate::addresses::NodeNetwork;
use crate::agent::command::{self, Announcement};
use crate::agent::status_addresses;
use crate::lab::resources::Known;
use crate::topology::{Variables, name_fits};
use crate::wait::{eventually, hopeless};

/// One of the type LoadBalancer.
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub addresses: Vec<IpAddr>,
}

pub async fn services(cluster: &ClusterScenario, name: Option<&str>) -> Result<Vec<Service>> {
    let mut all = cluster.list::<core::Service>().await?;
    all.retain(|one| one.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("LoadBalancer")));
    all.retain(|one| name.is_none_or(|name| name_fits(name, one.name())));
    let describe = |one: &core::Service| Service {
        namespace: one.namespace().to_owned(),
        name: one.name().to_owned(),
        addresses: status_addresses(one),
    };
    Ok(all.iter().map(describe).collect())
}

/// For each of its addresses.
pub async fn announcements(cluster: &ClusterScenario, service: &Service) -> Result<Vec<(IpAddr, Announcement)>> {
    let mut all = Vec::new();
    for &address in &service.addresses {
        cluster.lab().ensure_cloud_has_seen(&service.namespace, &service.name).await?;
        let announcement = cluster.lab().agent.call(command::Announcers { address }).await?;
        all.push((address, announcement.ok_or_else(|| hopeless(unrouted(service, address)))?));
    }
    Ok(all)
}

/// Nothing tells a speaker that has yet to announce an address from one that never will. So each Service gets some
/// time, and only then is its silence taken for an outage.
pub(super) async fn have_had_their_time(cluster: &ClusterScenario, timeout: Duration) -> Result<()> {
    let overdue = Instant::now() + TIME_TO_ANNOUNCE;
    let look = async || {
        for service in services(cluster, None).await? {
            let found = announcements(cluster, &service).await?;
            let is_announced = |(_, one): &(_, Announcement)| !one.in_layer_2.is_empty() || !one.over_bgp.is_empty();
            let is_served = !found.is_empty() && found.iter().all(is_announced);
            ensure!(is_served || Instant::now() > overdue, "\"{}\" is not announced yet", service.name);
        }
        Ok(())
    };
    eventually("MetalLB has had its time", timeout + TIME_TO_ANNOUNCE, look).await
}

/// Docker gives out addresses from the bottom of the subnet, so a pool comes from the top.
pub(super) fn set_pools(variables: &mut Variables, network: NodeNetwork) {
    if let Some((first, last)) = network.v4.hosts().nth_back(19).zip(network.v4.hosts().next_back()) {
        variables.set("layer2Pool", format!("{first}-{last}"));
    }
    if let Some(first) = network.spare_v6(0) {
        variables.set("layer2PoolIPv6", format!("{first}/120"));
    }
}

fn unrouted(service: &Service, address: IpAddr) -> String {
    format!(
        "\"{}\" has {address}, to which the lab sends nothing; a pool must lie high on the nodes' subnet, in 203.0.113.0/24, \
         or in a private IPv4 range that pods and Services do not use",
        service.name
    )
}

const TIME_TO_ANNOUNCE: Duration = Duration::from_secs(15);
