//! Faults, each with its undo. What a scenario leaves in place is undone when it ends.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;

use super::Step;
use super::typed::choice;
use super::words::BalancerWords;
use crate::cloud::agent::command::{self, Link};
use crate::cloud::balancer::Faults;
use crate::lab::topology::STAYS_LABEL;
use crate::objects::resources::Known;
use crate::run::scenario::undo::Undo;
use crate::run::scenario::{ServiceController, World};
use crate::support::wait::require;

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("{balancer} [resets|black-holes] connections", drop_connections).on_balancer().means(
            "A balancer that proxies does this to new connections. A pass-through balancer does it to open \
                 connections too.",
            "When the load balancer resets connections",
        ),
        Step::change("{balancer} delays connections by {duration}", delay).on_balancer().means(
            "A balancer that proxies waits that long before it connects to a backend.",
            "When the load balancer delays connections by 300ms",
        ),
        Step::change("{balancer} splits the PROXY header over two writes", split_header).on_balancer().means(
            "The balancer sends the two halves of the header 200 ms apart.",
            "When the load balancer splits the PROXY header over two writes",
        ),
        Step::change("{balancer} fails its probes of {string}", fail_probes).on_balancer().means(
            "The balancer's probes of this backend fail, while the backend itself goes on working.",
            r#"When the load balancer fails its probes of "worker""#,
        ),
        Step::change("{balancer} is healed", heal)
            .on_balancer()
            .means("Ends all the faults that steps have given this balancer.", "When the load balancer is healed"),
        Step::change("the node {string} is [cut off|reconnected|stopped|started|rebooted]", node)
            .on_cluster()
            .disruptive()
            .means(
                "A node that is cut off drops every packet. Stopping a node pulls its plug. Kubernetes goes on sending \
             requests to the pods of such a node until it marks the node NotReady, which takes about 50 s. Starting a \
             node waits for its system pods.",
                r#"When the node "worker" is cut off"#,
            ),
        Step::change("the nodes {string} and {string} are [parted|rejoined]", partition)
            .on_cluster()
            .disruptive()
            .linted(|_, (one, other, _): (String, String, Partition)| require!(one != other, "name two nodes"))
            .means(
                "While the two nodes are parted, each drops all packets from the other. Clients and other nodes \
                 reach both.",
                r#"When the nodes "worker" and "worker2" are parted"#,
            ),
        Step::change("the node {string} is [drained|uncordoned]", drain).on_cluster().disruptive().means(
            "Runs `kubectl drain`, which obeys disruption budgets and waits until the pods are gone. The echo \
             application stays. A drain that finds no pod of the scenario's says so in a note.",
            r#"When the node "worker" is drained"#,
        ),
        Step::change("Pebble is [stopped|restored]", pebble).on_cluster().disruptive().means(
            "Pebble is the lab's ACME server. While it is stopped, its port refuses connections. It is only \
                 frozen, because it holds its accounts in memory.",
            "When Pebble is stopped",
        ),
    ]
}

choice!(Dropping { Resets = "resets", BlackHoles = "black-holes" });
choice!(NodeChange {
    CutOff = "cut off",
    Reconnected = "reconnected",
    Stopped = "stopped",
    Started = "started",
    Rebooted = "rebooted",
});
choice!(Partition { Parted = "parted", Rejoined = "rejoined" });
choice!(Maintenance { Drained = "drained", Uncordoned = "uncordoned" });
choice!(PebbleChange { Stopped = "stopped", Restored = "restored" });

async fn drop_connections(world: &mut World, (balancer, how): (BalancerWords, Dropping)) -> Result<()> {
    let change = |faults: &mut Faults| {
        faults.reset = how == Dropping::Resets;
        faults.black_hole = how == Dropping::BlackHoles;
    };
    world.ground.change_faults(balancer.name(), change).await
}

async fn delay(world: &mut World, (balancer, latency): (BalancerWords, Duration)) -> Result<()> {
    world.ground.change_faults(balancer.name(), |faults| faults.latency = latency).await
}

async fn split_header(world: &mut World, balancer: BalancerWords) -> Result<()> {
    world.ground.change_faults(balancer.name(), |faults| faults.split_header = true).await
}

async fn fail_probes(world: &mut World, (balancer, backend): (BalancerWords, String)) -> Result<()> {
    let backends = world.ground.snapshot(balancer.name()).await?.plan.backends;
    let known: Vec<String> = backends.into_iter().map(|backend| backend.name).collect();
    ensure!(known.contains(&backend), "its backends are {}", known.join(", "));
    world.ground.change_faults(balancer.name(), |faults| faults.failing_probes.push(backend)).await
}

async fn heal(world: &mut World, balancer: BalancerWords) -> Result<()> {
    world.ground.change_faults(balancer.name(), |faults| *faults = Faults::default()).await
}

async fn node(world: &mut World, (node, change): (String, NodeChange)) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    let (lab, tenant) = (cluster.lab().clone(), &mut cluster.tenant);
    lab.nodes.container(&node)?;
    let (reconnect, start) = (Undo::Reconnect(node.clone()), Undo::StartNode(node.clone()));
    match change {
        NodeChange::Reconnected => return tenant.undo_now(|undo| *undo == reconnect).await,
        NodeChange::CutOff => {
            tenant.will_undo(reconnect)?;
            let link = match tenant.service_controller() {
                // A speaker would go on answering and sending ARP, and draw the traffic to a node that is gone.
                ServiceController::MetalLb => Link::Unplugged,
                ServiceController::Simulated(_) | ServiceController::Real(_) | ServiceController::Nobody => {
                    Link::Silent
                }
            };
            return lab.agent.call(command::SetLink { host: node, link }).await;
        }
        NodeChange::Stopped | NodeChange::Rebooted => {
            tenant.will_undo(start.clone())?;
            lab.nodes.stop(&node).await?;
        }
        NodeChange::Started => {}
    }
    if change != NodeChange::Stopped {
        tenant.undo_now(|undo| *undo == start).await?;
        if let Some(vips) = &cluster.vips {
            vips.run_daemons(&lab).await?;
        }
    }
    Ok(())
}

async fn partition(world: &mut World, (one, other, change): (String, String, Partition)) -> Result<()> {
    let (tenant, mut nodes) = (&mut world.ground.cluster_mut()?.tenant, [one, other]);
    nodes.sort();
    nodes.iter().try_for_each(|node| tenant.lab.nodes.container(node).map(drop))?;
    let rejoin = Undo::Rejoin(nodes.clone());
    if change == Partition::Rejoined {
        return tenant.undo_now(|undo| *undo == rejoin).await;
    }
    tenant.will_undo(rejoin)?;
    tenant.lab.agent.call(command::SetPartition { nodes, are_parted: true }).await
}

async fn drain(world: &mut World, (node, change): (String, Maintenance)) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    let (lab, uncordon) = (cluster.lab().clone(), Undo::Uncordon(node.clone()));
    let name = lab.nodes.container(&node)?;
    if change == Maintenance::Uncordoned {
        return cluster.tenant.undo_now(|undo| *undo == uncordon).await;
    }
    ensure!(node != "control-plane", "the lab's own programs can run nowhere else, so drain a worker");
    let will_move = |pod: &Pod| {
        pod.spec.as_ref().is_some_and(|spec| spec.node_name.as_ref() == Some(&name))
            && !pod.has_owner_of_kind::<DaemonSet>()
            && !pod.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(STAYS_LABEL))
    };
    if !cluster.list::<Pod>().await?.iter().any(will_move) {
        cluster.tenant.notes.insert(format!("the drain of {node} found none of the scenario's pods to move"));
    }
    cluster.tenant.will_undo(uncordon)?;
    lab.nodes.drain(&node, cluster.tenant.timeout).await
}

async fn pebble(world: &mut World, change: PebbleChange) -> Result<()> {
    let tenant = &mut world.ground.cluster_mut()?.tenant;
    if change == PebbleChange::Restored {
        return tenant.undo_now(|undo| *undo == Undo::ResumePebble).await;
    }
    tenant.will_undo(Undo::ResumePebble)?;
    tenant.lab.pebble.pause().await
}
