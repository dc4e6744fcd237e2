//! Which nodes announce the address that MetalLB has given a Service.

use anyhow::{Result, bail, ensure};

use super::Step;
use super::typed::{Polarity, choice};
use super::words::BalancerWords;
use crate::cloud::agent::command::Announcement;
use crate::run::scenario::{ServiceController, World, metallb, settle};
use crate::support::wait::{QUIET, eventually, hopeless, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("{balancer} is announced [in layer 2|over BGP] by {int} node(s)", is_announced_by_so_many)
            .on_cluster()
            .means(
                "The lab's router asks for each of the Service's addresses by ARP or neighbour discovery, or looks at \
                 its route. The Service must have an address, even for 0.",
                "Then the load balancer is announced over BGP by 2 nodes",
            ),
        Step::assertion("{balancer} [is|is not] announced [in layer 2|over BGP] by the node {string}", is_announced_by)
            .on_cluster()
            .means(
                "`is announced by` also means that no other node announces the Service.",
                r#"Then the load balancer is announced in layer 2 by the node "worker""#,
            ),
        Step::change("a node that announces {balancer} is [cut off|stopped]", fail_announcer)
            .on_cluster()
            .disruptive()
            .means(
                "If several nodes announce the address, the step takes the last by name. In layer 2, MetalLB's \
                 speakers choose the node, so a scenario cannot name it beforehand.",
                "When a node that announces the load balancer is cut off",
            ),
    ]
}

choice!(Mode { Layer2 = "in layer 2", Bgp = "over BGP" });

async fn is_announced_by_so_many(
    world: &mut World,
    (balancer, mode, count): (BalancerWords, Mode, usize),
) -> Result<()> {
    observe(world, &balancer, mode, &format!("{count} nodes"), |nodes| nodes.len() == count).await
}

async fn is_announced_by(
    world: &mut World,
    (balancer, polarity, mode, node): (BalancerWords, Polarity, Mode, String),
) -> Result<()> {
    world.ground.cluster()?.lab().nodes.container(&node)?;
    if polarity.is_negative() {
        let by_whom = format!("no node, or others than {node}");
        return observe(world, &balancer, mode, &by_whom, |nodes| !nodes.contains(&node)).await;
    }
    observe(world, &balancer, mode, &format!("{node} alone"), |nodes| nodes == [node.as_str()]).await
}

async fn fail_announcer(world: &mut World, (balancer, fault): (BalancerWords, String)) -> Result<()> {
    settle::caught_up(world).await?;
    let look = async || {
        let (address, found) = announcements(world, &balancer).await?.remove(0);
        match found.in_layer_2.iter().chain(&found.over_bgp).max() {
            Some(node) => Ok(node.clone()),
            None => bail!("{address} is {}", describe(&found)),
        }
    };
    let node = eventually(&format!("a node announces {balancer}"), world.timeout, look).await?;
    world.run(&format!("the node \"{node}\" is {fault}")).await
}

async fn observe(
    world: &World,
    balancer: &BalancerWords,
    mode: Mode,
    by_whom: &str,
    is_so: impl Fn(&[String]) -> bool,
) -> Result<()> {
    settle::caught_up(world).await?;
    let look = async || {
        announcements(world, balancer).await?.iter().try_for_each(|(address, found)| {
            let nodes = if mode == Mode::Layer2 { &found.in_layer_2 } else { &found.over_bgp };
            require!(is_so(nodes), "{address} is {}", describe(found))
        })
    };
    // While the speakers choose, an address may be one's for a moment.
    let what = format!("{balancer} is announced {mode} by {by_whom}");
    eventually(&what, world.timeout, async || throughout(&what, QUIET, &look).await).await
}

/// At least one.
async fn announcements(world: &World, balancer: &BalancerWords) -> Result<Vec<(std::net::IpAddr, Announcement)>> {
    let (cluster, name) = (world.ground.cluster()?, world.ground.balancer_name(balancer.name())?);
    ensure!(cluster.tenant.service_controller() == ServiceController::MetalLb, hopeless("the provider is not metallb"));
    match &metallb::services(cluster, Some(&name)).await?[..] {
        [] => bail!("there is no Service \"{name}\" of the type LoadBalancer"),
        [service] if service.addresses.is_empty() => bail!("the Service \"{name}\" has no address"),
        [service] => metallb::announcements(cluster, service).await,
        _ => Err(hopeless(format!("several of the scenario's Services are named \"{name}\""))),
    }
}

fn describe(Announcement { in_layer_2, over_bgp, bgp_peers }: &Announcement) -> String {
    format!(
        "announced in layer 2 by {in_layer_2:?} and over BGP by {over_bgp:?}; the router has sessions with {bgp_peers:?}"
    )
}
