//! A scenario's Services under MetalLB, which has no balancer of lblab's to be asked.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1 as core;

use super::cluster::ClusterScenario;
use crate::cloud::agent::command::{self, Announcement};
use crate::cloud::agent::status_addresses;
use crate::lab::Lab;
use crate::lab::topology::Variables;
use crate::net::addresses::NodeNetwork;
use crate::objects::names::name_fits;
use crate::objects::resources::Known;
use crate::provider::service::is_load_balancer;
use crate::support::wait::{Timer, eventually, hopeless, require};

/// One of the type LoadBalancer.
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub addresses: Vec<IpAddr>,
}

pub async fn services(cluster: &ClusterScenario, name: Option<&str>) -> Result<Vec<Service>> {
    let mut all = cluster.list::<core::Service>().await?;
    all.retain(is_load_balancer);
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
    if !service.addresses.is_empty() {
        cluster.lab().ensure_cloud_has_seen(&service.namespace, &service.name).await?;
    }
    let mut all = Vec::new();
    for &address in &service.addresses {
        let announcement = cluster.lab().agent.call(command::Announcers { address }).await?;
        all.push((address, announcement.ok_or_else(|| hopeless(unrouted(service, address)))?));
    }
    Ok(all)
}

/// Nothing tells a speaker that has yet to announce an address from one that never will. So each Service gets some
/// time, and only then is its silence taken for an outage.
pub(super) async fn wait_for_announcements(cluster: &ClusterScenario, timeout: Duration) -> Result<()> {
    let grace_period = Timer::started(TIME_TO_ANNOUNCE);
    let look = async || {
        for service in services(cluster, None).await? {
            let found = announcements(cluster, &service).await?;
            let is_served = !found.is_empty() && found.iter().all(|(_, announcement)| announcement.is_made());
            ensure!(is_served || grace_period.has_elapsed(), "\"{}\" is not announced yet", service.name);
        }
        Ok(())
    };
    eventually("MetalLB has had time to announce the addresses", timeout + TIME_TO_ANNOUNCE, look).await
}

/// Of the Services there. Without MetalLB, none.
pub(super) async fn addresses_in(lab: &Lab, namespaces: &[String]) -> Result<Vec<IpAddr>> {
    let mut addresses = Vec::new();
    for namespace in namespaces.iter().filter(|_| lab.metallb.is_some()) {
        addresses.extend(lab.kubernetes.list_of::<core::Service>(namespace).await?.iter().flat_map(status_addresses));
    }
    Ok(addresses)
}

/// A speaker that was cut off learns late that a Service has gone, and would answer for the next that gets its address.
pub(super) async fn until_withdrawn(lab: &Lab, addresses: &[IpAddr], timeout: Duration) -> Result<()> {
    for &address in addresses {
        let is_withdrawn = async || {
            // With a pool that outlives scenarios, another's Service may have it by now.
            let services = lab.kubernetes.list_as::<core::Service>(None).await?;
            let is_taken = services.iter().any(|one| !one.is_terminating() && status_addresses(one).contains(&address));
            let found = lab.agent.call(command::Announcers { address }).await?;
            require!(is_taken || !found.is_some_and(|one| one.is_made()), "the address is still announced")
        };
        eventually(&format!("MetalLB has withdrawn {address}"), timeout, is_withdrawn).await?;
    }
    Ok(())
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
        "\"{}\" has {address}, to which the lab sends nothing. Put the address pool at the high end of the nodes' \
         subnet, in 203.0.113.0/24, or in a private IPv4 range that pods and Services do not use",
        service.name
    )
}

const TIME_TO_ANNOUNCE: Duration = Duration::from_secs(15);
